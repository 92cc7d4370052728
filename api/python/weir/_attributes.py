"""Operators' attributes, between Python's values and the library's kinds."""

import numpy as np

from weir._dtypes import Elements, array_of, elements_of

FLOAT, INT, STRING, TENSOR, FLOATS, INTS, BYTES = 1, 2, 3, 4, 6, 7, 100


def pack(name: str, value: object) -> tuple[str, int, Elements]:
    if isinstance(value, np.ndarray):
        return name, TENSOR, elements_of(value)
    if isinstance(value, str):
        if "\0" in value:
            raise ValueError(f"the attribute {name} has a zero character; give it as bytes")
        return name, STRING, elements_of(np.frombuffer(value.encode() + b"\0", np.uint8))
    if isinstance(value, bytes):
        return name, BYTES, elements_of(np.frombuffer(value, np.uint8))
    array = np.array(value)
    if array.dtype.kind not in "biuf" or array.ndim > 1:
        raise TypeError(
            f"the attribute {name} must be a number, a list of numbers, a str, bytes or an array, "
            f"not {value!r}"
        )
    if array.dtype.kind == "f" and array.size:
        return name, FLOATS if array.ndim else FLOAT, elements_of(array.astype(np.float32))
    return name, INTS if array.ndim else INT, elements_of(array.astype(np.int64))


def unpack(kind: int, elements: Elements) -> object:
    if kind in (STRING, BYTES):
        try:
            return elements[1].decode()
        except UnicodeError:
            return bytes(elements[1])
    return array_of(elements) if kind == TENSOR else array_of(elements).tolist()
