"""Published models with their real weights, as PyTorch's two exporters write them.

`python -m tests.models.pretrained [NAME...]` exports those that build/models lacks. That takes
PyTorch, which nothing here imports once the files exist.
"""

import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.models import zoo
from tests.models.decoding import GPT2_CACHE, GPT2_HEADS
from tests.support import ROOT, Array, assert_outputs_match

EXPORTERS = ("torchscript", "dynamo")
TOLERANCE = 1e-3  # As a share of the largest output.
LEAST_COSINE = 0.99

Inputs = dict[str, Array]


@dataclass(frozen=True)
class Pretrained:
    repository: str
    loader: str  # The class of `transformers` that loads it.
    outputs: tuple[str, ...]
    axes: Mapping[str, Mapping[int, str]]  # For each input, the names of the sizes that vary.
    inputs: Callable[..., Inputs]  # Seeded ones, from a few sizes.
    traced: tuple[int, ...]  # The sizes that the exporters see, which no test uses.
    sizes: tuple[tuple[int, ...], ...]
    part: str = "whole"


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def sentence_pairs(batch: int, length: int) -> Inputs:
    return zoo.tokens(batch, length, padded=batch > 1 and length > 1)


def words(batch: int, length: int) -> Inputs:
    inputs = sentence_pairs(batch, length)
    del inputs["token_type_ids"]
    return inputs


def pixels(batch: int, height: int = 224, width: int = 224) -> Inputs:
    (images,) = zoo.images(batch, height, width).values()
    return {"pixel_values": images}


def padded_pixels(batch: int, height: int, width: int) -> Inputs:
    mask = np.ones((batch, height, width), np.int64)
    mask[1:, :, 3 * width // 4 :] = 0
    return {**pixels(batch, height, width), "pixel_mask": mask}


def t5_step(batch: int, length: int, encoded: int) -> Inputs:
    return {
        "input_ids": words(batch, length)["input_ids"],
        "encoder_hidden_states": noise(batch, encoded, 512) / 4,
        "encoder_attention_mask": words(batch, encoded)["attention_mask"],
    }


def whisper_step(batch: int, length: int) -> Inputs:
    ids = words(batch, length)["input_ids"]
    return {"input_ids": ids, "encoder_hidden_states": noise(batch, 1500, 384)}


def gpt2_step(batch: int, length: int, past: int) -> Inputs:
    cache = noise(len(GPT2_CACHE), batch, GPT2_HEADS, past, 64)
    return {
        "input_ids": words(batch, length)["input_ids"],
        "attention_mask": np.ones((batch, past + length), np.int64),
        **dict(zip(GPT2_CACHE, cache, strict=True)),
    }


BATCH = {0: "batch"}
TEXT = {0: "batch", 1: "length"}
IMAGE = {0: "batch", 2: "height", 3: "width"}
ENCODED = {0: "batch", 1: "encoded"}
MASKED_TEXT = {"input_ids": TEXT, "attention_mask": TEXT}
HIDDEN = ("last_hidden_state",)

MODELS = {
    "distilgpt2": Pretrained(
        "distilbert/distilgpt2",
        "AutoModelForCausalLM",
        ("logits", *GPT2_CACHE.values()),
        {"input_ids": TEXT, "attention_mask": {0: "batch", 1: "total"}}
        | {name: {0: "batch", 2: "past"} for name in GPT2_CACHE},
        gpt2_step,
        traced=(2, 3, 5),
        sizes=((1, 32, 0), (1, 1, 64), (4, 1, 200)),
        part="cached",
    ),
    "distilbert": Pretrained(
        "distilbert/distilbert-base-uncased",
        "AutoModel",
        HIDDEN,
        MASKED_TEXT,
        words,
        traced=(2, 9),
        sizes=((1, 128), (4, 19)),
    ),
    "bert": Pretrained(
        "google-bert/bert-base-uncased",
        "AutoModel",
        (*HIDDEN, "pooler_output"),
        {**MASKED_TEXT, "token_type_ids": TEXT},
        sentence_pairs,
        traced=(2, 9),
        sizes=((1, 128), (4, 19)),
    ),
    "vit": Pretrained(
        "google/vit-base-patch16-224",
        "AutoModelForImageClassification",
        ("logits",),
        {"pixel_values": BATCH},
        pixels,
        traced=(3,),
        sizes=((1,), (2,)),
    ),
    "dinov2": Pretrained(
        "facebook/dinov2-small",
        "AutoModel",
        (*HIDDEN, "pooler_output"),
        {"pixel_values": IMAGE},
        pixels,
        traced=(2, 70, 98),
        sizes=((1, 224, 224), (2, 112, 182)),
    ),
    "detr": Pretrained(
        "facebook/detr-resnet-50",
        "AutoModelForObjectDetection",
        ("logits", "pred_boxes"),
        {"pixel_values": IMAGE, "pixel_mask": {0: "batch", 1: "height", 2: "width"}},
        padded_pixels,
        traced=(2, 128, 160),
        sizes=((1, 480, 640), (2, 211, 300)),
    ),
    "wav2vec2": Pretrained(
        "facebook/wav2vec2-base-960h",
        "AutoModelForCTC",
        ("logits",),
        {"input_values": {0: "batch", 1: "samples"}},
        lambda batch, samples: {"input_values": noise(batch, samples)},
        traced=(2, 4000),
        sizes=((1, 48000), (2, 9001)),
    ),
    "t5_encoder": Pretrained(
        "google-t5/t5-small",
        "T5EncoderModel",
        HIDDEN,
        MASKED_TEXT,
        words,
        traced=(2, 9),
        sizes=((1, 128), (4, 19)),
    ),
    "t5_decoder": Pretrained(
        "google-t5/t5-small",
        "AutoModelForSeq2SeqLM",
        ("logits",),
        {"input_ids": TEXT, "encoder_hidden_states": ENCODED, "encoder_attention_mask": ENCODED},
        t5_step,
        traced=(2, 5, 9),
        sizes=((1, 1, 128), (4, 12, 19)),
        part="decoder",
    ),
    "whisper_encoder": Pretrained(
        "openai/whisper-tiny",
        "AutoModelForSpeechSeq2Seq",
        HIDDEN,
        {"input_features": BATCH},
        lambda batch: {"input_features": noise(batch, 80, 3000) / 2},
        traced=(3,),
        sizes=((1,), (2,)),
        part="encoder",
    ),
    "whisper_decoder": Pretrained(
        "openai/whisper-tiny",
        "AutoModelForSpeechSeq2Seq",
        ("logits",),
        {"input_ids": TEXT, "encoder_hidden_states": BATCH},
        whisper_step,
        traced=(3, 5),
        sizes=((1, 1), (2, 12)),
        part="decoder",
    ),
}


def exported(name: str, exporter: str) -> Path:
    """The ONNX file of one of MODELS, exported on first use."""
    tools = "-".join(f"{tool}-{version(tool)}" for tool in ("torch", "transformers"))
    folder = ROOT / "build" / "models" / tools / f"{name}-{exporter}"
    if not folder.exists():
        from tests.models.export import export

        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch, folder.name)
            unfinished.mkdir()
            export(MODELS[name], exporter, unfinished / "model.onnx")
            unfinished.rename(folder)
    return folder / "model.onnx"


def judge_floats(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> str:
    """Raises AssertionError past TOLERANCE, and otherwise gives the worst output's error."""
    assert_outputs_match(actual, expected, TOLERANCE)
    errors = [np.abs(actual[name] - y).max() / np.abs(y).max() for name, y in expected.items()]
    assert np.isfinite(errors).all(), "an output is all zeros, or is not finite"
    return f"{max(errors):.1e}"


def judge_quantised(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> str:
    """The same for LEAST_COSINE, over each item of the batch."""
    assert {name: y.shape for name, y in actual.items()} == {
        name: y.shape for name, y in expected.items()
    }
    cosine = np.min(
        [
            np.vdot(got, want) / np.linalg.norm(got) / np.linalg.norm(want)
            for name in expected
            for got, want in zip(actual[name], expected[name], strict=True)
        ]
    )
    assert cosine >= LEAST_COSINE, f"the cosine is {cosine}"
    return f"cosine {cosine:.4f}"


@dataclass(frozen=True)
class Export:
    """One file of one model, and how it is checked."""

    name: str
    exporter: str
    path: Callable[[], Path]
    inputs: Callable[..., Inputs]
    sizes: tuple[tuple[int, ...], ...]
    judge: Callable[[Mapping[str, Array], Mapping[str, Array]], str] = judge_floats


EXPORTS = [
    *(
        Export(name, exporter, partial(exported, name, exporter), model.inputs, model.sizes)
        for name, model in MODELS.items()
        for exporter in EXPORTERS
    ),
    Export(
        "minilm_int8",
        "published",
        partial(zoo.download, "minilm_int8"),
        sentence_pairs,
        ((1, 128), (16, 37)),
        judge_quantised,
    ),
]


if __name__ == "__main__":
    for each in sys.argv[1:] or MODELS:
        for way in EXPORTERS:
            print(exported(each, way), flush=True)
