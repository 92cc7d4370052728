"""Twenty steps follow PyTorch's losses."""

import json

import numpy as np
import pytest

from tests.train.follow import LARGE, SMALL, STORED, pytorch_losses, weir_losses


def assert_follows(losses, expected, tolerance=1e-3):
    assert np.mean(expected[-4:]) < 0.95 * np.mean(expected[:4]), "PyTorch learned nothing"
    print(f"largest difference: {np.abs(np.subtract(losses, expected)).max():.1e}")
    np.testing.assert_allclose(losses, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", SMALL)
def test_small_models_follow_the_stored_losses(tmp_path, name):
    assert_follows(weir_losses(SMALL[name], tmp_path), json.loads(STORED.read_text())[name])


@pytest.mark.parametrize("name", ["mlp_sgd", "cnn_sgd"])
def test_bfloat16_rounds_and_still_learns(tmp_path, name):
    """Its products keep 8 bits, so each is off by up to 0.4%."""
    losses = weir_losses(SMALL[name], tmp_path, precision="bf16")
    expected = json.loads(STORED.read_text())[name]
    assert_follows(losses, expected, tolerance=2e-2)
    assert np.abs(np.subtract(losses, expected)).max() > 2e-5


@pytest.mark.training
@pytest.mark.parametrize("name", SMALL)
def test_the_stored_losses_are_pytorchs(name):
    assert_follows(json.loads(STORED.read_text())[name], pytorch_losses(SMALL[name]), 1e-4)


@pytest.mark.training
@pytest.mark.parametrize("name", LARGE)
def test_published_models_follow_pytorch(tmp_path, name):
    assert_follows(weir_losses(LARGE[name], tmp_path), pytorch_losses(LARGE[name]))
