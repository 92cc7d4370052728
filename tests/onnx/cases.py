"""Uses of each lowered operator, written as the given opset spells them."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tests.support import Array


@dataclass(frozen=True)
class Fixed:
    """An operand that is always an initializer."""

    array: Array


@dataclass(frozen=True)
class ShapeOf:
    """A list that is the Shape of another operand, and so may vary as exported models' do."""

    sizes: tuple[int, ...]


Operand = Array | Fixed | ShapeOf | None


@dataclass(frozen=True)
class Case:
    type: str
    operands: tuple[Operand, ...]
    attributes: dict[str, Any]
    output_count: int


def case(type: str, *operands: Operand, outputs: int = 1, **attributes: Any) -> Case:
    return Case(type, operands, attributes, outputs)


def int64s(*values: int) -> Fixed:
    return Fixed(np.array(values, np.int64))


def scalar(value: float, dtype: type = np.float32) -> Array:
    return np.array(value, dtype)


class Family:
    """Each file of families/ has one subclass, and each of its own public methods yields cases."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.random = np.random.default_rng(opset)

    def __iter__(self) -> Iterator[Case]:
        for name in vars(type(self)):
            if not name.startswith("_"):
                yield from getattr(self, name)()

    def floats(self, *shape: int, low: float = -3, high: float = 3) -> Array:
        return self.random.uniform(low, high, shape).astype(np.float32)

    def positive(self, *shape: int) -> Array:
        return self.floats(*shape, low=0.5)

    def integers(self, *shape: int, dtype: type = np.int64) -> Array:
        return self.random.choice([-9, -4, -2, -1, 1, 2, 3, 7], shape).astype(dtype)

    def flags(self, *shape: int) -> Array:
        return self.random.random(shape) < 0.5

    def moved(
        self, since: int, type: str, x: Array, name: str, values: list[int], **attributes: Any
    ) -> Case:
        """`name` is an attribute before opset `since`, and the second input from then on."""
        if self.opset >= since:
            return case(type, x, int64s(*values), **attributes)
        attributes[name] = values
        return case(type, x, **attributes)


def all_cases(opset: int) -> Iterator[Case]:
    for file in sorted((Path(__file__).parent / "families").glob("*.py")):
        import_module(f"tests.onnx.families.{file.stem}")
    for family in sorted(Family.__subclasses__(), key=lambda family: family.__name__):
        yield from family(opset)
