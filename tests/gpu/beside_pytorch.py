"""Exports a model from PyTorch, and checks and times Weir beside PyTorch on the same GPU."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.bench.libweir import WeirEngine
from tests.bench.markdown import print_header, print_row
from tests.bench.race import Tensors, race, timing_cells, timing_columns

# PyTorch is imported only inside functions: Weir's process imports this module too, and must
# find and load NVIDIA's libraries by itself.


def configure_pytorch() -> None:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True


@dataclass(frozen=True)
class TorchEngine:
    name: str
    device: str
    tiny: bool

    def prepare(self) -> None:
        configure_pytorch()

    def load(self, inputs: Tensors) -> Callable[[], Tensors]:
        import torch

        from tests.gpu.torch_models import seeded_model

        model = seeded_model(self.name, self.tiny).to(self.device)

        def run() -> Tensors:
            with torch.inference_mode():
                output = model(torch.from_numpy(inputs["input"]).to(self.device))
                return {"output": output.cpu().numpy()}

        return run


def compare(name: str, file: Path, rehearsal: bool) -> None:
    import torch

    from tests.gpu.torch_models import seeded_input, seeded_model

    torch.onnx.export(
        seeded_model(name, rehearsal),
        (seeded_input(name, 2, rehearsal),),
        file,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {0: "batch"}, "output": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    weir = WeirEngine(file, "cuda:0")
    peer = TorchEngine(name, "cpu" if rehearsal else "cuda:0", rehearsal)
    batches, rounds, burst = ([2], 2, 0.001) if rehearsal else ([1, 32], 15, 0.15)

    print(f"PyTorch {torch.__version__}, eager, on {peer.device}; fp32, TF32 off; host to host.\n")
    print_header("model", "batch", "outputs", *([] if rehearsal else timing_columns("PyTorch")))
    for batch in batches:
        inputs = {"input": seeded_input(name, batch, rehearsal).numpy()}
        result = race(weir, peer, inputs, rounds, burst, watch_memory=False)
        print_row(name, batch, "agree", *([] if rehearsal else timing_cells(result)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["resnet50", "encoder"])
    parser.add_argument(
        "--rehearse", action="store_true", help="tiny sizes, PyTorch on the CPU, and no timings"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(args.model, Path(folder, "model.onnx"), args.rehearse)
