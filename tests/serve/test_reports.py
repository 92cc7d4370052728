"""Metadata, statistics, the index and metrics, as perf_analyzer and Prometheus read them."""

import os
import re
import shutil
import time
from itertools import groupby
from urllib.parse import quote

import pytest

from tests.serve.models import VOCABULARY, encoder, noise, scale, sentences

pytestmark = pytest.mark.sanitized

EVERYTHING = ("--model-control-mode", "explicit", "--load-model", "*")
PHASES = ("queue", "compute_input", "compute_infer", "compute_output")


def test_metadata_and_statistics(serve, repository):
    for version in (1, 2):
        repository.add("m", encoder(), "max_batch_size: 8 version_policy { all {} }", version)
    server, began = serve(*EVERYTHING), time.time()
    assert server.get("/v2/models/m/versions/1").json == {
        "name": "m",
        "versions": ["1", "2"],
        "platform": "onnxruntime_onnx",
        "inputs": [
            {"name": name, "datatype": "INT64", "shape": [-1, -1]} for name in ("ids", "mask")
        ],
        "outputs": [
            {"name": "tokens", "datatype": "FP32", "shape": [-1, -1, 8]},
            {"name": "pooled", "datatype": "FP32", "shape": [-1, 8]},
        ],
    }
    bad = sentences(3)
    bad["ids"][0, 0] = VOCABULARY
    for _ in range(2):  # Counts must survive the reload and the unload.
        for rows in (1, 3, 3):
            server.infer("m", sentences(5, rows)).ok()
        assert server.infer("m", bad).status != 200
        assert server.infer("m", sentences(5, rows=9)).status == 400
        assert server.post("/v2/models/m/infer", b"{").status == 400
        for action in ("load", "unload", "load"):
            server.post(f"/v2/repository/models/m/{action}").ok()

    idle, busy = server.get("/v2/models/m/stats").json["model_stats"]
    assert server.get("/v2/models/stats").json["model_stats"] == [idle, busy]
    assert server.statistics("m/versions/1") == idle
    assert (idle["version"], idle["inference_count"], idle["last_inference"]) == ("1", 0, 0)
    assert (busy["name"], busy["version"]) == ("m", "2")
    assert (busy["inference_count"], busy["execution_count"]) == (14, 6)
    assert began - 1 < busy["last_inference"] / 1000 < time.time() + 1
    parts = busy["inference_stats"]
    counts = dict.fromkeys(("success", "fail", *PHASES), 6) | {"cache_hit": 0, "cache_miss": 0}
    assert {name: part["count"] for name, part in parts.items()} == counts
    assert all(type(value) is int for part in parts.values() for value in part.values())
    assert parts["success"]["ns"] == sum(parts[phase]["ns"] for phase in PHASES) > 0
    batches = [(size["batch_size"], size["compute_infer"]["count"]) for size in busy["batch_stats"]]
    assert batches == [(1, 2), (3, 4)]

    def metric(name, **labels):
        return server.metric(f"nv_inference_{name}", model="m", version="2", **labels)

    assert [metric(name) for name in ("request_success", "count", "exec_count")] == [6, 14, 6]
    reasons = ("REJECTED", "CANCELED", "BACKEND", "OTHER")
    assert [metric("request_failure", reason=reason) for reason in reasons] == [0, 0, 2, 4]
    for name, part in (("request", "success"), *zip(PHASES, PHASES, strict=True)):
        assert metric(f"{name}_duration_us") == parts[part]["ns"] // 1000
    for path in ("absent/stats", "m/versions/3/stats"):
        assert server.get(f"/v2/models/{path}").status == 404


def test_any_name_stays_text_in_metrics(serve, repository):
    names = ["plain", 'a"} 1\nforged{b="\\', "naïve"]
    for name in names:
        repository.add(name, scale())
    server = serve()
    server.infer(quote(names[1], safe=""), {"x": noise(1, 4)}).ok()
    text = server.get("/metrics").body.decode()
    assert 'nv_inference_count{model="a\\"} 1\\nforged{b=\\"\\\\",version="1"} 1\n' in text
    label = r'\w+="(?:[^"\\]|\\["\\n])*"'
    grammar = (
        rf"# HELP (\w+) .+|# TYPE (\w+) (?:counter|gauge)|(\w+)(?:\{{{label}(?:,{label})*\}})? \d+"
    )
    lines = [re.fullmatch(grammar, line) for line in text.splitlines()]
    assert all(lines), text
    families = [name for name, _ in groupby(line[line.lastindex] for line in lines)]
    assert len(families) == len(set(families)) == text.count("# TYPE ")


def test_the_index_follows_the_folder(serve, repository):
    for name in ("b", "d", "f"):
        repository.add(name, scale(), version=3)
    server = serve(*EVERYTHING)
    server.post("/v2/repository/models/f/unload").ok()
    for name in ("d", "f"):
        shutil.rmtree(repository.path / name)
    for name in ("a", "c", os.fsdecode(b"e\xff")):
        repository.add(name, scale())
    assert "not UTF-8" in server.post("/v2/repository/models/e%FF/load").error

    entries = server.post("/v2/repository/index").json
    assert [entry["name"] for entry in entries] == ["a", "b", "c", "d", "e?"]
    assert entries[0] == {"name": "a", "state": "UNAVAILABLE", "reason": "unloaded"}
    assert entries[1] == {"name": "b", "version": "3", "state": "READY", "reason": ""}
    assert server.post("/v2/repository/index", {"ready": True}).json == [entries[1], entries[3]]
    assert [each["name"] for each in server.get("/v2/models/stats").json["model_stats"]] == [
        "b",
        "d",
    ]
