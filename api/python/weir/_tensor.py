"""Tensors."""

import numpy as np

from weir import _native
from weir._dtypes import BFLOAT16, Array, array_of_numbers, code_of
from weir._engine import Engine


class Tensor(_native.Tensor):
    __slots__ = ()

    def numpy(self) -> Array:
        if self.device == "cpu":
            return _native.to_array(self)
        copy = _native.tensor_create(self.engine, (self._type_code, self.shape), "cpu")
        _native.tensor_copy(copy, self)
        return _native.to_array(copy)


def adopt_input(engine: Engine, name: str, value: object, code: int, copy: bool) -> Tensor:
    array = np.asarray(value) if hasattr(value, "dtype") else array_of_numbers(value, code)
    code = code_of(array.dtype)
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return _native.from_buffer(engine, array.view("u2") if code == BFLOAT16 else array, code, True)
