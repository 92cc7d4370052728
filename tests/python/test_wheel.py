"""The wheel, in a new environment outside the checkout. It compiles the library again."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from tests.models.zoo import model_path
from tests.support import ROOT, assert_outputs_match, onnx_runtime_outputs

pytestmark = pytest.mark.slow

PROGRAM = """
import sys, numpy, weir
assert weir.__file__.startswith(sys.prefix)
numpy.savez("outputs", **weir.Model(sys.argv[1], threads=2).run(numpy.load("inputs.npz")))
print(weir.libraries()["oneDNN"].detail)
"""


def test_the_wheel_runs_minilm_without_onednn_and_with_it(tmp_path):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "WEIR_LIBRARY_PATH")
    }

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    build = [f"-Cbuild-dir={ROOT / 'build' / 'wheel'}", "-Ccmake.define.WEIR_WARNINGS_AS_ERRORS=ON"]
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", *build, ROOT)
    (wheel,) = tmp_path.glob("weir_engine-*-cp311-abi3-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"weir/py.typed", "weir/_native.pyi", "weir/libweir.so.0"} <= set(archive.namelist())
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"

    ids = np.int64([[101, 1037, 3899, 11286, 2015, 1012, 102]])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    np.savez(tmp_path / "inputs", **inputs)
    expected = onnx_runtime_outputs(model_path("minilm"), inputs)
    for extras in ("", "[onednn]"):
        run(
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--quiet",
            "--no-compile",
            f"{wheel}{extras}",
        )
        onednn = run(python, "-c", PROGRAM, model_path("minilm"))
        assert_outputs_match(dict(np.load(tmp_path / "outputs.npz")), expected)
        assert str(ROOT) not in onednn
        assert (str(tmp_path / "env") in onednn) == bool(extras), onednn
