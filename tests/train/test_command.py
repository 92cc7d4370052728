"""`weir train` on one device, beside a plain NumPy version of the same job."""

import os
import pty
import re
import subprocess

import numpy as np
import onnx
import pytest

from tests.mxnet.files import Symbol, write_model
from tests.support import onnx_runtime_outputs
from tests.train.jobs import Job, assert_identical, files_in, log_of, weights_of
from tests.train.small import CLASSES, HIDDEN, mlp, mlp_weights


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def cross_entropy(logits, labels):
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    loss = -np.log(shares[np.arange(len(labels)), labels]).mean()
    return loss, (shares - np.eye(CLASSES)[labels]) / len(labels)


def plain_sgd(job, step_rows, used_rows=None):
    """Two epochs in the files' order. Gives the weights, and each step's loss."""
    w, losses = {name: value.astype(float) for name, value in mlp_weights().items()}, []
    for first in [*range(0, used_rows or len(job.y), step_rows)] * 2:
        x, y = job.x[first : first + step_rows], job.y[first : first + step_rows]
        hidden = np.maximum(x @ w["w1"].T + w["b1"], 0)
        loss, outer = cross_entropy(hidden @ w["w2"].T + w["b2"], y)
        inner = outer @ w["w2"] * (hidden > 0)
        slopes = {"w1": inner.T @ x, "b1": inner.sum(0), "w2": outer.T @ hidden, "b2": outer.sum(0)}
        w = {name: value - 0.1 * slopes[name] for name, value in w.items()}
        losses.append(loss)
    return w, losses


@pytest.mark.parametrize(
    ("options", "step_rows", "used_rows"),
    [
        ({"loss": "cross-entropy", "optimizer": "sgd"}, 16, 50),
        ({"accumulate": 3}, 48, 50),
        ({"drop_last": True}, 16, 48),
        ({"batch_size": 64}, 64, 50),
    ],
)
def test_a_job_is_plain_sgd(weir, job, options, step_rows, used_rows):
    printed = weir(*job.words(no_shuffle=True, **options))
    expected, losses = plain_sgd(job, step_rows, used_rows)
    trained, log = weights_of(job.output / "model.onnx"), log_of(job.output)
    for name, value in expected.items():
        np.testing.assert_allclose(trained[name], value, 0, 1e-6)
    np.testing.assert_allclose([float(row["loss"]) for row in log], losses, 1e-5)
    assert [int(row["step"]) for row in log] == [*range(1, len(losses) + 1)]
    assert sum(int(row["rows"]) for row in log if row["epoch"] == "2") == used_rows

    logits = onnx_runtime_outputs(job.output / "model.onnx", {"x": job.test_x})["y"]
    accuracy = (logits.argmax(axis=1) == job.test_y).mean()
    assert [int(row["step"]) for row in log if row["validation_loss"]] == [len(log) // 2, len(log)]
    assert float(log[-1]["validation_accuracy"]) == pytest.approx(accuracy)
    assert float(log[-1]["validation_loss"]) == pytest.approx(cross_entropy(logits, job.test_y)[0])
    assert f"validation accuracy {accuracy:.2%}" in printed.stdout.splitlines()[-2]
    assert not printed.stderr


def test_the_seed_decides_the_order_and_each_epoch_has_its_own(weir, job, tmp_path):
    losses = []
    for number, seed in enumerate([1, 1, 2]):
        weir(*job.words(seed=seed, lr=0, output=tmp_path / str(number)))
        losses.append([row["loss"] for row in log_of(tmp_path / str(number))])
    assert losses[0] == losses[1] != losses[2]
    assert len(set(losses[0])) == 8


@pytest.mark.sanitized
def test_a_schedule_spans_the_job_and_frozen_weights_stay(weir, job):
    weir(*job.words(schedule="Linear", warmup_steps=2, freeze="?1", clip_norm=9, precision="bf16"))
    log, trained = log_of(job.output), weights_of(job.output / "model.onnx")
    rates = [0.05, 0.1, *np.linspace(0.1, 0, 7)[:-1]]
    np.testing.assert_allclose([float(row["learning_rate"]) for row in log], rates)
    assert all(float(row["gradient_norm"]) > 0 for row in log)
    changed = {name for name, value in mlp_weights().items() if (trained[name] != value).any()}
    assert changed == {"w2", "b2"}


def test_squared_error_has_no_accuracy(weir, job, tmp_path):
    np.save(tmp_path / "y.npy", np.ones((50, CLASSES)))
    words = job.words(loss="squared-error", validation_input=None, validation_labels=None, lr=0)
    assert "accuracy" not in weir(*words, "--no-shuffle").stdout
    errors = onnx_runtime_outputs(job.model, {"x": job.x[:16]})["y"] - 1
    first = log_of(job.output)[0]
    assert (float(first["loss"]), first["accuracy"]) == (pytest.approx((errors**2).mean()), "")


@pytest.mark.sanitized
def test_an_mxnet_model_is_written_as_mxnets_files(weir, job, tmp_path):
    symbol, names = Symbol(), {name: f"fc_{name}" for name in mlp_weights()}
    w1, b1, w2, b2 = map(symbol.variable, names.values())
    hidden = symbol.add("FullyConnected", "a", symbol.variable("x"), w1, b1, num_hidden=HIDDEN)
    hidden = symbol.add("Activation", "relu", hidden, act_type="relu")
    symbol.add("FullyConnected", "b", hidden, w2, b2, num_hidden=CLASSES)
    weights = {names[name]: value for name, value in mlp_weights().items()}
    weir(*job.words(output=tmp_path / "onnx"))
    job.model, params = write_model(tmp_path, symbol, weights)
    weir(*job.words(params=params))
    inputs, written = {"x": job.x}, job.output / "model-symbol.json"
    logits = weir.run(written, inputs, "--params", job.output / "model-0000.params")["b_output"]
    expected = onnx_runtime_outputs(tmp_path / "onnx/model.onnx", inputs)["y"]
    np.testing.assert_allclose(logits, expected, 0, 1e-5)


def test_a_folder_with_an_earlier_job_needs_a_decision(weir, job, tmp_path):
    weir(*job.words())
    before = files_in(job.output)
    assert "is an earlier job's; resume that" in weir(*job.words(), status=1).stderr
    assert "past this job's 4" in weir(*job.words(resume=True, epochs=1), status=1).stderr
    assert files_in(job.output) == before
    assert "resuming after step 8" in weir(*job.words(resume=True)).stdout
    assert files_in(job.output) == before

    log = job.output / "log.csv"  # As a spreadsheet would save it.
    log.write_bytes(log.read_bytes().replace(b"\n", b"\r\n"))
    weir(*job.words(resume=True, epochs=3))
    weir(*job.words(epochs=3, output=tmp_path / "whole/new"))
    assert_identical(job.output, tmp_path / "whole/new")

    weir(*job.words(restart=True))
    assert files_in(job.output)["model.onnx"] == before["model.onnx"]
    (job.output / "checkpoint.safetensors").unlink()
    assert "model.onnx exists" in weir(*job.words(resume=True), status=1).stderr


@pytest.mark.sanitized
def test_a_resume_names_what_has_changed(weir, job, tmp_path):
    weir(*job.words(epochs=1))
    before = files_in(job.output)
    message = weir(*job.words(resume=True, lr=0.05, freeze="b1"), status=1).stderr
    assert "the learning rate was 0.1 and is now 0.05; the checksum of which weights" in message
    message = weir(*job.words(resume=True, allow_changes=True, batch_size=8), status=1).stderr
    assert "the batch size was 16 and is now 8" in message
    job.x[49, 5] += 1
    np.save(tmp_path / "x.npy", job.x)
    assert "training inputs' checksum was" in weir(*job.words(resume=True), status=1).stderr
    assert files_in(job.output) == before
    weir(*job.words(resume=True, allow_changes=True, lr=0.05))
    assert [row["learning_rate"] for row in log_of(job.output)] == ["0.1"] * 4 + ["0.05"] * 4


def test_a_fixed_batch_size_is_refused_before_the_first_step(weir, job):
    middle = "mixed = Reshape(h, wide)\nm = Reshape(mixed, back)"
    model = onnx.load(mlp(job.folder, middle, wide=np.array([2, 128]), back=np.array([16, 16])))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 16
    onnx.save(model, job.model)
    words = job.words(validation_input=None, validation_labels=None)
    assert "the last batch of 2 rows: " in weir(*words, status=1).stderr
    assert not job.output.exists()
    weir(*words, "--drop-last")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "needs --labels FILE"),
        ({"validation_labels": None}, "go together"),
        ({"loss": "hinge"}, '--loss takes cross-entropy|squared-error, not "hinge"'),
        ({"precision": "fp16"}, "takes fp32|bf16"),
        ({"lr": "nan"}, "finite and not negative"),
        ({"epochs": 0}, "from 1 to"),
        ({"beta1": 0.5}, "need --optimizer adamw"),
        ({"schedule": "step"}, "--decay-steps"),
        ({"resume": True, "restart": True}, "not both"),
    ],
)
def test_wrong_usage(weir, job, options, message):
    assert message in weir(*job.words(**options), status=2).stderr
    assert not job.output.exists()


def test_a_terminal_gets_a_line_that_is_redrawn(weir, tmp_path):
    ours, theirs = pty.openpty()
    words = [weir.program, *Job(tmp_path, rows=200_000).words(batch_size=1)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = os.read(ours, 1000).decode()
        process.kill()
    os.close(ours)
    assert re.match(r"\repoch 1/2  step \d+/400000  loss \S+  accuracy \S+%  \S+ left", shown)
