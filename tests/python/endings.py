"""Programs that are interrupted, fork, or exit with work pending. The argument names one."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

import weir
from tests.python.small import ENDLESS, RELU, X, held, parse

SLOW = parse("g (float[n, m] x) => (float[n, m] y) { y = test.Slow(x) }")


@weir.register("test.Slow")
class Slow(weir.Operator):
    def forward(self, x: np.ndarray) -> np.ndarray:
        time.sleep(0.01)
        return x


def expect_interrupt(call: Callable[[], object]) -> None:
    """The timer is a Python thread, so this also shows that the call lets go of the GIL."""
    try:
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
        call()
    except KeyboardInterrupt:
        return
    raise AssertionError("it returned")


def interrupted() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    engine = weir.Engine(2, max_pending=32)
    model, x = weir.Model(RELU, engine=engine), weir.tensor(X, engine=engine)
    endless = weir.Model(ENDLESS, engine=engine)
    expect_interrupt(lambda: endless.run({"x": [1], "go": True}))
    with weir.Batcher(endless, 0) as batcher:
        expect_interrupt(lambda: batcher.run({"x": [1], "go": True}))
    with held(x):
        future = model.submit({"x": x})
        for wait in (x.wait, x.numpy, x.__dlpack__, engine.wait, engine.close, future.result):
            expect_interrupt(wait)
        expect_interrupt(lambda: np.asarray(x))
        expect_interrupt(lambda: model.run({"x": x}))
        expect_interrupt(lambda: [-x for _ in range(100)])
    assert (future.result()["y"] == model.run({"x": x})["y"]).all()


def forked() -> None:
    model, x = weir.Model(RELU), weir.tensor(X)
    array = model.submit({"x": X}).result()["y"]
    batcher = weir.Batcher(model, 4, queue_delay=math.inf)
    waiting = batcher.submit({"x": X})
    with held(x):
        future = model.submit({"x": x})
        if (child := os.fork()) == 0:
            assert isinstance(future.exception(), weir.ClosedError)
            assert isinstance(waiting.exception(), weir.ClosedError)
            with suppress(weir.ClosedError):
                model.run({"x": X})
                raise AssertionError("an inherited model ran")
            ended = threading.Event()
            again = weir.Model(SLOW).submit({"x": array})
            again.add_done_callback(lambda _: ended.set())
            assert ended.wait(60)
            assert (again.result()["y"] == X.clip(0)).all()
            sys.exit(42)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42
    assert (future.result()["y"] == array).all()
    assert (batcher.run({"x": X})["y"] == waiting.result()["y"]).all()


def sleep_until(is_over: Callable[[], object]) -> None:
    while not is_over():
        time.sleep(0.001)


def work_pending() -> None:
    """It would take minutes to drain."""
    engine, variable, model = weir.default_engine(), weir.Variable(), weir.Model(SLOW)
    engine.push(sleep_until, weir.task_cancelled)
    batcher = weir.Batcher(model, 2)
    for _ in range(200):
        batcher.submit({"x": X})
        engine.push(time.sleep, 0.5, reads=[variable], writes=[variable])
        model.submit({"x": weir.from_dlpack(X.copy())}).add_done_callback(
            lambda _: time.sleep(0.01)
        )


def daemons_inside_calls() -> None:
    def repeat(call: Callable[[], object]) -> None:
        with suppress(weir.CancelledError):
            while True:
                call()

    plain, slow, endless = weir.Model(RELU), weir.Model(SLOW), weir.Model(ENDLESS)
    large = np.ones((100, 100), np.float32)
    batcher = weir.Batcher(plain)
    for call in (
        lambda: batcher.run({"x": X}),
        lambda: plain.run({"x": large}),
        lambda: slow.submit({"x": X}).result(),
        lambda: endless.run({"x": [1], "go": True}),
        lambda: weir.Model(SLOW),
        lambda: (weir.from_dlpack(large) + 1).numpy(),
        lambda: weir.default_engine().push(int).result(),
    ):
        threading.Thread(target=repeat, args=(call,), daemon=True).start()
    time.sleep(0.2)


def task_that_never_ends() -> None:
    started = threading.Event()
    weir.default_engine().push(sleep_until, started.set)
    started.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("ended")
