"""What the layers' families cannot say: errors, results that ONNX leaves open, and accuracy."""

from dataclasses import replace

import numpy as np
import pytest

from tests.onnx.builder import save_cases
from tests.onnx.cases import Fixed, case, scalar
from tests.onnx.families.recurrent import Recurrent
from tests.onnx.oracles import check_cases, expected_outputs


def ones(*shape):
    return np.ones(shape, np.float32)


def integer(value):
    return scalar(value, np.int64)


def rnn(*optional, **attributes):
    return case("RNN", ones(2, 1, 1), ones(1, 3, 1), ones(1, 3, 3), *optional, **attributes)


def test_a_batch_first_layer_is_the_usual_one_transposed(check_on_device):
    """ONNX Runtime refuses that layout, and the reference has only part of it."""
    cases = []
    for usual in Recurrent(14).layers():
        y, *states = expected_outputs([usual], 14).values()
        operands = tuple(
            each.swapaxes(0, 1).copy() if index in (0, 5, 6) and each is not None else each
            for index, each in enumerate(usual.operands)
        )
        turned = replace(usual, operands=operands, attributes=usual.attributes | {"layout": 1})
        cases.append(turned.giving(np.moveaxis(y, 2, 0), *(s.swapaxes(0, 1) for s in states)))
    check_on_device(cases, 14)


def test_windows_wholly_in_the_padding(check_on_device):
    x, window = np.array([[[-3, -5]]], np.float32), {"kernel_shape": [2], "pads": [2, 2]}

    def row(*values, dtype=np.float32):
        return np.array([[values]], dtype)

    maxima = row(-np.inf, -3, -3, -5, -np.inf), row(-1, 0, 0, 1, -1, dtype=np.int64)
    cases = [
        case("MaxPool", x, outputs=2, **window).giving(*maxima),
        case("MaxPool", x, outputs=2, storage_order=1, **window).giving(*maxima),
        case("MaxPool", x.astype(np.int8), **window).giving(
            row(-128, -3, -3, -5, -128, dtype=np.int8)
        ),
        case("AveragePool", x, **window).giving(row(np.nan, -3, -4, -5, np.nan)),
        case("AveragePool", x, count_include_pad=1, **window).giving(row(0, -1.5, -4, -2.5, 0)),
        case("LpPool", x, p=1, **window).giving(row(0, 3, 8, 5, 0)),
    ]
    check_on_device(cases, 22)


def test_an_even_response_window_reaches_further_up(check_on_device):
    x = np.array([[[[1]], [[2]], [[3]]]], np.float32)
    sums = np.array([1 + 4, 4 + 9, 9], np.float32).reshape(x.shape)
    check_on_device([case("LRN", x, size=2, alpha=2.0, beta=1.0).giving(x / (1 + sums))], 13)


@pytest.mark.parametrize("spatial", [0, 1])
def test_an_old_batch_norm_trains_if_asked_for_statistics(check_on_device, spatial):
    x = np.random.default_rng(0).random((4, 3, 2), np.float32)
    axes = (0, 2) if spatial else 0
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    one = np.ones_like(x.mean(axes))
    trained = case("BatchNormalization", x, 2 * one, one, one, one, outputs=3, spatial=spatial)
    running = (0.9 + 0.1 * each.reshape(one.shape) for each in (mean, variance))
    check_on_device([trained.giving(2 * (x - mean) / np.sqrt(variance + 1e-5) + 1, *running)], 7)


def test_the_statistics_of_a_layer_have_the_stash_type(check_on_device):
    x = np.array([[1, 3], [0, 8]])
    cases = [
        case("LayerNormalization", *operands, outputs=3, epsilon=0.0, stash_type=code).giving(
            np.array([[-1, 1]] * 2, dtype),
            np.array([[2], [4]], stash),
            np.array([[1], [0.25]], stash),
        )
        for dtype, code, stash in ((np.float32, 11, np.float64), (np.float16, 1, np.float32))
        for operands in [(x.astype(dtype), np.ones(2, dtype))]
    ]
    check_on_device(cases, 17)


def test_empty_batches_and_sequences(check_on_device):
    cases = [
        case("GroupNormalization", ones(0, 4, 3), ones(4), ones(4), num_groups=2).giving(
            ones(0, 4, 3)
        ),
        case("Attention", ones(0, 4, 3, 2), ones(0, 2, 5, 2), ones(0, 2, 5, 6)).giving(
            ones(0, 4, 3, 6)
        ),
        case("Attention", ones(1, 2, 3, 2), ones(1, 1, 0, 2), ones(1, 1, 0, 6)).giving(
            0 * ones(1, 2, 3, 6)
        ),
        case(
            "GRU", ones(0, 2, 1), ones(1, 3, 1), ones(1, 3, 1), None, None, ones(1, 2, 1), outputs=2
        ).giving(ones(0, 1, 2, 1), ones(1, 2, 1)),
        case("DFT", ones(0, 3, 1)).giving(ones(0, 3, 2)),
        case("HannWindow", integer(0)).giving(ones(0)),
        case("SoftmaxCrossEntropyLoss", ones(0, 3), np.zeros(0, np.int64), reduction="sum").giving(
            scalar(0)
        ),
    ]
    check_on_device(cases, 24)


def test_a_long_transform_is_accurate(weir, tmp_path):
    x = np.random.default_rng(0).standard_normal((1, 2003, 1), np.float32)
    exact = np.fft.rfft(x.astype(np.float64), axis=1)
    expected = np.concatenate([exact.real, exact.imag], 2).astype(np.float32)
    transform = case("DFT", x, onesided=1).giving(expected).within(2e-6)
    check_cases(weir, tmp_path, [transform], 20, "sized")


def test_grouped_heads_do_not_repeat_the_keys(weir, tmp_path):
    model, cache = tmp_path / "attention.onnx", ones(1, 2, 50, 8)
    save_cases(model, [case("Attention", ones(1, 8, 1, 8), cache, cache)], 23, "sized")
    plan = weir("inspect", "--plan", model).stdout
    assert "[1, 2, 4, 50]" in plan
    assert "copy" not in plan


@pytest.mark.sanitized
def test_bad_data_fails_the_run(assert_fails):
    for label in (3, -1, -3, -(2**63)):
        labels = np.array([0, label])
        assert_fails(case("SoftmaxCrossEntropyLoss", ones(2, 3), labels), "out of range")
    ignoring = case("NegativeLogLikelihoodLoss", ones(2, 3), np.array([-100, 4]), ignore_index=-100)
    assert_fails(ignoring, "out of range")
    for length in (3, -1):
        assert_fails(rnn(None, np.array([length], np.int32)), "out of range")
    tables = Fixed(ones(4, 1)), Fixed(ones(4, 1))
    assert_fails(
        case("RotaryEmbedding", ones(1, 1, 1, 2), *tables, np.array([[4]])), "out of range"
    )


HEADS = ones(1, 2, 3, 4)
REFUSALS = [
    (case("Dropout", HEADS, scalar(0.1), scalar(True, np.bool_)), "ratio above 0 is not supported"),
    (case("Dropout", HEADS, None, scalar(True, np.bool_)), "ratio above 0 is not supported"),
    (rnn(activations=["Softsign"]), "activation 'Softsign' is not supported"),
    (rnn(hidden_size=2), "'hidden_size' does not match"),
    (rnn(direction="bidirectional"), "another number of directions"),
    (rnn(ones(1, 7)), r"the bias is float32\[4\]"),
    (case("Attention", ones(1, 3, 3, 4), HEADS, HEADS), "not a multiple"),
    (case("Attention", HEADS, HEADS, HEADS, ones(3, 4)), "mask is longer"),
    (case("Attention", HEADS, HEADS, HEADS, None, HEADS), "given together"),
    (case("Attention", *[ones(1, 3, 4)] * 3, q_num_heads=3, kv_num_heads=1), "does not divide"),
    (case("RotaryEmbedding", HEADS, ones(1, 3, 1), ones(1, 3, 1)), "an entry for each pair"),
    (case("GroupNormalization", HEADS, ones(2), ones(2), num_groups=3), "does not divide"),
    (case("NegativeLogLikelihoodLoss", ones(2, 3), np.array([0])), "differ in size"),
    (case("DFT", ones(1, 4, 1), integer(4097)), "more than 4096 points is not supported"),
    (case("DFT", ones(1, 4, 1), integer(0)), "at least one point"),
    (case("DFT", ones(1, 4, 1), None, integer(-1)), "not one of the signal's"),
    (case("DFT", ones(1, 4, 3)), "a real or a complex number"),
    (case("STFT", ones(1, 4, 1), integer(0), ones(2)), "at least 1"),
    (case("STFT", ones(1, 4, 1), integer(1), ones(5)), "longer than the signal"),
    (case("HannWindow", integer(-1)), "cannot be negative"),
]


@pytest.mark.sanitized
@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("form", ["constant", "varying"])
def test_refusals_name_their_cause(assert_fails, form):
    for refused, cause in REFUSALS:
        assert_fails(refused, cause, form=form)
