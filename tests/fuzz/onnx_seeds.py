"""Small ONNX files: one for each operator's case, fused patterns, and the format's corners."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, parser

from tests.onnx.builder import Form, build_model
from tests.onnx.cases import all_cases
from tests.onnx.control_models import BLOATED, EXAMPLES

# What the passes and the special kernels look for, and shape arithmetic.
PATTERNS = [
    """(float[n,8,6,6] x) => (y) <float[8,1,3,3] w, float[8] b> {
        c = Conv<group=8, pads=[1,1,1,1]>(x, w, b) m = BatchNormalization(c, b, b, b, b)
        s = Add(m, x) y = Relu(s) }""",
    """(float[1,4,5,5] x) => (y) <float[4,4,1,1] w, float[4,4,3,3] k> {
        c = Conv(x, w) t = HardSigmoid(c) g = Mul(c, t) d = Conv(g, k)
        p = MaxPool<kernel_shape=[2,2]>(d) a = GlobalAveragePool(p) y = Flatten(a) }""",
    """(float[1,16,11,12] x) => (y) <int64[4] sizes = {16,16,3,3}> {
        w = ConstantOfShape(sizes) c = Conv<pads=[1,1,1,1]>(x, w) s = Add(c, x) y = Relu(s) }""",
    """(float[2,260] x) => (y) <int64[2] sizes = {260,256}> {
        w = ConstantOfShape(sizes) y = MatMul(x, w) }""",
    """(float[n,m,4] x, float[n,1,m] mask) => (y) <float[4,4] w, float[4] b, float h = {0.5}> {
        p = MatMul(x, w) s = Mul(p, b) q = Add(s, b) t = Transpose<perm=[0,2,1]>(x) k = Mul(t, h)
        a = MatMul(q, k) d = Div(a, h) e = Add(d, mask) f = Softmax(e) y = MatMul(f, x) }""",
    """(float[n,4] x) => (y) <float[4] b, float e = {0.00001}, float two = {2.0}> {
        m = ReduceMean<axes=[-1]>(x) c = Sub(x, m) s = Pow(c, two) v = ReduceMean<axes=[-1]>(s)
        a = Add(v, e) r = Sqrt(a) d = Div(c, r) g = Mul(d, b) y = Add(g, b) }""",
    """(float[n,4] x) => (y) <float r = {1.4142135}, float one = {1.0}, float h = {0.5}> {
        d = Div(x, r) e = Erf(d) a = Add(e, one) g = Mul(x, a) u = Mul(g, h)
        s = Sigmoid(u) y = Mul(u, s) }""",
    """(float[n,4] x) => (y) <float three = {3.0}, float c = {0.044715}, float r = {0.7978846},
            float one = {1.0}, float h = {0.5}> {
        p = Pow(x, three) q = Mul(p, c) s = Add(x, q) u = Mul(s, r) t = Tanh(u) a = Add(t, one)
        g = Mul(x, h) y = Mul(g, a) }""",
    """(float[n,4] x) => (y) <int64[1] last = {1}> {
        m = ReduceMax<axes=[1]>(x) c = Sub(x, m) e = Exp(c) s = ReduceSum(e, last)
        y = Div(e, s) }""",
    """(float[n,m,4] x) => (y, z) <int64 zero = {0}, int64 one = {1}, int64[1] front = {0},
            int64[1] rest = {-1}> {
        s = Shape(x) a = Gather(s, zero) b = Gather(s, one) p = Mul(a, b) u = Unsqueeze(p, front)
        c = Concat<axis=0>(u, rest) y = Reshape(x, c) r = Range(zero, b, one) e = Equal(s, rest)
        w = Where(e, one, s) f = Cast<to=1>(w) g = Sqrt(f) k = Cast<to=7>(g)
        z = Expand(one, k) }""",
    """(int64[n] x) => (y) <int64 one = {1}, int64 end = {65}> {
        s = Shape(x) r = Range(one, end, one) a = Mul(s, r) m = Max(a, r, s) y = Sum(m, a, r) }""",
    """(float[n,1] x) => (y) <int64[2] wide = {1,64}, int64[1] long = {64},
            int64[3] row = {1,1,64}> {
        w = ConstantOfShape(wide) b = ConstantOfShape(long) i = ConstantOfShape(row)
        p = MaxPool<kernel_shape=[8], pads=[4,3]>(i) c = Conv(p, i) m = MatMul(x, w) a = Add(m, b)
        y = Add(a, c) }""",
    """() => (y) <int64[1] long = {300000}> { w = ConstantOfShape(long) y = NonZero(w) }""",
]


def model_of(graph: onnx.GraphProto, opset: int = 17) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def operator_cases() -> Iterator[onnx.ModelProto]:
    forms: list[Form] = ["sized", "varying", "constant"]
    for turn, opset in enumerate((9, 24, 27)):
        for number, case in enumerate(all_cases(opset)):
            model, inputs = build_model([(0, case)], opset, forms[(turn + number) % 3])
            for port in model.graph.input:
                sizes = inputs[port.name].shape
                for dimension, size in zip(port.type.tensor_type.shape.dim, sizes, strict=True):
                    # The target takes a name such as "2" as that size.
                    if not dimension.HasField("dim_value"):
                        dimension.dim_param = str(size)
            yield model


def patterns() -> Iterator[onnx.ModelProto]:
    for text in PATTERNS:
        # The parser wants a type for each output, and values for each initializer.
        head, outputs = text.split("=> (", 1)
        names, rest = outputs.split(")", 1)
        typed = ", ".join(f"float {name}" for name in names.split(","))
        graph = parser.parse_graph(f"g {head} => ({typed}) {rest}")
        for port in graph.output:
            port.ClearField("type")
        tensors = [(each.name, numpy_helper.to_array(each)) for each in graph.initializer]
        for each in graph.value_info:
            sizes = [dimension.dim_value for dimension in each.type.tensor_type.shape.dim]
            tensors.append((each.name, np.full(sizes, 0.25, np.float32)))
        graph.ClearField("value_info")
        graph.ClearField("initializer")
        graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in tensors)
        # The length of a file decides whether oneDNN is used, and the sizes that vary.
        for padding in range(3):
            graph.name = "g" * (1 + padding)
            yield model_of(graph)


def cast_to_float(tensor: onnx.TensorProto) -> onnx.ModelProto:
    node = helper.make_node("Cast", [tensor.name], ["y"], to=TensorProto.FLOAT)
    outputs = [onnx.ValueInfoProto(name=name) for name in ("y", tensor.name)]
    return model_of(helper.make_graph([node], "g", [], outputs, [tensor]))


def stored_tensors() -> Iterator[onnx.ModelProto]:
    for dtype in (1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16):
        yield cast_to_float(helper.make_tensor("w", dtype, [2, 2], [0, 1, 1, 0]))
    locations = ["weights", "./sub//link", "sub", "out", "../secret", "loop", "pipe", "absent"]
    for location in locations:
        tensor = TensorProto(name="w", data_type=1, dims=[4], data_location=TensorProto.EXTERNAL)
        for key, value in (("location", location), ("offset", "8"), ("length", "16")):
            tensor.external_data.add(key=key, value=value)
        yield cast_to_float(tensor)


def onnx_seeds() -> Iterator[bytes]:
    control = (example.model() for example in (*EXAMPLES.values(), *BLOATED.values()))
    for model in (*operator_cases(), *patterns(), *stored_tensors(), *control):
        yield model.SerializeToString()
