"""Weir's training beside PyTorch's on the CPU, in fp32: speed and peak memory, as a Markdown table.

Run it from the repository's root, where PyTorch is installed: python -m tests.bench.training
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.bench.libweir import onednn_version
from tests.bench.markdown import print_header, print_row, processor_name
from tests.bench.race import Tensors, race, timing_cells, timing_columns
from tests.bench.training.models import MODELS
from tests.bench.training.trainers import COMPARED_STEPS, WeirTrainer, fastest_variant, write_files

LOSS_TOLERANCE = 1e-3


def compare_losses(actual: Tensors, expected: Tensors) -> str:
    difference = np.abs(actual["losses"] / expected["losses"] - 1).max()
    assert difference <= LOSS_TOLERANCE, f"the losses are {actual}, and PyTorch's {expected}"
    return f"{difference:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--burst", type=float, default=0.3, help="seconds an engine runs a round")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if args.rounds < 2 or min(args.burst, args.threads) <= 0:
        parser.error("it takes two rounds or more, and a positive burst and thread count")

    print(
        f"{processor_name()}; oneDNN {onednn_version()}; PyTorch {version('torch')}; "
        f"{args.threads} threads, fp32, SGD with momentum, {args.rounds} rounds.\n"
    )
    peer = "PyTorch"
    memory = "Weir, MiB", f"{peer}, MiB"
    print_header("model", "batch", *timing_columns(peer), *memory, "losses", f"{peer}'s best")
    spawn = multiprocessing.get_context("spawn")
    for name in args.models:
        with tempfile.TemporaryDirectory() as folder:
            file, weights = Path(folder, "model.onnx"), Path(folder, "weights.pt")
            with ProcessPoolExecutor(1, spawn) as process:
                process.submit(write_files, name, file, weights).result()
                best = process.submit(fastest_variant, name, weights, args.threads).result()
            ours, batches = WeirTrainer(file, args.threads), MODELS[name].batches()
            result = race(ours, best, batches, args.rounds, args.burst, True, compare_losses)
        levels = zip(result.peak_bytes or (), result.idle_bytes, strict=True)
        mebibytes = (f"{peak / 2**20:.0f} + {idle / 2**20:.0f}" for peak, idle in levels)
        rows = MODELS[name].shape[0]
        print_row(name, rows, *timing_cells(result), *mebibytes, result.remark, best)
    print(
        "\nMiB is the peak resident memory above the process's level just before loading, plus "
        "that level. Losses is their largest relative difference in the first "
        f"{COMPARED_STEPS} steps."
    )


if __name__ == "__main__":
    main()
