"""Collectives on tensors, across the GPUs of a process or the processes of a job."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from weir import _native
from weir._engine import Engine, choose, default_engine
from weir._errors import InvalidArgumentError
from weir._tensor import Tensor

Devices: TypeAlias = str | Iterable[str]
Reduction: TypeAlias = Literal["sum", "max", "min"]
Tensors = TypeVar("Tensors", Tensor, Sequence[Tensor])

_LAUNCHERS = (None, "torchrun", "mpirun", "srun")
_REDUCTIONS = {"sum": 0, "max": 1, "min": 2}
_ALL_REDUCE, _BROADCAST, _ALL_GATHER, _REDUCE_SCATTER = range(4)


class Job(NamedTuple):
    """This process's place among those that were started with it. Alone, it is 0 of 1."""

    launcher: str | None
    process: int
    process_count: int
    local_process: int


def job() -> Job:
    launcher, *place = _native.job_detect()
    return Job(_LAUNCHERS[launcher], *place)


def device_names(devices: Devices) -> tuple[str, ...]:
    names = devices.split(",") if isinstance(devices, str) else devices
    return tuple(name.strip() for name in names)


class Communicator:
    """A set of ranks: one for each of `device`, and if `distributed` those of the whole job.

    A collective takes one tensor for each of this process's ranks, and returns at once. Every
    process must make the same calls in the same order. `timeout` bounds a wait for other ranks.
    """

    def __init__(
        self,
        device: Devices = "cpu",
        *,
        distributed: bool = False,
        timeout: float | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.engine, self.devices = engine or default_engine(), device_names(device)
        self._handle, self.first_rank, self.rank_count = _native.communicator_create(
            self.engine, self.devices, distributed, timeout or 0
        )

    def __repr__(self) -> str:
        return f"<weir.Communicator {list(self.devices)} of {self.rank_count} ranks>"

    def all_reduce(
        self, tensors: Tensors, reduction: Reduction = "sum", *, name: str | None = None
    ) -> None:
        """Each tensor becomes the reduction of all of them."""
        self._push(_ALL_REDUCE, self._each(tensors), (), reduction, 0, name)

    def broadcast(self, tensors: Tensors, root: int = 0, *, name: str | None = None) -> None:
        """Each tensor becomes that of the rank `root`."""
        self._push(_BROADCAST, self._each(tensors), (), "sum", root, name)

    def all_gather(self, tensors: Tensors, *, name: str | None = None) -> Tensors:
        """Gives each rank all ranks' tensors, stacked along a new first axis."""
        inputs: tuple[Tensor, ...] = self._each(tensors)
        outputs = self._like(inputs, (self.rank_count, *inputs[0].shape))
        self._push(_ALL_GATHER, inputs, outputs, "sum", 0, name)
        return outputs[0] if isinstance(tensors, Tensor) else outputs

    def reduce_scatter(
        self, tensors: Tensors, reduction: Reduction = "sum", *, name: str | None = None
    ) -> Tensors:
        """Gives rank r part r, along axis 0, of the reduction of all ranks' tensors."""
        inputs: tuple[Tensor, ...] = self._each(tensors)
        shape: tuple[int, ...] = inputs[0].shape
        if not shape or shape[0] % self.rank_count:
            raise InvalidArgumentError(f"axis 0 must divide between {self.rank_count} ranks")
        outputs = self._like(inputs, (shape[0] // self.rank_count, *shape[1:]))
        self._push(_REDUCE_SCATTER, inputs, outputs, reduction, 0, name)
        return outputs[0] if isinstance(tensors, Tensor) else outputs

    def abort(self, reason: str) -> None:
        """Fails the pending collectives and all later ones, so that no rank waits for this one."""
        _native.communicator_abort(self._handle, reason)

    def _each(self, tensors: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
        if not isinstance(tensors, Tensor | list | tuple):
            raise TypeError(f"a collective takes Tensors, not {type(tensors).__name__}")
        each = (tensors,) if isinstance(tensors, Tensor) else tuple(tensors)
        if len(each) != len(self.devices):
            raise InvalidArgumentError(
                f"give one tensor for each of {list(self.devices)}, not {len(each)}"
            )
        return each

    def _like(self, tensors: tuple[Tensor, ...], shape: tuple[int, ...]) -> tuple[Tensor, ...]:
        return tuple(
            _native.tensor_create(self.engine, (t._type_code, shape), t.device) for t in tensors
        )

    def _push(
        self,
        kind: int,
        inputs: tuple[Tensor, ...],
        outputs: tuple[Tensor, ...],
        reduction: Reduction,
        root: int,
        name: str | None,
    ) -> None:
        code = choose("reduction", _REDUCTIONS, reduction)
        _native.push_collective(self.engine, self._handle, kind, code, root, inputs, outputs, name)
