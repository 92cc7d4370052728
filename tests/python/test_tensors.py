"""Views, arithmetic and operators by name, against NumPy."""

import operator
import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import weir
from tests.python.small import X

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
BITS = [operator.and_, operator.or_, operator.xor]


def random_index(draw, shape):
    def bound():
        return draw.choice([None, draw.randint(-6, 6)])

    parts = [
        draw.choice(
            [draw.randrange(-size, size), slice(bound(), bound(), draw.choice([1, 2, -1, -3]))]
        )
        for size in shape[: draw.randint(0, len(shape))]
    ]
    parts.insert(draw.randint(0, len(parts)), None)
    return (*parts, ...) if draw.random() < 0.5 else tuple(parts)


def test_random_indices_read_and_write_what_numpys_do(device):
    draw, array = random.Random(1), np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    tensor = weir.tensor(array, device=device)
    for step in range(100):
        index = random_index(draw, array.shape)
        assert_array_equal(tensor[index].numpy(), array[index], strict=True, err_msg=str(index))
        tensor[index] = array[index] = step
    tensor[..., 1] = array[..., 1] = [1, 2, 3, 4]
    assert_array_equal(tensor.numpy(), array)


def test_other_views(device):
    x = weir.tensor(X, device=device)
    assert (x.shape, x.strides, x.dtype, x.device, x.size) == ((2, 3), (3, 1), X.dtype, device, 6)
    assert repr(x) == f"<weir.Tensor float32[2, 3] on {device}>"
    assert_array_equal(x.T.reshape(-1), X.T.reshape(-1))
    assert_array_equal(
        x.reshape((3, 1, 2)).transpose(-1, 0, 1), X.reshape(3, 1, 2).transpose(2, 0, 1)
    )
    assert_array_equal([row.numpy() for row in x], X)
    assert_array_equal(pickle.loads(pickle.dumps(x)), X)
    assert (float(x[0, 1]), int(x[1, 1]), bool(x[0, 0] < 0)) == (-2, 5, False)
    for wrong, error in [
        (2, IndexError),
        ((0, 0, 0), IndexError),
        ([0], TypeError),
        (True, TypeError),
    ]:
        with pytest.raises(error):
            x[wrong]
    with pytest.raises(weir.InvalidArgumentError, match="does not broadcast"):
        x[...] = [1, 2]
    with pytest.raises(weir.InvalidArgumentError, match="not an order"):
        x.transpose(0, 0)


@pytest.mark.parametrize(
    ("dtype", "functions"),
    [
        ("float32", [*ARITHMETIC, *COMPARISONS, operator.truediv]),
        ("int32", [*ARITHMETIC, *COMPARISONS, *BITS]),
        ("bool", BITS),
    ],
)
def test_arithmetic_is_numpys(device, dtype, functions):
    a, b = np.array([[7], [-7], [6], [1]], dtype), np.array([2, -2, 7], dtype)
    x, y, number = weir.tensor(a, device=device), weir.tensor(b, device=device), b[1].item()
    for function in functions:
        pairs = [(x, y, a, b), (x, number, a, number), (number, x, number, a), (a, y, a, b)]
        for left, right, *plain in pairs:
            got = function(left, right)
            assert got.device == device
            assert_array_equal(got.numpy(), function(*plain), strict=True, err_msg=str(function))


def test_unary_matrix_and_in_place(device):
    x = weir.tensor(X, device=device)
    assert_allclose(-(abs(x) ** 2) @ x.T, -(abs(X) ** 2) @ X.T, rtol=1e-6)
    assert_array_equal(~x.astype("int8"), ~X.astype("int8"))
    row = x[1]
    row += x[0]
    assert_array_equal(x, [X[0], X[0] + X[1]])


def test_no_type_is_converted_unasked():
    integers = weir.tensor([1, 2])
    assert (integers.dtype, weir.tensor([1.0]).dtype) == (np.int64, np.float32)
    with pytest.raises(weir.InvalidArgumentError, match="float64"):
        integers + 0.5
    with pytest.raises(TypeError, match="use // or astype"):
        integers / 2


def test_operators_by_name(device):
    x = weir.tensor(X, device=device)
    assert_array_equal(weir.invoke("ReduceSum", x, [1], keepdims=0), X.sum(1))
    assert_array_equal(weir.invoke("Clip", x, None, 2.0), X.clip(None, 2))
    left, right = weir.invoke("Split", x, [1, 2], axis=1, outputs=2)
    assert_array_equal(weir.invoke("Concat", right, left, axis=1), np.roll(X, -1, 1))
    assert weir.invoke("Range", 0, 3, 1, device=device).device == device
    large = np.ones((3, 200), np.float32)
    assert_array_equal(weir.invoke("MatMul", x, large), X @ large)
    target = weir.empty((3, 2), device=device).T
    assert weir.invoke("Relu", x, outputs=target) is target
    assert_array_equal(target, X.clip(0))
    with pytest.raises(weir.UnsupportedError, match="Absent"):
        weir.invoke("Absent", x)
    with pytest.raises(TypeError, match="the attribute axis"):
        weir.invoke("Softmax", x, axis={})


def test_the_list_of_operators():
    names = weir.operators()
    assert {"Add", "Conv", "Loop"} <= set(names)
    assert len(set(names)) == len(names)
