"""Rehearses ci/gpu from a copy of its folder, and shows each way in which it must fail."""

import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from tests.gpu import runner, steps
from tests.gpu.steps import Verdict
from tests.support import ROOT

# Stands in for weir_tests: lists two tests, and runs `{body}` for each with its name in $test.
SUITE = """
case $1 in --gtest_list_tests) printf 'gpu_a.\\n  first\\n  second\\n'; exit;; esac
test=${{1#*=}}
{body}
"""
PASS = 'echo "[       OK ] $test"'


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def folder(tmp_path):
    packed = ROOT / "build" / "gpu" / "weir-gpu"
    if not packed.is_dir():
        pytest.fail(f"{packed} is missing: run ci/gpu pack")
    return shutil.copytree(packed, tmp_path / "a copy")


@pytest.fixture
def simgpu(simulated_weir):
    return simulated_weir.build_dir / "simgpu"


def run(folder, *options, python=(sys.executable, "-S"), **variables):
    """By default with no Python packages, as on the barest host. Gives the status and report."""
    command = [*python, folder / "run", *options]
    environment = {"PATH": os.environ["PATH"], **variables}
    status = subprocess.run(command, cwd=folder.parent, env=environment, check=False).returncode
    return status, (folder.parent / "weir-gpu-report.md").read_text()


def test_rehearsal(folder, simgpu):
    status, report = run(folder, "--rehearse", simgpu)
    assert status == 0, report
    assert report.startswith("# Rehearsal on the simulated GPU: not a hardware result")
    assert re.search(r"\| Conformance suite \| passed \| [1-9]\d* passed, 0 skipped", report)
    assert "| Example cholesky | passed | order 80 on 2 GPUs" in report
    assert "| Example pipeline | passed |" in report
    assert "| Example cuda_runtime | not run |" in report
    assert "| compute-sanitizer memcheck | not run |" in report
    assert "| Planted bugs under memcheck | passed |" in report
    assert "| encoder beside PyTorch | not run |" in report
    assert "| Training beside PyTorch | not run |" in report


@pytest.mark.nightly
def test_rehearsal_beside_pytorch(folder, simgpu):
    status, report = run(folder, "--rehearse", simgpu, python=[sys.executable])
    assert status == 0, report
    assert "| resnet50 | 2 | agree |\n" in report
    assert "| encoder | 2 | agree |\n" in report
    for row in ("fp32 | 1 | PyTorch", "bf16 | 1 | PyTorch", "fp32 | 2 | Weir on one GPU"):
        assert f"| {row} | agree |\n" in report
    assert "speed" not in report


def test_it_fails_with_no_gpu(folder):
    status, report = run(folder, CUDA_VISIBLE_DEVICES="")
    assert status == 1
    assert "| FAILED | no GPU was found |" in report


def test_it_refuses_the_simulated_gpu_outside_a_rehearsal(folder, simgpu):
    status, report = run(folder, LD_LIBRARY_PATH=str(simgpu), WEIR_LIBRARY_PATH=str(simgpu))
    assert status == 1
    assert "the GPU is simulated, and this is no rehearsal" in report
    assert "Conformance" not in report


@pytest.mark.parametrize(
    ("suite", "summary"),
    [
        ("exit 0", "no test ran"),
        (SUITE.format(body='echo "[  SKIPPED ] $test"'), "no test ran"),
        (SUITE.format(body="exit 0"), "0 passed, 0 skipped, 2 failed"),
        (SUITE.format(body=f"{PASS}; exit 70"), "0 passed, 0 skipped, 2 failed"),
        (SUITE.format(body=f"[ $test = gpu_a.first ] && kill -9 $$; {PASS}"), "1 passed, 0 skip"),
    ],
    ids=["empty", "all skipped", "silent", "fails at exit", "crashes"],
)
def test_a_bad_suite_fails_the_run_but_does_not_end_it(folder, simgpu, suite, summary):
    script(folder / "bin" / "weir_tests", suite)
    status, report = run(folder, "--rehearse", simgpu)
    assert status == 1
    assert f"| Conformance suite | FAILED | {summary}" in report
    assert "| encoder beside PyTorch |" in report


@pytest.mark.parametrize(
    ("status", "rehearsal", "verdict"),
    [(1, True, Verdict.FAILED), (77, True, Verdict.NOT_RUN), (77, False, Verdict.FAILED)],
)
def test_only_a_rehearsal_excuses_the_runtime(tmp_path, monkeypatch, status, rehearsal, verdict):
    (tmp_path / "bin").mkdir()
    script(tmp_path / "bin" / "cuda_runtime", f"exit {status}")
    monkeypatch.setattr(steps, "FOLDER", tmp_path)
    monkeypatch.setattr(steps, "WEIR", script(tmp_path / "weir", """echo '{"devices": []}'"""))
    outcome = steps.run_example("cuda_runtime", rehearsal, time.monotonic() + 60)
    assert outcome.verdict == verdict
    assert "doctor" not in outcome.summary


def test_the_steps_fit_in_eight_minutes():
    assert sum(seconds for _, seconds, _ in runner.schedule(None)) < 8 * 60


def test_a_step_is_ended_at_its_deadline_with_its_children():
    finished = steps.execute(["sh", "-c", "sleep 3600 & wait"], time.monotonic() + 0.2)
    assert finished.status is None


@pytest.mark.parametrize(
    ("sanitizer", "verdict"),
    [
        (None, Verdict.NOT_RUN),
        ("echo '========= Error: Device not supported'; exit 99", Verdict.NOT_RUN),
        ('shift 6; "$@"; echo "========= Uninitialized read"; exit 99', Verdict.FAILED),
        ('shift 6; "$@"', Verdict.PASSED),
    ],
    ids=["absent", "refuses", "finds a fault", "finds nothing"],
)
def test_sanitizer_verdicts(tmp_path, monkeypatch, sanitizer, verdict):
    monkeypatch.setattr(steps, "TESTS", script(tmp_path / "tests", SUITE.format(body=PASS)))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    if sanitizer:
        script(tmp_path / "compute-sanitizer", sanitizer)
    assert steps.sanitize("initcheck", False, time.monotonic() + 60).verdict == verdict


@pytest.mark.parametrize(
    ("sanitizer", "verdict"),
    [
        ("exit 0", Verdict.FAILED),
        ("echo 'Invalid __global__ write, Invalid __global__ read'; exit 99", Verdict.FAILED),
        ('case "$*" in *mended) ;; *) echo a crash; exit 99;; esac', Verdict.FAILED),
        (
            'case "$*" in *mended) exit;; *overrun) as=write;; *) as=read;; esac\n'
            'echo "Invalid __global__ $as of size 4"; exit 99',
            Verdict.PASSED,
        ),
    ],
    ids=["blind", "finds what is not there", "finds something else", "finds both"],
)
def test_planted_bug_verdicts(tmp_path, monkeypatch, sanitizer, verdict):
    monkeypatch.setenv("PATH", str(tmp_path))
    script(tmp_path / "compute-sanitizer", sanitizer)
    assert steps.find_planted_bugs(None, time.monotonic() + 60).verdict == verdict
