"""What a trainer does with batches. test_elsewhere.py runs these again on simulated GPUs."""

import os

import numpy as np
import onnx
import pytest

import weir
from tests.serve.models import from_text, noise
from tests.train.small import CLASSES, HIDDEN, batch, mlp, mlp_weights

DEVICE = os.environ.get("WEIR_TEST_DEVICE", "cpu")
DROPOUT = {"middle": "r = Relu(h) m = Dropout(r, ratio)", "ratio": np.array(0.25, np.float32)}


def start(model, **options):
    return weir.Trainer(model, **{"device": DEVICE, "lr": 0.1, **options})


def weights_of(trainer):
    return {name: trainer.weight(name) for name in mlp_weights()}


def assert_same_weights(actual, expected, tolerance=0.0):
    for name, weight in expected.items():
        np.testing.assert_allclose(actual[name], weight, rtol=0, atol=tolerance, err_msg=name)


def test_the_loss_and_the_accuracy_are_the_batchs(tmp_path):
    inputs, labels = batch(11)
    w = {name: weight.astype(np.float64) for name, weight in mlp_weights().items()}
    logits = np.maximum(inputs["x"] @ w["w1"].T + w["b1"], 0) @ w["w2"].T + w["b2"]
    loss = np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(11), labels])
    for ending, given in (("Identity", labels), ("Softmax", labels.astype(np.float32)[:, None])):
        with start(mlp(tmp_path, ending=ending)) as trainer:
            for result in (trainer.evaluate(inputs, given), trainer.step(inputs, given)):
                assert result.loss == pytest.approx(loss, rel=1e-5)
                assert (result.rows, result.correct) == (
                    11,
                    np.sum(logits.argmax(axis=1) == labels),
                )


@pytest.mark.parametrize(("shape", "axis"), [((2, 4, 4), 2), ((2, 3, 5), 1), ((2, 4, 4, 4), 1)])
def test_sequences_and_images_have_a_label_for_each_position(tmp_path, shape, axis):
    sizes = ", ".join(map(str, shape[1:]))
    graph = f"g (float[n, {sizes}] x) => (float[n, {sizes}] y) {{ y = Mul(x, w) }}"
    x, w = noise(*shape), noise(*shape[1:])
    onnx.save(from_text(graph, w=w), tmp_path / "model.onnx")
    labels = noise(*shape, seed=1).argmax(axis=axis)
    chances = np.exp(x * w) / np.exp(x * w).sum(axis=axis, keepdims=True)
    chosen = np.moveaxis(np.eye(shape[axis])[labels], -1, axis)
    with start(tmp_path / "model.onnx") as trainer:
        result = trainer.step({"x": x}, labels)
        assert result.loss == pytest.approx(
            -np.sum(chosen * np.log(chances)) / labels.size, rel=1e-5
        )
        expected = np.sum((chances - chosen) * x, axis=0) / labels.size
        np.testing.assert_allclose(trainer.gradient("w"), expected, atol=1e-6)


def test_uneven_batches_accumulate_to_their_whole(tmp_path):
    inputs, labels = batch(12)
    with start(mlp(tmp_path), momentum=0.9) as whole, start(mlp(tmp_path), momentum=0.9) as parts:
        for _ in range(2):
            expected = whole.step(inputs, labels)
            for rows in (slice(0, 1), slice(1, 1), slice(1, 8)):
                parts.accumulate({"x": inputs["x"][rows]}, labels[rows])
                parts.evaluate(*batch(3))
            result = parts.step({"x": inputs["x"][8:]}, labels[8:])
            assert (result.step, result.rows) == (expected.step, 12)
            assert result.loss == pytest.approx(expected.loss, rel=1e-5)
        assert_same_weights(weights_of(parts), weights_of(whole), 1e-6)


def test_any_devices_train_as_the_cpu_does(tmp_path):
    """Even with dropout, and with fewer rows than devices."""
    model = mlp(tmp_path, **DROPOUT)
    options = {"momentum": 0.9, "clip_norm": 0.5, "seed": 3}
    with (
        start(model, device="cpu", **options) as cpu,
        start(model, bucket_bytes=1, **options) as other,
    ):
        for seed, rows in enumerate((9, 1, 9, 4)):
            expected, result = cpu.step(*batch(rows, seed)), other.step(*batch(rows, seed))
            assert result.loss == pytest.approx(expected.loss, rel=1e-5)
            assert result.gradient_norm == pytest.approx(expected.gradient_norm, rel=1e-5)
        assert_same_weights(weights_of(other), weights_of(cpu), 1e-6)


def test_dropouts_gradient_has_its_mask_and_evaluation_has_none(tmp_path):
    graph = "g (float[n, 400] x) => (float[n, 400] y) { p = Mul(x, w) y = Dropout(p, ratio) }"
    ones = np.ones((1, 400), np.float32)
    onnx.save(from_text(graph, w=ones[0], ratio=DROPOUT["ratio"]), tmp_path / "model.onnx")
    masks = []
    with start(tmp_path / "model.onnx", loss="squared-error", lr=0) as trainer:
        for _ in range(2):
            # Against labels of -1, a dropped element has an error too, but no gradient.
            loss = trainer.step({"x": ones}, -ones).loss
            masks.append(trainer.gradient("w") != 0)
            y = masks[-1] / 0.75
            assert loss == pytest.approx(np.mean((y + 1) ** 2), rel=1e-5)
            np.testing.assert_allclose(trainer.gradient("w"), 2 * (y + 1) * y / 400, rtol=1e-5)
        assert trainer.evaluate({"x": ones}, -ones).loss == 4
    assert 0.65 < masks[0].mean() < 0.85
    assert np.any(masks[0] != masks[1])


def test_batch_norm_keeps_running_statistics_unless_they_are_frozen(tmp_path):
    ones, zeros = np.ones(HIDDEN, np.float32), np.zeros(HIDDEN, np.float32)
    middle = "m = BatchNormalization<momentum=0.75>(h, scale, shift, mean, variance)"
    model = mlp(tmp_path, middle, scale=ones, shift=zeros, mean=zeros, variance=ones)
    inputs, labels = batch(8)
    hidden = inputs["x"] @ mlp_weights()["w1"].T + mlp_weights()["b1"]
    shards = np.split(hidden, DEVICE.count(",") + 1)
    with start(model) as trainer:
        trainer.step(inputs, labels)
        np.testing.assert_allclose(trainer.weight("mean"), hidden.mean(axis=0) / 4, atol=1e-6)
        variance = np.mean([shard.var(axis=0) for shard in shards], axis=0)
        np.testing.assert_allclose(trainer.weight("variance"), 0.75 + variance / 4, rtol=1e-5)
    with start(model, frozen=["mean", "variance"]) as trainer:
        assert trainer.evaluate(inputs, labels).loss == pytest.approx(
            trainer.step(inputs, labels).loss
        )
        assert not trainer.weight("mean").any()


def test_frozen_unused_and_undecayed_weights(tmp_path):
    model = mlp(tmp_path, "m = Relu(h) unused = Mul(h, spare)", spare=np.ones(HIDDEN, np.float32))
    with start(model, frozen=["?1"], undecayed=["b*"], weight_decay=0.5) as trainer:
        trainer.step(*batch(5))
        expected = mlp_weights()
        expected["w2"] -= 0.1 * (trainer.gradient("w2") + 0.5 * expected["w2"])
        expected["b2"] -= 0.1 * trainer.gradient("b2")
        assert_same_weights(weights_of(trainer), expected, 1e-6)
        with pytest.raises(weir.Error, match='"w1" is not trained'):
            trainer.gradient("w1")


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({"warmup_steps": 4}, [0.25, 0.5, 0.75, 1, 1]),
        ({"schedule": "linear", "warmup_steps": 2, "total_steps": 4}, [0.5, 1, 1, 0.5, 0, 0]),
        ({"schedule": "cosine", "total_steps": 3}, [1, 0.75, 0.25, 0]),
        ({"schedule": "step", "decay_steps": 2, "decay_factor": 0.5}, [1, 1, 0.5, 0.5, 0.25]),
    ],
)
def test_schedules(tmp_path, options, rates):
    with start(mlp(tmp_path), **options) as trainer:
        for rate in rates:
            before = trainer.weight("b2")
            assert trainer.step(*batch(4)).learning_rate == pytest.approx(0.1 * rate, abs=1e-12)
            change = 0.1 * rate * trainer.gradient("b2")
            np.testing.assert_allclose(trainer.weight("b2"), before - change, atol=1e-6)


def with_a_nan(inputs, labels):
    inputs["x"][-1, 0] = np.nan
    return inputs, labels


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (with_a_nan, r"step 2: the loss is not finite \(nan\)"),
        (lambda x, y: (x, np.r_[y[1:], CLASSES]), "step 2: 1 of the 4 labels is out of range"),
        (lambda x, y: (x, np.r_[y[2:], -1, 0.5]), "step 2: 2 of the 4 labels are out of range"),
    ],
)
def test_a_bad_batch_and_those_behind_it_change_nothing(tmp_path, spoil, complaint):
    model = mlp(tmp_path, "m = Tanh(h)")
    with start(model, optimizer="adamw") as spared, start(model, optimizer="adamw") as trainer:
        trainer.submit(*batch(4))
        trainer.submit(*spoil(*batch(4, 1)))
        for _ in range(6):
            trainer.submit(*batch(4, 2))
        with pytest.raises(weir.Error, match=complaint):
            trainer.wait()
        assert trainer.steps == 1
        trainer.step(*batch(4, 3))
        for seed in (0, 3):
            spared.step(*batch(4, seed))
        assert_same_weights(weights_of(trainer), weights_of(spared))


def test_a_nan_that_the_loss_does_not_show_is_found(tmp_path):
    model = mlp(
        tmp_path, "sound = Equal(h, h) m = Where(sound, h, zero)", zero=np.zeros((), np.float32)
    )
    with start(model) as trainer:
        with pytest.raises(weir.Error, match="step 1: the gradient's norm is not finite"):
            trainer.step(*with_a_nan(*batch(4)))
        assert_same_weights(weights_of(trainer), mlp_weights())


def test_a_token_out_of_range_changes_nothing(tmp_path):
    graph = "g (int64[n] ids) => (float[n, 3] y) { y = Gather(table, ids) }"
    onnx.save(from_text(graph, table=noise(5, 3)), tmp_path / "model.onnx")
    with start(tmp_path / "model.onnx") as trainer:
        with pytest.raises(weir.Error, match="out of range"):
            trainer.step({"ids": np.array([1, 5])}, np.array([0, 1]))
        np.testing.assert_array_equal(trainer.weight("table"), noise(5, 3))
        assert trainer.step({"ids": np.array([1, 4])}, np.array([0, 1])).step == 1


def test_more_shapes_than_it_keeps_plans_for(tmp_path):
    with start(mlp(tmp_path), lr=0) as trainer:
        first = trainer.step(*batch(2)).loss
        for rows in range(3, 72 if "," in DEVICE else 40):
            trainer.submit(*batch(rows))
        assert trainer.step(*batch(2)).loss == first


@pytest.mark.parametrize(
    ("inputs", "labels", "complaint"),
    [
        ({"x": noise(4, 6)}, np.zeros(3, np.int64), '"x" has 4 rows, but the labels have 3'),
        ({"x": noise(4, 5)}, np.zeros(4, np.int64), r'"x".*float32\[\w+,6\]'),
        ({"z": noise(4, 6)}, np.zeros(4, np.int64), 'no input "z"'),
        ({"x": noise(4, 6)}, noise(4, CLASSES), "one class number for each row"),
        ({"x": noise(0, 6)}, np.zeros(0, np.int64), "no rank had any rows"),
    ],
)
def test_a_batch_that_does_not_fit_is_refused(tmp_path, inputs, labels, complaint):
    with start(mlp(tmp_path)) as trainer:
        with pytest.raises(weir.Error, match=complaint):
            trainer.step(inputs, labels)
        assert trainer.step(*batch(4)).step == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"lr": float("nan")}, "learning rate"),
        ({"momentum": 1}, "momentum is 1"),
        ({"optimizer": "adamw", "momentum": 0.9}, "AdamW takes no momentum"),
        ({"schedule": "cosine"}, "needs more total steps"),
        ({"frozen": ["w3"]}, '"w3" for frozen weights matches none'),
        ({"frozen": ["*"]}, "nothing to train"),
        ({"output": "z"}, 'no output "z"'),
    ],
)
def test_wrong_options_are_refused(tmp_path, options, complaint):
    with pytest.raises(weir.Error, match=complaint):
        start(mlp(tmp_path), **options)
