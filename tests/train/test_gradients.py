"""Each gradient rule, against central differences of ONNX's reference evaluator in float64.

A case's operands are weights, so the trainer gives the gradient of every one. test_elsewhere.py
runs these again on the simulated GPU.
"""

import math
import os
import re

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import weir
from tests.serve.models import from_text

DEVICE = os.environ.get("WEIR_TEST_DEVICE", "cpu")
STEP = 1e-6
TOLERANCE = 2e-4  # Of the gradient's length, along a direction of length 1.


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


class Between:
    """A weight with elements from `low` to `high`. A bare shape has them from -2 to 2."""

    def __init__(self, low, high, *shape):
        self.low, self.high, self.shape = low, high, shape


class Exactly:
    """A weight with these very elements."""

    def __init__(self, *values):
        self.values = floats(*values)


def case(body, **operands):
    text = body if re.search(r"\bf\b", body) else f"f = {body}"
    return pytest.param(text, operands, id=" ".join(body.split())[:70])


ANYWHERE = """Relu LeakyRelu<alpha=0.2> Sigmoid HardSigmoid HardSwish Gelu Gelu<approximate="tanh">
    Tanh Erf Exp Sin Cos Atan Sinh Cosh Asinh Neg Abs Softplus Softsign Elu Selu Celu Mish
    Identity"""
GELU = """h = Constant<value=double {0.5}>() k = Sqrt(h) s = Mul(a, k) e = Erf(s)
    half = Mul(a, h) t = Mul(half, e) f = Add(half, t)"""
IMAGE = (2, 4, 7, 6)
CASES = [
    *(case(f"{op}(a)", a=(3, 19)) for op in ANYWHERE.split()),
    *(case(f"{op}(a)", a=Between(1.2, 3, 3, 5)) for op in ("Log", "Sqrt", "Reciprocal", "Acosh")),
    *(case(f"{op}(a)", a=Between(-0.8, 0.8, 3, 5)) for op in ("Asin", "Acos", "Atanh", "Tan")),
    *(case(f"s = {op}(a) f = Mul(s, a)", a=(3, 5)) for op in ("Floor", "Ceil", "Round", "Sign")),
    case("s = Sigmoid(a) f = Mul(a, s)", a=(3, 19)),
    case("Clip(a, low, high)", a=(3, 19), low=np.float32(-1), high=np.float32(0.5)),
    case("w = Cast<to=11>(a) s = Mul(w, w) f = CastLike(s, a)", a=(3, 5)),
    *(case(f"{op}(a, b)", a=(2, 1, 5), b=(3, 1)) for op in ("Add", "Sub", "Mul", "Min", "Max")),
    case("PRelu(a, b)", a=(2, 3, 5), b=(3, 1)),
    case("Div(a, b)", a=(2, 1, 5), b=Between(1, 2, 3, 1)),
    case("Mod<fmod=1>(a, b)", a=Between(-9, 9, 3, 5), b=Between(1, 2, 5)),
    case("e = MatMul(b, c) f = Pow(a, e)", a=Between(0.5, 2, 3, 5), b=(3, 2), c=(2, 1)),
    case("Pow(a, three)", a=Exactly(-1.5, 0, 2), three=np.int64(3)),
    case("c = Less(a, b) s = Mul(a, a) f = Where(c, s, b)", a=(3, 5), b=(5,)),
    case("p = Mul(a, a) q = Add(p, a) f = Mul(q, p)", a=(3, 5)),
    case("Add(a, b)", a=(3, 5), b=(3, 5)),
    *(
        case(f"Reduce{kind}<keepdims={keep}>(a, axes)", a=(2, 3, 4), axes=ints(0, -1))
        for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L2", "LogSumExp")
        for keep in (0, 1)
    ),
    case("ReduceProd(a)", a=Exactly(2, 0, 3)),
    case("CumSum<exclusive=1>(a, axis)", a=(3, 4), axis=np.int64(1)),
    case("CumSum<reverse=1>(a, axis)", a=(3, 4), axis=np.int64(0)),
    *(case(f"{op}<axis={n}>(a)", a=(2, 3, 19)) for op in ("Softmax", "LogSoftmax") for n in (1, 2)),
    case("s = Mul(a, k) m = Add(s, b) f = Softmax(m)", a=(2, 3, 5), b=(3, 5), k=np.float32(0.4)),
    case("LayerNormalization(a, b, c)", a=(2, 3, 19), b=(19,), c=(19,)),
    case("LayerNormalization<axis=1>(a, b)", a=(2, 3, 5), b=(3, 5)),
    case("InstanceNormalization(a, b, c)", a=IMAGE, b=(4,), c=(4,)),
    *(
        case(
            "f, m, v = BatchNormalization<training_mode=1>(a, b, c, mean, variance)",
            a=shape,
            b=(4,),
            c=(4,),
            mean=np.zeros(4, np.float32),
            variance=np.ones(4, np.float32),
        )
        for shape in (IMAGE, (6, 4), (3, 4, 5))
    ),
    case("MatMul(a, b)", a=(5, 7), b=(7, 3)),
    case("MatMul(a, c)", a=(2, 3, 5, 7), c=(7, 3)),
    case("MatMul(a, d)", a=(2, 1, 5, 7), d=(3, 7, 4)),
    case("MatMul(u, b)", u=(7,), b=(2, 7, 3)),
    case("t = Transpose<perm=[0, 2, 1]>(b) f = MatMul(a, t)", a=(2, 5, 7), b=(2, 3, 7)),
    case("Gemm<transB=1>(a, b, c)", a=(5, 7), b=(3, 7), c=(3,)),
    case("Gemm<transA=1, alpha=0.5, beta=2.0>(a, b, c)", a=(7, 5), b=(7, 3), c=(5, 1)),
    case('Einsum<equation="bij,jk->bki">(a, b)', a=(2, 3, 4), b=(4, 5)),
    case("Conv<pads=[1, 1, 1, 1]>(a, b, c)", a=IMAGE, b=(5, 4, 3, 3), c=(5,)),
    case("Conv<strides=[2, 3], pads=[0, 1, 2, 0]>(a, b)", a=IMAGE, b=(5, 4, 3, 2)),
    case("Conv<group=2, dilations=[2, 1]>(a, b)", a=IMAGE, b=(6, 2, 2, 3)),
    case("Conv<group=4, pads=[1, 1, 1, 1]>(a, b)", a=IMAGE, b=(4, 1, 3, 3)),
    case("Conv<strides=[2]>(a, b)", a=(2, 3, 9), b=(4, 3, 3)),
    case("Conv(a, b)", a=(1, 2, 3, 4, 3), b=(3, 2, 2, 2, 2)),
    case("c = Conv(a, b) s = Add(c, a) f = Relu(s)", a=IMAGE, b=(4, 4, 1, 1)),
    case(
        "ConvTranspose<strides=[2, 2], pads=[1, 0, 0, 1], output_padding=[1, 0]>(a, b, c)",
        a=(2, 3, 3, 4),
        b=(3, 2, 3, 2),
        c=(2,),
    ),
    case("MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(a)", a=IMAGE),
    case("MaxPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(a)", a=IMAGE),
    *(
        case(
            f"AveragePool<count_include_pad={n}, kernel_shape=[3, 2], pads=[1, 0, 1, 1]>(a)",
            a=IMAGE,
        )
        for n in (0, 1)
    ),
    case("GlobalAveragePool(a)", a=IMAGE),
    case("t = Transpose<perm=[2, 0, 1]>(a) f = Reshape(t, to)", a=(2, 3, 4), to=ints(8, 3)),
    case("u = Unsqueeze(a, at) f = Expand(u, to)", a=(3, 1), at=ints(1), to=ints(2, 3, 4, 5)),
    case("Slice(a, s, e)", a=(4, 5), s=ints(1, -3), e=ints(3, 99)),
    case(
        "Slice(a, s, e, at, by)",
        a=(4, 7),
        s=ints(-1, 1),
        e=ints(-9, 4),
        at=ints(1, 0),
        by=ints(-2, 2),
    ),
    case("Concat<axis=-1>(a, b, a)", a=(3, 2), b=(3, 4)),
    case("p, q = Split<axis=1, num_outputs=2>(a) f = Mul(p, q)", a=(3, 4)),
    case("Tile(a, times)", a=(2, 3), times=ints(2, 2)),
    case("Trilu(a)", a=(4, 4)),
    case("Gather(a, at)", a=(5, 3), at=ints(4, 0, 4, -1).reshape(2, 2)),
    case("Gather<axis=1>(a, at)", a=(2, 5, 3), at=np.int64(3)),
    case("GatherElements<axis=1>(a, at)", a=(2, 3), at=ints(2, 2, 0, 1).reshape(2, 2)),
    case("GatherND(a, at)", a=(2, 3, 4), at=ints(1, 2, 0, 0, 1, 2).reshape(3, 2)),
    case("ScatterND(a, at, b)", a=(4, 3), at=ints(3, 1).reshape(2, 1), b=(2, 3)),
    case('ScatterND<reduction="add">(a, at, b)', a=(4, 3), at=ints(1, 1).reshape(2, 1), b=(2, 3)),
    case("f, at = TopK(a, k)", a=(3, 6), k=ints(2)),
    case("Pad(a, pads)", a=(3, 4), pads=ints(1, 0, 2, 3)),
    *(
        case(f'Pad<mode="{m}">(a, pads)', a=(3, 4), pads=ints(1, 2, 2, 3))
        for m in ("reflect", "edge")
    ),
    *(
        case(f'Resize<mode="{mode}">(a, "", by)', a=(1, 2, 3, 4), by=floats(1, 1, 2, 1.5))
        for mode in ("nearest", "linear", "cubic")
    ),
    case('Resize<mode="linear">(a, "", "", to)', a=(1, 2, 5, 4), to=ints(1, 2, 3, 7)),
]


def draw(random, operand):
    if isinstance(operand, Exactly):
        return operand.values
    operand = operand if isinstance(operand, Between) else Between(-2, 2, *operand)
    return random.uniform(operand.low, operand.high, operand.shape).astype(np.float32)


def model_of(body, constants):
    """Each row of y is all of `f` times that row of x."""
    text = f"g (float[n, 1] x) => (float[n, m] y) {{ {body}\n r = Reshape(f, row) y = Mul(x, r) }}"
    model = from_text(text, row=ints(1, -1), **{n: np.asarray(c) for n, c in constants.items()})
    model.opset_import[0].version = 20
    return model


class Erf(OpRun):
    """The evaluator's own rounds to float32."""

    def _run(self, x):
        return (np.vectorize(math.erf)(x),)


def widened(array):
    return array.astype(np.float64) if array.dtype == np.float32 else array


@pytest.mark.parametrize(("body", "operands"), CASES)
def test_a_gradient_is_the_slope_of_the_loss(tmp_path, body, operands):
    random = np.random.default_rng(7)
    fixed = {n: o for n, o in operands.items() if isinstance(o, np.ndarray | np.generic)}
    weights = {n: draw(random, o) for n, o in operands.items() if n not in fixed}
    onnx.save(model_of(body, fixed | weights), tmp_path / "model.onnx")

    # Its Gelu would not take that Erf.
    spelled = body.replace("f = Gelu(a)", GELU)
    wide = model_of(spelled, {name: widened(constant) for name, constant in fixed.items()})
    oracle = ReferenceEvaluator(wide, new_ops=[Erf])
    x = floats(1, -0.5).reshape(2, 1)
    exact = {"x": widened(x)} | {name: widened(w) for name, w in weights.items()}
    labels = random.standard_normal(oracle.run(None, exact)[0].shape).astype(np.float32)

    def loss(changes):
        return np.mean((oracle.run(None, exact | changes)[0] - labels) ** 2)

    with weir.Trainer(
        tmp_path / "model.onnx", device=DEVICE, loss="squared-error", lr=0
    ) as trainer:
        assert trainer.step({"x": x}, labels).loss == pytest.approx(loss({}), rel=1e-4)
        gradients = {name: trainer.gradient(name) for name in weights}

    for name, gradient in gradients.items():
        length = float(np.linalg.norm(gradient))
        assert length > 0, name
        # Along the gradient itself, which checks its length, and along two directions at random.
        for direction in (widened(gradient), *random.standard_normal((2, *gradient.shape))):
            unit = direction / np.linalg.norm(direction)
            rise = loss({name: exact[name] + STEP * unit}) - loss({name: exact[name] - STEP * unit})
            assert np.sum(gradient * unit) == pytest.approx(
                rise / (2 * STEP), abs=TOLERANCE * length
            ), name


@pytest.mark.parametrize(
    ("body", "operands", "complaint"),
    [
        (
            'f = ScatterND<reduction="mul">(a, at, a)',
            {"at": ints(1, 0).reshape(2, 1)},
            "multiplies",
        ),
        ("f = Det(a)", {}, r"\(determinant\): there is no gradient"),
        ("at = NonZero(a) t = Transpose(at) f = GatherND(a, t)", {}, "depends on data"),
    ],
)
def test_what_has_no_gradient_is_refused_by_name(tmp_path, body, operands, complaint):
    onnx.save(
        model_of(body, operands | {"a": np.eye(2, dtype=np.float32)}), tmp_path / "model.onnx"
    )
    rows = np.ones((1, 1 if "Det" in body else 4), np.float32)
    with (
        weir.Trainer(tmp_path / "model.onnx", device=DEVICE, loss="squared-error", lr=0) as trainer,
        pytest.raises(weir.Error, match=complaint),
    ):
        trainer.step({"x": np.ones((1, 1), np.float32)}, rows)
