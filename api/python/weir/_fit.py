"""What a whole training job takes and gives."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from weir import _native
from weir._dtypes import code_of, row_major
from weir._model import Path

Data: TypeAlias = Path | npt.ArrayLike
Inputs: TypeAlias = Mapping[str, Data] | Data

STARTS = {"new": 0, "resume": 1, "resume-changed": 2, "restart": 3}
_EVENTS = ("began", "stepped", "ended-epoch", "stopped", "finished")


class FitReport(NamedTuple):
    """The event is "began", "stepped", "ended-epoch", "stopped" or "finished".

    `loss` and `accuracy` cover the epoch so far. A figure that does not apply is NaN.
    """

    event: str
    step: int
    total_steps: int
    epoch: int
    step_loss: float
    learning_rate: float
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float
    seconds: float


def report_of(fields: tuple[Any, ...]) -> FitReport:
    return FitReport(_EVENTS[fields[0]], *fields[1:])


def _open(name: str, data: Data) -> object:
    if isinstance(data, str | os.PathLike):
        return _native.data_open(os.fsencode(data))
    array = row_major(np.asarray(data))
    shape = (code_of(array.dtype), array.shape)
    return _native.data_create(name, shape, array.reshape(-1).view(np.uint8).data)


def dataset_of(inputs: Inputs, labels: Data) -> tuple[object, object]:
    opened: tuple[tuple[str | None, object], ...]
    if isinstance(inputs, Mapping):
        opened = tuple((n, _open(f'the array for "{n}"', data)) for n, data in inputs.items())
    else:
        opened = ((None, _open("the array of inputs", inputs)),)
    return opened, _open("the array of labels", labels)
