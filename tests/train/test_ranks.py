"""`weir train` on several GPUs and processes. The simulated GPU ends a process that has a race."""

import os
import re
import signal
import sys

import numpy as np
import onnx
import pytest

from tests.serve.models import from_text, noise
from tests.trace.traces import Trace
from tests.train import launch
from tests.train.jobs import (
    Job,
    assert_identical,
    assert_same_within_rounding,
    log_of,
    steps_logged,
)

nightly = pytest.mark.training
# Each epoch's last batch has 2 rows, so some ranks get none. Each weight has a bucket.
OPTIONS = {"momentum": 0.9, "clip_norm": 1, "bucket_size": 1, "seed": 5}
ENDLESS = {"epochs": 10**6, "checkpoint_every": 3}
NAMES_A_STEP = r"all-reduce of .* step \d+"


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, dropout=True)


@pytest.fixture(scope="module")
def alone(weir, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("alone"), dropout=True)
    weir(*job.words(**OPTIONS))
    return job.output


@pytest.fixture
def start(weir):
    """Under mpirun the ranks are CPUs, and otherwise GPUs. `words` may depend on the rank."""

    def started(launcher, count, words, seed=0, devices=4, keep_going=True, **variables):
        chosen = weir.on_simulated_gpu(seed, devices).with_variables(**variables)
        device = [] if launcher in ("mpirun", "hosts") else ["--device", "cuda"]
        if not device:  # Open MPI leaks from plug-ins that it has unloaded.
            options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
            chosen = chosen.with_variables(ASAN_OPTIONS=options)
        if launcher == "hosts" and (reason := launch.why_no_hosts()):
            pytest.skip(reason)

        def command(rank):
            given = words(rank) if callable(words) else words
            before, given = given if isinstance(given, tuple) else ([], given)
            return [*before, weir.program, *given, *([] if "--device" in given else device)]

        each = command if callable(words) else command(0)
        return launch.start(chosen, launcher, count, each, keep_going=keep_going)

    return started


@pytest.mark.parametrize(
    ("gpus", "seed"),
    [
        (2, 0),
        pytest.param(4, 1, marks=pytest.mark.sanitized),
        *(pytest.param(2 + seed % 3, seed, marks=nightly) for seed in range(2, 14)),
    ],
)
def test_the_gpus_of_one_process_give_one_devices_weights(weir, job, alone, gpus, seed):
    devices = ",".join(f"cuda:{index}" for index in range(gpus))
    weir.on_simulated_gpu(seed, gpus)(*job.words(**OPTIONS, device=devices))
    assert_same_within_rounding(job.output, alone)


@pytest.mark.parametrize(
    ("launcher", "count", "seed", "devices"),
    [
        pytest.param("torchrun", 2, 3, 2, marks=pytest.mark.sanitized),
        ("srun", 4, 0, 4),
        ("hosts", 2, 0, 0),
        pytest.param("mpirun", 3, 0, 0, marks=nightly),
        pytest.param("srun", 2, 0, 1, marks=nightly, id="each sees one GPU"),
        *(pytest.param("torchrun", 2 + s % 3, s, 4, marks=nightly) for s in range(4, 10)),
    ],
)
def test_processes_give_one_devices_weights(start, job, alone, launcher, count, seed, devices):
    with start(launcher, count, job.words(**OPTIONS), seed, devices, keep_going=False) as running:
        first, *others = running.succeed()
    assert_same_within_rounding(job.output, alone)
    assert f"with {count} ranks" in first.stdout
    assert not any(each.stdout or each.stderr for each in others)


@nightly
def test_processes_with_two_gpus_each_accumulate(weir, start, job, tmp_path):
    weir(*job.words(**OPTIONS, accumulate=3, output=tmp_path / "alone"))

    def words(rank):
        return job.words(**OPTIONS, accumulate=3, device=f"cuda:{2 * rank},cuda:{2 * rank + 1}")

    with start("torchrun", 2, words, seed=2) as running:
        running.succeed()
    assert_same_within_rounding(job.output, tmp_path / "alone")


def test_an_all_reduce_starts_before_the_backward_pass_ends(weir, job, tmp_path):
    words = job.words(**OPTIONS, device="cuda:0,cuda:1", trace=tmp_path / "trace.json")
    weir.on_simulated_gpu(seed=1)(*words)
    steps = []  # Each one's tasks on the first GPU.
    for task in Trace(tmp_path / "trace.json").slices():
        if task.device == "cuda:0" and task.name == "forward and backward":
            steps.append([])
        if task.device == "cuda:0" and steps:
            steps[-1].append(task)
    overlapped = [
        min(task.begin for task in step if task.name.startswith("all-reduce of bucket"))
        < max(task.end for task in step if task.name == "backward")
        for step in steps
    ]
    assert len(overlapped) == 8
    assert any(overlapped)


def test_ranks_that_hold_5_and_6_batches_both_report_it(start, tmp_path):
    jobs = [Job(tmp_path / "five", rows=80), Job(tmp_path / "six", rows=96)]
    with start("torchrun", 2, lambda rank: jobs[rank].words()) as running:
        for ended in running.wait():
            assert ended.status == 1
            assert "training rows is 80 in process 0, but 96 in process 1" in ended.stderr
    assert not jobs[0].output.exists()


@pytest.mark.parametrize("launcher", ["mpirun", pytest.param("torchrun", marks=nightly)])
def test_sigterm_on_one_rank_stops_all_at_one_step(start, job, tmp_path, launcher):
    with start(launcher, 2, job.words(**OPTIONS, epochs=10**6)) as running:
        running.wait_until(lambda: steps_logged(job.output))
        running.signal(1, signal.SIGTERM)
        ended = running.wait()
    step = steps_logged(job.output)
    assert [each.status for each in ended] == [1, 128 + signal.SIGTERM]
    assert all(f"stopped after step {step} of" in each.stderr for each in ended)

    for output in (job.output, tmp_path / "unbroken"):
        words = job.words(**OPTIONS, epochs=step // 4 + 2, resume=True, output=output)
        with start(launcher, 2, words, keep_going=False) as running:
            resumed = f"resuming after step {step}\n" in running.succeed()[0].stdout
        assert resumed == (output == job.output)
    assert_identical(job.output, tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("launcher", "victim", "number"),
    [
        ("torchrun", 1, signal.SIGKILL),
        ("mpirun", 1, signal.SIGSTOP),
        pytest.param("torchrun", 0, signal.SIGKILL, marks=nightly),
        pytest.param("torchrun", 1, signal.SIGSTOP, marks=nightly),
        pytest.param("mpirun", 1, signal.SIGKILL, marks=nightly),
        pytest.param("hosts", 0, signal.SIGSTOP, marks=nightly),
    ],
)
def test_a_dead_or_stalled_rank_ends_the_others(weir, start, job, launcher, victim, number):
    # GPU processes may first compile kernels, each at its own pace.
    timeout = 10 if launcher == "torchrun" else 2
    with start(launcher, 2, job.words(**ENDLESS, timeout=timeout)) as running:
        running.wait_until((job.output / "checkpoint.safetensors").exists)
        running.signal(victim, number)
        (survivor,) = running.wait([1 - victim], timeout=30)
        if number == signal.SIGSTOP:  # It may hold the lock on the folder.
            running.signal(victim, signal.SIGKILL)
            running.wait()
    assert survivor.status == 1
    assert re.search(NAMES_A_STEP, survivor.stderr), survivor.stderr
    epochs = steps_logged(job.output) // 4 + 1
    assert "resuming after step" in weir(*job.words(resume=True, epochs=epochs)).stdout
    assert [int(row["step"]) for row in log_of(job.output)] == [*range(1, 4 * epochs + 1)]


@pytest.mark.parametrize("abort_ms", [0, pytest.param(3_600_000, marks=nightly)])
def test_a_rank_out_of_memory_in_mid_step_ends_all_even_if_the_abort_blocks(start, job, abort_ms):
    graph = """wide (float[n, 6] x) => (float[n, 3] y) {
        column = Unsqueeze(x, axes)
        many = Mul(column, spread)
        bent = Tanh(many)
        mean = ReduceMean<keepdims=0>(bent, axes)
        y = MatMul(mean, w)
    }"""
    onnx.save(from_text(graph, axes=np.array([2]), spread=noise(1 << 14), w=noise(6, 3)), job.model)

    def words(rank):
        return ["env", f"SIMGPU_MEMORY_MB={[4096, 6][rank]}"], job.words(timeout=20)

    blocking = {
        "SIMGPU_NCCL_ABORT_MS": str(abort_ms),
        "SIMGPU_NCCL_ABORT_STUCK": str(min(abort_ms, 1)),
    }
    with start("torchrun", 2, words, **blocking) as running:
        ended = running.wait(timeout=60)
    assert [each.status for each in ended] == [1, 1]
    assert re.search(NAMES_A_STEP, ended[0].stderr), ended[0].stderr
    assert "is out of memory" in ended[1].stderr, ended[1].stderr


def test_a_loss_that_is_not_finite_on_one_rank_stops_both(start, job, tmp_path):
    np.save(tmp_path / "y.npy", np.where(np.arange(50)[:, None] == 31, np.nan, job.x[:, :3]))
    words = job.words(loss="squared-error", validation_input=None, validation_labels=None)
    with start("torchrun", 2, [*words, "--no-shuffle", "--checkpoint-every=1"]) as running:
        for ended in running.wait():
            assert ended.status == 1
            assert "step 2: the loss is not finite" in ended.stderr
    assert len(log_of(job.output)) == 1
    assert (job.output / "checkpoint.safetensors").exists()


@nightly
def test_python_processes_train_together(weir, job, alone):
    script = f"""
import weir
with weir.Trainer({str(job.model)!r}, device=f"cuda:{{weir.job().local_process}}", distributed=True,
                  lr=0.1, momentum=0.9, clip_norm=1, seed=5) as trainer:
    x, y, *held_out = ({str(job.folder)!r} + f"/{{n}}.npy" for n in ("x", "y", "test_x", "test_y"))
    trainer.fit(x, y, validation=held_out, epochs=2, batch_size=16, folder={str(job.output)!r})
"""
    launch.run(weir.on_simulated_gpu().for_python(), "torchrun", 2, [sys.executable, "-c", script])
    assert_same_within_rounding(job.output, alone)
