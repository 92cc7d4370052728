"""Each lowered operator against ONNX Runtime, and against known values where that is wrong."""

import re

import numpy as np
import pytest

from tests.onnx.builder import save_cases
from tests.onnx.cases import Fixed, all_cases, case, int64s, scalar
from tests.support import ROOT, assert_matches_onnx_runtime, assert_outputs_match

OPSETS = range(7, 28)


@pytest.fixture(params=["cpu", "cuda:0"])
def run_on_device(request):
    weir = request.getfixturevalue("weir" if request.param == "cpu" else "simulated_weir")
    return lambda model, inputs: weir.run(model, inputs, "--device", request.param)


def check_cases(weir, folder, opset, form, *options):
    model = folder / "cases.onnx"
    inputs = save_cases(model, all_cases(opset), opset, form)
    assert_matches_onnx_runtime(weir, model, inputs, *options)


@pytest.mark.parametrize("opset", OPSETS)
def test_each_opset(weir, tmp_path, opset):
    check_cases(weir, tmp_path, opset, "varying")


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["sized", "constant"])
@pytest.mark.parametrize("opset", [OPSETS[0], 12, OPSETS[-1]])
def test_with_more_known_at_load(weir, tmp_path, opset, form):
    check_cases(weir, tmp_path, opset, form)


@pytest.mark.parametrize("opset", [OPSETS[0], OPSETS[-1]])
def test_on_the_simulated_gpu(simulated_weir, tmp_path, opset):
    check_cases(simulated_weir, tmp_path, opset, "varying", "--device", "cuda:0")


def test_the_cases_cover_every_row():
    source = "".join(file.read_text() for file in ROOT.glob("graph/formats/onnx/lower_*.c"))
    rows = set(re.findall(r'\{"([A-Z]\w+)", \d', source))
    assert rows == {case.type for opset in OPSETS for case in all_cases(opset)}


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
def test_known_values(run_on_device, tmp_path, opset):
    model = tmp_path / "known.onnx"
    inputs = save_cases(model, [case for case, _ in KNOWN_VALUES], opset, "varying")
    expected = {
        f"{case.type}_{number}_out0": floats(values) if isinstance(values, list) else values
        for number, (case, values) in enumerate(KNOWN_VALUES)
    }
    assert_outputs_match(run_on_device(model, inputs), expected)


@pytest.mark.parametrize(
    "split",
    [case("Split", floats([0] * 5), outputs=2), case("Split", FIVE[0, 0], int64s(2, 2), outputs=2)],
    ids=["equal parts", "given sizes"],
)
def test_a_split_that_does_not_fit_a_run_fails(weir, tmp_path, split):
    model = tmp_path / "split.onnx"
    inputs = save_cases(model, [split], 13, "varying")
    with pytest.raises(AssertionError, match=r"exited with 1:\n.*Split_0"):
        weir.run(model, inputs)
