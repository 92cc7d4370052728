"""Small models in ONNX's text form, and a way to hold work back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import onnx.parser

import weir

PATIENCE = 60  # Seconds. No test waits this long unless it fails.

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)


def parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "test": 1]> {graph}')


TWO_OUTPUTS = parse("""g (float[n, 3] x, float[3] b) => (float[n, 3] sum, float[n, 3] relu) {
    sum = Add(x, b)  relu = Relu(x) }""")
RELU = parse("g (float[n, m] x) => (float[n, m] y) { y = Relu(x) }")
ENDLESS = parse("""g (float[1] x, bool go) => (float[1] y) { y = Loop("", go, x) <body =
    b (int64 i, bool c, float[1] v) => (bool d, float[1] w) { d = Identity(c) w = Neg(v) }> }""")


@contextmanager
def held(resource: weir.Tensor | weir.Variable) -> Iterator[weir.Future[bool]]:
    """Keeps a task that writes `resource` running until the block ends."""
    started, released = threading.Event(), threading.Event()

    def holder() -> bool:
        started.set()
        return released.wait(PATIENCE)

    future = resource.engine.push(holder, writes=[resource])
    assert started.wait(PATIENCE)
    try:
        yield future
    finally:
        released.set()
