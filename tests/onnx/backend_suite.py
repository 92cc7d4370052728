"""Runs the node cases of the onnx package through weir.onnx_backend, and prints each outcome."""

import argparse
import json
import os
import re
import select
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support import Array, Weir

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
SECONDS_FOR_A_CASE = 120

# Other words that a message may use for one of ONNX's types.
ALIASES = {"float": "float32", "double": "float64"}

# These store the rounding of a float32 transform: 1.9e-7 for a 0, where the tolerance is 1e-7.
# A result that matches the exact answer instead is "exact": no fault, but not counted as a pass.
INEXACT_ANSWERS = ("test_dft_inverse", "test_dft_inverse_opset19")


class Outcome(NamedTuple):
    case: str
    verdict: str  # "passed", "exact" or "refused"; any other is a fault.
    detail: str = ""

    @property
    def is_fault(self) -> bool:
        return self.verdict not in ("passed", "exact", "refused")

    def __str__(self) -> str:
        return f"{self.verdict:8} {self.case} {self.detail}".rstrip()


def case_names(pattern: str = "") -> list[str]:
    return sorted(case.name for case in CASES.iterdir() if re.search(pattern, case.name))


@cache
def model_of(case: str) -> onnx.ModelProto:
    return onnx.load(CASES / case / "model.onnx")


def nodes_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g.node)


def type_words(kind: onnx.TypeProto) -> Iterator[str]:
    which = kind.WhichOneof("value") or ""
    if which == "tensor_type":
        yield onnx.TensorProto.DataType.Name(kind.tensor_type.elem_type).lower()
    elif which:
        yield which.removesuffix("_type")


def names_in(model: onnx.ModelProto) -> tuple[set[str], set[str]]:
    """The model's operators, and the types of its ports, constants and casts."""
    nodes = list(nodes_in([*model.graph.node, *(n for f in model.functions for n in f.node)]))
    codes = {tensor.data_type for tensor in model.graph.initializer}
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        codes.add(attribute.t.data_type)
        if attribute.name in ("to", "dtype", "output_dtype"):
            codes.add(attribute.i)
    types = {onnx.TensorProto.DataType.Name(code).lower() for code in codes if code}
    for port in (*model.graph.input, *model.graph.output):
        types.update(type_words(port.type))
    return {node.op_type for node in nodes}, types | {ALIASES.get(t, t) for t in types}


def named_in(model: onnx.ModelProto, message: str) -> tuple[set[str], set[str]]:
    """Those of the model's operators and types that the message names."""
    operators, types = names_in(model)
    # What is in quotes is a name that the model chose, and may be any word.
    words = set(re.findall(r"\w+", re.sub(r"\"[^\"]*\"|(?<!\w)'[^']*'", "", message)))
    plain = {word.lower().replace("_", "") for word in words}
    return words & operators, (plain | {word.removesuffix("s") for word in plain}) & types


def load_values(folder: Path, kind: str, ports: Sequence[onnx.ValueInfoProto]) -> list[Any]:
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{index}.pb"))
        for index in range(len(ports))
    ]


def compare(got: Sequence[Any], want: Sequence[Any], rtol: float, atol: float) -> None:
    """As onnx.backend.test.runner does, but that integers must be equal."""
    assert len(got) == len(want), f"{len(got)} outputs, not {len(want)}"
    for actual, expected in zip(got, want, strict=True):
        assert actual.dtype == expected.dtype, f"{actual.dtype}, not {expected.dtype}"
        assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
        if expected.dtype.name == "bfloat16":
            wide = actual.astype(np.float32), expected.astype(np.float32)
            np.testing.assert_allclose(*wide, rtol=max(rtol, 2**-6), atol=atol)
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def exact_inverse_dft(x: Array) -> Array:
    y = np.fft.ifft(x[..., 0].astype(np.complex128) + 1j * x[..., 1], axis=1)
    return np.stack([y.real, y.imag], axis=-1).astype(np.float32)


def run_case(case: str, device: str) -> Outcome:
    import weir
    from weir import onnx_backend

    model, settings = model_of(case), CASES / case / "data.json"
    stated = json.loads(settings.read_text()) if settings.exists() else {}
    rtol, atol = stated.get("rtol", 1e-3), stated.get("atol", 1e-7)
    try:
        prepared = onnx_backend.prepare(model, device, threads=1)
        for data in sorted((CASES / case).glob("test_data_set_*")):
            inputs = load_values(data, "input", model.graph.input)
            got = prepared.run(inputs)
            try:
                compare(got, load_values(data, "output", model.graph.output), rtol, atol)
            except AssertionError:
                if case not in INEXACT_ANSWERS:
                    raise
                compare(got, [exact_inverse_dft(inputs[0])], rtol, atol)
                return Outcome(case, "exact")
    except weir.UnsupportedError as refusal:
        message = str(refusal).removeprefix("the model in memory: ")
        return Outcome(case, "refused" if any(named_in(model, message)) else "unnamed", message)
    except Exception as error:
        verdict = "wrong" if isinstance(error, AssertionError) else "failed"
        return Outcome(case, verdict, " ".join(f"{type(error).__name__}: {error}".split())[:400])
    return Outcome(case, "passed")


def outcomes(weir: Weir, device: str, cases: Sequence[str]) -> Iterator[Outcome]:
    """One child runs them all. If it dies or hangs, another takes the rest."""
    left, environment = list(cases), weir.for_python().environment
    while left:
        command = [sys.executable, "-m", "tests.onnx.backend_suite", "--device", device, "--child"]
        with (
            tempfile.TemporaryFile("w+", errors="replace") as errors,
            subprocess.Popen(
                [*command, *left], env=environment, stdout=subprocess.PIPE, stderr=errors, bufsize=0
            ) as child,
        ):
            assert child.stdout
            try:
                while select.select([child.stdout], [], [], SECONDS_FOR_A_CASE)[0]:
                    if not (line := child.stdout.readline()):
                        child.wait()
                        break
                    left.pop(0)
                    yield Outcome(*json.loads(line))
            finally:
                child.kill()
            errors.seek(0)
            if child.wait() != 0:
                detail = f"status {child.returncode}: {errors.read()[:3000]}"
                yield Outcome(left.pop(0) if left else "(at exit)", "crashed", detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--real", action="store_true", help="use a real GPU, not the simulated one")
    parser.add_argument("--faults", action="store_true", help="print no pass or refusal")
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        for case in options.child:
            os.write(1, json.dumps(run_case(case, options.device)).encode() + b"\n")
        return 0

    weir = Weir() if options.real or options.device == "cpu" else Weir().on_simulated_gpu()
    results = []
    for outcome in outcomes(weir, options.device, case_names(options.pattern)):
        results.append(outcome)
        if outcome.is_fault or not options.faults:
            print(outcome, flush=True)
    print(f"{len(results)} cases: {dict(Counter(outcome.verdict for outcome in results))}")
    return any(outcome.is_fault for outcome in results)


if __name__ == "__main__":
    sys.exit(main())
