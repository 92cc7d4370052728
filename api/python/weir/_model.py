"""Models: load one once, then run it from any number of threads."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from weir import _native
from weir._dtypes import DTYPES
from weir._engine import Engine, default_engine


@runtime_checkable
class Proto(Protocol):
    def SerializeToString(self) -> bytes: ...


Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Proto


@dataclass(frozen=True)
class Port:
    """An input or output. A size that varies is the model's name for it, or None."""

    name: str
    _type_code: int
    shape: tuple[int | str | None, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._type_code]


class Model:
    def __init__(
        self,
        source: Source,
        device: str = "cpu",
        threads: int | None = None,
        *,
        engine: Engine | None = None,
        slots: int = 0,
        max_plans: int = 0,
    ) -> None:
        self.engine = engine or default_engine(threads)
        options = (device, slots, max_plans)
        if isinstance(source, str | os.PathLike):
            self._handle = _native.model_load(self.engine, options, os.fsencode(source))
        else:
            contents = source.SerializeToString() if isinstance(source, Proto) else source
            self._handle = _native.model_load_bytes(self.engine, options, contents)
        self.inputs, self.outputs = (
            tuple(
                Port(
                    name,
                    code,
                    tuple(d if d >= 0 else n or None for d, n in zip(dims, names, strict=True)),
                )
                for name, (code, dims), names in ports
            )
            for ports in _native.model_ports(self._handle)
        )
        self._names = tuple(port.name for port in self.outputs)

    def run(self, inputs: Mapping[str, object], *, keep: Iterable[str] = ()) -> dict[str, Any]:
        return _native.model_run(self.engine, self._handle, dict(inputs), tuple(keep), self._names)
