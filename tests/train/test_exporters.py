"""A new PyTorch module, as each exporter saves it for a batch of two, trains as it does there."""

import numpy as np
import pytest

import weir
from tests.serve.models import noise
from tests.support import onnx_runtime_outputs

pytestmark = pytest.mark.training


def new_module():
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("centre", torch.rand(1, 3, 1, 1))
            self.features = nn.Sequential(
                nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.PReLU(), nn.Conv2d(4, 4, 1)
            )
            self.first, self.second, self.head = nn.LayerNorm(4), nn.LayerNorm(4), nn.Linear(4, 1)

        def forward(self, x):
            h = self.features(x - self.centre).flatten(2).transpose(1, 2)
            return self.head(self.second(self.first(h).tanh() * 0.3)).view(x.size(0), -1)

    torch.manual_seed(0)
    return Net().train()


def export(module, path, **options):
    """The older exporter runs the module, which moves its running statistics."""
    import torch

    example = (torch.rand(2, 3, 5, 5),)
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(module, example, path, verbose=False, **names, **options)


@pytest.mark.parametrize("dynamo", [False, True])
def test_it_follows_pytorch(tmp_path, dynamo):
    import torch

    module = new_module()
    older = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    options = {"optimize": False} if dynamo else older
    export(module, tmp_path / "model.onnx", dynamo=dynamo, **options)
    optimizer = torch.optim.SGD(module.parameters(), lr=0.05)
    frozen = [] if dynamo else ["centre"]
    with weir.Trainer(tmp_path / "model.onnx", loss="squared-error", lr=0.05, frozen=frozen) as own:
        trained = {weight.name for weight in own.weights if weight.role == "trained"}
        assert trained == set(dict(module.named_parameters()))
        for rows in (2, 7, 3):
            x, labels = noise(rows, 3, 5, 5), noise(rows, 9)
            loss = torch.nn.functional.mse_loss(module(torch.tensor(x)), torch.tensor(labels))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            assert own.step({"x": x}, labels).loss == pytest.approx(loss.item(), rel=1e-4)
        for name, expected in module.state_dict().items():
            if name in trained or name.endswith("running_mean"):
                np.testing.assert_allclose(own.weight(name), expected, atol=1e-5, err_msg=name)
        own.export(tmp_path / "trained")
        y = onnx_runtime_outputs(tmp_path / "trained.onnx", {"x": x[:2]})["y"]
        assert own.evaluate({"x": x[:2]}, y).loss < 1e-9


def test_layers_that_the_older_exporter_merged_are_apart(tmp_path):
    export(new_module(), tmp_path / "model.onnx", dynamo=False)
    with weir.Trainer(tmp_path / "model.onnx", loss="squared-error", lr=0.05) as trainer:
        trainer.step({"x": noise(3, 3, 5, 5)}, noise(3, 9))
        assert np.any(trainer.weight("first.weight") != trainer.weight("second.weight"))


def test_layers_that_the_newer_exporter_merged_are_refused(tmp_path):
    export(new_module(), tmp_path / "model.onnx")
    with pytest.raises(weir.UnsupportedError, match=r"'first\.weight'.*optimize=False"):
        weir.Trainer(tmp_path / "model.onnx")
