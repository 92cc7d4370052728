"""Clients that send too much, too slowly or not at all get a refusal, and harm no one."""

import gzip
import random
import select
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from tests.serve.client import LENGTH_HEADER, encode_request
from tests.serve.harness import wait_until
from tests.serve.models import counter, echo, noise
from tests.serve.sockets import dial, head, read_until_closed, reply_on

pytestmark = pytest.mark.sanitized

INFER = "/v2/models/echo/infer"
RAW = {LENGTH_HEADER: "0"}
RAW_LINE = f"{LENGTH_HEADER}: 0\r\n"
KIB = 1024


@pytest.fixture(autouse=True)
def models(repository):
    repository.add("echo", echo())


def assert_serves(server):
    x = noise(2, 3)
    np.testing.assert_array_equal(server.infer("echo", {"x": x}).outputs["y"], x)


def held(server):
    return server.metric("weir_http_held_bytes")


def test_the_size_of_a_body(serve):
    server = serve("--http-max-input-size", "64K")
    zipped = RAW | {"Content-Encoding": "gzip"}
    server.post(INFER, bytes(64 * KIB), RAW).ok()
    server.post(INFER, gzip.compress(bytes(64 * KIB)), zipped).ok()

    replies = [
        server.post(INFER, bytes(64 * KIB + 1), RAW),
        # More than the sockets hold, from a client that reads only once it has sent it all.
        server.post(INFER, bytes(16 * KIB * KIB), RAW),
        server.post(INFER, gzip.compress(bytes(64 * KIB + 1)), zipped),
        server.post(INFER, gzip.compress(bytes(KIB * KIB)) * 50, zipped),
    ]
    for more in ("", "Expect: 100-continue\r\n"):
        with dial(server, head("echo", 2**50, more)) as connection:
            replies.append(reply_on(connection))
    with server.connect() as connection:
        connection.request("POST", INFER, iter([bytes(KIB)] * 64), RAW)
        connection.receive().ok()
        connection.request("POST", INFER, iter([bytes(KIB)] * 65), RAW)
        replies.append(connection.receive())
    for reply in replies:
        assert reply.status == 413
        assert "65536 bytes" in reply.error
    with server.connect() as connection, pytest.raises(ConnectionError):
        connection.request("POST", INFER, iter(lambda: bytes(KIB), None), RAW)
    wait_until(lambda: held(server) == 0)


def test_broken_http_and_control_bodies(serve):
    server = serve()
    chunked = f"POST {INFER} HTTP/1.1\r\nHost: weir\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    for sent in (
        b"\x16\x03\x01nonsense\r\n\r\n",
        b"GET /v2 HTTP/1.1\r\nHost: weir\r\nLong: " + b"a" * 40 * KIB + b"\r\n\r\n",
        head("echo", -5),
        chunked + b"2\r\n{}\r\nzz\r\n",
    ):
        with dial(server, sent) as connection:
            assert read_until_closed(connection)[:10] in (b"", b"HTTP/1.1 4")
    for body, cause in [
        (b"[]", "object"),
        (b'{"ready": 1}', "true or false"),
        ({"a": [0] * 5000}, "4096"),
        (b'{"a":' * 33 + b"0" + b"}" * 33, "32 deep"),
    ]:
        assert cause in server.post("/v2/repository/index", body).error
    assert_serves(server)


def test_requests_share_a_budget_and_only_bytes_that_came_count(serve):
    server = serve("--http-max-held-size", "256K")
    body = bytes(200 * KIB)
    start = head("echo", len(body), RAW_LINE)
    with dial(server, start), dial(server, start + body[:-1]) as slow:
        wait_until(lambda: held(server) >= len(body) - 1)
        for _ in range(10):
            reply = server.post(INFER, body, RAW)
            assert reply.status == 503
            assert "262144 bytes" in reply.error
        assert held(server) <= 256 * KIB
        assert_serves(server)
        server.get("/v2/health/ready").ok()
        slow.sendall(body[-1:])
        assert reply_on(slow).outputs["y"].tobytes() == body
        wait_until(lambda: held(server) == 0)
        server.post(INFER, body, RAW).ok()
    assert server.post(INFER, body * 2, RAW).status == 413


def test_connections_past_the_limit_are_told_so(serve):
    server = serve("--http-max-connections", 3)
    with ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(3)]
        for connection in connections:
            connection.call("GET", "/v2").ok()
        reply = server.infer("echo", {"x": noise(1, 50000)})
        assert reply.status == 503
        assert "3 connections" in reply.error
        server.get("/v2/health/live").ok()
        for connection in connections:
            connection.infer("echo", {"x": noise(1, 2)}).ok()
    wait_until(lambda: server.get("/v2").status == 200)


def test_silent_and_trickling_clients_are_dropped(serve):
    server = serve("--http-idle-timeout-secs", 1)
    starts = [b"", head("echo", 99), b"GET /v2 HTTP/1.1\r\nEndless: ", head("echo", 10**6)]
    with ExitStack() as stack:
        connections = [stack.enter_context(dial(server, start)) for start in starts]

        def all_are_closed():
            for trickler in connections[2:]:
                with suppress(ConnectionError):
                    trickler.send(b"a")
            return len(select.select(connections, [], [], 0.1)[0]) == len(connections)

        wait_until(all_are_closed)
        assert [read_until_closed(connection) for connection in connections] == [b""] * 4
    wait_until(lambda: held(server) == 0)


@pytest.mark.parametrize("connections", [128, 1024], ids=["poll", "epoll"])
def test_clients_that_leave_free_what_they_held(serve, repository, connections):
    repository.add("counter", counter())
    server = serve("--http-idle-timeout-secs", 3600, "--http-max-connections", connections)
    for size in (KIB, 300 * KIB):
        whole = head("echo", size, RAW_LINE) + bytes(size)
        for cut in (10, len(whole) - size, len(whole) - 1, len(whole)):
            dial(server, whole[:cut]).close()
    endless, _ = encode_request({"steps": np.array([2**62])}, False)
    with dial(server, head("counter", len(endless)) + endless):
        assert_serves(server)
    cancelled = {"model": "counter", "reason": "CANCELED"}
    wait_until(lambda: server.metric("nv_inference_request_failure", **cancelled) == 1)
    wait_until(lambda: held(server) == 0)
    assert server.infer("counter", {"steps": np.array([3])}).outputs["count"] == 3


def test_a_client_that_reads_no_answer_is_dropped(serve):
    server, size = serve("--http-idle-timeout-secs", 1), 16 * KIB * KIB
    with dial(server, head("echo", size, RAW_LINE) + bytes(size)) as stalled:
        wait_until(lambda: server.metric("nv_inference_request_success") == 1)
        assert_serves(server)
        wait_until(lambda: held(server) == 0)
        assert len(read_until_closed(stalled)) < size


def test_requests_sent_without_waiting_are_answered_in_order(serve):
    bodies = [bytes([index]) * 16 for index in range(1, 9)]
    lines = [RAW_LINE] * 7 + [RAW_LINE + "Connection: close\r\n"]
    sent = b"".join(head("echo", 16, more) + body for more, body in zip(lines, bodies, strict=True))
    with dial(serve(), sent) as connection:
        answers = read_until_closed(connection).split(b"HTTP/1.1 200 ")[1:]
    assert [answer[-16:] for answer in answers] == bodies


def test_damaged_requests_harm_no_neighbour_in_the_batch(serve, repository):
    delay = "dynamic_batching { max_queue_delay_microseconds: 500 }"
    repository.add("shared", echo(), f"max_batch_size: 8 {delay}")
    server, draw, statuses = serve(), random.Random(0), set()
    with server.connect() as careful, server.connect() as careless:
        for seed in range(200):
            x = noise(2, 3, seed=seed)
            body, headers = encode_request({"x": -x}, binary=seed % 2 == 0)
            start = draw.randrange(len(body))
            patch = draw.choice([b"", b"9", b"-", b"]", b'"', b"\xff", body[:start]])
            damaged = body[:start] + patch + body[start + draw.choice([0, 1, 9]) :]
            careful.send_infer("shared", {"x": x})
            reply = careless.call("POST", "/v2/models/shared/infer", damaged, headers)
            assert reply.status == 200 or reply.error
            statuses.add(reply.status)
            np.testing.assert_array_equal(careful.receive().outputs["y"], x)
    assert statuses == {200, 400}
    wait_until(lambda: held(server) == 0)


@pytest.mark.usefixtures("threaded_engine")
def test_a_full_queue_and_a_timeout_are_503(serve, repository):
    policy = "default_queue_policy { max_queue_size: 2 allow_timeout_override: true }"
    batching = f"dynamic_batching {{ max_queue_delay_microseconds: 3600000000 {policy} }}"
    repository.add("held", echo(), f"max_batch_size: 8 {batching}")
    server, x = serve(), noise(1, 2)
    assert server.infer("held", {"x": x}, parameters={"timeout": 1000}).status == 503
    with server.connect() as first, server.connect() as second:
        for connection in (first, second):
            connection.send_infer("held", {"x": x})
        wait_until(lambda: server.metric("nv_inference_pending_request_count", model="held") == 2)
        for reply in server.infer_together("held", [{"x": x}] * 20):
            assert reply.status == 503
            assert "queue" in reply.error
        assert_serves(server)
        server.stop()
        for connection in (first, second):
            np.testing.assert_array_equal(connection.receive().outputs["y"], x)
