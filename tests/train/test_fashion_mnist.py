"""The manual's first job, as it is printed there."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, onnx_runtime_outputs
from tests.train.jobs import fashion_mnist_test_set, log_of


@pytest.mark.training
def test_a_small_cnn_reaches_90_percent_and_onnx_runtime_agrees(weir, tmp_path):
    lines = re.search(r"```sh\n(.*?)```", (ROOT / "docs/training-jobs.md").read_text(), re.S)[1]
    (tmp_path / "api").symlink_to(ROOT / "api")
    path = f"{weir.program.parent}:{Path(sys.executable).parent}:{weir.environment['PATH']}"
    environment = weir.with_variables(PATH=path).environment
    subprocess.run(["sh", "-ec", lines], cwd=tmp_path, env=environment, check=True)
    accuracy = float(log_of(tmp_path / "trained")[-1]["validation_accuracy"])
    images, labels = fashion_mnist_test_set()
    logits = onnx_runtime_outputs(tmp_path / "trained/model.onnx", {"images": images})["logits"]
    theirs = np.mean(logits.argmax(axis=1) == labels)
    print(f"Weir {accuracy:.2%}, ONNX Runtime {theirs:.2%}")
    assert accuracy >= 0.9
    assert abs(accuracy - theirs) < 1.5 / len(labels)  # Rounding may decide one near tie.
