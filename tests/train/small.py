"""Small models to train, and their data."""

from pathlib import Path

import onnx

from tests.serve.models import from_text, noise
from tests.support import Array

FEATURES, HIDDEN, CLASSES = 6, 16, 3


def mlp_weights() -> dict[str, Array]:
    return {
        "w1": noise(HIDDEN, FEATURES) / 2,
        "b1": noise(HIDDEN) / 4,
        "w2": noise(CLASSES, HIDDEN) / 4,
        "b2": noise(CLASSES) / 4,
    }


def mlp(folder: Path, middle: str = "m = Relu(h)", ending: str = "Identity", **more: Array) -> Path:
    """`middle` makes `m` of the hidden layer `h`."""
    graph = f"""mlp (float[n, {FEATURES}] x) => (float[n, {CLASSES}] y) {{
        h = Gemm<transB=1>(x, w1, b1)
        {middle}
        logits = Gemm<transB=1>(m, w2, b2)
        y = {ending}(logits)
    }}"""
    model = from_text(graph, **mlp_weights(), **more)
    model.opset_import.add(domain="test", version=1)
    onnx.save(model, folder / "mlp.onnx")
    return folder / "mlp.onnx"


def batch(rows: int, seed: int = 0) -> tuple[dict[str, Array], Array]:
    x = noise(rows, FEATURES, seed=seed)
    return {"x": x}, x[:, :CLASSES].argmax(axis=1)
