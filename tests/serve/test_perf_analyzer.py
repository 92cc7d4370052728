"""Triton's perf_analyzer, which ci/nightly puts on the path."""

import csv
import subprocess

import pytest

from tests.serve import models
from tests.serve.client import PATIENCE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "options",
    [
        "--concurrency-range 1:4:3",
        "--concurrency-range 4 --async -b 2 -x 1",
        "--request-rate-range 200 --input-tensor-format json --output-tensor-format json",
    ],
)
def test_perf_analyzer_measures_a_model(serve, repository, tmp_path, options):
    repository.add("encoder", models.encoder())
    server, report = serve(), tmp_path / "report.csv"
    command = (
        f"perf_analyzer -u {server.address} -m encoder --shape ids:12 --shape mask:12 {options} "
        "--input-data zero --measurement-interval 300 --stability-percentage 999 -f"
    )
    done = subprocess.run(
        [*command.split(), report], capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    rows = list(csv.DictReader(report.read_text().splitlines()))
    assert len(rows) == (2 if "1:4:3" in options else 1)
    assert all(float(row["Inferences/Second"]) > 0 for row in rows)
    assert "Execution count:" in done.stdout  # It read the server's statistics.
    assert server.metric("nv_inference_request_success") > 0
    assert server.metric("nv_inference_request_failure") == 0
