"""NumPy's basic indexing and broadcasting, as the sizes, strides and offset of a view."""

import operator
from types import EllipsisType
from typing import SupportsIndex, TypeAlias

from weir._errors import InvalidArgumentError

Sizes: TypeAlias = tuple[int, ...]
Part: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = Part | tuple[Part, ...]


def _position(part: object, size: int) -> int:
    has_axes = bool(getattr(part, "shape", ()))
    if isinstance(part, bool) or has_axes or not isinstance(part, SupportsIndex):
        raise TypeError(
            f"an index is an integer, a slice, ... or None, not {type(part).__name__}; "
            'use invoke("Gather", ...) for a list of them'
        )
    position = operator.index(part)
    if not -size <= position < size:
        raise IndexError(f"index {position} is outside an axis of size {size}")
    return position % size


def select(shape: Sizes, strides: Sizes, index: Index) -> tuple[Sizes, Sizes, int]:
    parts = list(index) if isinstance(index, tuple) else [index]
    spare = len(shape) - sum(part is not None and part is not ... for part in parts)
    gaps = [at for at, part in enumerate(parts) if part is ...] or [len(parts)]
    if spare < 0 or len(gaps) > 1:
        raise IndexError(f"too many indices for the shape {shape}")
    parts[gaps[0] : gaps[0] + 1] = [slice(None)] * spare

    axes, kept, offset = zip(shape, strides, strict=True), [], 0
    for part in parts:
        size, stride = (1, 0) if part is None else next(axes)
        if part is None or isinstance(part, slice):
            taken = range(size)[part or slice(None)]
            kept.append((len(taken), stride * taken.step if len(taken) > 1 else 0))
            offset += stride * taken.start
        else:
            offset += stride * _position(part, size)
    return tuple(size for size, _ in kept), tuple(stride for _, stride in kept), offset


def broadcast_strides(shape: Sizes, strides: Sizes, wanted: Sizes) -> Sizes:
    added = len(wanted) - len(shape)
    if added < 0 or any(a not in (1, b) for a, b in zip(shape, wanted[added:], strict=True)):
        raise InvalidArgumentError(f"the shape {shape} does not broadcast to {wanted}")
    return (0,) * added + tuple(s if a != 1 else 0 for a, s in zip(shape, strides, strict=True))
