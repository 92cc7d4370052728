"""What one call from Python costs on a model of one node, beside ONNX Runtime's `run`."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import weir

CALLS_IN_A_ROUND = 2000
# Lets the threads of the one that has just run stop spinning.
PAUSE_SECONDS = 0.02


def one_node(op: str, names: list[str], size: int) -> bytes:
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [size]) for name in [*names, "y"]
    )
    graph = helper.make_graph([helper.make_node(op, names, ["y"])], op, inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def microseconds(call: Callable[[], object]) -> float:
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    for _ in range(CALLS_IN_A_ROUND):
        call()
    return (time.perf_counter() - start) / CALLS_IN_A_ROUND * 1e6


def race(op: str, names: list[str], size: int, threads: int, rounds: int) -> tuple[float, float]:
    """The median round of each, taken in turns."""
    file = one_node(op, names, size)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    inputs = {name: np.linspace(-1, 1, size, dtype=np.float32) for name in names}
    ours = partial(weir.Model(file, threads=threads).run, inputs)
    theirs = partial(session.run, None, inputs)
    np.testing.assert_array_equal(ours()["y"], theirs()[0])
    first, second = zip(
        *((microseconds(ours), microseconds(theirs)) for _ in range(rounds)), strict=True
    )
    return statistics.median(first), statistics.median(second)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    print(f"| Model | Threads | Weir, µs | ONNX Runtime {onnxruntime.__version__}, µs | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    slower = False
    for op, names, size in [("Relu", ["x"], 4), ("Add", ["a", "b"], 1024)]:
        for threads in (1, 2):
            ours, theirs = race(op, names, size, threads, options.rounds)
            print(
                f"| {op} of {size} | {threads} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |"
            )
            slower |= ours >= theirs
    return slower


if __name__ == "__main__":
    sys.exit(main())
