"""Training a model, one batch at a time or on whole files."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from weir import _native
from weir._collective import Communicator, Devices, device_names
from weir._custom import Spec
from weir._dtypes import CODES, DTYPES, Array
from weir._engine import Engine, choose
from weir._errors import ClosedError, InvalidArgumentError
from weir._exchange import adopt_input
from weir._fit import STARTS, Data, FitReport, Inputs, dataset_of, report_of
from weir._model import Path, Port, engine_for, mxnet_inputs, port_of
from weir._tensor import Tensor

_LOSSES = {"cross-entropy": 0, "squared-error": 1}
_OPTIMIZERS = {"sgd": 0, "adamw": 1}
_SCHEDULES = {"constant": 0, "linear": 1, "cosine": 2, "step": 3}
_PRECISIONS = {"fp32": 0, "bf16": 1}
_USES = {"update": 0, "accumulate": 1, "evaluate": 2}
_ROLES = ("trained", "frozen", "statistic", "state")
_READ_WEIGHT, _WRITE_WEIGHT, _READ_GRADIENT = range(3)


class Weight(NamedTuple):
    """Its role is "trained", "frozen", "statistic" (of batch norm) or "state" (of an operator)."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    role: str


class BatchResult(NamedTuple):
    """The figures cover all ranks, and for a step all of its batches."""

    step: int
    loss: float
    rows: int
    labels: int
    correct: int
    learning_rate: float
    gradient_norm: float

    @property
    def accuracy(self) -> float:
        return self.correct / self.labels if self.labels else 0.0


def _patterns(patterns: Iterable[str]) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else tuple(patterns)


class Trainer:
    """Trains an ONNX file, or MXNet's symbol file with its `params` and example `inputs`.

    Several devices each take a part of every batch. With `distributed`, so do the other processes
    of the launcher's job. docs/training.md explains the settings. Threads take turns.
    """

    engine: Engine
    communicator: Communicator | None
    inputs: tuple[Port, ...]
    output: Port
    weights: tuple[Weight, ...]

    def __init__(
        self,
        path: Path,
        *,
        params: Path | None = None,
        inputs: Mapping[str, Sequence[int] | Spec] | None = None,
        device: Devices = "cpu",
        threads: int | None = None,
        engine: Engine | None = None,
        loss: Literal["cross-entropy", "squared-error"] = "cross-entropy",
        output: str | None = None,
        optimizer: Literal["sgd", "adamw"] = "sgd",
        lr: float = 0.001,
        momentum: float = 0,
        betas: tuple[float, float] = (0, 0),
        eps: float = 0,
        weight_decay: float = 0,
        clip_norm: float = 0,
        schedule: Literal["constant", "linear", "cosine", "step"] = "constant",
        warmup_steps: int = 0,
        total_steps: int = 0,
        decay_steps: int = 0,
        decay_factor: float = 0,
        frozen: Iterable[str] = (),
        undecayed: Iterable[str] = (),
        precision: Literal["fp32", "bf16"] = "fp32",
        seed: int = 0,
        bucket_bytes: int = 0,
        distributed: bool = False,
        timeout: float | None = None,
    ) -> None:
        settings = (
            choose("loss", _LOSSES, loss),
            output,
            choose("optimizer", _OPTIMIZERS, optimizer),
            *(lr, momentum, *betas, eps, weight_decay, clip_norm),
            choose("schedule", _SCHEDULES, schedule),
            *(warmup_steps, total_steps, decay_steps, decay_factor),
            *(_patterns(frozen), _patterns(undecayed)),
            *(choose("precision", _PRECISIONS, precision), seed, bucket_bytes),
        )
        if (params is None) != (inputs is None):
            raise InvalidArgumentError("an MXNet model needs both params and inputs")
        self.engine, self.communicator = engine_for(threads, engine), None
        options: tuple[object, ...] = (device_names(device), None, *settings)
        if distributed or len(device_names(device)) > 1:
            self.communicator = Communicator(
                device, distributed=distributed, timeout=timeout, engine=self.engine
            )
            options = ((), self.communicator._handle, *settings)
        if params is None or inputs is None:
            self._handle = _native.trainer_load(self.engine, options, os.fsencode(path))
        else:
            self._handle = _native.trainer_load_mxnet(
                self.engine, options, os.fsencode(path), os.fsencode(params), mxnet_inputs(inputs)
            )
        self._lock, self._is_fitting = threading.RLock(), False
        self._describe(loss)

    def _describe(self, loss: str) -> None:
        inputs, output, weights = _native.trainer_describe(self._handle)
        self.inputs, self.output = tuple(port_of(*port) for port in inputs), port_of(*output)
        self.weights = tuple(
            Weight(name, dims, DTYPES[code], _ROLES[role]) for name, (code, dims), role in weights
        )
        self._weights = {weight.name: weight for weight in self.weights}
        self._input_codes = {port.name: port._type_code for port in self.inputs}
        self._label_code = CODES["int64" if loss == "cross-entropy" else "float32"]

    def __repr__(self) -> str:
        return f"<weir.Trainer {[port.name for port in self.inputs]} -> {self.output.name!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    def close(self, wait: bool = True) -> None:
        """Frees it once its work has ended. With `wait` it raises that work's failure."""
        with self._lock:
            self._refuse_in_fit()
            handle, self._handle, self.communicator = self._handle, None, None
            if wait and handle is not None:
                _native.trainer_wait(handle)

    @contextmanager
    def _turn(self) -> Iterator[object]:
        with self._lock:
            if self._handle is None:
                raise ClosedError("the trainer is closed")
            self._refuse_in_fit()
            yield self._handle

    def _refuse_in_fit(self) -> None:
        if self._is_fitting:
            raise InvalidArgumentError("a trainer cannot be used from inside its own fit")

    @property
    def steps(self) -> int:
        """The updates that have been submitted, and are not known to have failed."""
        with self._turn() as handle:
            return _native.trainer_steps(handle)

    def _tensor(self, name: str, value: object, code: int, copy: bool) -> Tensor:
        if isinstance(value, Tensor) and value.engine is self.engine:
            return value
        return adopt_input(self.engine, name, value, code, copy=copy)

    def submit(
        self,
        inputs: Mapping[str, object],
        labels: object,
        *,
        use: Literal["update", "accumulate", "evaluate"] = "update",
        first_row: int = 0,
    ) -> None:
        """Queues a batch, and waits only while four are pending. Arrays may be reused at once.

        In a job of several processes, `first_row` counts the rows that earlier ones have of it.
        """
        self._submit(inputs, labels, use, first_row, copy=True)

    def _submit(
        self, inputs: Mapping[str, object], labels: object, use: str, first_row: int, *, copy: bool
    ) -> None:
        """A caller that waits for the batch needs no copy of its arrays."""
        if not isinstance(inputs, Mapping):
            names = list(self._input_codes)
            raise TypeError(f"give a dict with the keys {names}, not {type(inputs).__name__}")
        tensors = tuple(
            (name, self._tensor(name, value, self._input_codes.get(name, 0), copy))
            for name, value in inputs.items()
        )
        answers = self._tensor("labels", labels, self._label_code, copy)
        with self._turn() as handle:
            _native.trainer_submit(handle, choose("use", _USES, use), tensors, answers, first_row)

    def wait(self) -> BatchResult:
        """Gives the latest batch's result, or raises the first failure since the previous call.

        A batch that fails changes no weight, and neither do those that were queued behind it.
        """
        with self._turn() as handle:
            return BatchResult(*_native.trainer_wait(handle))

    def step(
        self, inputs: Mapping[str, object], labels: object, *, first_row: int = 0
    ) -> BatchResult:
        """Updates the weights, on this batch and those accumulated before it."""
        with self._lock:
            self._submit(inputs, labels, "update", first_row, copy=False)
            return self.wait()

    def accumulate(
        self, inputs: Mapping[str, object], labels: object, *, first_row: int = 0
    ) -> None:
        """Queues a batch that only adds its gradient to the next step's."""
        self.submit(inputs, labels, use="accumulate", first_row=first_row)

    def evaluate(self, inputs: Mapping[str, object], labels: object) -> BatchResult:
        """Only measures, with no dropout and with batch norm's running statistics."""
        with self._lock:
            self._submit(inputs, labels, "evaluate", 0, copy=False)
            return self.wait()

    def _find(self, name: str) -> Weight:
        if name not in self._weights:
            raise InvalidArgumentError(f"the model has no weight {name!r}")
        return self._weights[name]

    def _access(self, access: int, name: str, array: Array) -> Array:
        with self._turn() as handle:
            _native.trainer_wait(handle)
            _native.trainer_access(handle, access, name, array.reshape(-1).view(np.uint8).data)
        return array

    def weight(self, name: str) -> Array:
        """A copy, after all that was submitted."""
        weight = self._find(name)
        return self._access(_READ_WEIGHT, name, np.empty(weight.shape, weight.dtype))

    def set_weight(self, name: str, value: npt.ArrayLike) -> None:
        """Every process of a job must set the same."""
        weight = self._find(name)
        array = np.array(value, weight.dtype, order="C")
        if array.shape != weight.shape:
            raise InvalidArgumentError(
                f"the weight {name!r} has the shape {weight.shape}, not {array.shape}"
            )
        self._access(_WRITE_WEIGHT, name, array)

    def gradient(self, name: str) -> Array:
        """Of the latest step's loss, before clipping."""
        return self._access(_READ_GRADIENT, name, np.empty(self._find(name).shape, np.float32))

    def save(self, path: Path, note: str = "", *, wait: bool = True) -> None:
        """Writes a checkpoint, with the caller's `note`. Without `wait`, in the background."""
        with self._turn() as handle:
            _native.trainer_save(handle, os.fsencode(path), note)
            if wait:
                _native.trainer_wait(handle)

    def restore(self, path: Path) -> str:
        """Takes a checkpoint's weights, moments, position and seed, and gives its note."""
        with self._turn() as handle:
            _native.trainer_wait(handle)
            return _native.trainer_restore(handle, os.fsencode(path))

    def export(self, stem: Path) -> None:
        """Writes STEM.onnx, or STEM-symbol.json and STEM-0000.params. It may end in ".onnx"."""
        with self._turn() as handle:
            _native.trainer_wait(handle)
            _native.trainer_export(handle, os.fsencode(stem).removesuffix(b".onnx"))

    def fit(
        self,
        inputs: Inputs,
        labels: Data,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        validation: tuple[Inputs, Data] | None = None,
        accumulation: int = 1,
        shuffle: bool = True,
        drop_last: bool = False,
        scale_bytes: bool = True,
        folder: Path | None = None,
        start: Literal["new", "resume", "resume-changed", "restart"] = "new",
        checkpoint_steps: int = 0,
        progress: Callable[[FitReport], object] | None = None,
    ) -> FitReport:
        """Runs a job as `weir train` does, on files or on copies of arrays.

        If `progress` gives a true value or raises, or on Ctrl-C, the job saves and stops.
        """
        arguments = (
            dataset_of(inputs, labels),
            dataset_of(*validation) if validation else None,
            *(epochs, batch_size, accumulation, not shuffle, drop_last, not scale_bytes),
            None if folder is None else os.fsencode(folder),
            *(choose("start", STARTS, start), checkpoint_steps),
            (lambda fields: bool(progress(report_of(fields)))) if progress else None,
        )
        with self._turn() as handle:
            self._is_fitting = True
            try:
                return report_of(_native.trainer_fit(handle, *arguments))
            finally:
                self._is_fitting = False
