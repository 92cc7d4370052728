"""However a job on the CPU ends, a resume ends bit for bit as an unbroken job does."""

import os
import random
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.train.jobs import (
    Job,
    assert_identical,
    files_in,
    log_of,
    start,
    steps_logged,
    wait_until,
)

OPTIONS = {
    "optimizer": "adamw",
    "lr": 0.01,
    "schedule": "cosine",
    "weight_decay": 0.1,
    "clip_norm": 1,
    "batch_size": 4,
    "accumulate": 2,
    "epochs": 3,
    "resume": True,
}
STEPS = 3 * 38
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.training) for seed in range(1, 20))]


@pytest.fixture(scope="module")
def unbroken(weir, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("unbroken"), 298, dropout=True)
    weir(*job.words(**OPTIONS))
    assert len(log_of(job.output)) == STEPS
    return job.output


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, 298, dropout=True)


def is_saving(process, output):
    """Whether it has a file open in the folder, other than the log and the checkpoint itself."""
    with suppress(FileNotFoundError):
        opened = [link.readlink() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        return any(path.parent == output and path.name[0] in "#." for path in opened)
    return False


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    ended = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    assert ended.si_code == os.CLD_STOPPED, "the job ended too soon"


def freeze_in_a_save(process, output):
    freeze(process)
    while not is_saving(process, output):
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0001)
        freeze(process)


def freeze_after(process, output, step):
    """In short spurts, so that a busy machine cannot let the job run to its end."""
    freeze(process)
    while steps_logged(output) < step:
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0005)
        freeze(process)


@pytest.mark.parametrize("seed", SEEDS)
def test_kill_9(weir, job, unbroken, seed):
    chance = random.Random(seed)
    for number, step in enumerate(sorted(chance.sample(range(STEPS // 2), 4))):
        with start(weir, job.words(**OPTIONS, checkpoint_every=chance.randint(1, 3))) as process:
            freeze_after(process, job.output, step)
            if number % 2:
                freeze_in_a_save(process, job.output)
            process.kill()
        assert not (job.output / "model.onnx").exists()
    assert "resuming after step" in weir(*job.words(**OPTIONS)).stdout
    assert_identical(job.output, unbroken)


def stop_after(weir, job, step, number=signal.SIGTERM):
    with start(weir, job.words(**OPTIONS, checkpoint_every=5)) as process:
        freeze_after(process, job.output, step)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
    assert process.returncode == -number, message
    return message


@pytest.mark.sanitized
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_first(weir, job, unbroken, number):
    message, step = stop_after(weir, job, 7, number), steps_logged(job.output)
    assert (
        message == f"weir: stopped after step {step} of {STEPS}, which is saved; --resume goes on\n"
    )
    assert f"resuming after step {step}\n" in weir(*job.words(**OPTIONS)).stdout
    assert_identical(job.output, unbroken)


@pytest.mark.sanitized
@pytest.mark.parametrize("victim", ["checkpoint.safetensors", "log.csv"])
def test_a_full_disk(weir, job, unbroken, victim):
    stop_after(weir, job, 1)
    size = len(before := files_in(job.output)["checkpoint.safetensors"])
    limit = size // 2 if victim != "log.csv" else size + 200
    words = job.words(**OPTIONS, checkpoint_every=1 if victim != "log.csv" else 30)
    with start(weir, words, ("prlimit", f"--fsize={limit}")) as process:
        message = process.communicate()[1]
    assert process.returncode == 1
    assert victim in message
    assert "File too large" in message
    assert victim == "log.csv" or files_in(job.output)[victim] == before
    assert "resuming after step" in weir(*job.words(**OPTIONS)).stdout
    assert_identical(job.output, unbroken)


@pytest.mark.sanitized
def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(weir, tmp_path):
    job, options = Job(tmp_path), {"no_shuffle": True, "checkpoint_every": 1, "resume": True}
    weir(*job.words(**options, output=tmp_path / "unbroken"))
    np.save(tmp_path / "x.npy", np.where(np.arange(50)[:, None] == 40, np.nan, job.x))
    assert re.search("step 3: .* is not finite", weir(*job.words(**options), status=1).stderr)
    assert sorted(files_in(job.output)) == ["checkpoint.safetensors", "log.csv"]
    np.save(tmp_path / "x.npy", job.x)
    assert "resuming after step 2" in weir(*job.words(**options, allow_changes=True)).stdout
    assert_identical(job.output, tmp_path / "unbroken")


@pytest.mark.sanitized
def test_bad_data_is_refused_before_anything_changes(weir, tmp_path):
    job = Job(tmp_path)
    weir(*job.words(epochs=1))
    before = files_in(job.output)
    for name, labels, message in [
        ("y", np.r_[job.y[:49], 3], "y.npy: the label 3 in row 49 is out of range"),
        ("y", np.r_[-1, job.y[1:]], "y.npy: the label -1 in row 0 is out of range"),
        ("y", job.y + 0.5, "in row 0 is out of range"),
        ("y", job.y[:49], f"x.npy has 50 rows, but {tmp_path}/y.npy has 49"),
        ("test_y", job.test_y * 0 + 7, "test_y.npy: the label 7 in row 0"),
    ]:
        np.save(tmp_path / name, labels)
        assert message in weir(*job.words(restart=True), status=1).stderr
        assert files_in(job.output) == before
        np.save(tmp_path / name, getattr(job, name))


def test_a_damaged_checkpoint_changes_nothing(weir, job):
    stop_after(weir, job, 1)
    checkpoint = job.output / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    before = files_in(job.output)
    assert str(checkpoint) in weir(*job.words(**OPTIONS), status=1).stderr
    assert files_in(job.output) == before


def test_two_jobs_cannot_share_a_folder(weir, job):
    with start(weir, job.words(epochs=10**6)) as first:
        try:
            wait_until(lambda: steps_logged(job.output), first)
            assert "another job is writing" in weir(*job.words(restart=True), status=1).stderr
        finally:
            first.kill()
