"""Futures of queued work, and the thread that completes them."""

import concurrent.futures
import math
import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from weir import _native
from weir._errors import Error, TimedOutError

if TYPE_CHECKING:
    from weir._engine import Engine

T = TypeVar("T")

# How soon a wait notices that another thread has cancelled its future.
_SLICE_SECONDS = 0.1

_couriers: dict[int, threading.Thread] = {}  # By process, since a fork leaves threads behind.


def seconds_of(timeout: float | None) -> float:
    return math.inf if timeout is None else max(timeout, 0)


def _deliver_for_ever() -> None:
    while True:
        _native.deliver()


def start_courier() -> None:
    if os.getpid() not in _couriers:
        thread = threading.Thread(target=_deliver_for_ever, name="weir-futures", daemon=True)
        if _couriers.setdefault(os.getpid(), thread) is thread:
            thread.start()


def is_courier() -> bool:
    return _couriers.get(os.getpid()) is threading.current_thread()


class Work(NamedTuple):
    engine: "Engine"
    variables: tuple[object, ...]  # What it writes. The first tells when it has ended.
    collect: Callable[[Error | None], Any]  # Gives the result, or raises.


class AwaitableFuture(concurrent.futures.Future[T]):
    """A `concurrent.futures.Future` that can also be awaited."""

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio  # It is slow to import, and whoever awaits has done so.

        return asyncio.wrap_future(self).__await__()


class Future(AwaitableFuture[T]):
    """The future of a task or a run, which can be awaited.

    Callbacks run on a thread that waits for it, or else on the one thread "weir-futures".
    """

    def __init__(self, work: Work) -> None:
        super().__init__()
        self._work: Work | None = work
        self._turn = threading.Lock()
        self._begun = self._abandoned = False

    def result(self, timeout: float | None = None) -> T:
        self._wait(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._wait(timeout)
        return super().exception()

    def cancel(self) -> bool:
        """Skips what has not started. False for a task that has, or if the future has ended."""
        with self._turn:
            if self._begun or self._abandoned:
                return self._abandoned
            self._abandoned = True
        work = self._forget_work()
        for variable in work.variables if work else ():
            with suppress(Error):  # A closed engine has nothing left to skip.
                _native.var_cancel(variable)
        super().cancel()
        self.set_running_or_notify_cancel()
        return True

    def _watch(self, work: Work) -> "Future[T]":
        """Called once the work is queued."""
        start_courier()
        work.engine._futures.add(self)
        try:
            _native.notify(work.engine, work.variables[0], self._settle)
        except BaseException:
            self.cancel()
            work.engine._futures.discard(self)
            raise
        return self

    def _begin(self) -> bool:
        with self._turn:
            if not self._begun and not self._abandoned:
                self._begun = self.set_running_or_notify_cancel()
            return self._begun

    def _forget_work(self) -> Work | None:
        work, self._work = self._work, None
        if work:
            work.engine._futures.discard(self)
        return work

    def _settle(self, failure: Error | None) -> None:
        """Several threads may try, and the first to finish wins."""
        work = self._work
        if not work or not self._begin():
            return
        with suppress(concurrent.futures.InvalidStateError):
            try:
                result = work.collect(failure)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and not failure:
                    raise  # It is this thread's, not the work's.
                self.set_exception(error)
            else:
                self.set_result(result)
        self._forget_work()

    def _poll(self, seconds: float) -> None:
        """Waits in the engine, which finds deadlocks and keeps a waiting task's lane moving."""
        work = self._work
        if not work:
            return
        try:
            _native.var_wait(work.variables[0], seconds)
        except TimedOutError:
            raise
        except Error as failure:
            try:
                _native.var_wait(work.variables[0], 0)
            except TimedOutError:
                raise failure from None  # The wait was refused, and the work goes on.
            except Error:
                pass
            self._settle(failure)
        else:
            self._settle(None)

    def _wait(self, timeout: float | None) -> None:
        deadline = time.monotonic() + seconds_of(timeout)
        while self._work and not self.done():
            try:
                self._poll(min(seconds_of(deadline - time.monotonic()), _SLICE_SECONDS))
            except TimedOutError:
                if time.monotonic() >= deadline:
                    raise
