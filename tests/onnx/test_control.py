"""Models whose course depends on data, against ONNX Runtime; and those that must be refused."""

import re
import sys

import numpy as np
import onnxruntime
import pytest

import weir
from tests.onnx.control_models import (
    BLOATED,
    CALL,
    EXAMPLES,
    NO,
    YES,
    Example,
    doubling,
    floats,
    function,
    ints,
)
from tests.support import ROOT, assert_outputs_match


def check_examples(device):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    for name, example in EXAMPLES.items():
        print(name, file=sys.stderr)
        proto = example.model()
        model = weir.Model(proto, device=device)
        del proto.functions[sum(each.name != "Unused" for each in proto.functions) :]
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
        names = [port.name for port in proto.graph.output]
        for feeds in example.runs:
            expected = dict(zip(names, session.run(None, feeds), strict=True))
            assert_outputs_match(model.run(feeds), expected)
            kept = model.run(feeds, keep=names)
            assert_outputs_match({name: kept[name].numpy() for name in names}, expected)


@pytest.mark.sanitized
def test_examples(weir_with_device, device):
    weir_with_device.python("-m", "tests.onnx.test_control", device)


def test_examples_in_a_seeded_order(simulated_weir):
    seeded = simulated_weir.with_variables(SIMGPU_SEED="7", WEIR_ENGINE="shuffle")
    seeded.python("-m", "tests.onnx.test_control", "cuda:1")


def test_the_examples_cover_every_row():
    files = [ROOT / f"graph/formats/onnx/lower_{name}.c" for name in ("control", "sequence")]
    rows = re.findall(r'\{"([A-Z]\w+)", \d', "".join(file.read_text() for file in files))
    text = "".join(example.graph for example in EXAMPLES.values())
    assert rows
    assert [row for row in rows if not re.search(rf"= {row}[<(]", text)] == []


def loop(body, operands="n, yes, x", outputs="y"):
    return f"""(float[m] x, int64 n) => (float[?] y) <bool yes = {{1}}, int64[1] front = {{0}}> {{
        {outputs} = Loop({operands}) <body = b (int64 i, bool c, float[?] v) => {body}> }}"""


REFUSED = {
    "calls itself": Example(CALL, (), functions=function("F0(x) => (y) { y = local.F0(x) }")),
    "past the limit of \\d+ nodes": Example(CALL, (), functions=doubling(30)),
    "nest past the limit of 32": Example(CALL, (), functions=doubling(40)),
    r"local\.Missing \(1\)": Example(
        CALL, (), functions=function("F0(x) => (y) { y = local.Missing(x) }")
    ),
    "'x' is not defined": Example(CALL, (), functions=function("F0(a) => (y) { y = Add(a, x) }")),
    "outside any function": Example(
        "(float[2] x) => (float[2] y) { y = Elu<alpha: float = @a>(x) }", ()
    ),
    "in one branch and": Example(
        """(bool c, float[1,2] x) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] t) { t = Squeeze(x) },
                   else_branch = b () => (float[1,2] t) { t = Neg(x) }> }""",
        (),
    ),
    "makes a cycle": Example(
        """(bool c) => (float[2] y) { z = Neg(y)
        y = If(c) <then_branch = a () => (float[2] t) { t = Neg(z) },
                   else_branch = b () => (float[2] t) { t = Abs(z) }> }""",
        (),
    ),
    "'t' is not defined": Example(
        """(bool c, float[2] x) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] t) { t = Neg(x) },
                   else_branch = b () => (float[2] u) { u = Abs(t) }> }""",
        (),
    ),
    "change of type or rank": Example(
        loop("(bool c, float[?,?] w) { w = Unsqueeze(v, front) }"), ()
    ),
    "never ends": Example(loop("(bool c, float[?] w) { w = Neg(v) }", '"", yes, x'), ()),
    "length varies": Example(
        """(float[n] x) => (float[n] y) {
        s = SplitToSequence(x) y = ConcatFromSequence<axis=0>(s) }""",
        (),
    ),
    "the sequence 's' is not supported": Example(
        "(float[2] x) => (float[2] y) { s = SequenceConstruct(x) y = Neg(s) }", ()
    ),
}


@pytest.mark.parametrize("pattern", REFUSED)
def test_refused_at_load(pattern):
    with pytest.raises(weir.Error, match=pattern):
        weir.Model(REFUSED[pattern].model())


@pytest.mark.parametrize("name", BLOATED)
def test_a_small_file_cannot_take_much_memory(name):
    with pytest.raises(weir.Error, match=r"past the limit on (memory|folding)"):
        weir.Model(BLOATED[name].model())


FAILING = {
    'trip 1: "w" is collected, but has changed its shape': Example(
        loop("(bool c, float[?] w, float[?] w) { w = Concat<axis=0>(v, v) }", outputs="z, y"),
        ({"x": floats(2), "n": ints(3)},),
    ),
    "out of range": Example(
        loop("(bool c, float[?] w) { e = Gather(x, i) w = Add(v, e) }"),
        ({"x": floats(2), "n": ints(5)},),
    ),
    "by trip 15: .*out of range": Example(
        loop("(bool c, float[?] w) { e = Gather(x, i) w = Add(v, e) }"),
        ({"x": floats(2), "n": ints(2**63 - 1)},),
    ),
    "must be a single value": Example(
        """(bool[k] c, float[2] x) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] t) { t = Neg(x) },
                   else_branch = b () => (float[2] t) { t = Abs(x) }> }""",
        ({"c": np.array([YES, NO]), "x": floats(2)},),
    ),
    "differ in length": Example(
        """(float[n] x, float[m] k) => (float[n] y) { y = Scan(x, k) <num_scan_inputs=2,
            body = g (float u, float v) => (float s) { s = Add(u, v) }> }""",
        ({"x": floats(2), "k": floats(3)}, {"x": floats(3), "k": floats(2)}),
    ),
    "negative size": Example(
        "(float[4] x, int64[2] cuts) => (float[?] a, float[?] b) { a, b = Split(x, cuts) }",
        ({"x": floats(4), "cuts": ints([-1, 5])},),
    ),
}


@pytest.mark.parametrize("pattern", FAILING)
def test_a_run_fails(run_on_device, tmp_path, pattern):
    path = tmp_path / "failing.onnx"
    path.write_bytes(FAILING[pattern].model().SerializeToString())
    for feeds in FAILING[pattern].runs:
        with pytest.raises(AssertionError, match=f"exited with 1:\n.*{pattern}"):
            run_on_device(path, feeds)


def test_a_loop_with_no_condition_ignores_its_body_s():
    """So says the specification's table, though ONNX Runtime stops."""
    body = "(bool no, float[?] w) { no = Not(yes) w = Add(v, x) }"
    model = weir.Model(Example(loop(body, 'n, "", x'), ()).model())
    assert model.run({"x": np.ones(1, np.float32), "n": ints(3)})["y"] == [4]


def test_a_function_has_its_own_opset():
    """Before opset 13, Softmax takes all the axes from 1 on."""
    graph = """(float[1,2,2] x) => (float[1,2,2] old, float[1,2,2] new) {
        old = local.F(x) new = Softmax(x) }"""
    example = Example(graph, (), functions=function("F(x) => (y) { y = Softmax(x) }", opset=11))
    outputs = weir.Model(example.model()).run({"x": np.zeros((1, 2, 2), np.float32)})
    assert (outputs["old"] == 0.25).all()
    assert (outputs["new"] == 0.5).all()


if __name__ == "__main__":
    check_examples(sys.argv[1])
