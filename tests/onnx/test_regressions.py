"""What other runtimes have got wrong, on both devices."""

import numpy as np
import onnx
import pytest

from tests.onnx.cases import Fixed, case, int64s, scalar
from tests.support import assert_outputs_match


def floats(values, *shape):
    return np.array(values, np.float32).reshape(shape or np.shape(values))


FIVE = floats(range(1, 6), 1, 1, 5)
DILATED = {"kernel_shape": [3], "dilations": [2], "auto_pad": "SAME_UPPER"}

# Worked out from the specification. Other runtimes have got each of them wrong.
KNOWN_VALUES = [
    (case("Conv", FIVE, Fixed(floats([1, 1, 1], 1, 1, 3)), **DILATED), [[[4, 6, 9, 6, 8]]]),
    (case("MaxPool", FIVE, **DILATED), [[[3, 4, 5, 4, 5]]]),
    (
        case(
            "AveragePool",
            floats(range(1, 17), 1, 1, 4, 4),
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1, 1, 1, 1],
            ceil_mode=1,
            count_include_pad=1,
        ),
        [[[[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]]]],
    ),
    (
        case(
            "AveragePool",
            floats([1] * 4, 1, 1, 2, 2),
            kernel_shape=[2, 2],
            pads=[0, 0, 1, 1],
            count_include_pad=1,
        ),
        [[[[1, 0.5], [0.5, 0.25]]]],
    ),
    (
        case(
            "AveragePool",
            floats(range(12), 1, 1, 6, 2),
            kernel_shape=[5, 1],
            auto_pad="SAME_LOWER",
            count_include_pad=1,
        ),
        [[[[1.2, 1.8], [2.4, 3.2], [4, 5], [6, 7], [5.6, 6.4], [4.8, 5.4]]]],
    ),
    (
        case("LayerNormalization", floats(range(40000, 40004)), Fixed(floats([1] * 4))),
        [-1.341635, -0.447212, 0.447212, 1.341635],
    ),
    (case("MatMul", floats([], 0, 2), floats([1, 2])), []),
    (case("MatMul", floats([], 2, 0), floats([], 0, 2)), [[0, 0], [0, 0]]),
    (case("ReduceSumSquare", floats([1, -2, 3]), noop_with_empty_axes=1), [1, 4, 9]),
    (case("ReduceL1", floats([1, -2, 3]), noop_with_empty_axes=1), [1, 2, 3]),
    (
        case("ReduceLogSumExp", floats([[-np.inf] * 2, [np.inf, 0]]), int64s(1), keepdims=0),
        [-np.inf, np.inf],
    ),
    (case("Min", floats([np.nan, 1, 20]), Fixed(scalar(10))), [np.nan, 1, 10]),
    (
        case("Div", np.array([7, -(2**31)], np.int32), np.array([0, -1], np.int32)),
        np.array([0, -(2**31)], np.int32),
    ),
]


@pytest.mark.parametrize("opset", [18, 19])
def test_known_values(check_on_device, opset):
    cases = [
        case.giving(floats(values) if isinstance(values, list) else values)
        for case, values in KNOWN_VALUES
    ]
    check_on_device(cases, opset)


def test_an_old_softmax_takes_the_later_axes_as_one(check_on_device):
    zeros = floats([0] * 4, 1, 2, 2)
    check_on_device([case("Softmax", zeros, axis=1).giving(zeros + 0.25)], 11)


PADDED = "<int64[8] pads = {0,0,1,1,0,0,1,1}> { p = Pad(x, pads)"
EYE = "float[2,2] eye = {1,0,0,1}, float[2] bias = {10,20}"

# Graphs that tempt an optimiser. Each is the text after the ports, the input and the output.
GRAPHS = {
    "zeros are no pads to a maximum": (
        PADDED + " y = MaxPool<kernel_shape=[3,3]>(p) }",
        floats([-1] * 4, 1, 1, 2, 2),
        floats([0] * 4, 1, 1, 2, 2),
    ),
    "zeros count in an average": (
        PADDED + " y = AveragePool<kernel_shape=[3,3]>(p) }",
        floats([1] * 4, 1, 1, 2, 2),
        floats([4 / 9] * 4, 1, 1, 2, 2),
    ),
    "an idle transpose before Gemm": (
        f"<{EYE}> {{ t = Transpose<perm=[0,1]>(x) y = Gemm(t, eye, bias) }}",
        floats([[1, 2], [3, 4]]),
        floats([[11, 22], [13, 24]]),
    ),
    "an idle transpose before MatMul": (
        f"<{EYE}> {{ t = Transpose<perm=[0,1]>(x) m = MatMul(t, eye) y = Add(m, bias) }}",
        floats([[1, 2], [3, 4]]),
        floats([[11, 22], [13, 24]]),
    ),
    # The sums fill the arena with other numbers before the empty product takes its place there.
    "an empty product in used memory": (
        """<int64[1] zero = {0}, int64[1] one = {1}> {
            a = MatMul(x, x) b = MatMul(a, x) c = MatMul(b, x)
            left = Slice(c, zero, zero, one) right = Slice(c, zero, zero, zero)
            m = MatMul(left, right) y = Sub(x, m) }""",
        floats([[1, 2], [3, 4]]),
        floats([[1, 2], [3, 4]]),
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_known_graphs(run_on_device, tmp_path, name):
    body, x, y = GRAPHS[name]
    ports = f"(float{list(x.shape)} x) => (float{list(y.shape)} y)"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> g {ports} {body}')
    onnx.save(model, tmp_path / "known.onnx")
    assert_outputs_match(run_on_device(tmp_path / "known.onnx", {"x": x}), {"y": y})


def sizes(*values):
    return np.array(values, np.int64)


LARGEST = 2**63 - 1
SQUARE = floats([0] * 4, 2, 2)

# Some of the counts wrap to 0 or to a small number in 64 bits.
OVERFLOWING = [
    case("Expand", SQUARE, sizes(2**32, 2**32, 1, 1)),
    case("Expand", SQUARE, sizes(2**47, 2, 2)),
    case("Tile", SQUARE, sizes(2**31, 2**31)),
    case("Tile", SQUARE, sizes(LARGEST, 1)),
    case("ConstantOfShape", sizes(2**62, 4)),
    case("ConstantOfShape", sizes(LARGEST, LARGEST)),
    case("Reshape", SQUARE, sizes(2**62 + 1, 4)),
    case("Reshape", SQUARE, sizes(2**32, 2**32, -1)),
    case("Range", *(scalar(value, np.int64) for value in (-LARGEST, LARGEST, 1))),
    case("Range", *map(scalar, (0, 1e30, 1e-30))),
    case("Pad", SQUARE, sizes(LARGEST, 0, LARGEST, 0)),
    case("Pad", SQUARE, sizes(2**32 - 2, 2**32 - 2, 0, 0), mode="edge"),
    case("Resize", SQUARE, None, None, sizes(2**32, 2**32)),
    case("Resize", SQUARE, None, floats([1e30, 1]), mode="linear"),
    case("HannWindow", scalar(LARGEST, np.int64)),
]


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["constant", "sized"])
def test_an_overflowing_shape_is_an_error(assert_fails, form):
    for each in OVERFLOWING:
        assert_fails(each, f"{each.type}_0.*(overflow|2\\^48|too l|outside)", 21, form)


@pytest.mark.parametrize(
    "split",
    [case("Split", floats([0] * 5), outputs=2), case("Split", FIVE[0, 0], int64s(2, 2), outputs=2)],
    ids=["equal parts", "given sizes"],
)
def test_a_split_that_does_not_fit_a_run_fails(assert_fails, split):
    assert_fails(split, "Split_0", opset=13)
