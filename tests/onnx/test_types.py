"""Types other than float32, and the values at their ends."""

import math
import operator
import re
from dataclasses import replace
from itertools import product

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.onnx.builder import build_model, output_names
from tests.onnx.cases import Fixed, all_cases, case, int64s, scalar
from tests.onnx.oracles import expected_outputs
from tests.support import assert_outputs_match, onnx_runtime_outputs
from weir import Model, UnsupportedError

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def truncated_quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_cases(dtype):
    """Python's integers are the oracle, as they do not overflow."""
    info = np.iinfo(dtype)
    ends = {info.min, info.min + 1, -7, -1, 0, 1, 3, info.bits - 1, info.bits, info.max}
    values = sorted(value for value in ends if value >= info.min)
    row = np.array(values, dtype)
    table = row[:, None] - row // 3

    def wrapped(results):
        return np.array([result % 2**64 for result in results], np.uint64).astype(dtype)

    def of_pairs(name, function, **attributes):
        results = [function(a, b) for a, b in product(values, repeat=2)]
        array = np.array(results) if isinstance(results[0], bool) else wrapped(results)
        return case(name, row[:, None], row, **attributes).giving(array.reshape(len(row), -1))

    def count(b):
        return b if 0 <= b < info.bits else info.bits

    yield from [
        of_pairs("Add", operator.add),
        of_pairs("Sub", operator.sub),
        of_pairs("Mul", operator.mul),
        of_pairs("Div", truncated_quotient),
        of_pairs("Mod", lambda a, b: b and a % b),
        of_pairs("Mod", lambda a, b: b and a - b * truncated_quotient(a, b), fmod=1),
        of_pairs("Pow", lambda a, b: pow(a if b >= 0 else truncated_quotient(1, a), abs(b), 2**64)),
        of_pairs("Min", min),
        of_pairs("Max", max),
        of_pairs("Less", operator.lt),
        of_pairs("GreaterOrEqual", operator.ge),
        of_pairs("BitwiseXor", operator.xor),
        of_pairs("BitShift", lambda a, b: a << count(b), direction="LEFT"),
        of_pairs("BitShift", lambda a, b: a >> count(b), direction="RIGHT"),
        case("Abs", row).giving(wrapped(map(abs, values))),
        case("Sign", row).giving(np.sign(row)),
        case("Clip", row, scalar(1, dtype), row[-1] - 1).giving(np.clip(row, 1, info.max - 1)),
        case("ReduceSum", row).giving(wrapped([sum(values)])),
        case("ReduceMax", row).giving(row[-1:]),
        case("ReduceMin", row[:0]).giving(row[-1:]),
        case("ReduceL2", np.array([100, 60], dtype)).giving(wrapped([116])),
        case("MatMul", table, row).giving(table @ row),
        case("Gemm", table, table, row, alpha=3.0, transA=1).giving(3 * (table.T @ table) + row),
        case("ArgMax", row).giving(np.array([len(row) - 1])),
        case("TopK", row, int64s(2)).giving(row[:-3:-1]),
        case("CumSum", row, int64s(0)).giving(np.cumsum(row, dtype=dtype)),
    ]


def test_integers_of_every_width(check_on_device):
    check_on_device([each for dtype in INTEGERS for each in integer_cases(dtype)], 27)


def test_float64_keeps_its_digits(check_on_device):
    x = np.random.default_rng(0).uniform(0.1, 0.9, (3, 40))
    names = "Acos Asin Asinh Atan Atanh Cos Cosh Exp Log Mish Reciprocal Sigmoid Sin Sinh Softmax "
    names += "Softplus Softsign Sqrt Tan Tanh LogSoftmax ReduceL2 ReduceLogSumExp ReduceMean"
    cases = [
        *(case(name, x) for name in names.split()),
        *(case(name, x, x[0]) for name in ("Div", "Mean", "Pow")),
        case("MatMul", x.reshape(2, 1, 6, 10), x.reshape(3, 10, 4)),
        case("Gemm", x, x, x[0, :3], transB=1, alpha=0.5),
        case("Conv", x.reshape(1, 4, 5, 6), x.reshape(10, 2, 3, 2), x[0, :10], group=2),
        case("Conv", x.reshape(2, 6, 10), Fixed(x.reshape(5, 6, 4)), pads=[1, 2]),
        case("Det", x[:, :36].reshape(3, 6, 6) + np.eye(6)[::-1] * 3),
        case("AveragePool", x.reshape(2, 4, 15), kernel_shape=[3], strides=[2]),
        case(
            "MaxPool",
            1 + x.reshape(1, 1, 3, 40) * 1e-12,
            kernel_shape=[2, 2],
            strides=[2, 2],
            outputs=2,
        ),
        case("Elu", -x),
        case("Mod", x, x[0], fmod=1),
        case("CumProd", x, Fixed(scalar(1, np.int64))),
        case("ReduceLogSumExp", x * 1e300),
        case("TopK", 1 + x * 1e-12, int64s(3), outputs=2),
        case("ArgMin", 1 + x * 1e-12, axis=1),
        case("Range", *(scalar(value, np.float64) for value in (0.1, 0.95, 0.1))),
    ]
    normalised = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 2.0**-10)
    worked_out = [
        case("Erf", x).giving(np.vectorize(math.erf)(x)),
        case("LayerNormalization", x, x[0], epsilon=2.0**-10).giving(normalised * x[0]),
    ]
    cases = [each.judged_by_reference() for each in cases] + worked_out
    check_on_device([each.within(1e-14) for each in cases], 27)


def test_nan_is_the_winner_and_empty_sets_have_their_identity(check_on_device):
    x, empty = np.array([1, np.nan, -2, np.nan, 5], np.float32), np.zeros((2, 0), np.float32)
    identities = {"L2": 0, "LogSum": -np.inf, "LogSumExp": -np.inf, "Min": np.inf, "Prod": 1}
    cases = [
        case("ArgMax", x).giving(np.array([1])),
        case("ArgMin", x, select_last_index=1).giving(np.array([3])),
        case("TopK", x, int64s(3), outputs=2).giving(x[[1, 3, 4]], np.array([1, 3, 4])),
        case("ArgMax", empty, axis=0, keepdims=0).giving(np.zeros(0, np.int64)),
        case("Hardmax", empty).giving(empty),
        case("ReduceMax", empty > 0, int64s(1), keepdims=0).giving(np.zeros(2, bool)),
        case("ReduceMin", empty > 0, int64s(1), keepdims=0).giving(np.ones(2, bool)),
        *(
            case(f"Reduce{kind}", empty, np.array([1])).giving(np.full((2, 1), value, np.float32))
            for kind, value in identities.items()
        ),
    ]
    check_on_device(cases, 27)


ROWS = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (case("TopK", ROWS, np.array([4])), "'k' is more than the axis holds"),
        (case("TopK", ROWS, np.array([-1])), "not one integer of 0 or more"),
        (case("ArgMax", ROWS[:0]), "an empty axis has no greatest"),
        (case("CumSum", ROWS, np.array(2)), "axis 2 is out of range"),
        (case("ReduceSum", ROWS, np.array([-3])), "axis -3 is out of range"),
        (case("ReduceSum", ROWS, np.array([1, -1])), "twice|repeat"),
        (case("BitCast", ROWS, to=TensorProto.INT64), "has another width"),
        (case("Add", ROWS, ROWS.astype(np.float16)), "differ in type"),
        (case("Det", ROWS), "does not hold square matrices"),
        (case("Det", np.ones((65, 65))), "past the limit of 64 rows"),
        (case("Sqrt", np.array([4])), "int64.*takes only float32 or float64"),
    ],
    ids=lambda value: getattr(value, "type", ""),
)
def test_bad_operands_are_named(assert_fails, bad, message):
    assert_fails(bad, message, form="sized")


def save_graph(path, nodes, inputs, outputs, constants=None, opset=27):
    """`inputs` and `constants` are arrays by name."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    weights = [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()]
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "types", ports, results, weights)
    imports = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=10), path)
    return path


def node(type, inputs, output, **attributes):
    return helper.make_node(type, inputs.split(), [output], **attributes)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_converts_exactly(run_on_device, tmp_path, dtype):
    bits = np.arange(2**16, dtype=np.uint16)
    exact = bits.view(dtype).astype(np.float32)
    finite = np.sort(exact[np.isfinite(exact)]).astype(np.float64)
    ties = np.append((finite[1:] + finite[:-1]) / 2, 65520).astype(np.float32)
    near = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    half = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        node("BitCast", "bits", "half", to=half),
        node("Cast", "half", "widened", to=TensorProto.FLOAT),
        node("Cast", "near", "rounded", to=half),
        node("BitCast", "rounded", "narrowed", to=TensorProto.UINT16),
    ]
    inputs = {"bits": bits, "near": near}
    model = save_graph(tmp_path / "casts.onnx", nodes, inputs, ["widened", "narrowed"])
    outputs = run_on_device(model, inputs)
    np.testing.assert_array_equal(outputs["widened"], exact)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(outputs["narrowed"], near.astype(dtype).view(np.uint16))


def test_halves_convert_alike_without_vector_instructions(weir, tmp_path, monkeypatch):
    monkeypatch.setenv("WEIR_CPU_ISA", "baseline")
    test_every_half_converts_exactly(weir.run, tmp_path, np.float16)


def test_halves_round_where_the_model_could_tell(run_on_device, tmp_path):
    """2049 and 120000 are not among the float16s."""
    nodes = [
        node("Add", "a b", "sum"),
        node("Sub", "sum b", "restored"),
        node("Cast", "sum", "cast", to=TensorProto.FLOAT),
        node("Equal", "sum b", "same"),
        node("IsInf", "sum", "overflowed"),
    ]
    inputs = {"a": np.array([1, 6e4], np.float16), "b": np.array([2048, 6e4], np.float16)}
    expected = {
        "restored": inputs["a"],
        "cast": np.array([2048, np.inf], np.float32),
        "same": np.array([True, False]),
        "overflowed": np.array([False, True]),
    }
    model = save_graph(tmp_path / "rounding.onnx", nodes, inputs, expected)
    assert_outputs_match(run_on_device(model, inputs), expected, 0)


def save_block(path, dtype):
    """Layer norm and GELU in pieces, as exporters write them, with a weight too large to fold."""
    random = np.random.default_rng(0)
    constants = {"two": 2, "epsilon": 1e-3, "root": math.sqrt(2), "one": 1, "half": 0.5}
    constants |= {"w": random.normal(0, 0.05, (1200, 512)), "b": random.normal(size=1200)}
    nodes = [
        node("ReduceMean", "x", "mean", axes=[-1]),
        node("Sub", "x mean", "centred"),
        node("Pow", "centred two", "square"),
        node("ReduceMean", "square", "variance", axes=[-1]),
        node("Add", "variance epsilon", "padded"),
        node("Sqrt", "padded", "deviation"),
        node("Div", "centred deviation", "normal"),
        node("Flatten", "normal", "rows", axis=2),
        node("Gemm", "rows w b", "h", transB=1),
        node("Div", "h root", "scaled"),
        node("Erf", "scaled", "curve"),
        node("Add", "curve one", "gate"),
        node("Mul", "h gate", "gated"),
        node("Mul", "gated half", "activated"),
        node("MatMul", "activated w", "y"),
    ]
    inputs = {"x": random.normal(size=(1, 3, 512)).astype(np.float16).astype(dtype)}
    stored = {name: np.array(x, np.float16).astype(dtype) for name, x in constants.items()}
    return save_graph(path, nodes, inputs, ["y"], stored, opset=13), inputs


def test_a_float16_model_is_fused_and_casts_only_at_its_ends(weir, tmp_path):
    model, inputs = save_block(tmp_path / "half.onnx", np.float16)
    exact = onnx_runtime_outputs(*save_block(tmp_path / "single.onnx", np.float32))["y"]
    assert_outputs_match(weir.run(model, inputs), {"y": exact.astype(np.float16)}, 1e-3)
    plan = weir("inspect", model, "--plan").stdout
    steps = re.findall(r"^ +\d+ +(\S+)", plan, re.MULTILINE)
    assert steps == ["cast", "layer_norm", "matmul+bias+gelu", "matmul", "cast"], plan


# Their primitives know only float32.
LACKING_FLOAT64 = {"ConvTranspose", "DeformConv", "GridSample", "Resize", "RoiAlign"}
LACKING_FLOAT64 |= {"GRU", "LSTM", "RNN"}


def converted(each, schema, dtype, via):
    """The case with `dtype` for each float32 operand that ONNX lets have the type `via`."""
    allowed = {rule.type_param_str: rule.allowed_type_strs for rule in schema.type_constraints}
    name = TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(np.dtype(via))).lower()

    def convert(index, operand):
        if isinstance(operand, Fixed):
            return Fixed(convert(index, operand.array))
        formal = schema.inputs[min(index, len(schema.inputs) - 1)]
        if getattr(operand, "dtype", None) != np.float32:
            return operand
        if f"tensor({name})" not in allowed.get(formal.type_str, ()):
            return operand
        with np.errstate(over="ignore"):
            return operand.astype(via).astype(dtype)

    return replace(each, operands=tuple(convert(*pair) for pair in enumerate(each.operands)))


def cases_that_take(dtype, opset):
    """Each as a model of that type with its inputs, and as a case of the same values in float32."""
    for each in all_cases(opset):
        if each.domain or isinstance(each.oracle, tuple) or "Quantize" in each.type:
            continue
        schema = onnx.defs.get_schema(each.type, opset)
        plain = converted(each, schema, np.float32, dtype)
        model, inputs = build_model([(0, converted(each, schema, dtype, dtype))], opset, "sized")
        if model != build_model([(0, plain)], opset, "sized")[0]:
            yield model, inputs, plain


def assert_rounds_to(got, want, inferred_type, tolerance):
    assert not inferred_type or got.dtype == helper.tensor_dtype_to_np_dtype(inferred_type)
    with np.errstate(over="ignore"):
        want = want.astype(got.dtype).astype(want.dtype)
    assert_outputs_match({"y": got.astype(want.dtype)}, {"y": want}, tolerance)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_every_operator_in_the_other_float_types(dtype):
    """The values are the oracles' for float32, and the types are what ONNX infers."""
    opset, failures, refused = 24, [], set()
    trials = list(cases_that_take(dtype, opset))
    assert len(trials) > 100
    expected = expected_outputs([plain for _, _, plain in trials], opset)
    for number, (model, inputs, plain) in enumerate(trials):
        try:
            actual = Model(model, threads=1).run(inputs)
        except UnsupportedError as error:
            refused.add(plain.type if "float64" in str(error) else str(error))
            continue
        tolerance = max(plain.tolerance, float(ml_dtypes.finfo(dtype).eps))
        ports = onnx.shape_inference.infer_shapes(model).graph.output
        for port, name in zip(ports, output_names(number, plain), strict=True):
            inferred = port.type.tensor_type.elem_type
            try:
                assert_rounds_to(actual[port.name], expected[name], inferred, tolerance)
            except AssertionError as error:
                failures.append(f"{name} {plain.attributes}: {error}")
    assert not failures, "\n".join(failures)
    assert refused == (LACKING_FLOAT64 if dtype is np.float64 else set())
