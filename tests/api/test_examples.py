"""The C examples do what their comments say."""

import re
import subprocess

import numpy as np
import pytest

from tests.models.zoo import model_path
from tests.support import onnx_runtime_outputs
from tests.train.jobs import FASHION_MNIST, fashion_mnist_test_set

ORDERS = {
    "lazy": {},
    "seeded": {"SIMGPU_SEED": "7"},
    "serial": {"WEIR_ENGINE": "serial"},
    "shuffled": {"WEIR_ENGINE": "shuffle", "WEIR_SEED": "3"},
    "shuffled and seeded": {"WEIR_ENGINE": "shuffle", "WEIR_SEED": "4", "SIMGPU_SEED": "8"},
}
in_every_order = pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)


def run(weir, name, *arguments, status=0):
    done = subprocess.run(
        [weir.build_dir / "bin" / name, *map(str, arguments)],
        env=weir.environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert status or not done.stderr
    return done.stdout + done.stderr


def test_run_model_prints_each_answer(weir):
    model = model_path("resnet18")
    zeros = np.zeros((1, 3, 32, 32), np.float32)
    expected = onnx_runtime_outputs(model, {"input": zeros})["logits"][0, 0]
    answers = [float(line) for line in run(weir, "run_model", model).split()]
    np.testing.assert_allclose(answers, [expected] * 3, 1e-4)


@pytest.mark.sanitized
@in_every_order
@pytest.mark.parametrize(("gpus", "tiles", "size"), [(0, 7, 13), (1, 3, 8), (2, 7, 13), (2, 1, 5)])
def test_cholesky_gives_numpys_factor(simulated_weir, tmp_path, order, gpus, tiles, size):
    file = tmp_path / "factor.npy"
    run(simulated_weir.with_variables(**order), "cholesky", gpus, tiles, size, file)
    index = np.arange(1.0, tiles * size + 1)
    expected = np.linalg.cholesky(np.minimum.outer(index, index) / np.maximum.outer(index, index))
    np.testing.assert_allclose(np.load(file), expected, 0, 1e-12)


def test_cholesky_runs_on_the_cpu_as_it_is(weir):
    assert run(weir, "cholesky").startswith("order 512 on 0 GPUs: residual ")


def test_a_handle_of_another_copy_of_cublas_is_refused(weir, simulated_weir):
    # The program is linked with NVIDIA's cuBLAS, and Weir is sent to the simulated one.
    mixed = weir.with_variables(WEIR_LIBRARY_PATH=str(simulated_weir.build_dir / "simgpu"))
    assert "the program uses cuBLAS from" in run(mixed, "cholesky", 1, 2, 4, status=1)


@pytest.mark.sanitized
@in_every_order
@pytest.mark.parametrize("gpus", [1, 2])
def test_pipeline_consumes_every_result_in_order(simulated_weir, order, gpus):
    chunks, size, checksum = 20, 300, 0
    for value in range(chunks * size):
        checksum = (checksum * 31 + (value * value + 1) % 2**32) % 2**64
    output = run(simulated_weir.with_variables(**order), "pipeline", gpus, chunks, size)
    assert output == f"checksum {checksum} is right\n"


def test_the_nvcc_example_is_built_and_says_when_it_cannot_run(weir):
    output = run(weir.with_variables(CUDA_VISIBLE_DEVICES=""), "cuda_runtime", status=77)
    assert output.startswith("the CUDA runtime does not start")


@pytest.mark.sanitized
def test_train_mlp_learns_fashion_mnist(weir, tmp_path):
    # ASan and the example's own exit status both report a leak.
    data, threaded = (
        str(FASHION_MNIST),
        weir.with_variables(WEIR_ENGINE="threaded", WEIR_THREADS="1"),
    )
    printed = run(threaded, "train_mlp", 1, 16, data, tmp_path)
    accuracy = float(re.fullmatch(r"epoch 1: loss \S+, test accuracy (\S+)%\n", printed)[1])
    images, labels = fashion_mnist_test_set()
    outputs = onnx_runtime_outputs(tmp_path / "model.onnx", {"pixels": images.reshape(-1, 784)})
    assert accuracy > 78
    assert accuracy == pytest.approx(100 * np.mean(outputs["logits"].argmax(1) == labels), abs=0.02)
