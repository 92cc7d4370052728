"""Signals. The harness requires exit status 0, which the server gives only if nothing leaked."""

import gzip
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPException

import numpy as np
import pytest

from tests.plugins import compile_plugin
from tests.serve.client import encode_request
from tests.serve.harness import wait_until
from tests.serve.models import counter, echo, noise, scale
from tests.serve.sockets import dial, head
from tests.support import ROOT

pytestmark = pytest.mark.sanitized

HELD = "max_batch_size: 32 dynamic_batching { max_queue_delay_microseconds: 3600000000 }"
ENDLESS = {"steps": np.array([2**62])}


def start_endless_run(server, connection):
    connection.send_infer("counter", ENDLESS)
    # It holds bytes from its arrival, and the thread that took them goes straight on to submit it.
    wait_until(lambda: server.metric("weir_http_held_bytes") > 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.usefixtures("threaded_engine")
def test_ready_fails_first_then_work_is_refused_and_what_was_accepted_is_answered(
    serve, repository, number
):
    """triton 6230"""
    repository.add("held", scale(), HELD)
    repository.add("scale", scale())
    repository.add("counter", counter())
    server = serve("--exit-grace-secs", 3600, "--exit-timeout-secs", 3600)
    inputs = [noise(1, 4, seed=seed) for seed in range(5)]
    with ExitStack() as stack:
        kept, busy, *queued = (stack.enter_context(server.connect()) for _ in range(7))
        kept.call("GET", "/v2/health/ready").ok()
        start_endless_run(server, busy)
        for connection, x in zip(queued, inputs, strict=True):
            connection.send_infer("held", {"x": x})
        wait_until(lambda: server.metric("nv_inference_pending_request_count", model="held") == 5)

        server.process.send_signal(number)
        wait_until(lambda: server.get("/v2/health/ready").status == 503)
        assert server.get("/v2/models/scale/ready").status == 503
        assert server.infer("scale", {"x": inputs[0]}).ok().headers["Connection"] == "close"

        server.process.send_signal(number)  # Ends the grace period.
        for connection, x in zip(queued, inputs, strict=True):
            np.testing.assert_array_equal(connection.receive().outputs["y"], 2 * x)
        server.get("/v2/health/live").ok()
        for reply in (kept.infer("scale", {"x": x}), server.infer("scale", {"x": x})):
            assert reply.status == 503
            assert "shutting down" in reply.error
    server.wait()  # The endless run's client has left.


def test_what_outlasts_the_drain_is_cancelled(serve, repository):
    repository.add("counter", counter())
    server = serve("--exit-timeout-secs", 0)
    with server.connect() as busy:
        start_endless_run(server, busy)
        with dial(server), dial(server, head("counter", 99) + b"{"):
            assert "cancelling" in server.stop()
        assert busy.receive().status == 503


def test_a_large_answer_is_sent_whole(serve, repository):
    repository.add("echo", echo())
    server, x = serve("--exit-timeout-secs", 3600), noise(1, 4 << 20)
    with server.connect() as connection:
        connection.send_infer("echo", {"x": x})
        wait_until(lambda: server.metric("nv_inference_request_success") == 1)
        server.process.terminate()
        wait_until(lambda: server.infer("echo", {"x": x[:, :1]}).status == 503)
        assert connection.receive().outputs["y"].tobytes() == x.tobytes()
    server.wait()


def test_requests_that_wait_to_be_inflated_are_answered(serve, repository):
    repository.add("scale", scale())
    server, x = serve("--http-thread-count", 1), noise(1, 4)
    body, _ = encode_request({"x": x}, binary=False)
    slow_to_read = gzip.compress(body + b" " * (2 << 20), 1)
    with ExitStack() as stack:
        probe, *connections = (stack.enter_context(server.connect()) for _ in range(13))
        for connection in connections:
            connection.call("GET", "/v2").ok()
        for connection in connections:
            headers = {"Content-Encoding": "gzip"}
            connection.request("POST", "/v2/models/scale/infer", slow_to_read, headers)
        for _ in range(4):  # Each is a round of the one thread, which reads those bodies too.
            probe.call("GET", "/v2").ok()
        server.stop()
        for connection in connections:
            np.testing.assert_array_equal(connection.receive().outputs["y"], 2 * x)


@pytest.mark.parametrize("connections", [128, 1024], ids=["poll", "epoll"])
def test_a_signal_under_load(serve, repository, connections):
    repository.add("echo", echo())
    server = serve("--http-thread-count", 2, "--http-max-connections", connections)

    def call_until_refused(seed):
        x = noise(1, 40000 if seed % 2 else 4, seed=seed)
        with server.connect() as connection, suppress(ConnectionError, HTTPException):
            while (reply := connection.infer("echo", {"x": x})).status == 200:
                np.testing.assert_array_equal(reply.outputs["y"], x)
            assert reply.status == 503

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(call_until_refused, seed) for seed in range(8)]
        try:
            wait_until(lambda: server.metric("nv_inference_request_success") >= 100)
        finally:
            server.stop()
        for client in clients:
            client.result()


FAULT_PLUGIN = f"""
#include <dlfcn.h>
#include <weir/custom.h>
#include "{ROOT}/tests/simgpu/simgpu.h"

static weir_status forward(const weir_custom_call *call) {{ return WEIR_OK; }}

weir_status weir_plugin_init(void) {{
    const simgpu_controls *sim = dlsym(dlopen("libcuda.so.1", RTLD_NOW), SIMGPU_CONTROLS);
    sim->fault_launch(20, 700); /* An illegal address, some time after the warm-up. */
    weir_custom_operator unused = {{sizeof unused, "unused", .forward = forward}};
    return weir_custom_register(&unused); /* A plug-in must register one. */
}}
"""


def test_health_fails_after_a_device_fault(serve, repository, simulated_weir, tmp_path):
    """triton 3627"""
    repository.add("scale", scale(), "max_batch_size: 0")
    plugin = compile_plugin(tmp_path, FAULT_PLUGIN)
    server = serve("--device", "cuda:0", "--plugin", plugin, weir=simulated_weir)
    paths = ["/v2/health/live", "/v2/health/ready", "/v2/models/scale/ready"]
    assert [server.get(path).status for path in paths] == [200] * 3
    inputs = {"x": noise(1, 4)}
    # Each is one launch, so the fault comes while the rest are queued.
    replies = server.infer_together("scale", [inputs] * 40)
    failed = [reply for reply in replies if reply.status != 200]
    assert 20 < len(failed) < 40
    for reply in replies:
        assert reply in failed or np.array_equal(reply.outputs["y"], 2 * inputs["x"])
    for reply in [*failed, server.infer("scale", inputs)]:
        assert reply.status == 500
        assert "cuda:0" in reply.error
    for path in paths:
        assert server.get(path).status == 503
        assert "cuda:0" in server.get(path).error
