"""Operators by name, on tensors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from weir import _attributes, _native
from weir._dtypes import CODES, DTYPES, NAMES, Elements, elements_of
from weir._engine import Engine, default_engine
from weir._exchange import copy_of_array

if TYPE_CHECKING:
    from weir._tensor import Tensor

_MAX_CONSTANT_BYTES = 1024


def operators() -> list[str]:
    """The ONNX operators that Weir reads. Those of another domain begin with it."""
    return sorted(_native.operator_names())


_BUILT_IN = frozenset(_native.operator_names())


@overload
def invoke(
    op: str,
    /,
    *inputs: object,
    outputs: "int | Sequence[Tensor]",
    device: str = "cpu",
    engine: Engine | None = None,
    **attributes: object,
) -> "tuple[Tensor, ...]": ...
@overload
def invoke(
    op: str,
    /,
    *inputs: object,
    outputs: "Tensor | None" = None,
    device: str = "cpu",
    engine: Engine | None = None,
    **attributes: object,
) -> "Tensor": ...
def invoke(
    op: str,
    /,
    *inputs: object,
    outputs: Any = None,
    device: str = "cpu",
    engine: Engine | None = None,
    **attributes: object,
) -> "Tensor | tuple[Tensor, ...]":
    """Queues an ONNX operator, as of the newest opset, or a custom one.

    An input that is no tensor is a constant, and None leaves one out. `outputs` is how many results
    to give in a tuple, or the tensors to write. `device` and `engine` serve a call with none.
    """
    single = outputs is None or isinstance(outputs, _native.Tensor)
    if outputs is None or isinstance(outputs, int):
        wanted: Any = 1 if outputs is None else outputs
        operands = inputs
    else:
        wanted = (outputs,) if single else tuple(outputs)
        operands = inputs + wanted
    tensors = [each for each in operands if isinstance(each, _native.Tensor)]
    if tensors:
        engine, device = tensors[0].engine, tensors[0].device
    owner = engine or default_engine()

    def operand(value: object) -> _native.Tensor | Elements | None:
        if value is None or isinstance(value, _native.Tensor):
            return value
        array = np.asarray(value)
        if array.dtype == np.float64 and not hasattr(value, "dtype"):
            floats = (t._type_code for t in tensors if "float" in NAMES[t._type_code])
            code = next(floats, CODES["float32"]) if array.size else CODES["int64"]
            array = array.astype(DTYPES[code])
        if array.nbytes <= _MAX_CONSTANT_BYTES and op in _BUILT_IN:
            return elements_of(array)
        return copy_of_array(owner, array).to(device)

    packed = tuple(_attributes.pack(name, value) for name, value in attributes.items())
    results = _native.invoke(owner, op, tuple(map(operand, inputs)), packed, device, wanted)
    return results[0] if single else results
