"""Engines."""

import os
from typing import Self

from weir import _native


class Engine(_native.Engine):
    def __new__(cls, threads: int | None = None) -> Self:
        return _native.engine_create(cls, threads or 0, 0, 16384, 0, 0, None)


_shared: dict[int | None, Engine] = {}
os.register_at_fork(after_in_child=_shared.clear)


def default_engine(threads: int | None = None) -> Engine:
    return _shared.get(threads) or _shared.setdefault(threads, Engine(threads))
