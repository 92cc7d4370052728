"""More requests than a model can take: the excess gets 503, and the rest one answer each."""

import itertools
import select
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.serve import models
from tests.serve.client import PATIENCE

SIDE, LAYERS = 256, 64


@pytest.mark.sanitized
def test_the_excess_is_refused_while_the_accepted_still_wait(serve, repository):
    repository.add(
        "scale",
        models.scale(2),
        f"""max_batch_size: 8
        dynamic_batching {{
          max_queue_delay_microseconds: {2 * PATIENCE * 10**6}
          default_queue_policy {{ max_queue_size: 4 }}
        }}""",
    )
    server = serve()
    with ExitStack() as stack:
        waiting = {}
        for seed in range(40):
            connection, x = stack.enter_context(server.connect()), models.noise(1, 4, seed=seed)
            connection.send_infer("scale", {"x": x})
            waiting[connection.sock] = connection, x
        for _ in range(36):
            answered = select.select(list(waiting), [], [], PATIENCE)[0]
            reply = waiting.pop(answered[0])[0].receive()
            assert reply.status == 503
            assert "queue" in reply.error
        assert server.metric("nv_inference_pending_request_count", model="scale") == 4
        assert server.metric("nv_inference_request_failure", reason="REJECTED") == 36

        server.process.terminate()  # The drain does not wait out the queue delay.
        for connection, x in waiting.values():
            np.testing.assert_array_equal(connection.receive().outputs["y"], 2 * x)
    server.wait()


def rotation():
    """Moves columns along by matrix products: much work, and an exact answer."""
    layers = "\n".join(f"h{index + 1} = MatMul(h{index}, shift)" for index in range(LAYERS))
    kind = f"float[N, {SIDE}, {SIDE}]"
    return models.from_text(
        f"rotation ({kind} h0) => ({kind} h{LAYERS}) {{ {layers} }}",
        shift=np.roll(np.eye(SIDE, dtype=np.float32), 1, axis=1),
    )


def offer(server, count, rate, connections):
    """Sends on a timetable, whatever comes back. Returns the seconds that each status took,
    and how many were sent a second."""
    numbers, start, seconds = itertools.count(), time.monotonic(), {200: [], 503: []}
    pattern, sendings = models.noise(1, SIDE, SIDE), []

    def client(_):
        with server.connect() as connection:
            while (number := next(numbers)) < count:
                time.sleep(max(0, start + number / rate - time.monotonic()))
                x, sent = pattern + number, time.monotonic()
                sendings.append(sent)
                reply = connection.infer("rotation", {"h0": x}, id=str(number))
                seconds[reply.status].append(time.monotonic() - sent)
                if reply.status == 200:
                    assert reply.json["id"] == str(number)
                    assert np.array_equal(reply.outputs[f"h{LAYERS}"], np.roll(x, LAYERS, axis=2))
            # A second answer to any request would be read here.
            assert connection.call("GET", "/v2").json["name"] == "weir"

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(client, range(connections)))
    return seconds, count / (max(sendings) - start)


@pytest.mark.slow
def test_ten_times_its_capacity(serve, repository):
    config = "max_batch_size: 4 dynamic_batching { default_queue_policy { max_queue_size: 16 } }"
    repository.add("rotation", rotation(), config)
    server = serve()
    offer(server, 32, np.inf, 16)
    start = time.monotonic()
    offer(server, 160, np.inf, 16)
    capacity = 160 / (time.monotonic() - start)

    answered, refused, rates, resident = [], [], [], []
    for _ in range(5):
        seconds, rate = offer(server, round(20 * capacity), 10 * capacity, 64)
        answered += seconds[200]
        refused += seconds[503]
        rates.append(rate)
        resident.append(server.resident_bytes(peak=True) >> 20)
    print(
        f"\nCapacity {capacity:.0f} a second; offered {statistics.mean(rates):.0f}. Answered "
        f"{len(answered)} in a median {1000 * statistics.median(answered):.0f} ms; refused "
        f"{len(refused)} in {1000 * statistics.median(refused):.1f} ms. Peak MiB: {resident}"
    )
    assert len(refused) > 4 * len(answered) > 0
    assert server.metric("nv_inference_request_success") == 32 + 160 + len(answered)
    assert server.metric("nv_inference_request_failure", reason="REJECTED") == len(refused)
    assert server.metric("nv_inference_pending_request_count") == 0
    # Every connection holding a request and an answer at once; the bodies sent come to gigabytes.
    assert resident[-1] - resident[0] <= (64 * 2 * SIDE * SIDE * 4) >> 20
