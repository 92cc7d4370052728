"""Weir and PyTorch as entrants for race.py. A run is one step, which ends with its loss read."""

import importlib
import itertools
import statistics
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.bench.race import WARM_UP_RUNS, Tensors
from tests.bench.training.models import INPUT, MODELS
from tests.support import BUILD_DIR, Array

LEARNING_RATE = 0.001
MOMENTUM = 0.9
TRIAL_SECONDS = 0.5
# The entrants take different numbers of steps, but at least these.
COMPARED_STEPS = WARM_UP_RUNS + 3


def stepper(step: Callable[[Array, Array], float], batches: Tensors) -> Callable[[], Tensors]:
    """Each call takes the next batch, and gives the losses of the first steps."""
    turns = enumerate(itertools.cycle(zip(batches["inputs"], batches["labels"], strict=True)))
    result = {"losses": np.full(COMPARED_STEPS, np.nan)}

    def run() -> Tensors:
        number, batch = next(turns)
        loss = step(*batch)
        if number < COMPARED_STEPS:
            result["losses"][number] = loss
        return result

    return run


@dataclass(frozen=True)
class WeirTrainer:
    file: Path
    threads: int

    def prepare(self) -> None:
        sys.path.insert(0, str(BUILD_DIR / "python"))
        importlib.import_module("weir")

    def load(self, inputs: Tensors) -> Callable[[], Tensors]:
        import weir

        trainer = weir.Trainer(self.file, threads=self.threads, lr=LEARNING_RATE, momentum=MOMENTUM)
        return stepper(lambda x, labels: trainer.step({INPUT: x}, labels).loss, inputs)


@dataclass(frozen=True)
class TorchTrainer:
    model: str
    weights: Path
    threads: int
    channels_last: bool
    optimizer: str  # "loop", "foreach" or "fused"

    def __str__(self) -> str:
        return f"{'channels last' if self.channels_last else 'contiguous'}, {self.optimizer}"

    def prepare(self) -> None:
        import torch

        torch.set_num_threads(self.threads)
        # Making these imports more, which is no part of a model's memory.
        with torch.device("meta"):
            torch.optim.SGD(MODELS[self.model].twin().parameters())

    def load(self, inputs: Tensors) -> Callable[[], Tensors]:
        import torch

        layout = torch.channels_last if self.channels_last else torch.preserve_format
        network = MODELS[self.model].twin()
        network.load_state_dict(torch.load(self.weights, mmap=True))
        if self.channels_last:
            network.to(memory_format=layout)
        choice = {} if self.optimizer == "loop" else {self.optimizer: True}
        optimizer = torch.optim.SGD(network.parameters(), LEARNING_RATE, MOMENTUM, **choice)

        def step(x: Array, labels: Array) -> float:
            optimizer.zero_grad()
            logits = network(torch.from_numpy(x).to(memory_format=layout))
            loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels))
            loss.backward()
            optimizer.step()
            return float(loss.item())

        return stepper(step, inputs)


def write_files(name: str, file: Path, weights: Path) -> None:
    """The same weights, for Weir and for PyTorch."""
    import torch

    torch.manual_seed(0)
    published = MODELS[name].published_weights
    state = published() if published else MODELS[name].twin().state_dict()
    torch.save(state, weights)
    file.write_bytes(MODELS[name].file({key: tensor.numpy() for key, tensor in state.items()}))


def fastest_variant(name: str, weights: Path, threads: int) -> TorchTrainer:
    """Steps PyTorch's layouts and optimizers in turn."""
    batches = MODELS[name].batches()
    layouts = (False, True) if len(MODELS[name].shape) == 4 else (False,)
    variants = [
        TorchTrainer(name, weights, threads, *choice)
        for choice in itertools.product(layouts, ("loop", "foreach", "fused"))
    ]
    variants[0].prepare()
    runs = {variant: variant.load(batches) for variant in variants}
    times: dict[TorchTrainer, list[float]] = {variant: [] for variant in variants}
    while len(times[variants[0]]) < WARM_UP_RUNS or sum(times[variants[0]]) < TRIAL_SECONDS:
        for variant, run in runs.items():
            times[variant].append(timeit.timeit(run, number=1))
    return min(variants, key=lambda variant: statistics.median(times[variant]))
