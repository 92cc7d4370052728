"""The figures of docs/serving.md: `weir serve` beside ONNX Runtime behind FastAPI and uvicorn.

Run it from the repository's root, with the packages of ci/requirements/serving.txt:
python -m tests.bench.serving. It fails if an answer is wrong, and says which targets are met.
"""

import argparse
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import astuple
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np

from tests.bench.engines import OnnxRuntimeEngine, describe_machine
from tests.bench.markdown import print_header, print_row
from tests.bench.race import Tensors
from tests.bench.serving.clients import Clients, Figures
from tests.bench.serving.in_process import InProcess
from tests.bench.serving.plot import plot
from tests.models import zoo
from tests.serve import models
from tests.serve.harness import Server
from tests.support import Weir

MODEL = "measured"
CLIENTS = 32
SWEEP = (1, 2, 8, 32)
SERVED, BASELINE, IN_PROCESS = "weir serve", "FastAPI", "Weir in process"
BATCHING = "max_batch_size: 32 dynamic_batching {}"
PADDING = """
parameters {
  key: "weir.padding"
  value { string_value: "input_ids, attention_mask, token_type_ids" }
}
"""

Entrant = Callable[[int, float], Figures]  # Of a number of clients, and seconds.
Setups = Mapping[str, tuple[str, *tuple[str, ...]]]  # Weir's: a config.pbtxt, and options.


def sentences() -> list[Tensors]:
    """Each length from 8 to 64 four times, in a seeded order."""
    random = np.random.default_rng(0)
    return [
        {
            "input_ids": random.integers(0, zoo.MINILM_VOCABULARY, (1, length)),
            "attention_mask": np.ones((1, length), np.int64),
            "token_type_ids": np.zeros((1, length), np.int64),
        }
        for length in random.permutation(np.repeat(np.arange(8, 65), 4))
    ]


def start_baseline(
    stack: ExitStack, model: Path, workers: int, threads: int, mode: str
) -> list[int]:
    """A port for each worker: on a shared one, a worker often takes more than its share."""
    command = [sys.executable, "-m", "tests.bench.serving.baseline", str(model), str(threads), mode]
    ports = []
    for _ in range(workers):
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.terminate)
        assert process.stdout
        ports.append(int(process.stdout.readline()))
    return ports


def start_weir(stack: ExitStack, model: Path, config: str, *options: object) -> list[int]:
    repository = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (repository / MODEL / "1").mkdir(parents=True)
    (repository / MODEL / "config.pbtxt").write_text(config)
    shutil.copyfile(model, repository / MODEL / "1/model.onnx")
    return [stack.enter_context(Server(Weir(), "--model-repository", repository, *options)).port]


def start_servers(
    stack: ExitStack, model: Path, requests: Sequence[Tensors], threads: int, setups: Setups
) -> dict[str, Entrant]:
    oracle = OnnxRuntimeEngine(model, threads).open()
    exchanges = ((inputs, next(iter(oracle(inputs).values()))) for inputs in requests)
    clients = Clients(Path(stack.enter_context(tempfile.TemporaryDirectory())), MODEL, exchanges)
    ports = {
        f"{SERVED}, {label}": start_weir(stack, model, *setup, "--threads", threads)
        for label, setup in setups.items()
    }
    for workers, each, mode in (
        (1, threads, "pooled"),
        (1, threads, "inline"),
        (threads, 1, "inline"),
    ):
        label = f"{BASELINE}, {workers} x {each} threads, {mode}"
        ports[label] = start_baseline(stack, model, workers, each, mode)
    return {label: partial(clients.run, at) for label, at in ports.items()}


def race(entrants: Mapping[str, Entrant], rounds: int, seconds: float) -> dict[str, list[Figures]]:
    """A round to warm up, and then rounds in alternating order. Prints the medians."""
    results: dict[str, list[Figures]] = {name: [] for name in entrants}
    for index in range(rounds + 1):
        for name in list(entrants)[:: 1 if index % 2 else -1]:
            figures = entrants[name](CLIENTS, seconds)
            if index:
                results[name].append(figures)
    print_header("", "requests a second", "p50, ms", "p99, ms")
    for name, each in results.items():
        middle = median(each)
        latencies = ("" if math.isnan(ms) else f"{ms:.2f}" for ms in (middle.p50_ms, middle.p99_ms))
        print_row(name, f"{middle.rate:.0f}", *latencies)
    print()
    return results


def median(rounds: Sequence[Figures]) -> Figures:
    return Figures(*map(statistics.median, zip(*map(astuple, rounds), strict=True)))


def named(results: Mapping[str, object], prefix: str) -> list[str]:
    return [name for name in results if name.startswith(prefix)]


def judge(results: Mapping[str, Sequence[Figures]], peers: str, field: str, target: float) -> None:
    """Ratios are taken within a round, since the machine's speed drifts."""
    for served, peer in product(named(results, SERVED), named(results, peers)):
        pairs = zip(results[served], results[peer], strict=True)
        ratios = [getattr(own, field) / getattr(other, field) for own, other in pairs]
        ratio = statistics.median(ratios)
        met = ratio >= target if field == "rate" else ratio <= target
        print(
            f"- {field} of {served} over {peer}: {ratio:.2f} ({min(ratios):.2f} to "
            f"{max(ratios):.2f}); the target of {target} is {'met' if met else 'NOT MET'}"
        )


def measure_minilm(args: argparse.Namespace) -> None:
    model, requests = zoo.model_path("minilm"), sentences()
    setups: Setups = {"batched": (BATCHING + PADDING,), "unbatched": ("max_batch_size: 0",)}
    with ExitStack() as stack:
        servers = start_servers(stack, model, requests, args.threads, setups)
        in_process = InProcess(model, requests, args.threads)
        entrants = {**servers, IN_PROCESS: lambda _, seconds: in_process.run(seconds)}
        results = race(entrants, args.rounds, args.seconds)
        judge(results, BASELINE, "rate", 1.5)
        judge(results, BASELINE, "p99_ms", 1)
        judge(results, IN_PROCESS, "rate", 0.85)
        if args.plot:
            best = max(named(results, BASELINE), key=lambda name: median(results[name]).rate)
            shown = [*named(results, SERVED), best]
            curves: dict[str, dict[int, Figures]] = {name: {} for name in shown}
            for clients in SWEEP:
                turns = [
                    [servers[name](clients, args.seconds / 2) for name in shown] for _ in range(3)
                ]
                for name, each in zip(shown, zip(*turns, strict=True), strict=True):
                    curves[name][clients] = median(each)
            args.plot.write_text(plot(curves))


def measure_tiny(args: argparse.Namespace) -> None:
    requests = [{"x": models.noise(1, 4, seed=seed)} for seed in range(256)]
    setups: Setups = {
        "batched": (BATCHING,),
        "128 connections": (BATCHING, "--http-max-connections", "128"),
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = models.Repository(folder).add(MODEL, models.scale())
        servers = start_servers(stack, model, requests, args.threads, setups)
        judge(race(servers, args.rounds, args.seconds / 4), BASELINE, "rate", 10)


def main() -> None:
    measures = {"minilm": measure_minilm, "tiny": measure_tiny}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=measures, default=measures)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=2, help="of an entrant's turn on MiniLM")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--plot", type=Path, help="sweeps the clients, and writes this SVG")
    args = parser.parse_args()
    if min(args.rounds, args.seconds, args.threads) <= 0:
        parser.error("the rounds, seconds and threads must be positive")

    print(f"{describe_machine()}; FastAPI {version('fastapi')}; uvicorn {version('uvicorn')}")
    for name in args.models:
        print(f"\n{name}: {CLIENTS} clients, {args.threads} threads, {args.rounds} rounds\n")
        measures[name](args)


if __name__ == "__main__":
    main()
