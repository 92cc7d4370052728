"""The models that are trained, each as an ONNX graph and as its twin in PyTorch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.race import Tensors

INPUT = "input"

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

    def batches(self) -> Tensors:
        random = np.random.default_rng(0)
        return {
            "inputs": random.standard_normal((self.batch_count, *self.shape), np.float32),
            "labels": random.integers(0, self.classes, (self.batch_count, self.shape[0])),
        }


MODELS = {
    "mlp": Model(mlp_twin, sequence_file(MLP), (100, 784), 10, 32),
    "cnn": Model(cnn_twin, sequence_file(CNN), (64, 1, 28, 28), 10, 32),
    "resnet18": Model(resnet_twin, resnet_file, (16, 3, 224, 224), 1000, 4),
}
