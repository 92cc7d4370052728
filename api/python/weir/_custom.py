"""Custom operators: written in Python, or loaded from a plug-in."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt

from weir import _attributes, _native
from weir._dtypes import DTYPES, Array, Elements, NativeShape, array_of, code_of, row_major


class Spec(NamedTuple):
    """A tensor's sizes and type."""

    shape: tuple[int, ...]
    dtype: npt.DTypeLike


class Operator(ABC):
    """Each node gets an instance, made with the node's attributes as keyword arguments.

    Its methods may run on any thread, and several at once.
    """

    inputs: ClassVar[Sequence[str]] = ("data",)
    outputs: ClassVar[Sequence[str]] = ("output",)

    # These signatures let a subclass name its own parameters.

    def infer(self, *inputs: Any, **_: Any) -> Spec | Sequence[Spec]:
        """The outputs, from a Spec for each input. By default each is like the first input."""
        return [inputs[0]] * len(self.outputs)

    @abstractmethod
    def forward(self, *inputs: Any, **_: Any) -> npt.ArrayLike | Sequence[npt.ArrayLike]:
        """The output, or a tuple of them, from arrays that it may change or keep.

        An input that was left out is None, here and in `infer`.
        """


class _Node:
    """What native/operator.c calls."""

    def __init__(
        self, kind: type[Operator], attributes: Sequence[tuple[str, int, Elements]]
    ) -> None:
        self._operator = kind(
            **{name: _attributes.unpack(k, value) for name, k, value in attributes}
        )

    def _each_output(self, method: str, results: Any) -> Sequence[Any]:
        if len(results) != len(self._operator.outputs):
            names = list(self._operator.outputs)
            raise ValueError(f"{method} gave {len(results)} results for the outputs {names}")
        return list(results)

    def infer(self, inputs: Sequence[NativeShape | None]) -> tuple[NativeShape, ...]:
        given = self._operator.infer(*(each and Spec(each[1], DTYPES[each[0]]) for each in inputs))
        specs = self._each_output("infer", [given] if isinstance(given, Spec) else given)
        return tuple((code_of(dtype), tuple(shape)) for shape, dtype in specs)

    def forward(
        self, inputs: Sequence[Elements | None], outputs: Sequence[NativeShape]
    ) -> tuple[Array, ...]:
        given = self._operator.forward(*(each and array_of(each) for each in inputs))
        several = isinstance(given, tuple) or (isinstance(given, list) and len(outputs) > 1)
        arrays = [
            np.asarray(a) for a in self._each_output("forward", given if several else [given])
        ]
        for name, array, (code, dims) in zip(self._operator.outputs, arrays, outputs, strict=True):
            if (array.dtype, array.shape) != (DTYPES[code], dims):
                raise ValueError(
                    f'forward gave {array.dtype}{list(array.shape)} for "{name}", '
                    f"but infer said {DTYPES[code]}{list(dims)}"
                )
        return tuple(row_major(array).reshape(-1).view(np.uint8) for array in arrays)


_OperatorT = TypeVar("_OperatorT", bound=type[Operator])


def register(name: str) -> Callable[[_OperatorT], _OperatorT]:
    """Decorates a subclass of Operator, which then serves every model and call in the process.

    `name` is an ONNX node's domain and type, as in "com.example.Swish", or MXNet's `op_type`.
    """

    def decorate(kind: _OperatorT) -> _OperatorT:
        if not (isinstance(kind, type) and issubclass(kind, Operator)):
            raise TypeError(f"{kind!r} is not a subclass of weir.Operator")
        if isinstance(kind.inputs, str) or isinstance(kind.outputs, str):
            raise TypeError("an operator's inputs and outputs are lists of names")
        _native.register_operator(
            name,
            lambda attributes: _Node(kind, attributes),
            tuple(kind.inputs),
            tuple(kind.outputs),
        )
        return kind

    return decorate


def unregister(name: str) -> None:
    """Frees the name. Models that are loaded keep working."""
    _native.unregister_operator(name)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Registers the operators of a shared library that was written in C."""
    _native.load_plugin(os.fsencode(path))
