"""`weir run`: its files, its report, and what it says when something is wrong."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.cli.small_models import dense_inputs, random_floats, save_model, unary_model
from tests.support import assert_matches_onnx_runtime, save_inputs

pytestmark = pytest.mark.sanitized


def copies_model(path, outputs):
    """Gives Relu(x) under each of the names."""
    nodes = [helper.make_node("Relu", ["x"], [name]) for name in outputs]
    return save_model(path, nodes, {"x": ["batch", 4]}, outputs)


@pytest.fixture
def rows(tmp_path):
    np.save(tmp_path / "rows.npy", random_floats(3, 4))
    return tmp_path / "rows.npy"


def test_outputs_match_onnx_runtime(weir, dense):
    options = ["--device=CPU", "--threads=2", "--precision", "fp32"]
    assert_matches_onnx_runtime(weir, dense, dense_inputs(5), *options)


def test_the_report(weir, dense, tmp_path, out):
    arguments = ["run", dense, *save_inputs(tmp_path, dense_inputs(7)), "--output", out]
    assert f"{out}/scores.npy: float32 [7, 5]\n" in weir(*arguments).stdout
    report = json.loads(weir(*arguments, "--batch-size", 3, "--json").stdout)
    assert report.pop("rows_per_second") == pytest.approx(7 / report.pop("seconds"), rel=1e-4)
    assert report == {
        "rows": 7,
        "batches": 3,
        "device": "cpu",
        "outputs": [
            {"name": "scores", "file": f"{out}/scores.npy", "dtype": "float32", "shape": [7, 5]},
            {"name": "total", "file": f"{out}/total.npy", "dtype": "float32", "shape": [7]},
        ],
        "left_at_shutdown": {"handles": 0, "bytes": 0},
    }
    assert sorted(path.name for path in out.iterdir()) == ["scores.npy", "total.npy"]


def test_a_lone_input_needs_no_name_even_if_its_path_has_an_equals_sign(weir, relu, rows, out):
    file = rows.rename(rows.with_name("lr=0.1.npy"))
    assert weir("run", relu, "--input", file, "--output", out).stderr == ""
    np.testing.assert_array_equal(np.load(out / "y.npy"), np.maximum(np.load(file), 0))


def test_names_may_hold_equals_signs_and_follow_one_option(weir, tmp_path, out):
    node = helper.make_node("Sub", ["a", "a=b"], ["y"])
    model = save_model(tmp_path / "m.onnx", [node], {"a": [1], "a=b": [1]}, ["y"])
    _, *first, _, second = save_inputs(tmp_path, {"a=b": np.float32([1]), "a": np.float32([5])})
    weir("run", model, "--input", *first, second, "--output", out)
    assert np.load(out / "y.npy") == [4]


def test_a_model_without_inputs(weir, tmp_path):
    node = helper.make_node("Relu", ["w"], ["y"])
    model = save_model(tmp_path / "m.onnx", [node], {}, ["y"], {"w": random_floats(2, 3)})
    assert_matches_onnx_runtime(weir, model, {})


def test_output_names_become_file_names_inside_the_folder(weir, tmp_path, rows, out):
    model = copies_model(tmp_path / "m.onnx", ["../up", "/a b:0", "größe", "ok-1.x", ".."])
    weir("run", model, "--input", rows, "--output", out)
    written = {str(path.relative_to(out)) for path in out.parent.rglob("*.npy")}
    assert written == {".._up.npy", "_a_b_0.npy", "gr__e.npy", "ok-1.x.npy", "...npy"}


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["a/b", "c", "a:b"], '"a/b".*a_b.npy; rename|"a:b".*a_b.npy; rename'),
        (["n" * 252], "shorter"),
    ],
)
def test_outputs_that_cannot_have_a_file_each(refusal, tmp_path, rows, out, names, pattern):
    model = copies_model(tmp_path / "m.onnx", names)
    assert re.search(pattern, refusal("run", model, "--input", rows, "--output", out))


def test_one_output_that_cannot_be_written_keeps_all_the_old_files(refusal, tmp_path, rows, out):
    model = copies_model(tmp_path / "m.onnx", ["a", "b", "c"])
    (out / "c.npy").mkdir(parents=True)
    (out / "a.npy").write_text("earlier")
    assert "c.npy: Is a directory" in refusal("run", model, "--input", rows, "--output", out)


def test_an_output_folder_that_is_a_file(refusal, relu, rows):
    for folder in (rows, rows / "below"):
        assert "Not a directory" in refusal("run", relu, "--input", rows, "--output", folder)


def test_an_output_may_replace_the_input(weir, relu, tmp_path):
    np.save(tmp_path / "y.npy", values := random_floats(50, 4))
    weir("run", relu, "--input", tmp_path / "y.npy", "--output", tmp_path, "--batch-size", 4)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.maximum(values, 0))


INPUT_LIST = r'"x" \(float32 \[batch, 8\]\), "shift" \(float32 \[batch, 5\]\)'
GOOD = dense_inputs(2)


@pytest.mark.parametrize(
    ("inputs", "pattern"),
    [
        ({"X": GOOD["x"], "shift": GOOD["shift"]}, f'no input named "X".*{INPUT_LIST}'),
        ({"x": GOOD["x"]}, f"missing.*{INPUT_LIST}; add --input shift=FILE.npy"),
        (
            {**GOOD, "x": np.ones((2, 8))},
            r'"x".*float32.*input0.npy holds float64.*astype\(.float32',
        ),
        ({**GOOD, "x": random_floats(2, 7)}, r'"x".*\[batch, 8\].*input0.npy is float32 \[2, 7\]'),
        ({**GOOD, "x": random_floats(8)}, r"\[8\]; add a batch axis"),
        ({**GOOD, "x": random_floats(3, 8)}, r"batch.*3.*2|batch.*2.*3"),
    ],
    ids=["name", "missing", "type", "shape", "rank", "unequal"],
)
def test_a_wrong_input(refusal, dense, tmp_path, out, inputs, pattern):
    message = refusal("run", dense, *save_inputs(tmp_path, inputs), "--output", out)
    assert re.search(pattern, message), message


@pytest.mark.parametrize(
    ("shape", "advice"), [((1, 6, 6, 3), "transpose(0, 3, 1, 2)"), ((5, 3, 6, 6), "--batch-size")]
)
def test_advice_for_images_of_the_wrong_shape(refusal, tmp_path, out, shape, advice):
    model = unary_model(tmp_path / "m.onnx", "Relu", [1, 3, 6, 6])
    inputs = save_inputs(tmp_path, {"x": random_floats(*shape)})
    assert advice in refusal("run", model, *inputs, "--output", out)


def test_inputs_that_are_unnamed_repeated_or_absent(refusal, dense, relu, rows, out):
    assert "--input NAME=" in refusal("run", dense, "--input", rows, "--output", out)
    assert "twice" in refusal("run", relu, "--input", rows, "--input", f"x={rows}", "--output", out)
    absent = rows.with_name("absent.npy")
    assert "absent.npy: cannot open" in refusal("run", relu, "--input", absent, "--output", out)


@pytest.mark.parametrize(
    ("damage", "pattern"),
    [
        (lambda whole: whole[: len(whole) // 2], "truncated|cut"),
        (lambda whole: b"", "empty"),
        (lambda whole: b"\xff" * len(whole), "corrupt|not an ONNX"),
    ],
    ids=["truncated", "empty", "corrupt"],
)
def test_a_damaged_model(refusal, dense, tmp_path, out, damage, pattern):
    dense.write_bytes(damage(dense.read_bytes()))
    message = refusal("run", dense, *save_inputs(tmp_path, GOOD), "--output", out)
    assert re.search(f"dense.onnx.*({pattern})", message), message
    assert re.search("again|export|give the path", message, re.IGNORECASE), message


def test_an_absent_model(refusal, tmp_path):
    assert re.search(
        "absent.onnx.*no such file; check the path", refusal("inspect", tmp_path / "absent.onnx")
    )


def test_all_missing_operators_are_listed_at_once(refusal, tmp_path, rows, out):
    names = ["TfIdfVectorizer", "RandomNormalLike", "Bernoulli"]
    nodes = [helper.make_node(op, ["x"], [op.lower()]) for op in names]
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [3, 4]}, [op.lower() for op in names])
    message = refusal("run", model, "--input", rows, "--output", out)
    assert [op for op in names if op not in message] == []


@pytest.mark.parametrize("route", ["relative", "absolute", "link"])
def test_external_data_cannot_leave_the_models_folder(refusal, tmp_path, rows, out, route):
    folder, outside = tmp_path / "model", tmp_path / "outside.bin"
    folder.mkdir()
    outside.write_bytes(bytes(16))
    (folder / "link.bin").symlink_to(outside)
    node = helper.make_node("Add", ["x", "w"], ["y"])
    path = save_model(folder / "m.onnx", [node], {"x": [3, 4]}, ["y"], {"w": random_floats(4)})
    model = onnx.load(path)
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    location = {"relative": "../outside.bin", "absolute": str(outside), "link": "link.bin"}[route]
    weight.external_data.add(key="location", value=location)
    path.write_bytes(model.SerializeToString())
    message = refusal("run", path, "--input", rows, "--output", out)
    assert location in message
    assert "folder" in message.replace(str(tmp_path), "")


def test_a_gpu_that_no_machine_has(refusal, relu, rows, out):
    message = refusal("run", relu, "--input", rows, "--output", out, "--device", "cuda:63")
    assert re.search("cuda:63.*(cpu|CPU|doctor)", message), message


@pytest.mark.parametrize(("present", "asked"), [(0, "cuda:0"), (2, "cuda:0,cuda:2")])
def test_a_missing_simulated_gpu(refusal, simulated_weir, relu, rows, out, present, asked):
    program = simulated_weir.with_variables(SIMGPU_DEVICES=str(present))
    arguments = ["run", relu, "--input", rows, "--output", out, "--device", asked]
    message = refusal(*arguments, program=program)
    assert re.search(f"{asked[-6:]}.*(cpu|CPU|doctor|cuda:1)", message), message


def test_hostile_names_stay_text(weir, refusal, tmp_path, rows, out):
    hostile = b'\x1b[2J"\\\n\xff\xc2\x9b\xe2\x80\xae\xed\xa0\x80%s\xc3\xa9'
    model = copies_model(tmp_path / "m.onnx", ["Z" * len(hostile)])
    model.write_bytes(model.read_bytes().replace(b"Z" * len(hostile), hostile))
    escaped = r'\x1b[2J"\\x0a\xff\xc2\x9b\xe2\x80\xae\xed\xa0\x80%sé'
    assert escaped in weir("inspect", model).stdout
    for arguments in (["inspect"], ["run", "--input", rows, "--output", out]):
        text = weir(*arguments, model, "--json").stdout
        assert text.isascii()
        assert json.loads(text)["outputs"][0]["name"] == hostile.decode(errors="replace")
    assert r'"a\x1b\x0ab"' in refusal("run", model, "--input", "a\x1b\nb=x", "--output", out)
