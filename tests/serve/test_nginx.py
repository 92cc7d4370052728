"""Two replicas behind nginx, with the configuration that docs/serving.md gives."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.serve import models
from tests.serve.client import PATIENCE, Connection
from tests.serve.harness import wait_until
from tests.support import ROOT

pytestmark = pytest.mark.sanitized

CLIENTS = 16
REQUESTS_A_STEP = 50
PROGRAM_PATH = f"{os.environ['PATH']}:/usr/sbin:{ROOT}/build/deps/nginx/usr/sbin"


@pytest.fixture
def ports():
    """Three that stay bound, so nothing else is given one while its server is down."""
    with ExitStack() as stack:
        holders = [stack.enter_context(socket.socket()) for _ in range(3)]
        for holder in holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        yield [holder.getsockname()[1] for holder in holders]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(port, replicas):
    """One process, with files of its own."""
    program = shutil.which("nginx", path=PROGRAM_PATH)
    assert program, "nginx is missing: run ci/test"
    (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)
    chosen = dict(zip(("8080", "8100", "8200"), (port, *replicas), strict=True))
    site = re.sub(r"127\.0\.0\.1:(\d+)", lambda found: f"127.0.0.1:{chosen[found[1]]}", site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}\n"
            f"http {{ access_log off; {paths}\n{site} }}"
        )
        command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as process:
            try:
                wait_until(lambda: process.poll() is not None or listens(port), "nginx")
                assert process.poll() is None
                yield
            finally:
                process.terminate()


def ask_until(finished, port, seed):
    x, count = models.noise(1, 4, seed=seed), 0
    with Connection(port) as connection:
        while not finished.is_set():
            count += 1
            reply = connection.infer("scale", {"x": x + count}, binary=seed % 2 == 0)
            np.testing.assert_array_equal(reply.outputs["y"], 2 * (x + count))
    return count


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_each_replica_is_replaced_under_load_and_no_request_is_lost(
    serve, repository, ports, ending
):
    # The delay keeps requests queued in a replica whenever it is told to stop.
    config = "max_batch_size: 32 dynamic_batching { max_queue_delay_microseconds: 5000 }"
    repository.add("scale", models.scale(2), config)
    front, *back = ports
    replicas = [serve("--http-port", port, "--metrics-port", 0) for port in back]
    finished = threading.Event()

    def see_traffic(replica):
        goal = replica.metric("nv_inference_request_success") + REQUESTS_A_STEP
        wait_until(
            lambda: (
                any(client.done() for client in clients)
                or replica.metric("nv_inference_request_success") >= goal
            )
        )

    with nginx(front, back), ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask_until, finished, front, seed) for seed in range(CLIENTS)]
        try:
            for index in (0, 1):
                see_traffic(replicas[index])
                getattr(replicas[index], ending)()
                see_traffic(replicas[1 - index])
                replicas[index] = serve("--http-port", back[index], "--metrics-port", 0)
                see_traffic(replicas[index])
        finally:
            finished.set()
        assert sum(client.result() for client in clients) >= 6 * REQUESTS_A_STEP


def test_a_replica_that_is_starting_answers_503_so_that_another_is_tried(weir, repository, ports):
    steps = 'inputs { key: "steps" value { dims: 1 input_data_file: "steps" } }'
    folder = repository.add("endless", models.counter(), f"model_warmup {{ {steps} }}").parents[1]
    (folder / "warmup").mkdir()
    np.array([2**62]).tofile(folder / "warmup/steps")
    repository.add("later", models.scale())
    options = ["--model-repository", repository.path, "--http-port", ports[0], "--metrics-port", 0]
    command = list(map(str, [weir.program, "serve", *options]))
    with subprocess.Popen(command, env=weir.environment) as process:
        try:
            wait_until(lambda: listens(ports[0]))
            with Connection(ports[0]) as connection:
                connection.call("GET", "/v2/health/live").ok()
                assert connection.call("GET", "/v2/health/ready").status == 503
                for model in ("endless", "later"):
                    assert connection.infer(model, {"x": models.noise(1, 4)}).status == 503
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0
