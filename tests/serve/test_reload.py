"""Starting, loading, reloading and unloading, with requests under way."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from tests.serve.harness import wait_until
from tests.serve.models import counter, from_text, noise, scale

pytestmark = pytest.mark.sanitized

EXPLICIT = ("--model-control-mode", "explicit")
X = {"x": np.ones((1, 4), np.float32)}
HELD = "max_batch_size: 2 dynamic_batching { max_queue_delay_microseconds: 3600000000 }"


def control(server, action, name):
    return server.post(f"/v2/repository/models/{name}/{action}")


def index(server):
    return {entry["name"]: entry for entry in server.post("/v2/repository/index").ok().json}


def factor_of(reply):
    (factor,) = np.unique(reply.outputs["y"])
    return factor


@contextmanager
def traffic(server, call, clients=3):
    """Each client repeats `call(connection)`. Gives lists of what that returned, one for each."""
    done, results = threading.Event(), [[] for _ in range(clients)]

    def repeat(own):
        with server.connect() as connection:
            while not done.is_set():
                own.append(call(connection))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(repeat, own) for own in results]
        try:
            yield results
        finally:
            done.set()
            for client in running:
                client.result()


def test_a_hundred_reloads_under_load_lose_no_request(serve, repository):
    repository.add("m", scale(0), "dynamic_batching { max_queue_delay_microseconds: 500 }")
    server = serve(*EXPLICIT, "--load-model", "m", "--http-thread-count", 2)
    with traffic(server, lambda connection: factor_of(connection.infer("m", X))) as factors:
        for factor in range(1, 101):
            # Most replace a version's file; each tenth is a new version.
            repository.add("m", scale(factor), version=1 + factor // 10)
            control(server, "load", "m").ok()
            assert factor_of(server.infer("m", X)) == factor
    for own in factors:
        assert own == sorted(own)
        assert len(set(own)) > 10
    assert server.metric("nv_inference_request_success") == 100 + sum(map(len, factors))
    assert server.metric("nv_inference_request_failure") == 0


def test_triton_4764_memory_returns_after_200_loads_and_unloads(serve, repository):
    graph = "wide (float[N, 64] x) => (float[N, 64] y) { a = MatMul(x, w) y = MatMul(a, w) }"
    repository.add("m", from_text(graph, w=2 * np.eye(64, dtype=np.float32)))
    server, x = serve(*EXPLICIT), noise(2, 64)
    before = server.metric("weir_memory_used_bytes")

    def call(connection):
        reply = connection.infer("m", {"x": x})
        if reply.status == 200:
            np.testing.assert_array_equal(reply.outputs["y"], 4 * x)
        else:
            assert {400: "not loaded", 503: "still loading"}[reply.status] in reply.error
        return reply.status == 200

    with traffic(server, call, clients=2) as answered, server.connect() as connection:
        for _ in range(200):
            control(server, "load", "m").ok()
            assert call(connection)
            control(server, "unload", "m").ok()
    assert server.metric("nv_inference_request_success") == 200 + sum(map(sum, answered))
    wait_until(lambda: server.metric("weir_memory_used_bytes") == before, "the pool to empty")
    assert server.metric("weir_model_memory_bytes") == 0


def test_an_unload_gives_memory_back_to_the_system(serve, repository):
    graph = "heavy (float[N, 1024] x) => (float[N, 1024] y) { y = MatMul(x, w) }"
    repository.add("m", from_text(graph, w=noise(1024, 1024)))
    server = serve(*EXPLICIT, "--load-model", "m")
    server.infer("m", {"x": noise(1, 1024)}).ok()
    assert server.metric("weir_memory_reserved_bytes") >= 4 << 20
    control(server, "unload", "m").ok()
    wait_until(lambda: server.metric("weir_memory_reserved_bytes") == 0, "the pool to shrink")


def test_a_failed_reload_keeps_every_old_version(serve, repository):
    for version in (1, 2):
        file = repository.add("m", scale(version), "version_policy { all {} }", version)
    server = serve(*EXPLICIT, "--load-model", "*")
    repository.add("m", scale(7), version=3)
    file.write_bytes(b"half a file")
    assert "version 2" in control(server, "load", "m").error
    assert server.get("/v2/models/m").json["versions"] == ["1", "2"]
    assert factor_of(server.infer("m", X)) == 2
    server.get("/v2/health/ready").ok()
    assert index(server)["m"]["state"] == "READY"
    assert "version 2" in index(server)["m"]["reason"]
    assert 'cannot load model "m"' in server.stderr

    repository.add("m", scale(2), version=2)
    control(server, "load", "m").ok()
    assert factor_of(server.infer("m", X)) == 7
    assert index(server)["m"]["reason"] == ""


@pytest.mark.parametrize("action", ["load", "unload"])
@pytest.mark.usefixtures("threaded_engine")
def test_a_request_finishes_on_the_model_that_took_it(serve, repository, action):
    repository.add("m", scale(2), HELD)
    server = serve(*EXPLICIT, "--load-model", "m")
    with server.connect() as waiting:
        waiting.send_infer("m", X)
        wait_until(lambda: server.metric("nv_inference_pending_request_count") == 1)
        repository.add("m", scale(3), "")
        control(server, action, "m").ok()
        if action == "load":
            assert factor_of(server.infer("m", X)) == 3
        else:
            assert "not loaded" in server.infer("m", X).error
        server.get("/v2/health/ready").ok()
        assert server.metric("nv_inference_pending_request_count") == 1
        server.stop()  # The drain reaches a model that no longer serves.
        assert factor_of(waiting.receive()) == 2


def test_a_model_that_fails_at_the_start(weir, serve, repository):
    repository.add("good", scale())
    (repository.path / "empty").mkdir()
    (repository.path / "README").write_text("Files are not models.")
    command = ["serve", "--http-port", 0, "--model-repository"]
    assert 'model "empty": it has no version' in weir(*command, repository.path, status=1).stderr
    assert "cannot read" in weir(*command, repository.path / "absent", status=1).stderr
    misspelt = weir(*command, repository.path, *EXPLICIT, "--load-model", "god", status=1)
    assert 'no model "god"' in misspelt.stderr

    lenient = serve("--exit-on-error", "false", "--strict-readiness", "false")
    lenient.get("/v2/health/ready").ok()
    assert "control is off" in control(lenient, "load", "good").error

    strict = serve("--exit-on-error", "false", *EXPLICIT, "--load-model", "*")
    assert strict.get("/v2/health/ready").status == 503
    assert factor_of(strict.infer("good", X)) == 2
    assert index(strict)["empty"]["state"] == "UNAVAILABLE"
    assert "no version" in index(strict)["empty"]["reason"]
    control(strict, "unload", "empty").ok()
    strict.get("/v2/health/ready").ok()
    assert control(strict, "load", "empty").status == 400
    strict.get("/v2/health/ready").ok()


def test_a_model_serves_only_once_warm_and_a_signal_ends_its_warm_up(serve, repository):
    steps = 'inputs { key: "steps" value { dims: 1 input_data_file: "steps" } }'
    folder = repository.add("slow", counter(), f"model_warmup {{ {steps} }}").parents[1]
    (folder / "warmup").mkdir()
    np.array([2**62]).tofile(folder / "warmup/steps")
    repository.add("quick", scale())
    server = serve(*EXPLICIT, "--load-model", "quick")
    with server.connect() as loading:
        loading.request("POST", "/v2/repository/models/slow/load")
        wait_until(lambda: index(server)["slow"]["state"] == "LOADING")
        assert "still loading" in server.get("/v2/models/slow/ready").error
        assert factor_of(server.infer("quick", X)) == 2
        server.stop()
        assert loading.receive().status == 503
