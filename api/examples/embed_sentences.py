"""Embeds sentences with all-MiniLM-L6-v2, and prints the closest pairs."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import weir

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

Array = npt.NDArray[Any]


def tokenize(tokenizer_file: str, sentences: list[str]) -> dict[str, Array]:
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.enable_padding()  # To the longest sentence, not to the file's fixed length.
    encodings = tokenizer.encode_batch(sentences)
    return {
        "input_ids": np.array([e.ids for e in encodings], np.int64),
        "attention_mask": np.array([e.attention_mask for e in encodings], np.int64),
        "token_type_ids": np.array([e.type_ids for e in encodings], np.int64),
    }


def embed_tokens(model: weir.Model, inputs: dict[str, Array], batch_size: int) -> Array:
    """Every batch is queued at once, so that one's copies overlap another's compute."""
    runs = [
        model.submit({name: array[start : start + batch_size] for name, array in inputs.items()})
        for start in range(0, len(inputs["input_ids"]), batch_size)
    ]
    return np.concatenate([run.result()["last_hidden_state"] for run in runs])


def closest_pairs(token_vectors: Array, mask: Array, count: int) -> list[tuple[float, int, int]]:
    """Cosine similarity and row numbers. A sentence's vector is the mean of its tokens'."""
    vectors = np.einsum("stv,st->sv", token_vectors, mask)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    first, second = np.triu_indices(len(vectors), k=1)
    similarity = (vectors @ vectors.T)[first, second]
    return [(similarity[i], first[i], second[i]) for i in np.argsort(-similarity)[:count]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sentences",
        nargs="?",
        type=Path,
        default=Path(__file__).with_name("sentences.txt"),
        help="a UTF-8 file with one sentence a line",
    )
    parser.add_argument("--device", help="cpu or cuda:N (default: a GPU if there is one)")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--pairs", type=int, default=6, help="how many pairs to print")
    parser.add_argument("--cache", help="where to keep the downloaded model")
    args = parser.parse_args()
    if args.batch_size < 1:
        parser.error("--batch-size must be at least 1")

    try:
        lines = args.sentences.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {args.sentences}: {error}")
    sentences = [line.strip() for line in lines if line.strip()]
    if len(sentences) < 2:
        parser.error(f"{args.sentences} needs at least two sentences")

    path = hf_hub_download(REPOSITORY, "onnx/model.onnx", cache_dir=args.cache)
    inputs = tokenize(
        hf_hub_download(REPOSITORY, "tokenizer.json", cache_dir=args.cache), sentences
    )
    device = args.device or ("cuda:0" if "cuda:0" in weir.devices() else "cpu")
    model = weir.Model(path, device)
    start = time.perf_counter()
    token_vectors = embed_tokens(model, inputs, args.batch_size)
    seconds = time.perf_counter() - start

    print(f"The closest pairs among {len(sentences)} sentences, by {REPOSITORY}:\n")
    for similarity, a, b in closest_pairs(token_vectors, inputs["attention_mask"], args.pairs):
        print(f"  {similarity:.3f}  {sentences[a]}\n         {sentences[b]}\n")
    print(
        f"Embedded {len(sentences)} sentences, padded to {token_vectors.shape[1]} tokens, on "
        f"{device} in batches of {args.batch_size}: {seconds:.2f} s, "
        f"{len(sentences) / seconds:.0f} sentences a second."
    )


if __name__ == "__main__":
    try:
        main()
    except weir.Error as error:
        sys.exit(str(error))
