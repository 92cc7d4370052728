"""The trainer's tests again, in processes of their own: on simulated GPUs, and under sanitizers."""

import pytest

from tests.support import ROOT


def run_tests(weir, device, name):
    done = weir.with_variables(WEIR_TEST_DEVICE=device).python(
        "-m", "pytest", "-qs", "-p", "no:cacheprovider", ROOT / "tests/train" / name, status=None
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_gradients_on_a_simulated_gpu(simulated_weir):
    run_tests(simulated_weir, "cuda:1", "test_gradients.py")


@pytest.mark.sanitized
def test_the_trainer_on_two_simulated_gpus(weir):
    run_tests(weir.on_simulated_gpu(seed=5), "cuda:0,cuda:1", "test_trainer.py")


@pytest.mark.training
def test_checkpoints_on_two_simulated_gpus(weir):
    run_tests(weir.on_simulated_gpu(seed=7), "cuda:0,cuda:1", "test_checkpoints.py")


@pytest.mark.training
@pytest.mark.parametrize("device", ["cuda:0", "cuda:0,cuda:1"])
def test_the_trainer_on_lazy_streams(simulated_weir, device):
    run_tests(simulated_weir, device, "test_trainer.py")
