"""Batched answers equal unbatched ones, and ONNX Runtime's, on the CPU and two simulated GPUs."""

import random

import numpy as np
import pytest

from tests.serve import models
from tests.serve.client import PATIENCE
from tests.support import assert_outputs_match, onnx_runtime_outputs

pytestmark = pytest.mark.sanitized

PADDING = 'parameters { key: "weir.padding" value { string_value: "ids, mask" } }'


def leaving_only_when_full(rows):
    delay = 2 * PATIENCE * 10**6
    return f"max_batch_size: {rows} dynamic_batching {{ max_queue_delay_microseconds: {delay} }}"


@pytest.fixture(params=["cpu", "cuda:0,cuda:1"])
def serve_on_devices(request, serve):
    weir = request.getfixturevalue("weir" if request.param == "cpu" else "simulated_weir")
    return lambda: serve("--device", request.param, weir=weir)


def test_batched_answers_equal_unbatched_ones(serve_on_devices, repository):
    delayed = "max_batch_size: 8 dynamic_batching { max_queue_delay_microseconds: 20000 }"
    file = repository.add("solo", models.encoder(), "max_batch_size: 0")
    repository.add("batched", models.encoder(), delayed)
    repository.add("padded", models.encoder(), delayed + PADDING)
    server, draw = serve_on_devices(), random.Random(0)
    requests = [
        models.sentences(draw.choice([1, 5, 6, 7, 19]), draw.randint(1, 3), seed)
        for seed in range(20)
    ]
    solo = [server.infer("solo", inputs).outputs for inputs in requests]
    for inputs, alone in zip(requests, solo, strict=True):
        assert_outputs_match(alone, onnx_runtime_outputs(file, inputs))
    for model in ("batched", "padded"):
        for reply, alone in zip(server.infer_together(model, requests), solo, strict=True):
            assert_outputs_match(reply.outputs, alone)


def test_triton_8156_alternating_lengths_still_batch(serve_on_devices, repository):
    one_bucket = 'parameters { key: "weir.buckets" value { string_value: "32" } }'
    file = repository.add("exact", models.encoder(), leaving_only_when_full(16))
    repository.add("padded", models.encoder(), leaving_only_when_full(32) + PADDING + one_bucket)
    server = serve_on_devices()
    requests = [models.sentences((16, 20)[seed % 2], seed=seed) for seed in range(32)]
    solo = [onnx_runtime_outputs(file, inputs) for inputs in requests]
    for model, runs in (("exact", 2), ("padded", 1)):
        for reply, alone in zip(server.infer_together(model, requests), solo, strict=True):
            assert_outputs_match(reply.outputs, alone)
        assert server.metric("nv_inference_count", model=model) == 32
        assert server.metric("nv_inference_exec_count", model=model) == runs


def test_triton_2136_every_row_is_right_when_the_batch_shrinks_and_grows(
    serve_on_devices, repository
):
    repository.add("apart", models.scale(2), "max_batch_size: 10")
    repository.add("joined", models.scale(2), leaving_only_when_full(22))
    server = serve_on_devices()
    requests = [{"x": models.noise(rows, 4, seed=seed)} for seed, rows in enumerate((10, 2, 10))]
    apart = [server.infer("apart", inputs) for inputs in requests]
    for replies in (apart, server.infer_together("joined", requests)):
        for reply, inputs in zip(replies, requests, strict=True):
            np.testing.assert_array_equal(reply.outputs["y"], 2 * inputs["x"], strict=True)
    assert server.statistics("joined")["execution_count"] == 1


def test_a_request_with_bad_data_fails_alone(serve_on_devices, repository):
    file = repository.add("encoder", models.encoder(), leaving_only_when_full(4))
    requests = [models.sentences(5, seed=seed) for seed in range(4)]
    requests[2]["ids"][0, 3] = models.VOCABULARY
    replies = serve_on_devices().infer_together("encoder", requests)
    assert [reply.status == 200 for reply in replies] == [True, True, False, True]
    for index in (0, 1, 3):
        assert_outputs_match(replies[index].outputs, onnx_runtime_outputs(file, requests[index]))
