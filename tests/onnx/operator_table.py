"""Writes docs/operators.md, from the operator table and the outcomes of ONNX's node cases."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import onnx

import weir
from tests.onnx.backend_suite import (
    CASES,
    INEXACT_ANSWERS,
    Outcome,
    case_names,
    model_of,
    named_in,
    outcomes,
)
from tests.support import ROOT, Weir

PAGE = ROOT / "docs" / "operators.md"
COMMAND = "python -m tests.onnx.operator_table"


def subject_of(case: str) -> str:
    """The operator under test. An expanded case has that operator's function body in its place."""
    plain = re.sub(r"_expanded(_ver\d+)?$", "", case)
    nodes = model_of(plain if (CASES / plain).exists() else case).graph.node
    own = [node.op_type for node in nodes if node.op_type.lower() in case.replace("_", "")]
    return str(max(own, key=len) if own else nodes[-1].op_type)


def reason_for(outcome: Outcome) -> str:
    operators, types = named_in(model_of(outcome.case), outcome.detail)
    if missing := operators.difference(weir.operators()):
        return "needs " + ", ".join(sorted(missing))
    cause = re.sub(r"^(node '[^']*' \([^)]*\): )+", "", outcome.detail).split("; ")[0]
    if types and (not operators or cause.startswith("the type")):
        return ", ".join(sorted(types))
    return cause.replace("|", "\\|")


def row(name: str, results: Sequence[Outcome]) -> str:
    passed = sum(outcome.verdict == "passed" for outcome in results)
    reasons = Counter(
        "matches the exact answer" if outcome.verdict == "exact" else reason_for(outcome)
        for outcome in results
        if outcome.verdict != "passed"
    )
    rest = "; ".join(f"{reason} ({count})" for reason, count in sorted(reasons.items()))
    return f"| {name} | {f'{passed} of {len(results)}' if results else 'none exist'} | {rest} |"


def page(results: Sequence[Outcome]) -> str:
    by_subject = defaultdict(list)
    for outcome in results:
        by_subject[subject_of(outcome.case)].append(outcome)
    verdicts = Counter(outcome.verdict for outcome in results)
    have = weir.operators()
    defined = {s.name for s in onnx.defs.get_all_schemas() if not s.domain and not s.deprecated}
    lacking = sorted((defined | set(by_subject)).difference(have))
    head = "| Operator | Cases passed | Why the rest do not |\n| --- | --- | --- |\n"
    exact = (
        f"""

{" and ".join(INEXACT_ANSWERS)} run, but are not counted as passed.
Their stored answer has 1.9e-7 where the exact value is 0, and their tolerance is 1e-7.
Weir matches the exact answer."""
        if verdicts["exact"]
        else ""
    )
    return f"""# Operators

`{COMMAND}` writes this page, and `ci/test` fails if it is stale.
[ONNX](onnx.md) explains types, opsets and the results that Weir defines.

Weir reads {len(have)} operators. Of the {len(results):,} node cases of onnx {onnx.__version__}, \
{verdicts["passed"]:,} pass ({verdicts["passed"] / len(results):.1%}), at the suite's own
tolerances, on the CPU and on the simulated GPU alike. {verdicts["refused"]} are refused with a \
message that names the
operator or the type.{exact}

A case that expands an operator into its function body counts under that operator.
`python -m tests.onnx.backend_suite REGEX` prints the outcome of each case.

## What Weir reads

{head}{chr(10).join(row(name, by_subject[name]) for name in have)}

## What it refuses

Only their expanded cases can pass.

{head}{chr(10).join(row(name, by_subject[name]) for name in lacking)}
"""


def main() -> None:
    results = list(outcomes(Weir(), "cpu", case_names()))
    if faults := [str(outcome) for outcome in results if outcome.is_fault]:
        raise SystemExit("\n".join(["These must be put right first:", *faults]))
    PAGE.write_text(page(results))


if __name__ == "__main__":
    main()
