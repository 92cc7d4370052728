"""Weir: an asynchronous execution engine for CPUs and GPUs. docs/python.md is the guide."""

import atexit

import numpy as np

from weir import _dtypes, _errors, _native, _tensor
from weir._engine import Engine, default_engine
from weir._errors import *  # noqa: F403
from weir._model import Model, Port
from weir._tensor import Tensor

__all__ = ["Engine", "Model", "Port", "Tensor", "default_engine"]
__version__ = _native.version

_native.connect(_errors.BY_STATUS, _dtypes.DTYPES, np.ndarray, Tensor, _tensor.adopt_input)
atexit.register(_native.close_gate, 2.0)
