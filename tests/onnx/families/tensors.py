from collections.abc import Iterator

import numpy as np
from onnx import numpy_helper

from tests.onnx.cases import Case, Family, Fixed, ShapeOf, case, int64s, scalar


class Tensors(Family):
    def makers(self) -> Iterator[Case]:
        x = self.floats(2, 3, 4, 5)
        yield case("Constant", value=numpy_helper.from_array(self.floats(2, 3)))
        for name in ("Shape", "Size"):
            yield case(name, x)
            yield case(name, scalar(1))
        if self.opset >= 9:
            seven = numpy_helper.from_array(np.array([7], np.int64))
            yield case("ConstantOfShape", int64s(2, 3))
            yield case("ConstantOfShape", int64s(), value=seven)
            yield case("ConstantOfShape", ShapeOf((4, 0)), value=seven)
        if self.opset >= 11:
            yield case("Range", *(Fixed(scalar(v, np.int64)) for v in (10, -3, -4)))
            yield case("Range", *(Fixed(scalar(v)) for v in (0.5, 3, 0.75)))
        if self.opset >= 12:
            yield case("Constant", value_float=1.5)
            yield case("Constant", value_floats=[1.5, -2.0])
            yield case("Constant", value_int=-3)
            yield case("Constant", value_ints=[1, -(2**40)])
        if self.opset >= 15:
            for start, end in ((1, 3), (-2, 99), (-99, -1), (3, 1)):
                yield case("Shape", x, start=start, end=end)

    def views(self) -> Iterator[Case]:
        x, ones = self.floats(2, 3, 4), self.floats(1, 3, 1, 2)
        yield case("Reshape", x, int64s(0, -1, 2))
        yield case("Reshape", x, ShapeOf((4, 6)))
        yield case("Flatten", x)
        for axis in (0, 2, 3) + (-1,) * (self.opset >= 11):
            yield case("Flatten", x, axis=axis)
        yield case("Squeeze", Fixed(ones))
        yield self.moved(13, "Squeeze", ones, "axes", [-2 if self.opset >= 11 else 2])
        yield self.moved(13, "Unsqueeze", x, "axes", [-1 if self.opset >= 11 else 4, 1])
        yield case("Transpose", x)
        yield case("Transpose", x, perm=[1, 2, 0])
        yield case("Concat", x, self.floats(2, 0, 4), self.floats(2, 1, 4), axis=1)
        yield case("Concat", self.integers(2, 3), self.integers(2, 1), axis=-1)
        yield case("Gather", x, np.array([[1, -2], [0, 0]], np.int32))
        yield case("Gather", x, Fixed(scalar(-1, np.int64)), axis=-1)
        if self.opset >= 8:
            yield case("Expand", ones, int64s(2, 1, 1, 4, 1))
            yield case("Expand", ones, ShapeOf((1, 5, 2)))
        if self.opset < 10:
            yield case("Slice", x, starts=[1, -2], ends=[9, -1])
            yield case("Slice", x, starts=[1], ends=[3], axes=[2])
        else:
            yield case("Slice", x, int64s(1, -2), int64s(9, -1))
            yield case("Slice", x, ShapeOf((0, 1)), ShapeOf((1, 9)))
            yield case("Slice", x, int64s(-1, 0), int64s(-99, 99), int64s(2, 1), int64s(-2, 2))
            yield case("Slice", x, int64s(1), int64s(-(2**63)), None, int64s(-1))
        if self.opset >= 14:
            yield case("Reshape", self.floats(0, 3), int64s(3, 0), allowzero=1)

    def splits(self) -> Iterator[Case]:
        x = self.floats(4, 7, 2)
        yield self.moved(13, "Split", x, "split", [2, 0, 5], axis=1, outputs=3)
        if self.opset >= 13:
            yield case("Split", x, ShapeOf((1, 6)), axis=-2, outputs=2)
        if self.opset < 18:
            yield case("Split", x, outputs=2)
        else:
            yield case("Split", x, outputs=2, num_outputs=2)
            yield case("Split", x, outputs=3, num_outputs=3, axis=1)
