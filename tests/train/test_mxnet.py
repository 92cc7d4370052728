"""Training MXNet's files. MXNet gave the stored answers, and ci/nightly asks it again."""

from pathlib import Path

import numpy as np
import pytest

import weir
from tests.mxnet.files import Symbol, params_bytes, seeded, write_model
from tests.mxnet.models import run_oracle
from tests.support import Weir

ANSWERS = Path(__file__).parent / "mxnet_weights.npz"
ROWS, STEPS, RATE = 6, 3, 0.1


def uniform(name, *shape, low=-0.5):
    return seeded(name).uniform(low, low + 1, shape).astype(np.float32)


def write_network(folder):
    """Gives the files' paths, and writes its batches for the oracle."""
    symbol, arrays = Symbol(), {}

    def stored(kind, name, *shape, low=-0.5):
        arrays[f"{kind}:{name}"] = uniform(name, *shape, low=low)
        return symbol.variable(name)

    def norm(name, x, channels, **attributes):
        operands = [
            stored("arg", f"{name}_{part}", channels, low=0.5) for part in ("gamma", "beta")
        ]
        operands += [stored("aux", f"{name}_{part}", channels, low=0.5) for part in ("mean", "var")]
        return symbol.add("BatchNorm", name, x, *operands, **attributes)

    def dense(name, x, inputs, outputs):
        weights = stored("arg", f"{name}_w", outputs, inputs), stored("arg", f"{name}_b", outputs)
        return symbol.add("FullyConnected", name, x, *weights, num_hidden=outputs)

    x = norm("fixed_gamma", symbol.variable("data"), 2)
    kernel = stored("arg", "kernel", 3, 2, 3, 3)
    x = symbol.add("Convolution", "conv", x, kernel, kernel=(3, 3), num_filter=3, no_bias=True)
    x = norm("last_axis", x, 2, axis=-1, fix_gamma=False, momentum=0.6, eps=0.01)
    x = symbol.add("Activation", "tanh", x, act_type="tanh")
    x = norm("global", x, 3, use_global_stats=True, fix_gamma=False)
    x = symbol.add("Reshape", "flat", x, shape=(ROWS, -1))
    blocked = symbol.add("BlockGrad", "block", dense("blocked", x, 12, 4))
    x = symbol.add("elemwise_add", "sum", dense("out", x, 12, 4), blocked)
    symbol.add("SoftmaxOutput", "softmax", x, symbol.variable("label"), normalization="batch")
    arrays["arg:left_over"] = np.arange(3, dtype=np.int32)
    paths = write_model(folder, symbol, {})
    paths[1].write_bytes(params_bytes(arrays))
    labels = seeded("labels").randint(4, size=(STEPS, ROWS)).astype(np.float32)
    np.savez(folder / "inputs.npz", data=uniform("data", STEPS, ROWS, 2, 4, 4), label=labels)
    return paths, arrays


def train_network(folder):
    (symbol, params), arrays = write_network(folder)
    trainer = weir.Trainer(symbol, params=params, inputs={"data": (ROWS, 2, 4, 4)}, lr=RATE)
    batches = np.load(folder / "inputs.npz")
    for x, labels in zip(batches["data"], batches["label"], strict=True):
        trainer.step({"data": x}, labels)
    return trainer, arrays


def test_it_trains_as_mxnet_does_and_is_written_back(tmp_path):
    trainer, arrays = train_network(tmp_path)
    with trainer:
        frozen = {weight.name for weight in trainer.weights if weight.role == "frozen"}
        assert frozen == {
            "fixed_gamma_gamma",
            "global_mean",
            "global_var",
            "blocked_w",
            "blocked_b",
        }
        for name, expected in np.load(ANSWERS).items():
            if name == "fixed_gamma_gamma":  # MXNet overwrites it with the ones that it stands for.
                continue
            np.testing.assert_allclose(trainer.weight(name), expected, atol=2e-6, err_msg=name)
        trainer.export(tmp_path / "trained")
        trained = {weight.name: trainer.weight(weight.name) for weight in trainer.weights}
        assert trainer.step({"data": uniform("odd", 5, 2, 4, 4)}, np.zeros(5)).rows == 5
    expected = {name: trained.get(name[4:], array) for name, array in arrays.items()}
    assert (tmp_path / "trained-0000.params").read_bytes() == params_bytes(expected)
    original = (tmp_path / "model-symbol.json").read_bytes()
    assert (tmp_path / "trained-symbol.json").read_bytes() == original


@pytest.mark.mxnet
def test_mxnet_gives_the_stored_answers_and_reads_the_written_model(tmp_path):
    trainer, _ = train_network(tmp_path)
    with trainer:
        trainer.export(tmp_path / "trained")
    run_oracle("train", tmp_path, RATE)
    weights, stored = np.load(tmp_path / "weights.npz"), np.load(ANSWERS)
    assert sorted(weights) == sorted(stored)
    for name, expected in stored.items():
        np.testing.assert_allclose(weights[name], expected, atol=1e-6, err_msg=name)
    x = np.load(tmp_path / "inputs.npz")["data"][0]
    params = ("--params", tmp_path / "trained-0000.params")
    own = Weir().run(tmp_path / "trained-symbol.json", {"data": x}, *params)["softmax_output"]
    np.testing.assert_allclose(own, np.load(tmp_path / "answers.npz")["softmax_output"], atol=1e-6)


def trainer_around(folder, op, shape, head="LinearRegressionOutput", **attributes):
    symbol = Symbol()
    x = symbol.add("broadcast_mul", "scaled", symbol.variable("data"), symbol.variable("w"))
    symbol.add(head, "head", symbol.add(op, "tried", x, **attributes), symbol.variable("label"))
    path, params = write_model(folder, symbol, {"w": np.ones(shape, np.float32)})
    return weir.Trainer(path, params=params, inputs={"data": shape}, loss="squared-error", lr=0)


def test_dropout_drops_whole_axes_together(tmp_path):
    ones = np.ones((1, 300, 4), np.float32)
    for axes, differs in (((), True), ((2,), False)):
        with trainer_around(tmp_path, "Dropout", ones.shape, p=0.25, axes=axes) as trainer:
            assert trainer.evaluate({"data": ones}, -ones).loss == 4
            trainer.step({"data": ones}, -ones)
            kept = trainer.gradient("w")[0] != 0
        assert 0.65 < kept.mean() < 0.85
        assert np.any(kept != kept[:, :1]) == differs


@pytest.mark.parametrize(
    ("op", "attributes", "cause"),
    [
        ("Dropout", {"axes": (0,)}, "0 in 'axes'"),
        ("Dropout", {"mode": "always"}, "'always'"),
        ("SoftmaxOutput", {"use_ignore": True}, "'use_ignore'"),
        ("SoftmaxOutput", {"smooth_alpha": 0.1}, "'smooth_alpha'"),
    ],
)
def test_what_would_train_differently_is_refused(tmp_path, op, attributes, cause):
    with pytest.raises(weir.UnsupportedError, match=f"node 'tried'.*{cause}"):
        trainer_around(tmp_path, op, (1, 3), **attributes)
