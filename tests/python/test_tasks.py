"""Variables, and tasks written in Python."""

import random
import threading
import time
import weakref

import numpy as np
import pytest

import weir
from tests.python.small import PATIENCE, held


@pytest.mark.parametrize("mode", ["threaded", "serial", "shuffle"])
def test_random_tasks_give_what_running_them_in_order_does(mode):
    def mix(cells, source, target, step):
        cells[target] = hash((cells[source], cells[target], step))

    draw, got, want = random.Random(2), [0] * 5, [0] * 5
    with weir.Engine(2, mode=mode, max_pending=64) as engine:
        variables = [weir.Variable(engine) for _ in got]
        for step in range(200):
            source, target = draw.randrange(5), draw.randrange(5)
            lane = draw.choice(["blocking", "compute", "copy"])
            uses = {"reads": [variables[source]], "writes": [variables[target]]}
            engine.push(mix, got, source, target, step, lane=lane, **uses)
            mix(want, source, target, step)
    assert got == want


def test_a_task_uses_the_tensors_that_it_names(engine):
    x = weir.tensor([1.0, 2.0], engine=engine) * 2
    engine.push(lambda: np.negative(x.numpy(), out=np.asarray(x)), writes=[x])
    y = x + 1
    assert engine.push(lambda: y.numpy().tolist(), reads=[y]).result() == [-1, -3]


def test_an_exception_reaches_the_future_and_poisons_what_the_task_writes(engine):
    variable, ran = weir.Variable(engine), []
    failing = engine.push(lambda: 1 / 0, writes=[variable], name="dividing")
    skipped = engine.push(ran.append, 1, reads=[variable])
    assert isinstance(failing.exception(), ZeroDivisionError)
    for wait in (skipped.result, variable.wait, engine.wait):
        with pytest.raises(weir.FailedError, match=r"dividing: ZeroDivisionError.*test_tasks\.py"):
            wait()
    variable.clear()
    engine.push(ran.append, 2, reads=[variable]).result()
    assert ran == [2]


def test_cancelling(engine):
    variable, ran = weir.Variable(engine), []
    with held(variable) as holder:
        behind = engine.push(ran.append, 1, reads=[variable])
        assert (holder.running(), holder.cancel(), behind.cancel()) == (True, False, True)
        with pytest.raises(weir.TimedOutError, match="holder"):
            variable.wait(0.01)
    assert holder.result()

    def until_cancelled():
        started.set()
        while not weir.task_cancelled():
            time.sleep(0.001)

    started = threading.Event()
    running = engine.push(until_cancelled, writes=[variable])
    queued = engine.push(ran.append, 2, reads=[variable])
    assert started.wait(PATIENCE)
    variable.cancel()
    assert running.result(PATIENCE) is None
    assert isinstance(queued.exception(), weir.CancelledError)
    assert not ran


def test_a_task_may_wait_for_other_work_but_not_for_its_own_successor():
    with weir.Engine(1) as engine:
        variable = weir.Variable(engine)
        inner = engine.push(lambda: engine.push(int, "7", lane="compute").result(), lane="compute")
        assert inner.result(PATIENCE) == 7
        stuck = engine.push(lambda: engine.push(int, reads=[variable]).result(), writes=[variable])
        assert isinstance(stuck.exception(PATIENCE), weir.InvalidArgumentError)


def test_a_task_lets_go_of_its_arguments(engine):
    argument = np.ones(3)
    alive = weakref.ref(argument)
    assert engine.push(np.sum, argument).result() == 3
    del argument
    engine.wait()
    assert alive() is None


def test_closing_with_cancel_skips_what_has_not_started():
    engine, ran = weir.Engine(1), []
    variable = weir.Variable(engine)
    engine.push(lambda: list(iter(weir.task_cancelled, True)), writes=[variable])
    behind = engine.push(ran.append, 1, reads=[variable])
    engine.close(cancel=True)
    assert (behind.cancelled(), ran) == (True, [])
    with pytest.raises(weir.ClosedError):
        engine.push(int)


def test_the_memory_limit_and_figures():
    with weir.Engine(1, memory_limit=8 << 20) as engine:
        kept = weir.empty(1 << 20, "uint8", engine=engine)
        assert engine.memory().used >= kept.size
        with pytest.raises(MemoryError):
            weir.empty(16 << 20, "uint8", engine=engine)
        del kept
        engine.wait()
        engine.trim()
        assert engine.memory().reserved == 0


def test_wrong_arguments(engine):
    with pytest.raises(TypeError, match="Variables and Tensors, not ndarray"):
        engine.push(int, reads=[np.ones(1)])
    with pytest.raises(weir.InvalidArgumentError, match="another engine"):
        engine.push(int, writes=[weir.Variable()])
    with pytest.raises(weir.InvalidArgumentError, match="the lane 'fast'"):
        engine.push(int, lane="fast")
    with pytest.raises(weir.InvalidArgumentError, match="threads must be at least 1"):
        weir.Engine(0)
