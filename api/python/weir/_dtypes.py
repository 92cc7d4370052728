"""Element types: NumPy's, and the library's numbers for them."""

import importlib
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from weir._errors import UnavailableError, UnsupportedError

Array: TypeAlias = npt.NDArray[Any]
NativeShape: TypeAlias = tuple[int, tuple[int, ...]]
Elements: TypeAlias = tuple[NativeShape, bytes | bytearray]

NAMES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}
CODES = {name: code for code, name in NAMES.items()}
BFLOAT16 = CODES["bfloat16"]


class _Dtypes(dict[int, np.dtype[Any]]):
    def __missing__(self, code: int) -> np.dtype[Any]:
        if code == BFLOAT16:
            try:
                importlib.import_module("ml_dtypes")
            except ImportError as error:
                raise UnavailableError("NumPy needs ml_dtypes for bfloat16; install it") from error
        return self.setdefault(code, np.dtype(NAMES[code]))


DTYPES = _Dtypes()
_codes_by_dtype: dict[np.dtype[Any], int] = {}


def code_of(dtype: npt.DTypeLike) -> int:
    if isinstance(dtype, str) and dtype in CODES:
        return CODES[dtype]
    dtype = np.dtype(dtype)
    if dtype not in _codes_by_dtype:  # NumPy takes microseconds to spell a name.
        if dtype.name not in CODES:
            raise UnsupportedError(f"the type {dtype} is not supported; use one of {list(CODES)}")
        _codes_by_dtype[dtype] = CODES[dtype.name]
    return _codes_by_dtype[dtype]


def array_of_numbers(numbers: object, code: int) -> Array:
    """Python's numbers have no width, so they take the type that is wanted if it is their kind."""
    array = np.asarray(numbers)
    wanted = DTYPES[code] if code else array.dtype
    kinds = {"b": "b", "i": "biu", "u": "biu"}.get(wanted.kind, "biuf")
    return np.array(numbers, wanted) if array.dtype.kind in kinds or not array.size else array


def row_major(array: Array) -> Array:
    """Aligned and in this machine's byte order too. The array itself if it is all that."""
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def elements_of(array: Array) -> Elements:
    return (code_of(array.dtype), array.shape), row_major(array).tobytes()


def array_of(elements: Elements) -> Array:
    (code, dims), data = elements
    return np.frombuffer(data, DTYPES[code]).reshape(dims)
