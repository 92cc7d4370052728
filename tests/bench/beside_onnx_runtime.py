"""Weir beside ONNX Runtime on the CPU, in fp32: speed and peak memory, as a Markdown table.

Run it from the repository's root: python -m tests.bench.beside_onnx_runtime
"""

import argparse
import statistics

from tests.bench.engines import OnnxRuntimeEngine, PackageEngine, describe_machine
from tests.bench.markdown import print_header, print_row
from tests.bench.race import race, timing_cells, timing_columns

MINILM_TOKENS = 128


def main() -> None:
    # Here, because the engines' processes import this module and should not carry onnx.
    from tests.models import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=zoo.NAMES, default=zoo.NAMES)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--burst", type=float, default=0.3, help="seconds an engine runs a round")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if args.rounds < 2 or min(args.burst, args.threads, *args.batches) <= 0:
        parser.error("it takes two rounds or more, and a positive burst, batch and thread count")

    print(f"{describe_machine()}; {args.threads} threads, fp32, {args.rounds} rounds.\n")
    peer = "ONNX Runtime"
    print_header("model", "batch", *timing_columns(peer), "Weir, MiB", f"{peer}, MiB")
    speeds = []
    for name in args.models:
        model = zoo.model_path(name)
        engines = PackageEngine(model, args.threads), OnnxRuntimeEngine(model, args.threads)
        for batch in args.batches:
            inputs = zoo.tokens(batch, MINILM_TOKENS) if name == "minilm" else zoo.images(batch)
            result = race(*engines, inputs, args.rounds, args.burst, watch_memory=True)
            mebibytes = (f"{peak / 2**20:.0f}" for peak in result.peak_bytes or ())
            print_row(name, batch, *timing_cells(result), *mebibytes)
            speeds.append(result.speed)
    print(
        f"\nWeir's speed as a multiple of {peer}'s: geometric mean "
        f"{statistics.geometric_mean(speeds):.2f}, lowest {min(speeds):.2f}. The outputs agree. "
        "MiB is the peak resident memory above the process's level just before loading."
    )


if __name__ == "__main__":
    main()
