"""Which of an ONNX file's initializers are trained, and how the file is written back."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array, to_array

import weir
from tests.serve.models import from_text, noise
from tests.support import Weir, assert_outputs_match, onnx_runtime_outputs


def floats(*values):
    return np.array(values, np.float32)


def scalar(value):
    return np.array(value, np.float32)


def start(folder, model, **options):
    """The file is gone by the time that the trainer is used."""
    onnx.save(model, folder / "model.onnx")
    trainer = weir.Trainer(folder / "model.onnx", loss="squared-error", lr=0.05, **options)
    (folder / "model.onnx").unlink()
    return trainer


def roles_of(trainer):
    return {weight.name: weight.role for weight in trainer.weights}


def export_and_check(trainer, folder, x, tolerance=1e-5):
    """ONNX Runtime's results for the written model must have the trainer's own loss."""
    trainer.export(folder / "trained")
    onnx.checker.check_model(folder / "trained.onnx")
    y = onnx_runtime_outputs(folder / "trained.onnx", {"x": x})["y"].astype(np.float32)
    labels = noise(*y.shape, seed=9)
    loss = trainer.evaluate({"x": x}, labels).loss
    assert np.mean((y - labels) ** 2) == pytest.approx(loss, rel=tolerance)
    return onnx.load(folder / "trained.onnx")


def test_settings_scalars_and_masks_are_no_weights(tmp_path):
    graph = """g (float[n, 1, 2, 2] x) => (float[n, 4, 1] y) {
        convolved = Conv(x, kernel, lone_bias)
        doubled = Mul(half_scales, two)
        resized = Resize(convolved, , doubled)
        clipped = Clip(resized, low, high)
        raised = Pow(clipped, exponents)
        sizes = Cast<to=7>(float_sizes)
        rows = Reshape(raised, sizes)
        placed = Add(rows, positions)
        masked = Add(placed, mask)
        chances = Softmax(masked)
        scaled = Mul(chances, listed_scalar)
        only_sizes = Shape(template)
        ones = ConstantOfShape<value=float[1] {1}>(only_sizes)
        same = Mul(scaled, ones)
        product = MatMul(same, matrix)
        y = Add(product, output_bias)
    }"""
    weights = {
        "kernel": noise(1, 1, 1, 1),
        "lone_bias": noise(1),
        "positions": noise(4, 4),
        "matrix": noise(4, 1),
        "output_bias": noise(1),
    }
    others = {
        "half_scales": floats(0.5, 0.5, 1, 1),
        "two": scalar(2),
        "low": scalar(-3),
        "high": scalar(3),
        "exponents": floats(2, 2, 2, 2),
        "float_sizes": floats(-1, 4, 4),
        "mask": floats(0, 0, np.finfo(np.float32).min, -np.inf),
        "listed_scalar": floats(0.5),
        "template": noise(4),
        "unused": noise(3),
    }
    with start(tmp_path, from_text(graph, **weights, **others), weight_decay=0.1) as trainer:
        assert roles_of(trainer) == dict.fromkeys(weights, "trained")
        trainer.step({"x": noise(3, 1, 2, 2)}, noise(3, 4, 1))
        written = export_and_check(trainer, tmp_path, noise(2, 1, 2, 2))
    for tensor in written.graph.initializer:
        before = {**weights, **others}[tensor.name]
        assert np.array_equal(to_array(tensor), before) == (tensor.name in others), tensor.name


def test_a_functions_settings_are_no_weights(tmp_path):
    text = """g (float[n, 2] x) => (float[n, 2] y) { y = local.Layer(x, w, exponents) }
        <domain: "local", opset_import: ["" : 18]>
        Layer (a, b, c) => (d) {
            p = Mul(a, b)
            ratio = Constant<value_float=0.5>()
            mode = Constant<value=bool {1}>()
            q = Dropout(p, ratio, mode)
            d = Pow(q, c)
        }"""
    model = from_text(text, w=noise(2), exponents=floats(2, 3))
    model.opset_import.add(domain="local", version=1)
    with start(tmp_path, model) as trainer:
        assert roles_of(trainer) == {"w": "trained"}
        export_and_check(trainer, tmp_path, noise(8, 2))


def test_only_the_weights_elements_change(tmp_path):
    graph = """g (float[n, 3] x, float[3, 2] w) => (float[n, 2] y) {
        p = MatMul(x, w)
        y = Add(p, b)
    }"""
    model = from_text(graph, w=noise(3, 2))
    model.graph.initializer.append(
        onnx.helper.make_tensor("b", onnx.TensorProto.FLOAT, [2], [1, 2])
    )
    model.doc_string = model.graph.doc_string = model.graph.initializer[0].doc_string = "kept"
    model.metadata_props.add(key="author", value="kept")
    with start(tmp_path, model) as trainer:
        assert [port.name for port in trainer.inputs] == ["x"]
        trainer.step({"x": noise(4, 3)}, noise(4, 2))
        written = export_and_check(trainer, tmp_path, noise(4, 3))
        for tensor in model.graph.initializer:
            tensor.ClearField("float_data")
            tensor.raw_data = trainer.weight(tensor.name).tobytes()
    assert written == model


@pytest.mark.parametrize("ir_version", [3, 9])
def test_an_exporters_copies_are_weights_of_their_own(tmp_path, ir_version):
    graph = """g (float[n, 3] x, float[3] ones, float[3] zeros) => (float[n, 3] y) {
        variance = Identity(ones)
        mean = Identity(zeros)
        y = BatchNormalization(x, ones, zeros, mean, variance)
    }"""
    model = from_text(graph, ones=floats(1, 1, 1), zeros=floats(0, 0, 0))
    model.ir_version = ir_version
    x = noise(6, 3)
    with start(tmp_path, model) as trainer:
        trainer.step({"x": x}, noise(6, 3, seed=1))
        np.testing.assert_allclose(trainer.weight("mean"), x.mean(axis=0) / 10, rtol=1e-5)
        written = export_and_check(trainer, tmp_path, x)
    assert [node.op_type for node in written.graph.node] == ["BatchNormalization"]


def test_a_statistic_that_is_also_a_weight_is_refused(tmp_path):
    graph = "g (float[n, 2] x) => (float[n, 2] y) { y = BatchNormalization(x, a, b, b, a) }"
    with pytest.raises(weir.UnsupportedError, match=r"'a'.*optimize=False"):
        start(tmp_path, from_text(graph, a=floats(1, 1), b=floats(0, 0)))


def noted_by_pytorch(gain, modules):
    graph = """g (float[n, 2] x) => (float[n, 2] y) {
        centred = Sub(x, centre)
        once = Mul(centred, gain)
        twice = Mul(once, gain)
        y = Mul(twice, temperature)
    }"""
    model = from_text(graph, centre=noise(2), gain=gain, temperature=scalar(2))
    for name, kind in (("centre", "BUFFER"), ("gain", "PARAMETER"), ("temperature", "PARAMETER")):
        notes = model.graph.value_info.add(name=name).metadata_props
        notes.add(key="pkg.torch.export.graph_signature.InputSpec.kind", value=kind)
    for node, module in zip(model.graph.node[1:3], modules, strict=True):
        node.metadata_props.add(
            key="namespace", value=f": Net/{module}: Gain/{node.output[0]}: mul"
        )
    return model


def test_pytorchs_notes_decide(tmp_path):
    for gain, modules in ((floats(1, 1), "aa"), (floats(1, 2), "ab")):
        with start(tmp_path, noted_by_pytorch(gain, modules)) as trainer:
            assert roles_of(trainer) == {"gain": "trained", "temperature": "trained"}
    with pytest.raises(weir.UnsupportedError, match="'gain': different layers would share it"):
        start(tmp_path, noted_by_pytorch(floats(1, 1), "ab"))


def test_a_file_in_training_mode_comes_out_fit_for_inference(tmp_path):
    graph = """g (float[n, 3] x) => (float[n, 3] y, float[3] next_mean) {
        h, next_mean, next_variance =
            BatchNormalization<training_mode=1, momentum=0.5>(x, scale, shift, mean, variance)
        y, mask = Dropout(h, ratio, mode)
    }"""
    norm = {"scale": noise(3), "shift": noise(3, seed=1), "mean": noise(3, seed=2)}
    model = from_text(
        graph, **norm, variance=floats(1, 2, 3), ratio=scalar(0.5), mode=np.array(True)
    )
    x = noise(40, 3)
    with start(tmp_path, model) as trainer:
        trainer.step({"x": x}, x)
        export_and_check(trainer, tmp_path, x)
        expected = onnx_runtime_outputs(tmp_path / "trained.onnx", {"x": x})
        with weir.Trainer(tmp_path / "trained.onnx") as again:
            assert roles_of(again) == roles_of(trainer)
    np.testing.assert_allclose(expected["next_mean"], (norm["mean"] + x.mean(0)) / 2, rtol=1e-5)
    assert_outputs_match(Weir().run(tmp_path / "trained.onnx", {"x": x}), expected)


def test_each_dropout_has_a_mask_of_its_own_and_gives_it(tmp_path):
    graph = """g (float[n, 500] x) => (float[n, 500] y) {
        p = Mul(x, w)
        once, mask = Dropout(p)
        kept = Cast<to=1>(mask)
        same = Mul(once, kept)
        y = Dropout(same)
    }"""
    ones = np.ones((1, 500), np.float32)
    with start(tmp_path, from_text(graph, w=ones[0])) as trainer:
        trainer.step({"x": ones}, -ones)
        assert 0.19 < np.mean(trainer.gradient("w") != 0) < 0.31


def test_external_data_is_taken_in(tmp_path):
    graph = """g (float[n, 3] x) => (float[n, 2] y) {
        table = Constant<value=float[1] {0}>()
        p = MatMul(x, w)
        q = Add(p, table)
        y = Gather<axis=1>(q, order)
    }"""
    model = from_text(graph, w=noise(3, 2), order=np.array([1, 0]))
    model.graph.node[0].attribute[0].t.CopyFrom(from_array(noise(2), "table"))
    external = {"location": "data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, **external)
    with weir.Trainer(tmp_path / "model.onnx", loss="squared-error") as trainer:
        (tmp_path / "data").unlink()
        trainer.step({"x": noise(4, 3)}, noise(4, 2))
        export_and_check(trainer, tmp_path, noise(4, 3))


def test_16_bit_weights_are_trained_as_float32(tmp_path):
    graph = """g (float16[n, 3] x) => (float16[n, 2] y) {
        turned = Transpose(w)
        p = MatMul(x, turned)
        wide = Cast<to=1>(p)
        narrow = Cast<to=10>(wide)
        y = Mul(narrow, half)
    }"""
    x, w, labels = noise(4, 3).astype(np.float16), noise(2, 3).astype(np.float16), noise(4, 2)
    with start(tmp_path, from_text(graph, w=w, half=np.array(0.5, np.float16))) as trainer:
        trainer.step({"x": x}, labels)
        error = x.astype(float) @ w.T.astype(float) / 2 - labels
        np.testing.assert_allclose(trainer.gradient("w"), error.T @ x / labels.size, atol=1e-6)
        written = export_and_check(trainer, tmp_path, x, tolerance=5e-3)
        expected = trainer.weight("w").astype(np.float16)
        np.testing.assert_array_equal(to_array(written.graph.initializer[0]), expected, strict=True)

        trainer.set_weight("w", np.full((2, 3), 1e6))
        with pytest.raises(weir.FailedError, match=r'"w" has reached 1e.06, which float16 cannot'):
            trainer.export(tmp_path / "trained")
    assert onnx.load(tmp_path / "trained.onnx") == written


def saved_for(rows, middle, **shapes):
    graph = f"g (float[{rows}, 2, 3] x) => (float[{rows}, 6] y) {{ p = Mul(x, w) {middle} }}"
    return from_text(graph, w=noise(2, 3), **{key: np.array(v) for key, v in shapes.items()})


FOLLOWED = {
    "flattened": ("y = Reshape(p, a)", lambda rows: {"a": [rows, -1]}),
    "inferred": ("y = Reshape(p, a)", lambda rows: {"a": [-1, 6]}),
    "merged": (
        "q = Reshape(p, a) y = Reshape(q, b)",
        lambda rows: {"a": [2 * rows, 3], "b": [rows, 6]},
    ),
    "second": (
        "q = Transpose<perm=[1, 0, 2]>(p) r = Reshape(q, a)"
        " s = Transpose<perm=[1, 0, 2, 3]>(r) y = Reshape(s, b)",
        lambda rows: {"a": [2, rows, 3, 1], "b": [rows, 6]},
    ),
}


@pytest.mark.parametrize("saved", [1, 4])
@pytest.mark.parametrize("case", FOLLOWED)
def test_a_fixed_number_of_rows_varies(tmp_path, case, saved):
    middle, shapes = FOLLOWED[case]
    with start(tmp_path, saved_for(saved, middle, **shapes(saved))) as trainer:
        for rows in (3, 8):
            x, labels = noise(rows, 2, 3), noise(rows, 6)
            expected = np.mean(((x * trainer.weight("w")).reshape(rows, 6) - labels) ** 2)
            assert trainer.step({"x": x}, labels).loss == pytest.approx(expected, rel=1e-5)


UNFOLLOWED = {
    "interleaved": (
        "q = Transpose<perm=[1, 0, 2]>(p) r = Reshape(q, a) y = Reshape(r, b)",
        {"a": [-1, 3], "b": [-1, 6]},
    ),
    "unknown rank": ("q = Squeeze(p) y = Reshape(q, a)", {"a": [4, 6]}),
    "expanded": ("q = Expand(p, a) y = Flatten(q)", {"a": [4, 2, 3]}),
}


@pytest.mark.parametrize("case", UNFOLLOWED)
def test_rows_that_cannot_vary_say_what_to_do(tmp_path, case):
    middle, shapes = UNFOLLOWED[case]
    with start(tmp_path, saved_for(4, middle, **shapes)) as trainer:
        with pytest.raises(weir.InvalidArgumentError, match=r"batches of 4 rows.*has 2.*dynamic_"):
            trainer.step({"x": noise(2, 2, 3)}, noise(2, 6))
        assert trainer.step({"x": noise(4, 2, 3)}, noise(4, 6)).step == 1


@pytest.mark.parametrize("shape", [(3,), (3, 1, 1)])
def test_the_loss_sees_a_softmax_that_was_fused_or_reshaped(tmp_path, shape):
    sizes = ", ".join(map(str, shape))
    graph = f"""g (float[n, {sizes}] x) => (float[n, {sizes}] y) {{
        p = Mul(x, half)
        q = Add(p, w)
        y = Softmax(q)
    }}"""
    model = from_text(graph, w=noise(*shape), half=scalar(0.5))
    model.opset_import[0].version = 11
    onnx.save(model, tmp_path / "model.onnx")
    x, labels = noise(4, *shape), np.array([0, 2, 1, 0])
    chances = onnx_runtime_outputs(tmp_path / "model.onnx", {"x": x})["y"][np.arange(4), labels]
    with weir.Trainer(tmp_path / "model.onnx") as trainer:
        assert trainer.step({"x": x}, labels).loss == pytest.approx(-np.log(chances).mean(), 1e-5)


@pytest.mark.training
def test_a_model_past_2_gib_gets_external_data(tmp_path):
    rows, width = 2**21 + 1, 256
    graph = """g (int64[n] x) => (float[n, 2] y) {
        h = Gather(table, x)
        p = MatMul(h, w)
        y = Add(p, b)
    }"""
    model = from_text(graph, w=noise(width, 2), b=noise(2))
    table = model.graph.initializer.add(name="table", dims=[rows, width], data_type=1)
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    with (tmp_path / "table").open("wb") as file:
        file.seek(4 * width * (rows - 2))
        file.write(noise(2, width).tobytes())
    x = np.array([rows - 1, 0, rows - 2])
    with start(tmp_path, model, frozen=["table"]) as trainer:
        (tmp_path / "table").unlink()
        trainer.step({"x": x}, noise(3, 2))
        trainer.export(tmp_path / "trained")
        y = onnx_runtime_outputs(tmp_path / "trained.onnx", {"x": x})["y"]
        assert trainer.evaluate({"x": x}, y).loss < 1e-9 * np.mean(y**2)
    assert (tmp_path / "trained.onnx").stat().st_size < 1024
    (tmp_path / "trained.onnx.data").unlink()
