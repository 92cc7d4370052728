"""What each case must give, by the oracle that it names."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.onnx.builder import Form, build_model, output_names, save_cases
from tests.onnx.cases import Case
from tests.support import Array, Weir, assert_outputs_match, onnx_runtime_outputs


def expected_outputs(cases: Sequence[Case], opset: int) -> dict[str, Array]:
    expected: dict[str, Array] = {}
    for_onnx_runtime = []
    for number, case in enumerate(cases):
        if isinstance(case.oracle, tuple):
            expected.update(zip(output_names(number, case), case.oracle, strict=True))
        elif case.oracle == "reference":
            model, inputs = build_model([(number, case)], opset, "sized")
            results = map(np.asarray, ReferenceEvaluator(model).run(None, inputs))
            expected.update(zip(output_names(number, case), results, strict=True))
        else:
            for_onnx_runtime.append((number, case))
    if for_onnx_runtime:
        model, inputs = build_model(for_onnx_runtime, opset, "varying")
        with NamedTemporaryFile(suffix=".onnx") as file:
            onnx.save(model, file.name)
            expected |= onnx_runtime_outputs(Path(file.name), inputs)
    return expected


def assert_cases_match(
    cases: Sequence[Case], actual: Mapping[str, Array], expected: Mapping[str, Array]
) -> None:
    """Reports every case that is wrong, not only the first."""
    assert sorted(actual) == sorted(expected)
    failures = []
    for number, case in enumerate(cases):
        for name in output_names(number, case):
            try:
                assert_outputs_match({name: actual[name]}, {name: expected[name]}, case.tolerance)
            except AssertionError as error:
                failures.append(f"{name} {case.attributes}: {error}")
    assert not failures, "\n".join(failures)


def check_cases(
    weir: Weir, folder: Path, cases: Iterable[Case], opset: int, form: Form, *options: object
) -> None:
    """Runs them as one model. `options` are those of `weir run`."""
    cases = list(cases)
    if cases:
        model = folder / "cases.onnx"
        actual = weir.run(model, save_cases(model, cases, opset, form), *options)
        assert_cases_match(cases, actual, expected_outputs(cases, opset))
