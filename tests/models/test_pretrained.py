"""Published models with their real weights, from both of PyTorch's exporters."""

import numpy as np
import pytest

from tests.bench.engines import Decoder, OnnxRuntimeEngine, PackageEngine
from tests.models.decoding import GPT2_CACHE, NEW_TOKENS, PROMPT
from tests.models.pretrained import (
    EXPORTERS,
    EXPORTS,
    MODELS,
    exported,
    judge_floats,
    judge_quantised,
)
from tests.support import onnx_runtime_outputs

# What the simulation runs in seconds. ViT and Whisper have fixed sizes, which are too large.
SMALL = {
    "distilgpt2": (1, 2, 0),
    "distilbert": (2, 3),
    "bert": (2, 3),
    "dinov2": (1, 28, 42),
    "detr": (1, 64, 96),
    "wav2vec2": (1, 1200),
    "t5_encoder": (2, 3),
    "t5_decoder": (2, 2, 3),
}


@pytest.mark.nightly
@pytest.mark.parametrize("export", EXPORTS, ids=lambda each: f"{each.name}-{each.exporter}")
def test_it_matches_onnx_runtime(weir, export):
    for sizes in export.sizes:
        path, inputs = export.path(), export.inputs(*sizes)
        export.judge(weir.run(path, inputs), onnx_runtime_outputs(path, inputs))


@pytest.mark.nightly
@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize(("name", "sizes"), SMALL.items())
def test_on_the_simulated_gpu(simulated_weir, name, sizes, exporter):
    path, inputs = exported(name, exporter), MODELS[name].inputs(*sizes)
    actual = simulated_weir.run(path, inputs, "--device", "cuda:0")
    judge_floats(actual, onnx_runtime_outputs(path, inputs))


@pytest.mark.nightly
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_the_same_greedy_tokens_with_a_kept_cache(exporter):
    def continuation(engine):
        engine.prepare()
        return Decoder(engine).load({"prompt": PROMPT})()["tokens"][0].tolist()

    path = exported("distilgpt2", exporter)
    expected = continuation(OnnxRuntimeEngine(path, 2))
    assert len(expected) == NEW_TOKENS
    assert len(set(expected)) > 15, "so dull a text would hide a wrong cache"
    assert continuation(PackageEngine(path, 2, tuple(GPT2_CACHE.values()))) == expected


@pytest.mark.parametrize(
    ("judge", "near", "far"), [(judge_floats, 0.09, 0.11), (judge_quantised, 14, 15)]
)
def test_the_judges_can_fail(judge, near, far):
    def output(last):
        return {"y": np.float32([[0, 100], [100, last]])}

    judge(output(near), output(0))
    for wrong in (far, np.nan):
        with pytest.raises(AssertionError):
            judge(output(wrong), output(0))
