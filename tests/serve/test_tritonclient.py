"""PyPI's tritonclient, as its own examples use it."""

import asyncio
import json

import numpy as np
import pytest
import tritonclient.http as triton
import tritonclient.http.aio as triton_aio
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.serve import models
from tests.serve.client import DATATYPES, PATIENCE
from tests.serve.harness import Server

pytestmark = pytest.mark.sanitized

SIMPLE = """
name: "simple"
platform: "onnxruntime_onnx"
max_batch_size: 8
input [
  { name: "INPUT0" data_type: TYPE_INT32 dims: [ 16 ] },
  { name: "INPUT1" data_type: TYPE_INT32 dims: [ 16 ] }
]
output [
  { name: "OUTPUT0" data_type: TYPE_INT32 dims: [ 16 ] },
  { name: "OUTPUT1" data_type: TYPE_INT32 dims: [ 16 ] }
]
dynamic_batching { priority_levels: 2 default_priority_level: 2 }
"""
ECHOED = {
    "BOOL": "bool",
    "UINT8": "uint8",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "FP16": "float16",
    "FP32": "float",
    "FP64": "double",
}


@pytest.fixture(scope="module")
def server(weir, tmp_path_factory):
    repository = models.Repository(tmp_path_factory.mktemp("models"))
    repository.add("simple", models.add_sub(), SIMPLE)
    for datatype, kind in ECHOED.items():
        repository.add(datatype, models.echo(kind))
    for version in (1, 2):
        repository.add("scale", models.scale(version), "version_policy { all {} }", version)
    labelled = repository.add(
        "labelled",
        models.scale(1),
        'max_batch_size: 4 output { name: "y" data_type: TYPE_FP32 dims: 4 label_filename: "l" }',
    )
    (labelled.parents[1] / "l").write_text("ant\nbee\ncat\ndog\n")
    with Server(weir, "--model-repository", repository.path, "--threads", 2) as started:
        yield started


def connect(server, **options):
    return triton.InferenceServerClient(server.address, network_timeout=PATIENCE, **options)


@pytest.fixture
def client(server):
    with connect(server) as opened:
        yield opened


def given(name, array, binary=True):
    tensor = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return tensor.set_data_from_numpy(array, binary_data=binary)


def operands(seed, rows=2):
    return np.random.default_rng(seed).integers(-1000, 1000, (2, rows, 16), np.int32)


def simple_inputs(pair, binary=(True, True)):
    return list(map(given, ("INPUT0", "INPUT1"), pair, binary))


def assert_simple(result, pair):
    np.testing.assert_array_equal(result.as_numpy("OUTPUT0"), pair[0] + pair[1], strict=True)
    np.testing.assert_array_equal(result.as_numpy("OUTPUT1"), pair[0] - pair[1], strict=True)


def test_health_and_server_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("scale", "2")
    assert not client.is_model_ready("scale", "3")
    assert not client.is_model_ready("absent")
    metadata = client.get_server_metadata()
    assert metadata["name"] == "weir"
    assert {"binary_tensor_data", "statistics", "model_repository"} <= set(metadata["extensions"])


def test_metadata_has_the_batch_axis_and_the_config_does_not(client):
    metadata, config = client.get_model_metadata("simple"), client.get_model_config("simple", "1")
    assert (metadata["name"], metadata["versions"]) == ("simple", ["1"])
    assert metadata["inputs"][1] == {"name": "INPUT1", "datatype": "INT32", "shape": [-1, 16]}
    assert config["max_batch_size"] == 8
    assert "dynamic_batching" in config
    assert "sequence_batching" not in config
    described = {"name": "OUTPUT1", "data_type": "TYPE_INT32", "dims": [16]}
    assert described.items() <= config["output"][1].items()


@pytest.mark.parametrize("binary", [(True, True), (False, False), (True, False), (False, True)])
def test_binary_and_json_tensors_mix(client, binary):
    pair = operands(0)
    wanted = list(map(triton.InferRequestedOutput, ("OUTPUT1", "OUTPUT0"), binary))
    result = client.infer("simple", simple_inputs(pair, binary), outputs=wanted)
    assert_simple(result, pair)
    assert ["data" not in output for output in result.get_response()["outputs"]] == list(binary)


def test_only_the_outputs_asked_for_come_back_with_the_id(client):
    result = client.infer(
        "simple",
        simple_inputs(operands(1)),
        outputs=[triton.InferRequestedOutput("OUTPUT1")],
        request_id='say "naïve"\n',
        priority=1,
        timeout=PATIENCE * 10**6,
        parameters={"tenant": "a", "attempt": 2},
        query_params={"trace": "1"},
    )
    response = result.get_response()
    assert [output["name"] for output in response["outputs"]] == ["OUTPUT1"]
    assert (response["id"], response["model_version"]) == ('say "naïve"\n', "1")


@pytest.mark.parametrize("datatype", ECHOED)
def test_the_extremes_of_each_type_survive(client, datatype):
    dtype = DATATYPES[datatype]
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        values = [limits.min, limits.max, limits.smallest_subnormal, 1 + limits.eps, 1 / 3]
    else:
        values = [0, 1] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    array = np.array([values], dtype)
    for binary in (True,) if datatype == "FP16" else (True, False):
        wanted = [triton.InferRequestedOutput("y", binary)]
        result = client.infer(datatype, [given("x", array, binary)], outputs=wanted)
        np.testing.assert_array_equal(result.as_numpy("y"), array, strict=True)


@pytest.mark.parametrize("binary", [True, False])
def test_an_empty_tensor(client, binary):
    wanted = [triton.InferRequestedOutput("y", binary)]
    result = client.infer("FP32", [given("x", models.noise(1, 0), binary)], outputs=wanted)
    assert result.as_numpy("y").shape == (1, 0)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("sent", "accepted"), [("gzip", "deflate"), ("deflate", "gzip")])
def test_compression(client, sent, accepted, binary):
    array = models.noise(2, 10000)
    result = client.infer(
        "FP32",
        [given("x", array, binary)],
        outputs=[triton.InferRequestedOutput("y", binary)],
        request_compression_algorithm=sent,
        response_compression_algorithm=accepted,
    )
    np.testing.assert_array_equal(result.as_numpy("y"), array)


def test_the_latest_version_is_the_default(client):
    x = models.noise(1, 4)
    for version, factor in (("", 2), ("1", 1), ("2", 2)):
        result = client.infer("scale", [given("x", x)], model_version=version)
        np.testing.assert_array_equal(result.as_numpy("y"), factor * x)


@pytest.mark.parametrize("binary", [True, False])
def test_classification(client, binary):
    scores = np.array([[1, 4, 2, 3], [9, 0, 8, 7]], np.float32)
    wanted = [triton.InferRequestedOutput("y", class_count=2, binary_data=binary)]
    best = client.infer("labelled", [given("x", scores)], outputs=wanted).as_numpy("y")
    assert best.shape == (2, 2)
    fields = [entry.split(":") for entry in best.astype(str).flat]
    assert [(float(value), int(index), label) for value, index, label in fields] == [
        (4, 1, "bee"),
        (3, 3, "dog"),
        (9, 0, "ant"),
        (8, 2, "cat"),
    ]


def test_errors_carry_their_cause_and_spare_the_connection(client):
    pair = operands(2)
    for model, inputs, status, cause in (
        ("absent", simple_inputs(pair), "404", "absent"),
        ("simple", simple_inputs(pair)[:1], "400", "INPUT1"),
        ("simple", simple_inputs(pair.astype(np.float32)), "400", "INPUT0"),
        ("simple", simple_inputs(operands(2, rows=9)), "400", "8"),
    ):
        with pytest.raises(InferenceServerException, match=cause) as raised:
            client.infer(model, inputs)
        assert raised.value.status() == status
        assert_simple(client.infer("simple", simple_inputs(pair)), pair)


def test_async_infer_and_the_statistics_that_count_it(server):
    pairs = [operands(seed, rows=1 + seed % 3) for seed in range(24)]
    with connect(server, concurrency=8) as client:
        (before,) = client.get_inference_statistics("simple")["model_stats"]
        pending = [client.async_infer("simple", simple_inputs(pair)) for pair in pairs]
        for request, pair in zip(pending, pairs, strict=True):
            assert_simple(request.get_result(), pair)
        everything = client.get_inference_statistics()["model_stats"]
    (after,) = [entry for entry in everything if entry["name"] == "simple"]
    assert after["inference_count"] - before["inference_count"] == 48
    for part in ("success", "queue", "compute_input", "compute_infer", "compute_output"):
        counts = [entry["inference_stats"][part]["count"] for entry in (before, after)]
        assert counts[1] - counts[0] == 24
    assert after["inference_stats"]["cache_hit"] == {"count": 0, "ns": 0}


def test_asyncio(server):
    pairs = [operands(seed) for seed in range(24)]

    async def ask():
        async with triton_aio.InferenceServerClient(server.address, conn_limit=8) as client:
            assert await client.is_server_ready()
            assert (await client.get_model_config("simple"))["max_batch_size"] == 8
            with pytest.raises(InferenceServerException, match="absent"):
                await client.get_model_metadata("absent")
            return await asyncio.gather(
                *(
                    client.infer("simple", simple_inputs(pair, (seed % 2 == 0, seed % 3 == 0)))
                    for seed, pair in enumerate(pairs)
                )
            )

    for result, pair in zip(asyncio.run(ask()), pairs, strict=True):
        assert_simple(result, pair)


def test_model_control(serve, repository):
    repository.add("simple", models.add_sub(), SIMPLE)
    pair = operands(3)
    with connect(serve("--model-control-mode", "explicit")) as client:
        assert [entry["name"] for entry in client.get_model_repository_index()] == ["simple"]
        assert not client.is_model_ready("simple")
        client.load_model("simple")
        assert client.get_model_repository_index()[0]["state"] == "READY"
        assert_simple(client.infer("simple", simple_inputs(pair)), pair)

        # A config that the server gave is one that it takes.
        changed = {**client.get_model_config("simple"), "max_batch_size": 3}
        client.load_model("simple", config=json.dumps(changed))
        assert client.get_model_config("simple") == changed

        client.unload_model("simple")
        assert not client.is_model_ready("simple")
        with pytest.raises(InferenceServerException, match="simple"):
            client.infer("simple", simple_inputs(pair))
