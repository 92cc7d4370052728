"""Each lowered operator's cases, against their oracles."""

import os
import re
from collections import defaultdict

import onnx
import pytest

from tests.onnx.cases import all_cases
from tests.onnx.oracles import check_cases
from tests.support import ROOT

OPSETS = range(7, 28)

# The first and the last opset of each version of an operator. In between, nothing changes.
TURNING_POINTS = defaultdict(lambda: {OPSETS[0], OPSETS[-1]})
for schema in onnx.defs.get_all_schemas_with_history():
    TURNING_POINTS[schema.name] |= {schema.since_version - 1, schema.since_version}


@pytest.mark.parametrize("opset", OPSETS)
def test_each_opset(weir, tmp_path, opset):
    cases = [case for case in all_cases(opset) if opset in TURNING_POINTS[case.type]]
    check_cases(weir, tmp_path, cases, opset, "varying")


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["sized", "constant"])
@pytest.mark.parametrize("opset", [OPSETS[0], 12, OPSETS[-1]])
def test_with_more_known_at_load(weir, tmp_path, opset, form):
    check_cases(weir, tmp_path, all_cases(opset), opset, form)


@pytest.mark.parametrize("opset", [OPSETS[0], OPSETS[-1]])
def test_on_the_simulated_gpu(simulated_weir, tmp_path, opset):
    check_cases(simulated_weir, tmp_path, all_cases(opset), opset, "varying", "--device", "cuda:0")


@pytest.mark.skipif("WEIR_FAMILIES" in os.environ, reason="some families are left out")
def test_the_cases_cover_every_row():
    files = ROOT.glob("graph/formats/onnx/lower_*.c")
    in_whole_models = ("lower_control", "lower_sequence")  # See test_control.py.
    source = "".join(file.read_text() for file in files if file.stem not in in_whole_models)
    rows = set(re.findall(r'\{"([A-Z]\w+)", \d', source))
    assert rows == {case.type for opset in OPSETS for case in all_cases(opset)}
