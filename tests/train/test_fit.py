"""Whole jobs from Python."""

import os
import signal
import threading

import numpy as np
import pytest

import weir as package
from tests.train.jobs import Job, assert_identical, log_of, steps_logged, wait_until

SETTINGS = {"optimizer": "adamw", "lr": 0.01, "seed": 3, "threads": 1}


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, dropout=True)


def fit(job, **options):
    options = {"epochs": 4, "batch_size": 16, "folder": job.output} | options
    with package.Trainer(job.model, **SETTINGS) as trainer:
        return trainer.fit({"x": job.x}, job.y, validation=(job.test_x, job.test_y), **options)


def test_a_job_that_is_stopped_and_resumed_ends_as_the_commands_does(weir, job, tmp_path):
    weir(*job.words(**SETTINGS, epochs=4, output=tmp_path / "command"))
    stopped = fit(job, progress=lambda report: report.step == 1)
    assert stopped.event == "stopped"
    assert stopped.step == len(log_of(job.output)) < 16
    assert not (job.output / "model.onnx").exists()

    reports = []
    last = fit(job, start="resume", progress=reports.append)
    assert_identical(job.output, tmp_path / "command")
    assert (reports[0].event, reports[0].step, reports[-1]) == ("began", stopped.step, last)
    assert [r.step for r in reports if r.event == "stepped"] == [*range(stopped.step + 1, 17)]
    epoch = log_of(job.output)[-4:]
    mean = sum(float(row["loss"]) * int(row["rows"]) for row in epoch) / 50
    assert (last.event, last.epoch, last.loss) == ("finished", 4, pytest.approx(mean))
    assert last.validation_loss == pytest.approx(float(epoch[-1]["validation_loss"]))


def test_ctrl_c_saves_first(job):
    def interrupt():
        wait_until(lambda: steps_logged(job.output))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        fit(job, epochs=10**6)
    with package.Trainer(job.model, **SETTINGS) as trainer:
        assert "job format=1" in trainer.restore(job.output / "checkpoint.safetensors")
        assert trainer.steps == len(log_of(job.output))


def test_a_callback_may_not_use_the_trainer_and_its_exception_ends_the_job(job):
    with package.Trainer(job.model, **SETTINGS) as trainer:
        with pytest.raises(package.InvalidArgumentError, match="inside its own fit"):
            trainer.fit(job.x, job.y, epochs=100, progress=lambda _: trainer.wait())
        assert trainer.steps == 1
        assert trainer.fit(job.x, job.y).step == 2
        assert trainer.steps == 3


def test_a_job_stops_when_its_engine_closes(job):
    engine = package.Engine(1)
    trainer = package.Trainer(job.model, engine=engine)
    closer = threading.Thread(target=engine.close, args=[True])

    def close_at_first(report):
        if report.event == "began":
            closer.start()

    with pytest.raises((package.ClosedError, package.CancelledError)):
        trainer.fit(job.x, job.y, epochs=10**6, progress=close_at_first)
    closer.join()


def test_save_restore_and_export(job, tmp_path):
    with package.Trainer(job.model, **SETTINGS) as trainer:
        trainer.step({"x": job.x}, job.y)
        trainer.save(tmp_path / "saved", "né")
        second = trainer.step({"x": job.x}, job.y)
        assert trainer.restore(tmp_path / "saved") == "né"
        assert trainer.step({"x": job.x}, job.y) == second
        trainer.export(tmp_path / "trained.onnx")
        logits = package.Model(tmp_path / "trained.onnx").run({"x": job.x})["y"]
        assert trainer.evaluate({"x": job.x}, job.y).correct == np.sum(logits.argmax(1) == job.y)


def test_ctrl_c_ends_a_wait_for_a_step_which_then_goes_on(job):
    released = threading.Event()
    with package.Engine(1) as engine, package.Trainer(job.model, engine=engine) as trainer:
        held = package.tensor(job.x, engine=engine)
        engine.push(released.wait, writes=[held])
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            trainer.step({"x": held}, job.y)
        released.set()
        assert trainer.wait().step == 1
