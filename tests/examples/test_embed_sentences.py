"""The demo picks the right device, and prints the similarity that ONNX Runtime gives."""

import re

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from api.examples.embed_sentences import REPOSITORY
from tests.models.zoo import DOWNLOADS, model_path
from tests.support import ROOT, onnx_runtime_outputs

SENTENCES = ["A dog barks.", "Taxes are due in spring.", "The puppy is barking."]


def embedded_alone(sentence):
    """With no padding, so that a mistake in the demo's masking would show."""
    tokenizer = Tokenizer.from_file(
        hf_hub_download(REPOSITORY, "tokenizer.json", cache_dir=DOWNLOADS)
    )
    tokenizer.no_padding()
    ids = np.int64([tokenizer.encode(sentence).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    vector = onnx_runtime_outputs(model_path("minilm"), inputs)["last_hidden_state"][0].mean(0)
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize(
    ("fixture", "options", "device"),
    [("weir", ["--device", "cpu"], "cpu"), ("simulated_weir", [], "cuda:0")],
)
def test_closest_pair(request, tmp_path, fixture, options, device):
    weir = request.getfixturevalue(fixture)
    file = tmp_path / "sentences.txt"
    file.write_text("\r\n\r\n".join(SENTENCES), encoding="utf-8-sig")
    options = [*options, "--cache", DOWNLOADS, "--batch-size", 2, "--pairs", 1]
    printed = weir.python(ROOT / "api/examples/embed_sentences.py", file, *options).stdout

    similarity, first, second = re.search(r"  (0\.\d+)  (.*)\n +(.*)\n", printed).groups()
    assert (first, second) == (SENTENCES[0], SENTENCES[2])
    expected = embedded_alone(first) @ embedded_alone(second)
    assert float(similarity) == pytest.approx(expected, abs=6e-4)  # Printed to three places.
    assert f"on {device} in batches of 2" in printed
