"""The buffer protocol and DLPack, in and out, with NumPy and PyTorch on the other side."""

import array as plain_array
import hashlib
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import weir
from tests.python.small import RELU, X

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8"
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "stepped backwards": lambda a: a[::-1, 1:, ::-2],
    "scalar": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0],
}


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, source):
        self.source, self.__dlpack_device__ = source, source.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


WAYS_IN = {
    "buffer": weir.from_numpy,
    "dlpack": weir.from_dlpack,
    "legacy dlpack": lambda array, **options: weir.from_dlpack(Legacy(array), **options),
}
WAYS_OUT = [
    weir.Tensor.numpy,
    np.asarray,
    np.from_dlpack,
    lambda tensor: np.asarray(memoryview(tensor)),
    lambda tensor: np.from_dlpack(Legacy(tensor)),
]


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_every_type_and_layout_goes_there_and_back_without_a_copy(way_in):
    for dtype in DTYPES.split():
        for name, view in VIEWS.items():
            array = view(np.arange(24).reshape(2, 3, 4).astype(dtype))
            tensor = WAYS_IN[way_in](array)
            assert_array_equal(tensor.copy().numpy(), array, strict=True, err_msg=name)
            for way_out in WAYS_OUT:
                back = way_out(tensor)
                assert_array_equal(back, array, strict=True, err_msg=name)
                assert array.size == 0 or back.ctypes.data == array.ctypes.data


def test_bfloat16_is_shared_too():
    array = X.astype(ml_dtypes.bfloat16).T
    back = np.asarray(weir.from_numpy(array))
    assert_array_equal(back, array, strict=True)
    assert back.ctypes.data == array.ctypes.data


def test_plain_buffers():
    source = plain_array.array("i", [1, 2, 3])
    tensor = weir.from_numpy(source)
    tensor *= 2
    tensor.wait()
    assert source.tolist() == [2, 4, 6]
    assert hashlib.sha256(tensor).digest() == hashlib.sha256(source).digest()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(tensor[::2])


def test_a_result_is_complete_when_lent_and_outlives_the_engine():
    with weir.Engine(1) as engine:
        x = weir.from_numpy(X, engine=engine)
        lent = [way_out(x @ x.T) for way_out in WAYS_OUT]
    assert_array_equal(lent, [X @ X.T] * len(WAYS_OUT))


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_the_array_lives_as_long_as_the_tensor(engine, way_in):
    array = np.ones(3)
    alive, tensor = weakref.ref(array), WAYS_IN[way_in](array, engine=engine)
    del array
    engine.wait()
    assert alive() is not None
    del tensor
    engine.wait()
    assert alive() is None


def test_a_capsule_is_used_once_and_an_unused_one_is_given_back(engine):
    array = np.ones(3)
    alive, capsule = weakref.ref(array), weir.from_numpy(array, engine=engine).__dlpack__()
    del array
    engine.wait()
    assert alive() is not None
    del capsule
    engine.wait()
    assert alive() is None
    capsule = X.__dlpack__()
    assert_array_equal(weir.from_dlpack(capsule), X)
    with pytest.raises(TypeError, match="not an unused"):
        weir.from_dlpack(capsule)


@pytest.mark.parametrize("way_in", ["buffer", "dlpack"])
def test_read_only_stays_read_only(way_in):
    array = np.ones(3)
    array.flags.writeable = False
    tensor = WAYS_IN[way_in](array)
    assert not any(way_out(tensor).flags.writeable for way_out in WAYS_OUT[:-1])
    assert np.from_dlpack(tensor, copy=True).flags.writeable
    with pytest.raises(weir.InvalidArgumentError, match="read-only"):
        tensor[0] = 2
    with pytest.raises(weir.InvalidArgumentError, match="only the versioned form"):
        tensor.__dlpack__()


@pytest.mark.parametrize("way_in", ["buffer", "dlpack"])
def test_a_type_that_weir_lacks_is_refused(way_in):
    with pytest.raises(weir.UnsupportedError, match="type"):
        WAYS_IN[way_in](np.ones(3, np.complex64))


def test_a_device_tensor_crosses_to_another_engine_and_to_the_host(device, engine):
    x = weir.tensor(X, device=device)
    shared = weir.from_dlpack(x + x, engine=engine)
    assert (shared.device, shared.engine) == (device, engine)
    assert_array_equal(np.from_dlpack(shared.follow_stream() * 2, device="cpu"), 4 * X)
    if device != "cpu":
        with pytest.raises(BufferError, match="on a GPU"):
            memoryview(x)


@pytest.mark.nightly
def test_pytorch():
    import torch

    for dtype in (torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.bool):
        theirs = torch.arange(24).reshape(2, 3, 4).to(dtype).permute(2, 0, 1)[1::2]
        back = torch.from_dlpack(weir.from_dlpack(theirs))
        assert (back.dtype, back.data_ptr(), back.stride()) == (
            dtype,
            theirs.data_ptr(),
            theirs.stride(),
        )
    x = torch.tensor(X)
    y = weir.Model(RELU).run({"x": x}, keep=["y"])["y"]
    assert torch.equal(torch.from_dlpack(y), x.relu())
    weir.invoke("Neg", y, outputs=weir.from_dlpack(x)).wait()
    assert torch.equal(x, -torch.tensor(X).relu())
