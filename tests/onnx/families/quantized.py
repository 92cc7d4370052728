from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, Operand, case, scalar
from tests.support import Array

BYTES = (np.uint8, np.int8)


def microsoft(type: str, *operands: Operand, **attributes: Any) -> Case:
    return case(type, *operands, outputs=1, domain="com.microsoft", **attributes)


class Quantized(Family):
    def _levels(self, dtype: type, *shape: int) -> Array:
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def _weights(self, dtype: type, *shape: int) -> Array:
        """Of 7 bits, since without VNNI ONNX Runtime saturates on larger ones."""
        return np.asarray(self._levels(dtype, *shape) // 2)

    def _scales(self, *shape: int, about: float = 0.02) -> Array:
        return self.floats(*shape, low=about / 2, high=about * 2)

    def _pair(self, dtype: type, about: float = 0.02) -> tuple[Fixed, Fixed]:
        """A scale, and a zero point near the middle."""
        zero = int(self.random.integers(-20, 20)) + (128 if dtype == np.uint8 else 0)
        return Fixed(self._scales(about=about)), Fixed(scalar(zero, dtype))

    def _tensor(self, dtype: type, *shape: int) -> tuple[Array, Fixed, Fixed]:
        return self._levels(dtype, *shape), *self._pair(dtype)

    def conversions(self) -> Iterator[Case]:
        if self.opset < 10:
            return
        x = self.floats(2, 6, 37)
        yield case("QuantizeLinear", np.arange(-9, 600, dtype=np.float32) / 2, scalar(1))
        yield case("DequantizeLinear", self._levels(np.int32, 5), Fixed(self._scales(1)))
        for dtype in BYTES + (np.uint16, np.int16) * (self.opset >= 21):
            forms: list[tuple[tuple[int, ...], dict[str, Any]]] = [((), {})]
            if self.opset >= 13:
                forms += [((6,), {}), ((37,), {"axis": -1}), ((2,), {"axis": 0})]
            if self.opset >= 21:
                forms += [
                    ((2, 2, 37), {"block_size": 3}),
                    ((2, 6, 3), {"block_size": 16, "axis": 2}),
                ]
            for shape, attributes in forms:
                scale, zero = self._scales(*shape), self._levels(dtype, *shape)
                levels = self._levels(dtype, *x.shape)
                yield case("QuantizeLinear", x, scale, zero, **attributes)
                yield case("DequantizeLinear", levels, scale, zero, **attributes)
                yield case("DequantizeLinear", Fixed(levels), Fixed(scale), **attributes)
        if self.opset >= 21:
            yield case("QuantizeLinear", x, self._scales(), output_dtype=3)

    def halves(self) -> Iterator[Case]:
        if self.opset < 19:
            return
        scale, zero = scalar(0.013, np.float16), scalar(3, np.int8)
        yield case("DequantizeLinear", self._levels(np.int8, 40), scale, zero)
        # ONNX Runtime divides in float32, whatever the scale's type.
        x = self.floats(400).astype(np.float16)
        levels = np.clip(np.rint(x / scale) + zero, -128, 127).astype(np.int8)
        yield case("QuantizeLinear", x, scale, zero).giving(levels)
        if self.opset >= 23:
            wide = x.astype(np.float32), scalar(0.013)
            yield case("QuantizeLinear", *wide, zero, precision=10).giving(levels)

    def dynamic(self) -> Iterator[Case]:
        if self.opset < 11:
            return
        for x in (self.floats(3, 50), self.positive(7), -self.positive(2, 1), self.floats(4) * 0):
            yield case("DynamicQuantizeLinear", x, outputs=3)

    def matrix_products(self) -> Iterator[Case]:
        if self.opset < 10:
            return
        for left, right in ((np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)):
            a, b = self._levels(left, 2, 5, 35), self._weights(right, 35, 19)
            zeros = self._levels(left), self._weights(right, 19)
            yield case("MatMulInteger", a, b)
            yield case("MatMulInteger", a, Fixed(b), zeros[0], Fixed(zeros[1]))
            yield case("MatMulInteger", a[0, 0], b, None, self._weights(right))
            yield case("MatMulInteger", a, self._weights(right, 3, 1, 35, 2), zeros[0])
            first = self._tensor(left, 2, 5, 35)
            second = Fixed(b), Fixed(self._scales(19)), Fixed(zeros[1])
            yield case("QLinearMatMul", *first, *second, *self._pair(left, 0.3))
            batched = self._weights(right, 2, 35, 3), *self._pair(right)
            yield case("QLinearMatMul", *first, *batched, *self._pair(left, 0.3))

    def convolutions(self) -> Iterator[Case]:
        if self.opset < 10:
            return
        forms: list[tuple[tuple[int, ...], dict[str, Any]]] = [
            ((5, 6, 3, 3), {"pads": [1, 2, 0, 1]}),
            ((4, 3, 2, 3), {"group": 2, "strides": [2, 1], "dilations": [1, 2]}),
            ((6, 1, 3, 3), {"group": 6, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
            ((18, 6, 1), {"kernel_shape": [1]}),
        ]
        for (shape, attributes), dtype in product(forms, BYTES):
            x = self._tensor(dtype, *(2, 6, 5, 6)[: len(shape)])
            w, zero = self._weights(np.int8, *shape), Fixed(scalar(0, np.int8))
            if dtype == np.uint8:
                yield case("ConvInteger", x[0], w.view(dtype), x[2], scalar(9, dtype), **attributes)
            filters = Fixed(w), Fixed(self._scales(shape[0])), zero
            bias = Fixed(self.integers(shape[0], dtype=np.int32) * 500)
            yield case("QLinearConv", *x, *filters, *self._pair(dtype, 0.3), bias, **attributes)

    def of_onnx_runtime(self) -> Iterator[Case]:
        if self.opset < 13:
            return
        for dtype in BYTES:
            x, other, y = self._tensor(dtype, 2, 3, 4, 5), self._tensor(dtype, 5), self._pair(dtype)
            yield microsoft("QuantizeLinear", self.floats(2, 3), *y)
            yield microsoft(
                "DequantizeLinear", x[0], self._scales(4), self._levels(dtype, 4), axis=2
            )
            yield microsoft("QLinearAdd", *x, *other, *y)
            yield microsoft("QLinearMul", *x, *other, *y)
            yield microsoft("QLinearLeakyRelu", *x, *y, alpha=0.3)
            yield microsoft("QLinearSigmoid", x[0], x[1], None, y[0], None)
            yield microsoft("QLinearConcat", *y, *x, *self._tensor(dtype, 2, 1, 4, 5), axis=1)
            yield microsoft("QLinearWhere", self.flags(4, 1), *x, *other, *y)
            for last in (0, 1):
                yield microsoft("QLinearGlobalAveragePool", *x, *y, channels_last=last)
                window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "channels_last": last}
                yield microsoft("QLinearAveragePool", *x, *y, **window)
            shares = Fixed(scalar(1 / 256)), Fixed(scalar(np.iinfo(dtype).min, dtype))
            for opset in (11, 13):
                yield microsoft("QLinearSoftmax", *x, *shares, axis=2, opset=opset)
            a = self._tensor(dtype, 7, 3)
            b = Fixed(self._weights(np.int8, 4, 7)), self._scales(4), self._weights(np.int8, 4)
            c = self.integers(4, dtype=np.int32) * 300
            yield microsoft("QGemm", *a, *b, c, *self._pair(dtype, 0.1), transA=1, transB=1)
            yield microsoft("QGemm", *a, *b, c[:3, None], transA=1, transB=1, alpha=0.5)
