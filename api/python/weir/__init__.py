"""Weir: an asynchronous execution engine for CPUs and GPUs. docs/python.md is the guide."""

import atexit as _atexit
import os as _os

import numpy as _np

from weir import _dtypes, _errors, _exchange, _native
from weir._batcher import Batcher, BatcherStatistics
from weir._collective import Communicator, Job, job
from weir._custom import Operator, Spec, load_plugin, register, unregister
from weir._engine import Engine, Leaks, MemoryStats, Variable, default_engine, task_cancelled
from weir._errors import (
    BusyError,
    CancelledError,
    ClosedError,
    CorruptError,
    DeviceFaultError,
    Error,
    FailedError,
    FileError,
    InvalidArgumentError,
    OutOfMemoryError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
)
from weir._exchange import empty, from_dlpack, from_numpy, tensor
from weir._fit import FitReport
from weir._future import AwaitableFuture, Future
from weir._invoke import invoke, operators
from weir._model import Model, Port
from weir._system import Library, devices, libraries
from weir._tensor import Tensor
from weir._trainer import BatchResult, Trainer, Weight

__all__ = [
    "AwaitableFuture",
    "BatchResult",
    "Batcher",
    "BatcherStatistics",
    "BusyError",
    "CancelledError",
    "ClosedError",
    "Communicator",
    "CorruptError",
    "DeviceFaultError",
    "Engine",
    "Error",
    "FailedError",
    "FileError",
    "FitReport",
    "Future",
    "InvalidArgumentError",
    "Job",
    "Leaks",
    "Library",
    "MemoryStats",
    "Model",
    "Operator",
    "OutOfMemoryError",
    "Port",
    "Spec",
    "Tensor",
    "TimedOutError",
    "Trainer",
    "UnavailableError",
    "UnsupportedError",
    "Variable",
    "Weight",
    "default_engine",
    "devices",
    "empty",
    "from_dlpack",
    "from_numpy",
    "invoke",
    "job",
    "libraries",
    "load_plugin",
    "operators",
    "register",
    "task_cancelled",
    "tensor",
    "unregister",
]
__version__ = _native.version

# How long the interpreter's exit waits for Python tasks and operators that are running.
_EXIT_PATIENCE_SECONDS = 5.0

for _name in __all__:  # Tracebacks and pickles then show the public name.
    globals()[_name].__module__ = __name__

_native.connect(
    _errors.BY_STATUS,
    _dtypes.DTYPES,
    _np.ndarray,
    Tensor,
    _errors.describe_exception,
    _exchange.adopt_input,
)
_os.register_at_fork(after_in_child=_native.after_fork)
_atexit.register(_native.close_gate, _EXIT_PATIENCE_SECONDS)
