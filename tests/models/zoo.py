"""The models that the tests and benchmarks run, and seeded inputs for them.

`python -m tests.models.zoo` makes them all and prints where they are.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.numpy import load_file

from tests.models import convnets
from tests.support import ROOT, Array

DOWNLOADS = ROOT / "build" / "downloads" / "huggingface"
NAMES = ("minilm", "resnet18", "resnet50", "mobilenet_v2")
MINILM_VOCABULARY = 30522

# Repository, file and SHA-256. The digest pins the content whichever mirror serves it.
SOURCES = {
    "minilm": (
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model.onnx",
        "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    ),
    "minilm_int8": (
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model_quantized.onnx",
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ),
    "resnet18": (
        "timm/resnet18.a1_in1k",
        "model.safetensors",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": (
        "timm/resnet50.a1_in1k",
        "model.safetensors",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}


def download(name: str) -> Path:
    repository, file, digest = SOURCES[name]
    found = try_to_load_from_cache(repository, file, cache_dir=DOWNLOADS)
    if not isinstance(found, str):
        found = hf_hub_download(repository, file, cache_dir=DOWNLOADS)
    with Path(found).open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != digest:
            raise RuntimeError(
                f"{found} is not the pinned {repository}/{file}: its SHA-256 differs"
            )
    return Path(found)


def written(name: str, build: Callable[[], onnx.ModelProto]) -> Path:
    path = ROOT / "build" / "models" / f"{name}.onnx"
    if not path.exists() or path.stat().st_mtime < Path(convnets.__file__).stat().st_mtime:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(build().SerializeToString())
        partial.replace(path)
    return path


@cache
def model_path(name: str) -> Path:
    """The ONNX file of one of NAMES, downloaded or written on first use."""
    if name == "minilm":
        return download(name)
    if name == "mobilenet_v2":
        return written(name, convnets.mobilenet_v2)
    return written(name, lambda: convnets.resnet(name, load_file(download(name))))


def images(batch: int, height: int = 224, width: int = 224) -> dict[str, Array]:
    """Noise over coarse patches, so that images still differ after global pooling."""
    random = np.random.default_rng([batch, height, width])
    patches = random.standard_normal((batch, 3, 4, 4))
    rows, columns = np.ix_(np.arange(height) * 4 // height, np.arange(width) * 4 // width)
    noise = random.normal(0, 0.5, (batch, 3, height, width))
    return {convnets.INPUT: np.ascontiguousarray(patches[:, :, rows, columns] + noise, np.float32)}


def tokens(batch: int, length: int, padded: bool = False) -> dict[str, Array]:
    """Random words; if `padded`, each row ends in at least one masked position."""
    random = np.random.default_rng([batch, length])
    lengths = random.integers(1, length, (batch, 1)) if padded else np.full((batch, 1), length)
    mask = (np.arange(length) < lengths).astype(np.int64)
    return {
        "input_ids": random.integers(0, MINILM_VOCABULARY, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": (np.arange(length) > lengths // 2) * mask,
    }


if __name__ == "__main__":
    for model in NAMES:
        print(model_path(model))
