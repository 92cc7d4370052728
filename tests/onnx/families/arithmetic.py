from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from tests.onnx.cases import Case, Family, Fixed, case, int64s, scalar


class Arithmetic(Family):
    def unary(self) -> Iterator[Case]:
        x = self.floats(3, 17)
        types = {
            7: "Abs Ceil Cos Elu Exp Floor HardSigmoid Identity LeakyRelu Neg Relu Selu Sigmoid "
            "Sin Softplus Softsign Tanh",
            9: "Erf",
            10: "ThresholdedRelu",
            12: "Celu",
            14: "HardSwish",
            18: "Mish",
            20: "Gelu",
        }
        for since, names in types.items():
            for name in names.split() if self.opset >= since else ():
                yield case(name, x)
                if name in ("Celu", "Elu", "LeakyRelu", "ThresholdedRelu"):
                    yield case(name, x, alpha=0.7)
        for name in ("Log", "Reciprocal", "Sqrt"):
            yield case(name, self.positive(3, 17))
        yield case("HardSigmoid", x, alpha=0.4, beta=0.3)
        yield case("Selu", x, alpha=2.0, gamma=3.0)
        yield case("Softplus", x * 100)
        yield case("Not", self.flags(3, 5))
        yield case("Abs", self.integers(7, dtype=np.int32))
        if self.opset >= 9:
            yield case("IsNaN", np.array([1, np.nan, np.inf], np.float32))
        if self.opset >= 20:
            yield case("Gelu", x, approximate="tanh")
        if self.opset == 24:  # ONNX Runtime has it in no later one.
            yield case("Swish", x)
            yield case("Swish", x, alpha=0.7)
        if self.opset < 11:
            yield case("Clip", x, min=-1.0, max=2.0)
            yield case("Clip", x, max=0.5)
        else:
            yield case("Clip", x, Fixed(scalar(-1)), Fixed(scalar(2)))
            yield case("Clip", x, None, Fixed(scalar(0.5)))
            yield case("Clip", x, scalar(2), scalar(1))
        if self.opset >= 12:
            yield case("Clip", self.integers(9), Fixed(scalar(-1, np.int64)))
        for to in (TensorProto.INT32, TensorProto.BOOL, TensorProto.FLOAT16, TensorProto.FLOAT):
            yield case("Cast", x, to=to)
        if self.opset >= 15:
            yield case("CastLike", self.integers(5), x)

    def binary(self) -> Iterator[Case]:
        a, b, c = self.floats(2, 1, 5), self.floats(3, 1), self.floats(5)
        whole = self.integers(4, 6), self.integers(6)
        for name in ("Add", "Sub", "Mul", "Div"):
            yield case(name, a, b)
            yield case(name, *whole)
        yield case("Pow", self.positive(2, 5), c)
        yield case("PRelu", self.floats(2, 3, 5), b)
        for name in ("And", "Or", "Xor"):
            yield case(name, self.flags(4, 6), self.flags(6))
        yield case("Equal", *whole)
        orders = ["Less", "Greater"] + ["LessOrEqual", "GreaterOrEqual"] * (self.opset >= 12)
        for name in orders:
            yield case(name, *(side.astype(np.float32) for side in whole))
        for name in ("Sum", "Mean", "Min", "Max"):
            yield case(name, a)
            yield case(name, a, b, c) if self.opset >= 8 else case(name, a, a * a, -a)
        if self.opset >= 9:
            yield case("Where", self.flags(3, 5), a, b)
        if self.opset >= 10:
            yield case("Mod", *whole)
            yield case("Mod", *whole, fmod=1)
            yield case("Mod", a, b, fmod=1)
        if self.opset >= 12:
            yield case("Pow", a, scalar(3, np.int64))

    def reductions(self) -> Iterator[Case]:
        kinds = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
        for kind in kinds.split():
            name, since = f"Reduce{kind}", 13 if kind == "Sum" else 18
            x = self.positive(2, 3, 4) if kind == "LogSum" else self.floats(2, 3, 4)
            yield case(name, x)
            yield case(name, x, keepdims=0)
            yield self.moved(since, name, x, "axes", [1])
            yield self.moved(since, name, x, "axes", [-1, 0], keepdims=0)
            if self.opset >= since:
                yield case(name, x, int64s(), noop_with_empty_axes=1)
        yield case("ReduceLogSumExp", self.floats(9) * 1000)
        yield case("ReduceSum", self.integers(3, 4, dtype=np.int32))
        if self.opset >= 20:
            yield case("ReduceMax", self.flags(9, 2), int64s(1))
            yield case("ReduceMin", self.flags(9, 2), int64s(1))
