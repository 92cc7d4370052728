"""What other runtimes have got wrong, on both devices."""

import numpy as np
import pytest

from tests.onnx.cases import Fixed, case, int64s, scalar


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


@pytest.mark.parametrize(
    "split",
    [case("Split", floats([0] * 5), outputs=2), case("Split", FIVE[0, 0], int64s(2, 2), outputs=2)],
    ids=["equal parts", "given sizes"],
)
def test_a_split_that_does_not_fit_a_run_fails(assert_fails, split):
    assert_fails(split, "Split_0", opset=13)
