from collections.abc import Iterator
from itertools import product

import numpy as np
from onnx import TensorProto

from tests.onnx.cases import Case, Family, Fixed, ShapeOf, case, int64s, scalar


class Arithmetic(Family):
    def unary(self) -> Iterator[Case]:
        x, odd = self.floats(3, 17), np.array([1, np.nan, np.inf, -np.inf], np.float32)
        types = {
            7: "Abs Ceil Cos Elu Exp Floor HardSigmoid Identity LeakyRelu Neg Relu Selu Sigmoid "
            "Sin Softplus Softsign Tanh Atan",
            9: "Asinh Cosh Erf Shrink Sign Sinh",
            10: "ThresholdedRelu",
            11: "Round",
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
        for name in ["Acos", "Asin", "Tan"] + ["Atanh"] * (self.opset >= 9):
            yield case(name, self.floats(3, 17, low=-0.99, high=0.99))
        yield case("HardSigmoid", x, alpha=0.4, beta=0.3)
        yield case("Selu", x, alpha=2.0, gamma=3.0)
        yield case("Softplus", x * 100)
        yield case("Not", self.flags(3, 5))
        yield case("Abs", self.integers(7, dtype=np.int32))
        if self.opset >= 9:
            yield case("IsNaN", odd)
            yield case("Acosh", self.floats(3, 17, low=1))
            yield case("Sign", self.integers(9))
            yield case("Shrink", x, lambd=1.5, bias=-0.25)
            yield case("Shrink", self.integers(20, dtype=np.int8), lambd=2.0, bias=1.5)
            yield case("Shrink", self.integers(20), lambd=1.5, bias=2.0)
        if self.opset >= 10:
            for negative, positive in product((0, 1), repeat=2):
                yield case("IsInf", odd, detect_negative=negative, detect_positive=positive)
        if self.opset >= 11:
            yield case("Round", np.arange(-4, 4, 0.25, dtype=np.float32))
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

    def bits(self) -> Iterator[Case]:
        a, b = self.integers(4, 6, dtype=np.int32), self.integers(6, dtype=np.int32)
        for direction in ("LEFT", "RIGHT") if self.opset >= 11 else ():
            counts = np.arange(0, 30, 5, dtype=np.uint32)
            yield case("BitShift", a.view(np.uint32), counts, direction=direction)
        if self.opset >= 18:
            yield case("BitwiseNot", a)
            for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
                yield case(name, a, b)
        if self.opset >= 26:
            bits = np.array([0x3F800000, -0x40000000], np.int32)
            yield case("BitCast", bits, to=TensorProto.FLOAT).giving(np.array([1, -2], np.float32))
            flags = np.array([0, 1, 2], np.uint8)
            yield case("BitCast", flags, to=TensorProto.BOOL).giving(flags != 0)

    def ranks(self) -> Iterator[Case]:
        tied = self.integers(3, 4, 37).astype(np.float32)
        for name in ("ArgMax", "ArgMin"):
            yield case(name, tied)
            yield case(name, tied, axis=2, keepdims=0)
            for axis in (1, -1) if self.opset >= 12 else ():
                yield case(name, tied, axis=axis, select_last_index=1)
        yield case("Hardmax", tied)
        yield case("Hardmax", tied, axis=0)
        if self.opset < 10:
            yield case("TopK", tied, k=3, outputs=2)
        else:
            yield case("TopK", tied, int64s(5), outputs=2)
            yield case("TopK", tied, int64s(0), outputs=2)
            yield case("TopK", tied, np.array([4]), axis=1, outputs=2).only_in_models()
        if self.opset >= 11:
            yield case("TopK", self.integers(2, 50), int64s(9), largest=0, outputs=2)

    def determinants(self) -> Iterator[Case]:
        if self.opset >= 11:
            yield case("Det", self.floats(2, 3, 5, 5))
            yield case("Det", np.array([[[0, 1], [0, 2]], [[0, 1], [2, 3]]], np.float32))

    def running_totals(self) -> Iterator[Case]:
        x = self.floats(3, 4, 5)
        names = ["CumSum"] * (self.opset >= 11) + ["CumProd"] * (self.opset >= 26)
        for name, exclusive, reverse in product(names, (0, 1), (0, 1)):
            axis = Fixed(scalar(exclusive - reverse, np.int64))
            yield case(name, x, axis, exclusive=exclusive, reverse=reverse).judged_by_reference()
        if names:
            yield case("CumSum", self.integers(2, 9), scalar(-1, np.int32)).only_in_models()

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
                yield case(name, x, np.array([0, -1])).only_in_models()
                yield case(name, x, np.zeros(0, np.int64)).only_in_models()
                yield case(name, x, ShapeOf((2, 1)), keepdims=0).only_in_models()
        yield case("ReduceLogSumExp", self.floats(9) * 1000)
        yield case("ReduceSum", self.integers(3, 4, dtype=np.int32))
        if self.opset >= 20:
            yield case("ReduceMax", self.flags(9, 2), int64s(1))
            yield case("ReduceMin", self.flags(9, 2), int64s(1))
