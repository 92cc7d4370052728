"""Writes a small convolutional network for 28x28 images of ten classes, with seeded weights.

python make_cnn.py cnn.onnx
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def make_cnn(seed: int = 0) -> onnx.ModelProto:
    random = np.random.default_rng(seed)
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []

    def add(op: str, name: str, *inputs: str, **attributes: list[int] | int) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name))
        nodes[-1].attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        return name

    def filled(name: str, size: int, value: float) -> str:
        weights.append(numpy_helper.from_array(np.full(size, value, np.float32), name))
        return name

    def drawn(name: str, *shape: int) -> str:
        bound = np.prod(shape[1:]) ** -0.5
        values = random.uniform(-bound, bound, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, name))
        return name

    def block(name: str, x: str, channels: int, filters: int) -> str:
        x = add("Conv", name, x, drawn(f"{name}.weight", filters, channels, 3, 3), pads=[1] * 4)
        start = {"scale": 1, "bias": 0, "mean": 0, "variance": 1}
        norm = [filled(f"{name}.{part}", filters, value) for part, value in start.items()]
        x = add("Relu", f"{name}.relu", add("BatchNormalization", f"{name}.norm", x, *norm))
        return add("MaxPool", f"{name}.pool", x, kernel_shape=[2, 2], strides=[2, 2])

    def dense(name: str, x: str, inputs: int, outputs: int) -> str:
        weight = drawn(f"{name}.weight", outputs, inputs)
        return add("Gemm", name, x, weight, filled(f"{name}.bias", outputs, 0), transB=1)

    x = add("Flatten", "features", block("conv2", block("conv1", "images", 1, 16), 16, 32))
    dense("logits", add("Relu", "hidden.relu", dense("hidden", x, 32 * 7 * 7, 128)), 128, 10)
    graph = helper.make_graph(
        nodes,
        "cnn",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 1, 28, 28])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])],
        weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: make_cnn.py FILE.onnx")
    onnx.save(make_cnn(), sys.argv[1])
