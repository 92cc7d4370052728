"""The dynamic batcher: requests from any threads or coroutines share runs of a model."""

import concurrent.futures
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from weir import _native
from weir._dtypes import Array, Elements, array_of, array_of_numbers, elements_of
from weir._engine import choose
from weir._errors import ClosedError, InvalidArgumentError, TimedOutError
from weir._future import AwaitableFuture, is_courier, start_courier
from weir._model import Model

_Named: TypeAlias = tuple[tuple[str, Elements], ...]

_TIMEOUT_ACTIONS = {"reject": 0, "delay": 1}
_CLOSE_SLICE_SECONDS = 0.05  # How soon Ctrl-C is noticed.
_FOR_EVER_MICROSECONDS = 2**63


class BatcherStatistics(NamedTuple):
    """Counts since the batcher was made, but for `pending`. Times add up over the successes."""

    successes: int
    rejected: int
    cancelled: int
    invalid: int
    failed: int
    rows: int
    executions: int
    pending: int
    queue_ns: int
    input_ns: int
    compute_ns: int
    output_ns: int
    batch_sizes: dict[int, int]


def _microseconds(name: str, seconds: float) -> int:
    if not seconds >= 0:
        raise InvalidArgumentError(f"{name} must be 0 or more seconds, not {seconds}")
    return math.ceil(min(seconds * 1e6, _FOR_EVER_MICROSECONDS))


def _timeout(seconds: float | None) -> int:
    """To the library, 0 means that none was given."""
    return 0 if seconds is None else max(_microseconds("timeout", seconds), 1)


class _Answer(AwaitableFuture[dict[str, Array]]):
    def __init__(self, batcher: object) -> None:
        super().__init__()
        self._batcher, self._ticket, self._process = batcher, 0, os.getpid()

    def result(self, timeout: float | None = None) -> dict[str, Array]:
        self._refuse_endless_wait()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._refuse_endless_wait()
        return super().exception(timeout)

    def _refuse_endless_wait(self) -> None:
        if self.done():
            return
        if self._process != os.getpid():
            self.set_exception(
                ClosedError("the request belongs to the process that forked this one")
            )
        elif is_courier():
            raise InvalidArgumentError("a future's callback cannot wait for a batcher's answer")

    def cancel(self) -> bool:
        cancelled = super().cancel()
        if cancelled and (batcher := self._batcher):
            _native.batcher_cancel(batcher, self._ticket)
        return cancelled

    def receive(self, _lent: _Named, outcome: BaseException | _Named) -> None:
        self._batcher = None
        if not self.set_running_or_notify_cancel():
            return
        if isinstance(outcome, BaseException):
            self.set_exception(outcome)
        else:
            self.set_result({name: array_of(elements) for name, elements in outcome})


class Batcher:
    """Joins requests along axis 0, over one or more loads of a model. See docs/batching.md.

    `padding` maps an input to what fills its axis 1, or to `(axis, value)`. Times are in seconds.
    A `max_batch_size` of 0 runs each request whole. For the other numbers, 0 is the default.
    """

    def __init__(
        self,
        models: Model | Iterable[Model],
        max_batch_size: int = 32,
        *,
        preferred_sizes: Sequence[int] = (),
        queue_delay: float = 0,
        priority_levels: int = 0,
        default_priority: int = 0,
        timeout: float | None = None,
        timeout_action: Literal["reject", "delay"] = "reject",
        max_queue_size: int = 0,
        max_queue_bytes: int = 0,
        batches_in_flight: int = 0,
        padding: Mapping[str, float | tuple[int, float]] | None = None,
        buckets: Sequence[int] = (),
    ) -> None:
        instances = (models,) if isinstance(models, Model) else tuple(models)
        if not all(isinstance(each, Model) for each in instances):
            raise TypeError("a batcher takes a Model, or several")
        axes = ((n, *p) if isinstance(p, tuple) else (n, 1, p) for n, p in (padding or {}).items())
        self._handle = _native.batcher_create(
            tuple(each._handle for each in instances),
            max_batch_size,
            tuple(preferred_sizes),
            _microseconds("queue_delay", queue_delay),
            priority_levels,
            default_priority,
            _timeout(timeout),
            choose("timeout_action", _TIMEOUT_ACTIONS, timeout_action),
            max_queue_size,
            max_queue_bytes,
            batches_in_flight,
            tuple(axes),
            tuple(buckets),
        )
        self.engine, self.max_batch_size = instances[0].engine, max_batch_size
        self._type_codes = {port.name: port._type_code for port in instances[0].inputs}
        self._unanswered: set[concurrent.futures.Future[dict[str, Array]]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=kind is not None)

    def _copy(self, inputs: Mapping[str, object]) -> _Named:
        if not isinstance(inputs, Mapping):
            names = list(self._type_codes)
            raise TypeError(f"give a dict with the keys {names}, not {type(inputs).__name__}")

        def array(name: str, value: Any) -> Array:
            if hasattr(value, "__array__"):
                return np.asarray(value)
            return array_of_numbers(value, self._type_codes.get(name, 0))

        return tuple((name, elements_of(array(name, value))) for name, value in inputs.items())

    def submit(
        self,
        inputs: Mapping[str, object],
        *,
        outputs: Iterable[str] = (),
        priority: int = 0,
        timeout: float | None = None,
    ) -> AwaitableFuture[dict[str, Array]]:
        """Checks and copies the inputs, and queues them. BusyError if the queue is full."""
        lent, answer = self._copy(inputs), _Answer(self._handle)
        wanted = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        start_courier()
        answer._ticket = _native.batcher_submit(
            self._handle, lent, wanted, priority, _timeout(timeout), partial(answer.receive, lent)
        )
        self._unanswered.add(answer)
        answer.add_done_callback(self._unanswered.discard)
        return answer

    def run(
        self,
        inputs: Mapping[str, object],
        *,
        outputs: Iterable[str] = (),
        priority: int = 0,
        timeout: float | None = None,
    ) -> dict[str, Array]:
        """Submits and waits. Ctrl-C cancels the request."""
        answer = self.submit(inputs, outputs=outputs, priority=priority, timeout=timeout)
        try:
            return answer.result()
        finally:
            answer.cancel()

    def warm_up(self, inputs: Mapping[str, object]) -> None:
        """Runs them on every instance, so that the first requests of that shape are not slow."""
        _native.batcher_warm_up(self._handle, self._copy(inputs))

    def check(self) -> None:
        """Raises DeviceFaultError if an instance's device is lost, and ClosedError once closed."""
        _native.batcher_check(self._handle)

    def statistics(self) -> BatcherStatistics:
        counts, sizes = _native.batcher_statistics(self._handle, max(self.max_batch_size, 1))
        return BatcherStatistics._make((*counts, dict(sizes)))

    def close(self, cancel: bool = False) -> None:
        """Refuses new requests, and waits until the accepted ones have run or been cancelled."""
        while True:
            with suppress(TimedOutError):
                _native.batcher_close(self._handle, cancel, _CLOSE_SLICE_SECONDS)
                break
        if not is_courier():
            concurrent.futures.wait(self._unanswered.copy())
