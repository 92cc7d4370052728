"""The models that are trained, each as an ONNX graph and as its twin in PyTorch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.race import Tensors

INPUT = "input"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = 8, 128

MLP = """mlp (float[n, 784] input) => (float[n, 10] logits) {
    h1 = Gemm<transB=1>(input, w0, b0)  r1 = Relu(h1)
    h2 = Gemm<transB=1>(r1, w2, b2)  r2 = Relu(h2)
    logits = Gemm<transB=1>(r2, w4, b4)
}"""

CNN = """cnn (float[n, 1, 28, 28] input) => (float[n, 10] logits) {
    c1 = Conv(input, w0, b0)  r1 = Relu(c1)
    p1 = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(r1)
    c2 = Conv(p1, w3, b3)  r2 = Relu(c2)
    p2 = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(r2)
    features = Flatten(p2)
    h = Gemm<transB=1>(features, w7, b7)  r3 = Relu(h)
    logits = Gemm<transB=1>(r3, w9, b9)
}"""


def mlp_twin() -> Any:
    from torch import nn

    hidden = nn.Linear(784, 128), nn.ReLU(True), nn.Linear(128, 64), nn.ReLU(True)
    return nn.Sequential(*hidden, nn.Linear(64, 10))


def cnn_twin() -> Any:
    from torch import nn

    first = nn.Conv2d(1, 20, 5), nn.ReLU(True), nn.MaxPool2d(2)
    second = nn.Conv2d(20, 50, 5), nn.ReLU(True), nn.MaxPool2d(2)
    dense = nn.Flatten(), nn.Linear(800, 500), nn.ReLU(True), nn.Linear(500, 10)
    return nn.Sequential(*first, *second, *dense)


def resnet_twin() -> Any:
    import timm

    return timm.create_model("resnet18", zero_init_last=False)


def minilm_twin() -> Any:
    """With no dropout, as the published file has none, and a classifier on the first token."""
    import torch
    import transformers

    from tests.models.zoo import DOWNLOADS

    config = transformers.AutoConfig.from_pretrained(MINILM, cache_dir=DOWNLOADS)
    encoder = transformers.BertModel(config, add_pooling_layer=False).eval()
    encoder.register_forward_hook(lambda _layer, _ids, result: result.last_hidden_state[:, 0])
    return torch.nn.Sequential(encoder, torch.nn.Linear(config.hidden_size, 4))


def minilm_weights() -> Any:
    from tests.train import follow

    names = {"head": "1.weight", "head_bias": "1.bias"}
    return {names.get(n, f"0.{n}"): w.detach() for n, w in follow.minilm_twin()[0].items()}


def minilm_file(_weights: Tensors) -> bytes:
    """The published file has the same weights. Every token counts, and has the same type."""
    import onnx

    from tests.train import follow

    model = follow.minilm()
    for name, value in ("attention_mask", 1), ("token_type_ids", 0):
        model.graph.input.remove(next(port for port in model.graph.input if port.name == name))
        constant = onnx.numpy_helper.from_array(np.full(SENTENCES, value), name)
        model.graph.initializer.append(constant)
    model.graph.node.insert(0, onnx.helper.make_node("Identity", [INPUT], ["input_ids"]))
    model.graph.input[0].CopyFrom(
        onnx.helper.make_tensor_value_info(INPUT, onnx.TensorProto.INT64, SENTENCES)
    )
    return bytes(model.SerializeToString())


def sequence_file(text: str) -> Callable[[Tensors], bytes]:
    """The text names the weight and the bias of PyTorch's layer 3 as w3 and b3."""

    def write(weights: Tensors) -> bytes:
        from tests.serve.models import from_text

        named = {re.sub(r"(\d+)\.(.).*", r"\2\1", key): array for key, array in weights.items()}
        return bytes(from_text(text, **named).SerializeToString())

    return write


def resnet_file(weights: Tensors) -> bytes:
    from tests.models.convnets import resnet

    return bytes(resnet("resnet18", weights).SerializeToString())


@dataclass(frozen=True)
class Model:
    twin: Callable[[], Any]
    file: Callable[[Tensors], bytes]
    shape: tuple[int, ...]  # Of a batch.
    classes: int
    batch_count: int
    vocabulary: int = 0  # If the inputs are tokens.
    published_weights: Callable[[], Any] | None = None  # Otherwise they are seeded.

    def batches(self) -> Tensors:
        random = np.random.default_rng(0)
        shape = self.batch_count, *self.shape
        return {
            "inputs": random.integers(0, self.vocabulary, shape)
            if self.vocabulary
            else random.standard_normal(shape, np.float32),
            "labels": random.integers(0, self.classes, (self.batch_count, self.shape[0])),
        }


MODELS = {
    "mlp": Model(mlp_twin, sequence_file(MLP), (100, 784), 10, 32),
    "cnn": Model(cnn_twin, sequence_file(CNN), (64, 1, 28, 28), 10, 32),
    "resnet18": Model(resnet_twin, resnet_file, (16, 3, 224, 224), 1000, 4),
    "minilm": Model(minilm_twin, minilm_file, SENTENCES, 4, 4, 30522, minilm_weights),
}
