import asyncio
import concurrent.futures
import gc
import math
import re

import numpy as np
import pytest

import weir
from tests.python.small import ENDLESS, PATIENCE, RELU, TWO_OUTPUTS, X, parse

MASKED_SUM = parse("""g (float[n, m] x, float[n, m] mask) => (float[n, m] y, float[n] total) {
    one = Constant<value_ints = [1]>()  y = Mul(x, mask)  total = ReduceSum<keepdims = 0>(y, one)
}""")
PRODUCTS = parse("""g (float[n, a, 2, b] x) => (float[n, a, 2, b] y, float[n] product) {
    axes = Constant<value_ints = [1, 2, 3]>()  product = ReduceProd<keepdims = 0>(x, axes)
    y = Neg(x) }""")

ATTENTION = parse("""g (float[n, m, 4] x, float[n, 1, m] bias) => (float[n, m, 4] y) {
    keys = Transpose<perm = [0, 2, 1]>(x)  scores = MatMul(x, keys)  masked = Add(scores, bias)
    weights = Softmax(masked)  y = MatMul(weights, x) }""")
# Each gives one row for each of x's, and works along the axis A.
ALONG_AN_AXIS = [
    "y = Softmax<axis = A>(x)",
    "a = Constant<value_int = A>()  y = CumSum(x, a)",
    "a = Constant<value_ints = [A]>()  mean = ReduceMean(x, a)  y = Sub(x, mean)",
    "at = ArgMax<axis = A>(x)  place = Cast<to = 1>(at)  y = Add(x, place)",
    "one = Constant<value_floats = [1.0]>()  y = LayerNormalization<axis = A>(x, one)",
    "k = Constant<value_ints = [1]>()  top, at = TopK<axis = A>(x, k)  y = Sub(x, top)",
]


@pytest.mark.parametrize("seed", range(3))
def test_batched_attention_equals_unbatched(engine, seed):
    model, random = weir.Model(ATTENTION, engine=engine), np.random.default_rng(seed)
    requests = [
        {"x": random.normal(size=(n, m, 4)).astype("f"), "bias": np.zeros((n, 1, m), "f")}
        for n, m in random.integers(1, (4, 20), size=(24, 2))
    ]
    padding = {"x": 9, "bias": (2, -math.inf)}
    with weir.Batcher(model, 12, queue_delay=math.inf, padding=padding) as batcher:
        futures = [batcher.submit(each) for each in requests]
    assert batcher.statistics().executions < 12
    for each, future in zip(requests, futures, strict=True):
        alone = model.run(each)["y"]
        np.testing.assert_allclose(future.result(0)["y"], alone, atol=1e-5, strict=True)


@pytest.mark.parametrize("nodes", ALONG_AN_AXIS)
def test_a_model_that_computes_across_rows_is_refused(engine, nodes):
    def along(axis):
        body = re.sub(r"\bA\b", str(axis), nodes)
        graph = parse(f"g (float[n, 3] x) => (float[n, 3] y) {{ {body} }}")
        return weir.Model(graph, engine=engine)

    with pytest.raises(weir.InvalidArgumentError, match=r'node "\w+" computes across the batch'):
        weir.Batcher(along(0))
    for model, largest in ((along(0), 0), (along(1), 8)):
        answer = weir.Batcher(model, largest).run({"x": X})
        np.testing.assert_array_equal(answer["y"], model.run({"x": X})["y"])


def test_rows_that_attend_to_each_other_or_are_steps_in_time_are_refused(engine):
    for nodes in (
        """a = Constant<value_ints = [1]>()  s = Squeeze(x, a)  t = Transpose(s)
        p = MatMul(s, t)  q = MatMul(p, s)  y = Unsqueeze(q, a)""",
        """w = Constant<value = float[1, 1, 1] {2}>()  all = RNN<hidden_size = 1>(x, w, w)
        a = Constant<value_ints = [1]>()  y = Squeeze(all, a)""",
    ):
        graph = parse(f"g (float[n, 1, 1] x) => (float[n, 1, 1] y) {{ {nodes} }}")
        with pytest.raises(weir.InvalidArgumentError, match="computes across the batch"):
            weir.Batcher(weir.Model(graph, engine=engine))


def test_padded_requests_share_a_run_and_get_their_own_answers(engine, device):
    models = [weir.Model(MASKED_SUM, device, engine=engine) for _ in range(2)]
    random = np.random.default_rng(1)
    rows = [random.integers(9, size=(2, n)).astype(np.float32) for n in (3, 8, 1, 5)]
    with weir.Batcher(models, 8, queue_delay=math.inf, padding={"x": 7, "mask": 0}) as batcher:
        futures = [batcher.submit({"mask": np.ones_like(x), "x": x}) for x in rows]
        for x, future in zip(rows, futures, strict=True):
            np.testing.assert_array_equal(future.result(PATIENCE)["y"], x, strict=True)
            np.testing.assert_array_equal(future.result()["total"], x.sum(1), strict=True)
        with pytest.raises(weir.InvalidArgumentError, match='length is 3 in input "x" but 2'):
            batcher.submit({"x": X, "mask": X[:, :2]})
        with pytest.raises(weir.InvalidArgumentError, match='size is 2 in input "x" but 1'):
            batcher.submit({"x": X, "mask": X[:1]})
    counts = batcher.statistics()
    assert (counts.successes, counts.rows, counts.invalid, counts.batch_sizes) == (4, 8, 2, {8: 1})


@pytest.mark.parametrize("axis", [1, 3])
def test_any_axis_can_be_padded(engine, device, axis):
    model = weir.Model(PRODUCTS, device, engine=engine)
    random = np.random.default_rng(axis)
    shapes = [(2, n, 2, 2) if axis == 1 else (2, 2, 2, n) for n in (1, 3, 2)]
    inputs = [random.integers(1, 4, size=shape).astype(np.float32) for shape in shapes]
    with weir.Batcher(model, 6, queue_delay=math.inf, padding={"x": (axis, 1)}) as batcher:
        futures = [batcher.submit({"x": x}) for x in inputs]
    for x, future in zip(inputs, futures, strict=True):
        np.testing.assert_array_equal(future.result(0)["y"], -x, strict=True)
        np.testing.assert_array_equal(future.result(0)["product"], x.prod((1, 2, 3)))
    assert batcher.statistics().executions == 1


def test_coroutines_share_a_run(engine, device):
    batcher = weir.Batcher(weir.Model(RELU, device, engine=engine), 4, queue_delay=math.inf)

    async def ask(value):
        return (await batcher.submit({"x": [[value, -1]]}, outputs="y"))["y"].tolist()

    async def main():
        return await asyncio.gather(*map(ask, range(4)))

    assert asyncio.run(main()) == [[[value, 0]] for value in range(4)]
    assert batcher.statistics().executions == 1


def test_timeouts_cancellation_and_a_full_queue(engine):
    model = weir.Model(RELU, engine=engine)
    batcher = weir.Batcher(model, queue_delay=math.inf, max_queue_size=2)
    with pytest.raises(weir.TimedOutError, match="timeout"):
        batcher.run({"x": X}, timeout=0)
    dropped, closed = batcher.submit({"x": X}), batcher.submit({"x": X})
    with pytest.raises(weir.BusyError, match="queue is full"):
        batcher.submit({"x": X})
    assert dropped.cancel()
    assert concurrent.futures.wait([dropped], PATIENCE).done
    assert batcher.statistics().pending == 1
    batcher.close(cancel=True)
    assert isinstance(closed.exception(0), weir.CancelledError)
    for call in (batcher.check, lambda: batcher.run({"x": X})):
        with pytest.raises(weir.ClosedError):
            call()


def test_a_callback_that_waits_for_an_answer_is_refused(engine):
    batcher = weir.Batcher(weir.Model(RELU, engine=engine), 4, queue_delay=math.inf)
    outcome = concurrent.futures.Future()

    def ask_again(_):
        try:
            batcher.run({"x": X})
        except weir.InvalidArgumentError as error:
            outcome.set_result(str(error))

    batcher.submit({"x": X}).add_done_callback(ask_again)
    batcher.submit({"x": X})
    assert "callback cannot wait" in outcome.result(PATIENCE)


def test_an_endless_loop_meets_its_deadline(engine):
    with weir.Batcher(weir.Model(ENDLESS, engine=engine), 0) as batcher:
        with pytest.raises(weir.TimedOutError):
            batcher.run({"x": [1], "go": True}, timeout=0.02)
        assert batcher.run({"x": [1], "go": False})["y"].tolist() == [1]


def test_refusals_name_their_cause(engine):
    with pytest.raises(weir.InvalidArgumentError, match='input "b" has no axis 0 that varies'):
        weir.Batcher(weir.Model(TWO_OUTPUTS, engine=engine))
    with pytest.raises(weir.InvalidArgumentError, match="queue_delay"):
        weir.Batcher(weir.Model(RELU, engine=engine), queue_delay=-1)
    with pytest.raises(TypeError, match="takes a Model"):
        weir.Batcher("model.onnx")


def test_a_memory_budget_fails_only_the_large_request(engine, device):
    batcher = weir.Batcher(weir.Model(RELU, device, engine=engine, memory_budget=50_000))
    batcher.warm_up({"x": X})
    with pytest.raises(weir.OutOfMemoryError, match="budget is 50000"):
        batcher.run({"x": np.zeros((1, 20_000), np.float32)})
    np.testing.assert_array_equal(batcher.run({"x": X})["y"], np.maximum(X, 0))


def test_a_request_outlives_its_batcher_and_its_array(engine):
    x = X.copy()
    future = weir.Batcher(weir.Model(RELU, engine=engine), queue_delay=0.01).submit({"x": x})
    x[:] = 0
    gc.collect()
    np.testing.assert_array_equal(future.result(PATIENCE)["y"], np.maximum(X, 0))
    assert engine.close() == (0, 0)
