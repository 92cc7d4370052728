"""Making tensors: new ones, copies of arrays, and views of other libraries' memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from weir import _native
from weir._dtypes import BFLOAT16, DTYPES, Array, array_of_numbers, code_of, row_major
from weir._engine import Engine, default_engine
from weir._errors import UnsupportedError

if TYPE_CHECKING:
    from weir._tensor import Tensor

_DLPACK_CUDA = 2
_LEGACY_STREAM = 1


def stream_handle(stream: int | None) -> int:
    """The CUstream for one of DLPack's stream numbers."""
    return 0 if stream is None or stream <= _LEGACY_STREAM else stream


def _of_array(engine: Engine, array: Array, copy: bool) -> "Tensor":
    code = code_of(array.dtype)
    # The buffer protocol has no format for bfloat16.
    return _native.from_buffer(engine, array.view("u2") if code == BFLOAT16 else array, code, copy)


def copy_of_array(engine: Engine, array: Array) -> "Tensor":
    return _of_array(engine, row_major(array), copy=True)


def tensor(
    data: npt.ArrayLike,
    dtype: npt.DTypeLike | None = None,
    device: str = "cpu",
    *,
    engine: Engine | None = None,
) -> "Tensor":
    """A copy of `data`. Python's floats become float32 unless `dtype` says otherwise."""
    array = np.asarray(data, None if dtype is None else DTYPES[code_of(dtype)])
    if dtype is None and array.dtype == np.float64 and not hasattr(data, "dtype"):
        array = array.astype(np.float32)
    return copy_of_array(engine or default_engine(), array).to(device)


def empty(
    shape: int | Sequence[int],
    dtype: npt.DTypeLike = "float32",
    device: str = "cpu",
    *,
    engine: Engine | None = None,
) -> "Tensor":
    """A tensor whose elements are still to be written."""
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    return _native.tensor_create(engine or default_engine(), (code_of(dtype), sizes), device)


def from_numpy(array: object, *, engine: Engine | None = None) -> "Tensor":
    """A tensor over the memory of an array, or of anything with the buffer protocol."""
    if not isinstance(array, np.ndarray):
        return _native.from_buffer(engine or default_engine(), array, 0, False)
    if not array.dtype.isnative:
        raise UnsupportedError("the other byte order is not supported; copy it with weir.tensor")
    return _of_array(engine or default_engine(), array, copy=False)


def from_dlpack(
    source: Any, *, stream: int | None = None, engine: Engine | None = None
) -> "Tensor":
    """A tensor over the memory of anything with `__dlpack__`, or of a capsule.

    Work on it follows what its producer has queued. For a capsule, `stream` says where that is.
    """
    capsule = source
    if hasattr(source, "__dlpack__"):
        on_gpu = source.__dlpack_device__()[0] == _DLPACK_CUDA
        options = {"stream": stream or _LEGACY_STREAM} if on_gpu else {}
        try:
            capsule = source.__dlpack__(max_version=(1, 0), **options)
        except TypeError:  # It is older than DLPack 1.0.
            capsule = source.__dlpack__(**options)
    return _native.from_dlpack(engine or default_engine(), capsule, stream_handle(stream))


def adopt_input(engine: Engine, name: str, value: Any, code: int, copy: bool) -> "Tensor":
    """For a model's input that is not simply one of its engine's tensors, or a plain array."""
    try:
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            lent = from_dlpack(value, engine=engine)
            if not copy or lent.device != "cpu":
                return lent
            value = lent.numpy()
        if hasattr(value, "__array__") or isinstance(value, memoryview):
            array = np.asarray(value)
        else:
            array = array_of_numbers(value, code)
        if array.dtype.kind == "O":
            raise TypeError(
                f'input "{name}" must be an array or a tensor, not {type(value).__name__}'
            )
        return _of_array(engine, row_major(array), bool(copy))
    except UnsupportedError as refusal:
        raise UnsupportedError(f'input "{name}": {refusal}') from None
