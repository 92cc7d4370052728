"""Uses of each lowered operator, written as the given opset spells them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tests.support import TOLERANCE, Array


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
    domain: str = ""
    oracle: Literal["onnxruntime", "reference"] | tuple[Array, ...] = "onnxruntime"
    can_be_called_by_name: bool = True
    tolerance: float = TOLERANCE

    def judged_by_reference(self) -> "Case":
        """For what ONNX Runtime lacks or gets wrong."""
        return replace(self, oracle="reference")

    def giving(self, *outputs: Array) -> "Case":
        """For what neither oracle can judge: outputs worked out from the specification."""
        return replace(self, oracle=outputs)

    def only_in_models(self) -> "Case":
        return replace(self, can_be_called_by_name=False)

    def within(self, tolerance: float) -> "Case":
        """For a type with fewer digits than float32. It is a share of the largest output."""
        return replace(self, tolerance=tolerance)


def case(
    type: str, *operands: Operand, outputs: int = 1, domain: str = "", **attributes: Any
) -> Case:
    return Case(type, operands, attributes, outputs, domain, can_be_called_by_name=not domain)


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
    """WEIR_FAMILIES=layers,tensors narrows them to those files of families/."""
    chosen = os.environ.get("WEIR_FAMILIES")
    files = sorted((Path(__file__).parent / "families").glob("*.py"))
    for name in chosen.split(",") if chosen else [file.stem for file in files]:
        module = import_module(f"tests.onnx.families.{name}")
        for family in Family.__subclasses__():
            if family.__module__ == module.__name__:
                yield from family(opset)
