"""Loading and running models, and their futures."""

import asyncio
import concurrent.futures
import json
import threading

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import weir
from tests.python.small import PATIENCE, RELU, TWO_OUTPUTS, X, held, parse
from weir import onnx_backend

B = np.float32([10, 20, 30])


def test_a_model_loads_from_a_path_bytes_or_a_proto(device, tmp_path):
    path = tmp_path / "modèle.onnx"
    onnx.save(TWO_OUTPUTS, path)
    for source in (path, str(path), path.read_bytes(), TWO_OUTPUTS):
        model = weir.Model(source, device=device, threads=2)
        outputs = model.run({"b": B, "x": X})
        assert list(outputs) == ["sum", "relu"]
        assert_array_equal(outputs["sum"], X + B, strict=True)
        assert_array_equal(outputs["relu"], X.clip(0), strict=True)
    ports = [(port.name, port.dtype, port.shape) for port in model.inputs]
    assert ports == [("x", np.float32, ("n", 3)), ("b", np.float32, (3,))]


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(weir.FileError, match=r"absent\.onnx: there is no such file"):
        weir.Model(tmp_path / "absent.onnx")
    with pytest.raises(TypeError, match="not int"):
        weir.Model(3)
    with pytest.raises(weir.InvalidArgumentError, match="tpu"):
        weir.Model(RELU, "tpu")
    with pytest.raises(weir.CorruptError, match="zip archive"):
        weir.Model(b"PK\3\4" + bytes(100))
    whole = TWO_OUTPUTS.SerializeToString()
    for length in range(len(whole) - len(b"test") - 6):  # Up to the unused opset at its end.
        with pytest.raises(weir.CorruptError):
            weir.Model(whole[:length])


def test_a_model_in_memory_reads_no_file():
    model = parse("g (float[1] x) => (float[1] y) <float[1] w = {1}> { y = Add(x, w) }")
    weight = model.graph.initializer[0]
    weight.ClearField("float_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="pyproject.toml")
    with pytest.raises(weir.UnsupportedError, match="external data"):
        weir.Model(model)


@pytest.mark.parametrize("rows", [0, 2, 3000], ids=["empty", "copied", "borrowed"])
def test_an_input_may_have_any_layout(device, rows):
    model = weir.Model(RELU, device)
    x = np.random.default_rng(rows).standard_normal((rows, 4), np.float32)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    other_engine = weir.tensor(x, device=device, engine=weir.Engine(1))
    layouts = [x, x.T, x[::-1, ::2], np.broadcast_to(x[:, :1], x.shape), x.astype(">f4"), unaligned]
    for given in [*layouts, weir.tensor(x, device=device).T, other_engine]:
        want = np.float32(np.asarray(given).clip(0))
        assert_array_equal(model.run({"x": given})["y"], want, strict=True)
        assert_array_equal(model.submit({"x": given}).result()["y"], want, strict=True)


def test_pythons_numbers_take_the_inputs_type_but_are_never_cut():
    assert_array_equal(
        weir.Model(RELU).run({"x": [[1, -2.5]]})["y"], np.float32([[1, 0]]), strict=True
    )
    model = weir.Model(parse("g (int8 x) => (int8 y) { y = Identity(x) }"))
    assert_array_equal(model.run({"x": 5})["y"], np.int8(5), strict=True)
    with pytest.raises(weir.InvalidArgumentError, match=r"float64.*int8"):
        model.run({"x": 1.5})
    with pytest.raises(OverflowError):
        model.run({"x": 300})


def test_bfloat16(device):
    model = weir.Model(
        parse("g (bfloat16[2, 3] x) => (bfloat16[3, 2] y) { y = Transpose(x) }"), device
    )
    x = X.astype(ml_dtypes.bfloat16)
    assert_array_equal(model.run({"x": x})["y"], x.T, strict=True)


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({"x": X}, ValueError, 'input "b" is missing'),
        ({"x": X, "bias": B}, ValueError, r'no input "bias"; it takes "x" float32\[n,3\]'),
        ({"x": np.float64(X), "b": B}, ValueError, "is float64.*convert it to float32"),
        ({"x": X.T, "b": B}, ValueError, r"is float32\[3,2\], but the model takes float32\[n,3\]"),
        ({"x": np.complex64(X), "b": B}, weir.UnsupportedError, 'input "x": the type complex64'),
        ({"x": np.zeros((1,) * 9, "f"), "b": B}, weir.UnsupportedError, 'input "x".*8 axes'),
        ({"x": None, "b": B}, TypeError, 'input "x" must be an array or a tensor, not NoneType'),
        ({0: X}, TypeError, "must be a str"),
        ([X, B], TypeError, r"a dict with the keys \['x', 'b'\]"),
    ],
)
def test_wrong_inputs_are_explained(inputs, error, message):
    model = weir.Model(TWO_OUTPUTS)
    for call in (model.run, model.submit):
        with pytest.raises(error, match=message):
            call(inputs)


def test_a_failure_of_the_run_reaches_the_caller_and_the_model_goes_on(device):
    graph = "g (float[3] x, int64 i) => (float y) { y = Gather(x, i) }"
    model = weir.Model(parse(graph), device)
    with pytest.raises(weir.Error, match="index"):
        model.run({"x": B, "i": 3})
    assert "index" in str(model.submit({"x": B, "i": 3}).exception())
    assert model.run({"x": B, "i": 2})["y"] == 30


def test_kept_outputs_stay_on_the_device_and_feed_the_next_run(device):
    model, x = weir.Model(TWO_OUTPUTS, device), X
    for step in range(4):
        inputs = {"x": x, "b": B}
        outputs = (
            model.submit(inputs, keep=["sum"]).result()
            if step % 2
            else model.run(inputs, keep=["sum"])
        )
        x = outputs["sum"]
        assert (type(x), x.device, type(outputs["relu"])) == (weir.Tensor, device, np.ndarray)
    assert_array_equal(x.numpy(), X + 4 * B)
    with pytest.raises(weir.InvalidArgumentError, match=r"cannot keep \['total'\]"):
        model.run(inputs, keep=["total"])


def test_threads_share_a_model(device):
    model = weir.Model(RELU, device)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: model.run({"x": X * k})["y"], range(40)))
    assert_array_equal(results, [(X * k).clip(0) for k in range(40)])


def test_submit_copies_arrays_and_its_futures_work_with_concurrent_futures(device):
    model, x, futures = weir.Model(RELU, device), np.empty((3000, 4), np.float32), {}
    for k in range(8):
        x[:] = k
        futures[model.submit({"x": x})] = k
    ended = list(concurrent.futures.as_completed(futures, PATIENCE))
    assert len(ended) == 8
    assert all((future.result()["y"] == futures[future]).all() for future in ended)


def test_submit_copies_another_library_s_host_tensor(device):
    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    model, x, gate = weir.Model(RELU, device), np.ones((3, 4), np.float32), weir.tensor(X)
    with held(gate):
        blockers = [model.submit({"x": gate}) for _ in range(64)]  # One for every slot.
        future = model.submit({"x": Foreign()})
        x[:] = 2
    assert (future.result(PATIENCE)["y"] == 1).all()
    concurrent.futures.wait(blockers, PATIENCE)


def test_asyncio(device):
    model, x = weir.Model(RELU, device), weir.tensor(X)

    async def main():
        with held(x):
            late, dropped = model.submit({"x": x}), model.submit({"x": x})
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(dropped, 0.01)
        return await asyncio.gather(late, model.submit({"x": -X})), dropped

    (first, second), dropped = asyncio.run(main())
    assert dropped.cancelled()
    assert_array_equal(first["y"] - second["y"], X)


def test_a_cancelled_run_never_executes(engine):
    model, x = weir.Model(RELU, engine=engine), weir.tensor(X, engine=engine)
    with held(x):
        future = model.submit({"x": x})
        with pytest.raises(TimeoutError, match="holder"):
            future.result(0.01)
        threading.Timer(0.01, future.cancel).start()
        with pytest.raises(concurrent.futures.CancelledError):
            future.result()
        assert concurrent.futures.wait([future], PATIENCE).done == {future}
    with pytest.raises(weir.CancelledError, match="before it started"):
        engine.wait()


def test_a_callback_may_wait_for_another_future():
    model, x, seen = weir.Model(RELU), weir.tensor(X), concurrent.futures.Future()
    with held(x):
        first = model.submit({"x": x})
        first.add_done_callback(lambda _: seen.set_result(model.submit({"x": -X}).result()))
    assert_array_equal(seen.result(PATIENCE)["y"], (-X).clip(0))


def test_results_outlive_a_closed_engine(device):
    with weir.Engine(1) as engine:
        model = weir.Model(RELU, device, engine=engine)
        array, futures = model.run({"x": X})["y"], [model.submit({"x": X}) for _ in range(20)]
    for result in [array, *(future.result(0)["y"] for future in futures)]:
        assert_array_equal(result, X.clip(0))
    with pytest.raises(weir.ClosedError):
        model.run({"x": X})


def test_runs_leave_nothing_behind(engine):
    model, x = weir.Model(RELU, engine=engine), np.ones((3000, 4), np.float32)
    for _ in range(20):
        model.run({"x": x}, keep=["y"])
        with pytest.raises(weir.InvalidArgumentError):
            model.run({"x": x, "z": X})
    del model
    assert engine.close() == (0, 0)


def test_mxnet_files(device, tmp_path):
    nodes = [
        {"op": "null", "name": "data", "inputs": []},
        {"op": "relu", "name": "first", "inputs": [[0, 0, 0]]},
        {"op": "negative", "name": "last", "inputs": [[1, 0, 0]]},
    ]
    symbol = tmp_path / "net-symbol.json"
    symbol.write_text(json.dumps({"nodes": nodes, "arg_nodes": [0], "heads": [[2, 0, 0]]}))
    model = weir.Model.from_mxnet(symbol, None, {"data": (1, 3)}, device=device)
    assert_array_equal(model.run({"data": X})["last_output"], -X.clip(0))
    example = {"data": weir.Spec((1, 3), "float32")}
    inner = weir.Model.from_mxnet(symbol, None, example, outputs=["first_output"])
    assert_array_equal(inner.run({"data": X})["first_output"], X.clip(0))
    with pytest.raises(weir.FileError, match=r"absent\.params"):
        weir.Model.from_mxnet(symbol, tmp_path / "absent.params", example)


def test_onnx_backend(device):
    assert onnx_backend.supports_device(device.upper())
    assert not onnx_backend.supports_device("CUDA:63")
    outputs = onnx_backend.run_model(TWO_OUTPUTS, [X, B], device.upper())
    assert_array_equal(outputs[0], X + B)
    assert_array_equal(outputs["relu"], X.clip(0))
    clip = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    (y,) = onnx_backend.run_node(clip, [X, np.float32(2)], device)
    assert_array_equal(y, X.clip(None, 2))
    assert onnx_backend.is_compatible(RELU)
    assert not onnx_backend.is_compatible(parse("g (float x) => (float y) { y = test.Absent(x) }"))
    with pytest.raises(ValueError, match="1 inputs were given"):
        onnx_backend.run_model(TWO_OUTPUTS, [X])
