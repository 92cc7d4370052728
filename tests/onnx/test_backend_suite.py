"""The node cases of the onnx package's own suite: each passes, or is refused by name."""

import pytest

from tests.onnx import operator_table
from tests.onnx.backend_suite import case_names, model_of, named_in, outcomes

CASE_COUNT = 1765
LEAST_PASSED = 1490  # Raise it as coverage grows.


def passed(results):
    faults = [str(outcome) for outcome in results if outcome.is_fault]
    assert not faults, "\n".join(faults)
    assert len(results) == CASE_COUNT
    return {outcome.case for outcome in results if outcome.verdict == "passed"}


@pytest.fixture(scope="module")
def on_cpu(weir):
    return list(outcomes(weir, "cpu", case_names()))


@pytest.mark.sanitized
def test_most_cases_pass_and_the_rest_are_refused_by_name(on_cpu):
    assert len(passed(on_cpu)) >= LEAST_PASSED


def test_the_same_cases_pass_on_the_simulated_gpu(on_cpu, simulated_weir):
    assert passed(list(outcomes(simulated_weir, "cuda:0", case_names()))) == passed(on_cpu)


def test_the_page_of_operators_is_current(on_cpu):
    is_current = operator_table.PAGE.read_text() == operator_table.page(on_cpu)
    assert is_current, f"docs/operators.md is stale: run `{operator_table.COMMAND}`"


def test_a_refusal_must_name_what_the_case_has():
    model = model_of("test_string_concat")
    assert any(named_in(model, "StringConcat (1) is not supported"))
    assert any(named_in(model, "the type string is not supported"))
    assert not any(named_in(model, "Concat is not supported for float16"))
    assert not any(named_in(model, 'input "string" is not supported'))
