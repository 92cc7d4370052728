"""Tensors on any device. Work on them is queued, and only reading their elements waits."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from weir import _exchange, _indexing, _native
from weir._dtypes import CODES, DTYPES, NAMES, Array, array_of_numbers, code_of
from weir._errors import InvalidArgumentError, UnsupportedError
from weir._future import seconds_of
from weir._invoke import invoke

Operand: TypeAlias = "Tensor | npt.ArrayLike"
Binary: TypeAlias = Callable[["Tensor", "Tensor"], "Tensor"]
Method: TypeAlias = Callable[["Tensor", Operand], "Tensor"]

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


def _named(op: str) -> Binary:
    return lambda a, b: invoke(op, a, b)


def _logical(op: str) -> Binary:
    return lambda a, b: invoke(op if a._type_code == CODES["bool"] else f"Bitwise{op}", a, b)


def _is_float(x: "Tensor") -> bool:
    return "float" in NAMES[x._type_code]


def _divide(a: "Tensor", b: "Tensor") -> "Tensor":
    if not _is_float(a):
        raise TypeError(f"/ needs floats, not {NAMES[a._type_code]}; use // or astype")
    return invoke("Div", a, b)


def _truncated_remainder(a: "Tensor", b: "Tensor") -> tuple["Tensor", "Tensor"]:
    """C's remainder, and where Python's quotient is one less than C's."""
    rest = invoke("Mod", a, b, fmod=1)
    return rest, (rest != 0) & ((rest < 0) ^ (b < 0))


def _remainder(a: "Tensor", b: "Tensor") -> "Tensor":
    if not _is_float(a):
        return invoke("Mod", a, b)
    rest, lower = _truncated_remainder(a, b)
    return invoke("Where", lower, rest + b, rest)


def _floor_divide(a: "Tensor", b: "Tensor") -> "Tensor":
    rest, lower = _truncated_remainder(a, b)
    quotient = invoke("Round", (a - rest) / b) if _is_float(a) else invoke("Div", a, b)
    return quotient - lower.astype(NAMES[a._type_code])


def _forward(function: Binary) -> Method:
    return lambda self, other: function(self, self._beside(other))


def _methods(function: Binary) -> tuple[Method, Method, Method]:
    """For `x + y`, `y + x` and `x += y`."""

    def in_place(self: "Tensor", other: Operand) -> "Tensor":
        _native.tensor_copy(self, function(self, self._beside(other)))
        return self

    return _forward(function), lambda self, other: function(self._beside(other), self), in_place


class Tensor(_native.Tensor):
    """A view of a storage. Make one with `tensor`, `empty`, `from_numpy` or `from_dlpack`.

    Arithmetic broadcasts as NumPy's does, but converts no type: only Python's numbers adapt.
    """

    __slots__ = ("__weakref__",)
    __array_priority__ = 100  # So that `array + tensor` comes here.

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._type_code]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<weir.Tensor {NAMES[self._type_code]}{list(self.shape)} on {self.device}>"

    def wait(self, timeout: float | None = None) -> None:
        """Waits for the work queued so far on its storage. Raises the failure that poisons it."""
        _native.var_wait(self, seconds_of(timeout))

    # Copies.

    def copy(self, device: str | None = None) -> "Tensor":
        """A new row-major tensor, by default on the same device."""
        made = _native.tensor_create(
            self.engine, (self._type_code, self.shape), device or self.device
        )
        _native.tensor_copy(made, self)
        return made

    def to(self, device: str) -> "Tensor":
        """The tensor itself if it is on `device`, or else a copy there."""
        same = self.device in (device.lower(), f"{device.lower()}:0")
        return self if same else self.copy(device)

    def astype(self, dtype: npt.DTypeLike) -> "Tensor":
        return invoke("Cast", self, to=code_of(dtype))

    def __setitem__(self, index: _indexing.Index, value: Operand) -> None:
        target = self[index]
        source = value if isinstance(value, Tensor) else self._beside(value, "cpu")
        _native.tensor_copy(target, source.broadcast_to(target.shape))

    def _beside(self, value: Operand, device: str | None = None) -> "Tensor":
        if isinstance(value, Tensor):
            return value
        typed = hasattr(value, "dtype")
        array = np.asarray(value) if typed else array_of_numbers(value, self._type_code)
        return _exchange.copy_of_array(self.engine, array).to(device or self.device)

    # Views.

    def __getitem__(self, index: _indexing.Index) -> "Tensor":
        return _native.tensor_view(self, *_indexing.select(self.shape, self.strides, index))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[row] for row in range(len(self)))

    def broadcast_to(self, shape: Sequence[int]) -> "Tensor":
        strides = _indexing.broadcast_strides(self.shape, self.strides, tuple(shape))
        return _native.tensor_view(self, tuple(shape), strides, 0)

    def reshape(self, *shape: int | Sequence[int]) -> "Tensor":
        """A view, or a copy if no strides can give that shape. One size may be -1."""
        sizes = tuple(np.ravel(np.array(shape, np.int64)).tolist())
        try:
            return _native.tensor_reshape(self, sizes)
        except UnsupportedError:
            return _native.tensor_reshape(self.copy(), sizes)

    def transpose(self, *axes: int | Sequence[int]) -> "Tensor":
        """A view whose axis i is `axes[i]` of this tensor. With none, they are reversed."""
        given = np.ravel(np.array(axes, np.int64)).tolist() or range(self.ndim)[::-1]
        order = [axis + self.ndim if axis < 0 else axis for axis in given]
        if sorted(order) != list(range(self.ndim)):
            raise InvalidArgumentError(f"{list(given)} is not an order of {self.ndim} axes")
        shape, strides = (tuple(of[axis] for axis in order) for of in (self.shape, self.strides))
        return _native.tensor_view(self, shape, strides, 0)

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    # Other libraries.

    def numpy(self) -> Array:
        """Waits, and gives an array over the same memory; from a GPU, over a copy."""
        return _native.to_array(self.to("cpu"))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self._interrupted:  # NumPy asks for a buffer first, and drops whatever that raises.
            raise KeyboardInterrupt
        if copy is False and self.device != "cpu":
            raise ValueError(f"an array of a tensor on {self.device} needs a copy")
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        _, _, index = self.device.partition(":")
        return (_DLPACK_CUDA, int(index)) if index else (_DLPACK_CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        kind, index = dl_device or self.__dlpack_device__()
        moves = (kind, index) != self.__dlpack_device__()
        if kind not in (_DLPACK_CPU, _DLPACK_CUDA) or (moves and copy is False):
            raise BufferError(f"a tensor on {self.device} cannot be lent on the device {dl_device}")
        device = "cpu" if kind == _DLPACK_CPU else f"cuda:{index}"
        lent = self.copy(device) if moves or copy else self
        versioned = max_version is not None and max_version[0] >= 1
        return _native.to_dlpack(lent, _exchange.stream_handle(stream), versioned)

    def follow_stream(self, stream: int | None = None) -> Self:
        """Orders later work on the tensor, and its free, behind what a CUDA stream has queued."""
        _native.follow_stream(self, _exchange.stream_handle(stream))
        return self

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy().item())

    def __float__(self) -> float:
        return float(self.numpy().item())

    def __reduce__(self) -> tuple[Any, ...]:
        return _exchange.tensor, (self.numpy(), None, self.device)

    # Arithmetic.

    __add__, __radd__, __iadd__ = _methods(_named("Add"))
    __sub__, __rsub__, __isub__ = _methods(_named("Sub"))
    __mul__, __rmul__, __imul__ = _methods(_named("Mul"))
    __truediv__, __rtruediv__, __itruediv__ = _methods(_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _methods(_floor_divide)
    __mod__, __rmod__, __imod__ = _methods(_remainder)
    __pow__, __rpow__, __ipow__ = _methods(_named("Pow"))
    __matmul__, __rmatmul__, __imatmul__ = _methods(_named("MatMul"))
    __and__, __rand__, __iand__ = _methods(_logical("And"))
    __or__, __ror__, __ior__ = _methods(_logical("Or"))
    __xor__, __rxor__, __ixor__ = _methods(_logical("Xor"))
    __lt__ = _forward(_named("Less"))
    __le__ = _forward(_named("LessOrEqual"))
    __gt__ = _forward(_named("Greater"))
    __ge__ = _forward(_named("GreaterOrEqual"))

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if other is None else invoke("Equal", self, self._beside(other))

    def __ne__(self, other: Any) -> Any:
        return NotImplemented if other is None else ~(self == other)

    __hash__ = object.__hash__

    def __neg__(self) -> "Tensor":
        return invoke("Neg", self)

    def __abs__(self) -> "Tensor":
        return invoke("Abs", self)

    def __invert__(self) -> "Tensor":
        return invoke("Not" if self._type_code == CODES["bool"] else "BitwiseNot", self)
