"""Greedy decoding with DistilGPT-2 and its cache, for any engine."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tests.support import Array

GPT2_LAYERS, GPT2_HEADS = 6, 12
# Each input of the cache, and the output that it takes in the next step.
GPT2_CACHE = {
    f"past.{layer}.{part}": f"present.{layer}.{part}"
    for layer in range(GPT2_LAYERS)
    for part in ("key", "value")
}
# "The history of the city began in the year"
PROMPT = np.array([[464, 2106, 286, 262, 1748, 2540, 287, 262, 614]], np.int64)
NEW_TOKENS = 50

Run = Callable[[Mapping[str, Any]], Mapping[str, Any]]


def greedy_tokens(run: Run, prompt: Array) -> Array:
    """The cache goes back to `run` as it came, so it need not be arrays."""
    batch, length = prompt.shape
    cache = dict.fromkeys(GPT2_CACHE, np.zeros((batch, GPT2_HEADS, 0, 64), np.float32))
    tokens = [prompt]
    for total in range(length, length + NEW_TOKENS):
        mask = np.ones((batch, total), np.int64)
        outputs = run({"input_ids": tokens[-1], "attention_mask": mask, **cache})
        tokens.append(outputs["logits"][:, -1:].argmax(-1))
        cache = {past: outputs[present] for past, present in GPT2_CACHE.items()}
    return np.hstack(tokens[1:])
