"""Engines, variables and tasks."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Self, TypeVar

from weir import _native
from weir._errors import CancelledError, Error, InvalidArgumentError, TimedOutError
from weir._future import Future, Work, seconds_of

T = TypeVar("T")

_MODES = {None: 0, "threaded": 1, "serial": 2, "shuffle": 3}
_LANES = {"compute": 0, "copy": 1, "blocking": 2}
_CLOSE_SLICE_SECONDS = 0.05


class MemoryStats(NamedTuple):
    """Of one device's pool, in bytes."""

    used: int
    reserved: int
    peak_used: int
    peak_reserved: int


class Leaks(NamedTuple):
    """The models, tensors and variables that were alive when an engine closed, and their memory."""

    handles: int
    bytes: int


def choose(what: str, choices: dict[Any, int], chosen: object) -> int:
    if chosen not in choices:
        raise InvalidArgumentError(f"the {what} {chosen!r} is not one of {list(choices)}")
    return choices[chosen]


class Engine(_native.Engine):
    """Workers and memory pools. Most programs need only `default_engine()`.

    `threads` is the CPU's budget (None: WEIR_THREADS, or the cores that the process may use).
    New work waits while `max_pending` tasks are pending. `memory_limit` bounds each device's pool.
    `seed` is for the mode "shuffle", and `trace` names a file for Perfetto.
    """

    _futures: set[Future[Any]]

    def __new__(
        cls,
        threads: int | None = None,
        *,
        mode: Literal["threaded", "serial", "shuffle"] | None = None,
        max_pending: int = 16384,
        memory_limit: int | None = None,
        seed: int = 0,
        trace: str | os.PathLike[str] | None = None,
    ) -> Self:
        limits = {"threads": threads, "max_pending": max_pending, "memory_limit": memory_limit}
        for name, limit in limits.items():
            if limit is not None and limit < 1:
                raise InvalidArgumentError(f"{name} must be at least 1, not {limit}")
        self = _native.engine_create(
            cls,
            threads or 0,
            choose("mode", _MODES, mode),
            max_pending,
            memory_limit or 0,
            seed,
            None if trace is None else os.fsencode(trace),
        )
        self._futures = set()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=kind is not None)

    def push(
        self,
        function: Callable[..., T],
        /,
        *arguments: object,
        reads: Iterable["Variable | _native.Tensor"] = (),
        writes: Iterable["Variable | _native.Tensor"] = (),
        name: str | None = None,
        lane: Literal["blocking", "compute", "copy"] = "blocking",
        priority: int = 0,
    ) -> Future[T]:
        """Queues `function(*arguments)` behind writers of `reads` and users of `writes`.

        If it raises or is cancelled, that poisons what it writes, and skips the tasks behind it.
        """
        if not callable(function):
            raise TypeError(f"a task must be callable, not {type(function).__name__}")
        returned: list[T] = []
        raised: list[BaseException] = []

        def run() -> None:
            if not future._begin():
                raise CancelledError("cancelled before it started")
            try:
                returned.append(function(*arguments))
            except BaseException as error:
                raised.append(error)
                raise

        def collect(failure: Error | None) -> T:
            if returned:
                return returned[0]
            assert failure
            raise raised[0] if raised else failure

        work = Work(self, (_native.var_create(self),), collect)
        future = Future[T](work)
        _native.push(
            self,
            run,
            _handles("reads", reads),
            _handles("writes", writes) + work.variables,
            name or str(getattr(function, "__name__", "task")),
            choose("lane", _LANES, lane),
            priority,
        )
        return future._watch(work)

    def wait(self, timeout: float | None = None) -> None:
        """Waits until nothing is pending. Raises the first failure since the previous call."""
        try:
            _native.engine_wait(self, seconds_of(timeout))
        except Error as failure:
            if not isinstance(failure, TimedOutError):
                self._settle_futures()
            raise
        self._settle_futures()

    def close(self, cancel: bool = False) -> Leaks:
        """Runs what is pending, or with `cancel` only what has started, and frees everything.

        The engine's models and tensors then raise ClosedError. Arrays that they gave stay valid.
        """
        if cancel:
            self._settle_futures()
            for future in list(self._futures):
                future.cancel()
        else:
            with suppress(Error):  # Each failure has gone to its own future or tensor.
                self.wait()
        while True:
            with suppress(TimedOutError):
                leaks = Leaks(*_native.engine_close(self, _CLOSE_SLICE_SECONDS))
                self._settle_futures()
                return leaks

    def memory(self, device: str = "cpu") -> MemoryStats:
        return MemoryStats(*_native.engine_memory(self, device))

    def trim(self) -> None:
        """Gives the memory that the pools hold but do not use back to the system."""
        _native.engine_trim(self)

    def _settle_futures(self) -> None:
        """Completes those whose work has ended, without waiting for the thread that would."""
        for future in list(self._futures):
            with suppress(TimedOutError):
                future._poll(0)


class Variable:
    """Stands for any resource that tasks read or write. A tensor serves as one too."""

    def __init__(self, engine: Engine | None = None) -> None:
        self.engine = engine or default_engine()
        self._handle = _native.var_create(self.engine)

    def wait(self, timeout: float | None = None) -> None:
        """Waits for the tasks pushed so far that name it. Raises the failure that poisons it."""
        _native.var_wait(self._handle, seconds_of(timeout))

    def cancel(self) -> None:
        """Skips those tasks if they have not started. Running ones see `task_cancelled()`."""
        _native.var_cancel(self._handle)

    def clear(self) -> None:
        """Removes its failure, in push order."""
        _native.var_clear(self._handle)


def _handles(role: str, variables: Iterable[object]) -> tuple[object, ...]:
    if isinstance(variables, Variable | _native.Tensor):
        variables = [variables]
    handles: list[object] = []
    for each in variables:
        if not isinstance(each, Variable | _native.Tensor):
            raise TypeError(f"{role} takes Variables and Tensors, not {type(each).__name__}")
        handles.append(each._handle if isinstance(each, Variable) else each)
    return tuple(handles)


def task_cancelled() -> bool:
    """Inside a task: whether it has been cancelled, or its engine or Python is shutting down."""
    return _native.task_cancelled()


_shared: dict[int | None, Engine] = {}
os.register_at_fork(after_in_child=_shared.clear)


def default_engine(threads: int | None = None) -> Engine:
    """The engine that this process shares among all who ask for that many threads."""
    return _shared.get(threads) or _shared.setdefault(threads, Engine(threads))
