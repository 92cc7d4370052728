"""Custom operators written in Python, and plug-ins."""

import pytest
from numpy.testing import assert_array_equal

import weir
from tests.plugins import compile_plugin
from tests.python.small import X, parse
from tests.support import ROOT

MODEL = parse("""g (float[n, 3] x) => (float[n, 3] y, int64[n] best) {
    a = Neg(x)  b, best = test.Op <factor = 2.0> (a)  y = Relu(b) }""")


@pytest.fixture
def register():
    yield weir.register("test.Op")
    weir.unregister("test.Op")


class Scale(weir.Operator):
    outputs = ("scaled", "best")

    def __init__(self, factor):
        self.factor = factor

    def infer(self, x):
        return x, weir.Spec(x.shape[:1], "int64")

    def forward(self, x):
        return x * self.factor, x.argmax(1)


def test_in_a_model_and_by_name(register, device):
    register(Scale)
    model = weir.Model(MODEL, device)
    for x in (X, X[:1], X[:0]):
        outputs = model.run({"x": x})
        assert_array_equal(outputs["y"], (-2 * x).clip(0), strict=True)
        assert_array_equal(outputs["best"], x.argmin(1), strict=True)
    scaled, _ = weir.invoke("test.Op", X, factor=3.0, outputs=2, device=device)
    assert_array_equal(scaled, 3 * X)


def test_a_loaded_model_outlives_the_registration():
    weir.register("test.Op")(Scale)
    with pytest.raises(weir.InvalidArgumentError, match=r"test\.Op"):
        weir.register("test.Op")(Scale)
    model = weir.Model(MODEL)
    weir.unregister("test.Op")
    assert_array_equal(model.run({"x": X})["y"], (-2 * X).clip(0))
    with pytest.raises(weir.UnsupportedError, match=r"test\.Op"):
        weir.Model(MODEL)


def test_attributes_arrive_as_they_were_given_and_arrays_may_be_kept(register, engine):
    given = {"i": 3, "f": 0.5, "s": "é", "b": b"\0\xff", "ints": [1, 2], "floats": [0.25]}
    seen = {}

    @register
    class Spy(weir.Operator):
        def __init__(self, table, **attributes):
            seen.update(attributes=attributes, table=table)

        def forward(self, x):
            seen["x"] = x
            return x

    weir.invoke("test.Op", X, table=X.T, engine=engine, **given).wait()
    engine.close()
    assert seen["attributes"] == given
    assert_array_equal(seen["table"], X.T, strict=True)
    assert_array_equal(seen["x"], X, strict=True)


@pytest.mark.parametrize(
    ("method", "body", "message"),
    [
        ("__init__", lambda self: None, "TypeError.*factor"),
        ("infer", lambda self, x: x, "infer gave 1 results"),
        ("infer", lambda self, x: [x, ((2,), "complex64")], "complex64"),
        ("forward", lambda self, x: {}["key"], r"KeyError: 'key' \(test_operators\.py, line"),
        (
            "forward",
            lambda self, x: (x, x),
            r'float32\[2, 3\] for "best", but infer said int64\[2\]',
        ),
    ],
)
def test_a_mistake_is_an_error_that_says_where(register, method, body, message):
    register(type("Broken", (Scale,), {method: body}))
    with pytest.raises(weir.Error, match=message):
        weir.Model(MODEL).run({"x": X})


def test_a_plug_in(tmp_path):
    weir.load_plugin(
        compile_plugin(tmp_path, (ROOT / "api/examples/quantize_plugin.c").read_text())
    )
    assert_array_equal(weir.invoke("com.example.Quantize", X + 0.4, step=1.0), X)
    with pytest.raises(weir.Error, match=r"absent\.so"):
        weir.load_plugin(tmp_path / "absent.so")
