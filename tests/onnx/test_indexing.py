"""Bad indices, refusals and the results that Weir defines, in indexing and sampling."""

import numpy as np
import pytest

from tests.onnx.cases import Fixed, case, int64s, scalar


def floats(values):
    return np.array(values, np.float32)


def zeros(*shape):
    return np.zeros(shape, np.float32)


X, IMAGE = zeros(3, 4), zeros(1, 1, 2, 2)
POOLED = {"kernel_shape": [2], "strides": [2]}

BAD_INDICES = {
    "elements": case("GatherElements", X, np.array([[0, -4]])),
    # Flattened, these two would name elements that exist.
    "tuple": case("GatherND", X, Fixed(np.array([[0, 4]]))),
    "wrapping tuple": case("ScatterND", X, np.array([[2**62, 0]]), zeros(1)),
    "scatter": case("ScatterElements", X, np.array([[3]]), zeros(1, 1), reduction="add"),
    "before the cache": case("TensorScatter", zeros(1, 4, 2), zeros(1, 2, 2), np.array([-2])),
    "past the cache": case("TensorScatter", zeros(1, 4, 2), zeros(1, 2, 2), np.array([3])),
    "length": case("ReverseSequence", X, np.array([1, 1, -1, 1])),
    "unpool": case("MaxUnpool", zeros(1, 1, 1), np.array([[[-1]]]), **POOLED),
    "image": case("RoiAlign", IMAGE, zeros(1, 4), np.array([2**32])),
    "condition": case("Compress", X, np.ones(4, bool), axis=0),
}


@pytest.mark.parametrize("name", BAD_INDICES)
def test_an_index_out_of_range_fails(assert_fails, name):
    assert_fails(BAD_INDICES[name], "out of range")


MISFITS = {
    "longer on an axis": case("GatherElements", X, np.zeros((1, 5), np.int64)),
    "tuples are too long": case("GatherND", X, int64s(0, 0, 0)),
    "length is not known.* not supported": case("GatherND", X, np.array([0])),
    "the tensor of updates is": case("ScatterND", X, Fixed(np.array([[0]])), zeros(1, 3)),
    "no elements to gather": case("ScatterND", zeros(0), np.array([[0]]), zeros(1)),
    "two pads for each axis": case("Pad", X, int64s(1, 1)),
    "cut more than all": case("Pad", X, int64s(-2, 0, -2, 0)),
    "no elements left to pad with": case("Pad", X, int64s(-3, 0, 1, 0), mode="edge"),
    "too large for any tensor": case("Pad", X, int64s(2**63 - 1, 0, 1 - 2**63, 0)),
    "negative size": case("Tile", X, int64s(1, -1)),
    "not a positive number": case("Resize", X, None, floats([1, np.nan])),
    "not both": case("Resize", X, None, Fixed(floats([1, 1])), int64s(3, 4)),
    "no elements to resize": case("Resize", zeros(0), None, None, int64s(2)),
    "do not broadcast": case("Einsum", zeros(2, 3), zeros(3, 2), equation="ij,ij->"),
    "one letter differ": case("Einsum", zeros(1, 4), equation="ii"),
    "one term for each": case("Einsum", X, equation="ij,jk"),
    "no input has": case("Einsum", X, equation="ij->k"),
    "a stride too large": case("ConvTranspose", IMAGE, Fixed(IMAGE), output_shape=[3, 4]),
    "cannot be reshaped": case("Col2Im", zeros(1, 2, 5), int64s(4), int64s(2)),
    "size that varies.* not supported": case("Unique", X, axis=0),
}


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("pattern", MISFITS)
def test_operands_that_do_not_fit_are_refused(assert_fails, pattern):
    assert_fails(MISFITS[pattern], pattern)


def resize(values, scale, **attributes):
    return case("Resize", values, None, Fixed(floats([scale])), **attributes)


def grid_sample(padding):
    far = floats([[[[np.nan, 0], [np.inf, 1], [-3e38, 3e38]]]])
    return case("GridSample", floats([[[[1, 2], [3, 4]]]]), far, padding_mode=padding)


def test_results_that_weir_defines(check_on_device):
    same_place, nan = np.zeros(3, np.int64), np.nan
    boxes = floats([[[0, 0, 1, 1], [1, 1, 0, 0], [2, 2, 3, 3], [4, 4, 5, 5]]])
    cases = [
        case("ScatterElements", zeros(1), same_place, floats([1, 2, 3])).giving(floats([3])),
        # In any other order the 1 would survive.
        case(
            "ScatterElements", zeros(1), same_place, floats([1, 1e8, -1e8]), reduction="add"
        ).giving(zeros(1)),
        case("ScatterElements", zeros(1), same_place, floats([1, nan, 2]), reduction="max").giving(
            floats([nan])
        ),
        case(
            "ScatterElements", np.uint8([9]), same_place, np.uint8([200, 50, 1]), reduction="add"
        ).giving(np.uint8([4])),
        case("Pad", floats([1, 2, 3]), int64s(5, 0), mode="reflect").giving(
            floats([2, 1, 2, 3, 2, 1, 2, 3])
        ),
        case("Pad", floats([1, 2, 3]), int64s(-1, 3), mode="wrap").giving(floats([2, 3, 2, 3, 2])),
        case("Pad", floats([1, 2]), int64s(-3, 3), scalar(7)).giving(floats([7, 7])),
        resize(np.uint8([0, 255]), 2, mode="linear").giving(np.uint8([0, 64, 191, 255])),
        resize(
            floats(range(10)),
            0.6,
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        ).giving(floats([0, 1, 3, 5, 6, 8])),
        grid_sample("zeros").giving(zeros(1, 1, 1, 3)),
        grid_sample("border").giving(floats([[[[2, 4, 3]]]])),
        case("Unique", floats([nan, 0, nan, -0.0]), outputs=2).giving(
            floats([0, nan, nan]), np.array([1, 0, 2])
        ),
        case("NonZero", scalar(2)).giving(np.zeros((0, 1), np.int64)),
        case("NonMaxSuppression", boxes, floats([[[1, 1, nan, -np.inf]]]), int64s(9)).giving(
            np.array([[0, 0, 0], [0, 0, 3]])
        ),
    ]
    check_on_device(cases, 27)


def test_empty_tensors(check_on_device):
    nothing = np.zeros(0, np.int64)
    cases = [
        case("ScatterND", X + 1, nothing.reshape(0, 1), zeros(0, 4)).giving(X + 1),
        case("Einsum", zeros(2, 0), zeros(0, 3), equation="ij,jk").giving(zeros(2, 3)),
        case("GridSample", zeros(1, 1, 0, 2), zeros(1, 1, 1, 2)).giving(zeros(1, 1, 1, 1)),
        case("Unique", zeros(0), outputs=4).giving(zeros(0), nothing, nothing, nothing),
        case("NonZero", zeros(2, 0)).giving(nothing.reshape(2, 0)),
        case("NonMaxSuppression", zeros(1, 0, 4), zeros(1, 2, 0), int64s(3)).giving(
            nothing.reshape(0, 3)
        ),
        case("RoiAlign", IMAGE, zeros(0, 4), nothing).giving(zeros(0, 1, 1, 1)),
    ]
    check_on_device(cases, 27)
