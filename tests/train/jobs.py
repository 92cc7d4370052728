"""A small job for `weir train`, and ways to read what it leaves."""

import csv
import gzip
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support import Array, Weir
from tests.train.small import batch, mlp

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
IDX_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


def idx_bytes(array: Array, gzipped: bool = False) -> bytes:
    header = bytes([0, 0, IDX_CODES[array.dtype.name], array.ndim])
    header += np.array(array.shape, ">u4").tobytes()
    whole = header + array.astype(array.dtype.newbyteorder(">")).tobytes()
    return gzip.compress(whole, mtime=0) if gzipped else whole


class Job:
    """The MLP of small.py, with training and validation files beside it."""

    def __init__(self, folder: Path, rows: int = 50, dropout: bool = False) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.output = folder, folder / "out"
        middle = "r = Relu(h)\nm = Dropout(r, ratio)"
        self.model = mlp(folder, middle, ratio=np.array(0.25, "f4")) if dropout else mlp(folder)
        (inputs, self.y), (held_out, self.test_y) = batch(rows), batch(21, seed=1)
        self.x, self.test_x = inputs["x"], held_out["x"]
        for name in ("x", "y", "test_x", "test_y"):
            np.save(folder / name, getattr(self, name))

    def words(self, **changes: object) -> list[str]:
        """The command's arguments. True is a switch, and None leaves an option out."""
        options = {
            "input": f"x={self.folder / 'x.npy'}",
            "labels": self.folder / "y.npy",
            "validation_input": self.folder / "test_x.npy",
            "validation_labels": self.folder / "test_y.npy",
            "output": self.output,
            "lr": 0.1,
            "batch_size": 16,
            "epochs": 2,
            "threads": 1,
        } | changes
        words = ["train", str(self.model)]
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            words += [] if value is None else [flag] if value is True else [flag, str(value)]
        return words


def start(weir: Weir, words: list[str], before: tuple[str, ...] = ()) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*before, weir.program, *words],
        env=weir.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition: Callable[[], object], *running: subprocess.Popen[str]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        for process in running:
            assert process.poll() is None or condition(), process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.001)


def steps_logged(output: Path) -> int:
    log = output / "log.csv"
    return max(log.read_bytes().count(b"\n") - 1, 0) if log.exists() else 0


def log_of(output: Path) -> list[dict[str, str]]:
    """Without its times."""
    with (output / "log.csv").open(newline="") as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


def weights_of(model: Path) -> dict[str, Array]:
    return {t.name: numpy_helper.to_array(t) for t in onnx.load(model).graph.initializer}


def files_in(output: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in output.iterdir()}


def assert_identical(output: Path, expected: Path) -> None:
    assert sorted(files_in(output)) == ["checkpoint.safetensors", "log.csv", "model.onnx"]
    assert (output / "model.onnx").read_bytes() == (expected / "model.onnx").read_bytes()
    assert log_of(output) == log_of(expected)


def assert_same_within_rounding(output: Path, expected: Path) -> None:
    weights = weights_of(output / "model.onnx")
    for name, value in weights_of(expected / "model.onnx").items():
        np.testing.assert_allclose(weights[name], value, 0, 1e-5, err_msg=name)
    for row, wanted in zip(log_of(output), log_of(expected), strict=True):
        numbers = ([float(cell or 0) for cell in each.values()] for each in (row, wanted))
        np.testing.assert_allclose(next(numbers), next(numbers), 1e-5, 1e-6)


def fashion_mnist_test_set() -> tuple[Array, Array]:
    def read(name: str, header_bytes: int) -> Array:
        contents = gzip.decompress((FASHION_MNIST / f"t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(contents, np.uint8, offset=header_bytes)

    return read("images-idx3", 16).reshape(-1, 1, 28, 28) / np.float32(255), read("labels-idx1", 8)
