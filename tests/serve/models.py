"""Small models, and the repository folders that hold them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from tests.support import Array

VOCABULARY = 50


def from_text(graph: str, **weights: Array) -> onnx.ModelProto:
    """`graph` is in ONNX's text syntax, and may use `weights` by name."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


def noise(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def scale(factor: float = 2) -> onnx.ModelProto:
    """y[N, 4] = factor * x[N, 4]. The factor tells versions apart."""
    graph = "scale (float[N, 4] x) => (float[N, 4] y) { y = Mul(x, factor) }"
    return from_text(graph, factor=np.array(factor, np.float32))


def add_sub() -> onnx.ModelProto:
    """The model that Triton's examples call `simple`."""
    return from_text("""
        add_sub (int32[N, 16] INPUT0, int32[N, 16] INPUT1)
             => (int32[N, 16] OUTPUT0, int32[N, 16] OUTPUT1) {
            OUTPUT0 = Add(INPUT0, INPUT1)
            OUTPUT1 = Sub(INPUT0, INPUT1)
        }""")


def echo(kind: str = "float") -> onnx.ModelProto:
    """y[N, L] = x[N, L], of a type as ONNX's text syntax names it."""
    return from_text(f"echo ({kind}[N, L] x) => ({kind}[N, L] y) {{ y = Identity(x) }}")


def encoder() -> onnx.ModelProto:
    """Masked attention, so every token sees all the others and none of the padding. An id of
    VOCABULARY or more fails the run."""
    return from_text(
        """
        encoder (int64[N, L] ids, int64[N, L] mask) => (float[N, L, 8] tokens, float[N, 8] pooled) {
            embedded = Gather(table, ids)
            keys = Transpose<perm = [0, 2, 1]>(embedded)
            scores = MatMul(embedded, keys)
            kept = Cast<to = 1>(mask)
            kept_row = Unsqueeze(kept, second_axis)
            dropped = Sub(one, kept_row)
            penalty = Mul(dropped, very_low)
            masked = Add(scores, penalty)
            attention = Softmax(masked)
            tokens = MatMul(attention, embedded)
            total = MatMul(kept_row, tokens)
            pooled = Squeeze(total, second_axis)
        }""",
        table=noise(VOCABULARY, 8) / 2,
        second_axis=np.array([1]),
        one=np.array(1, np.float32),
        very_low=np.array(-1e4, np.float32),
    )


def sentences(length: int, rows: int = 1, seed: int = 0) -> dict[str, Array]:
    """Inputs for `encoder`."""
    ids = np.random.default_rng([seed, rows, length]).integers(0, VOCABULARY, (rows, length))
    return {"ids": ids, "mask": np.ones_like(ids)}


def counter() -> onnx.ModelProto:
    """Counts to `steps[1]` in a loop, so a request chooses how long it runs. It cannot batch."""
    return from_text(
        """
        counter (int64[1] steps) => (int64[1] count) {
            trips = Squeeze(steps)
            count = Loop(trips, go, zero) <body = step (int64 i, bool more, int64[1] before)
                                                    => (bool again, int64[1] after) {
                again = Identity(more)
                after = Add(before, one)
            }>
        }""",
        go=np.array(True),
        zero=np.array([0]),
        one=np.array([1]),
    )


@dataclass(frozen=True)
class Repository:
    path: Path

    def add(
        self, name: str, model: onnx.ModelProto, config: str | None = None, version: int = 1
    ) -> Path:
        """Writes a version, and config.pbtxt if one is given. Returns the model's file."""
        file = self.path / name / str(version) / "model.onnx"
        file.parent.mkdir(parents=True, exist_ok=True)
        # Never in place, since a server may have the old file mapped.
        fresh = file.with_suffix(".new")
        fresh.write_bytes(model.SerializeToString())
        fresh.replace(file)
        if config is not None:
            (self.path / name / "config.pbtxt").write_text(config)
        return file
