from collections.abc import Iterator

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, case, scalar


class Layers(Family):
    def windows(self) -> Iterator[Case]:
        x, w = self.floats(2, 4, 7, 8), Fixed(self.floats(6, 4, 3, 2))
        yield case("Conv", x, w)
        yield case("Conv", x, w.array, self.floats(6), pads=[0, 1, 2, 0], strides=[2, 1])
        yield case("Conv", x, Fixed(self.floats(6, 2, 2, 2)), group=2, dilations=[2, 3])
        yield case("Conv", self.floats(1, 2, 9), Fixed(self.floats(3, 2, 3)), pads=[2, 1])
        yield case("Conv", self.floats(1, 2, 4, 5, 3), Fixed(self.floats(3, 2, 2, 3, 1)))
        for name in ("Conv", "MaxPool", "AveragePool"):
            operands = (x, w) if name == "Conv" else (x,)
            for mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
                yield case(name, *operands, kernel_shape=[3, 2], strides=[3, 1], auto_pad=mode)
        for name in ("MaxPool", "AveragePool"):
            yield case(name, x, kernel_shape=[3, 3], pads=[0, 1, 2, 1])
            yield case(name, self.floats(1, 2, 9), kernel_shape=[4], strides=[2])
            yield case(name, self.floats(1, 2, 4, 5, 3), kernel_shape=[2, 3, 1])
            yield case(f"Global{name}", x)
            yield case(f"Global{name}", self.floats(2, 3, 9))
            for mode in ("NOTSET", "VALID") if self.opset >= 10 else ():
                yield case(name, x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, auto_pad=mode)
            if self.opset >= (10 if name == "MaxPool" else 19):
                yield case(name, x, kernel_shape=[2, 2], dilations=[2, 3])
        yield case("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)

    def lp_pools(self) -> Iterator[Case]:
        x = self.floats(2, 3, 7, 8)
        for p in (1, 2, 3):
            yield case("LpPool", x, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 2, 1], p=p)
            yield case("GlobalLpPool", x, p=p).giving(
                (np.abs(x) ** p).sum((2, 3), keepdims=True) ** (1 / p)
            )
        yield case("LpPool", x, kernel_shape=[2, 3], auto_pad="SAME_LOWER")
        if self.opset >= 18:
            yield case(
                "LpPool", x, kernel_shape=[2, 2], strides=[3, 3], dilations=[2, 1], ceil_mode=1
            )

    def maxima(self) -> Iterator[Case]:
        for shape in ((9,), (5, 6), (3, 4, 5)) if self.opset >= 8 else ():
            x, ones = self.floats(2, 3, *shape).round(), [1] * len(shape)
            window = {"kernel_shape": [3] * len(shape), "pads": ones * 2}
            for order in (0, 1):
                yield case("MaxPool", x, outputs=2, storage_order=order, **window)
        for dtype in (np.int8, np.uint8) if self.opset >= 12 else ():
            x = self.integers(1, 2, 4, 5, dtype=dtype)
            yield case("MaxPool", x, outputs=2, kernel_shape=[2, 2], pads=[1, 0, 0, 1])

    def rarer_normalisations(self) -> Iterator[Case]:
        x = self.floats(2, 6, 4, 5)
        yield case("LRN", x, size=3)
        yield case("LRN", x, size=5, alpha=0.7, beta=0.4, bias=2.0)
        with_zeros = x * self.flags(2, 1, 4, 5)
        yield case("LpNormalization", x)
        yield case("LpNormalization", with_zeros, axis=1, p=1)
        if self.opset >= 9:
            yield case("MeanVarianceNormalization", x)
            yield case("MeanVarianceNormalization", x, axes=[1, 2, 3])
        if self.opset >= 18:
            scale, bias = (self.floats(6 if self.opset >= 21 else 2) for _ in range(2))
            for each in (x, self.floats(3, 6, 2)):
                yield case("GroupNormalization", each, scale, bias, num_groups=2, epsilon=0.5)

    def training(self) -> Iterator[Case]:
        x, statistics = self.floats(2, 3, 4), [self.positive(3) for _ in range(4)]
        if self.opset >= 14:
            trained = case(
                "BatchNormalization", x, *statistics, outputs=3, training_mode=1, momentum=0.8
            )
            yield trained.judged_by_reference()
        if self.opset >= 12:
            for ratio, training in ((0, True), (0.5, False)):
                operands = x, scalar(ratio), scalar(training, np.bool_)
                yield case("Dropout", *operands, outputs=2).only_in_models()

    def products(self) -> Iterator[Case]:
        a, b = self.floats(3, 4), self.floats(4, 5)
        for shape in ((5,), (1, 5), (3, 1), (3, 5), (1,), ()):
            yield case("Gemm", a, Fixed(b), self.floats(*shape), alpha=0.5, beta=2.0)
        yield case("Gemm", a.T.copy(), b, Fixed(self.floats(5)), transA=1)
        yield case("Gemm", a, Fixed(b.T.copy()), self.floats(5), transB=1, beta=0.0)
        if self.opset >= 11:
            yield case("Gemm", a, b)
        for left in ((4,), (3, 4), (2, 1, 3, 4)):
            for right in ((4,), (4, 5), (3, 4, 5)):
                yield case("MatMul", self.floats(*left), self.floats(*right))

    def normalisations(self) -> Iterator[Case]:
        x = self.floats(2, 3, 4, 5)
        for name in ("Softmax", "LogSoftmax"):
            yield case(name, x)
            for axis in (0, 2, 3, -3):
                yield case(name, x, axis=axis)
        statistics = [Fixed(self.positive(3)) for _ in range(4)]
        for shape in ((2, 3), (2, 3, 4), (2, 3, 4, 5)):
            yield case("BatchNormalization", self.floats(*shape), *statistics)
        yield case("BatchNormalization", x, *(s.array for s in statistics), epsilon=0.5)
        if self.opset < 9:
            each_element = [Fixed(self.positive(3, 4, 5)) for _ in range(4)]
            yield case("BatchNormalization", x, *each_element, spatial=0)
        yield case("InstanceNormalization", x, *statistics[:2], epsilon=0.5)
        if self.opset < 12:
            yield case("Dropout", x, ratio=0.3)
        else:
            yield case("Dropout", x, scalar(0.3), Fixed(scalar(0, np.bool_)), outputs=2, seed=1)
        if self.opset >= 17:
            yield case("LayerNormalization", x, Fixed(self.floats(5)))
            scale, bias = self.floats(4, 5), self.floats(4, 5)
            yield case("LayerNormalization", x, scale, bias, axis=2, epsilon=0.5, outputs=3)
        if self.opset >= 23:
            yield case("RMSNormalization", x, Fixed(self.floats(4, 5)), axis=-2, epsilon=0.5)
