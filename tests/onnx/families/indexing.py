from collections.abc import Iterator

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, ShapeOf, case, int64s, scalar

EQUATIONS = {
    "ij,jk->ik": [(2, 3), (3, 4)],
    "b h i d, b h j d -> b h i j": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "...ij,...jk": [(2, 1, 2, 3), (1, 4, 3, 2)],
    "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 2, 5)],
    "abc,cbd->da": [(2, 3, 4), (4, 3, 5)],
    "ij,jk,kl->li": [(2, 3), (3, 4), (4, 2)],
    "i,j": [(3,), (4,)],
    "ij,ij->": [(2, 3), (2, 3)],
    "ba": [(2, 3)],
    "ii": [(3, 3)],
    "iji->ij": [(3, 2, 3)],
    "ij,k->i": [(2, 3), (4,)],
}


class Indexing(Family):
    def _indices(self, size, *shape, dtype=np.int64):
        return self.random.integers(-size if self.opset >= 11 else 0, size, shape).astype(dtype)

    def gathers(self) -> Iterator[Case]:
        if self.opset < 11:
            return
        x = self.floats(3, 4, 5)
        yield case("GatherElements", x, self._indices(3, 6, 4, 5))
        yield case("GatherElements", x, self._indices(5, 2, 3, 7, dtype=np.int32), axis=-1)
        yield case("GatherElements", self.flags(3, 4), self._indices(4, 3, 0), axis=1)
        yield case("GatherND", x, Fixed(self._indices(3, 2, 3, 2)))
        yield case("GatherND", self.integers(3, 4), Fixed(self._indices(3, 2)))
        if self.opset >= 12:
            yield case("GatherND", x, Fixed(self._indices(4, 3, 2, 1)), batch_dims=1)

    def scatters(self) -> Iterator[Case]:
        if self.opset < 9:
            return
        x, places = self.floats(3, 4), np.array([[3, 0], [1, 2]], np.int32)
        name = "Scatter" if self.opset < 11 else "ScatterElements"
        yield case(name, x, places, self.floats(2, 2), axis=1)
        if self.opset >= 11:
            yield case("ScatterND", x, np.array([[-1], [0]]), self.floats(2, 4))
            yield case("ScatterND", self.flags(3, 4), np.array([[[2, -3]]]), self.flags(1, 1))
        for kind in ("add", "mul") * (self.opset >= 16) + ("max", "min") * (self.opset >= 18):
            yield case(name, x, self._indices(3, 7, 4), self.floats(7, 4), reduction=kind)
            operands = self.integers(3, 4), self._indices(3, 5, 1), self.integers(5, 4)
            yield case("ScatterND", *operands, reduction=kind).judged_by_reference()
        if self.opset >= 24:
            cache, update = self.floats(2, 3, 4, 5), self.floats(2, 3, 2, 5)
            yield case("TensorScatter", cache, update).judged_by_reference()
            yield case("TensorScatter", cache, update, np.array([2, 1])).judged_by_reference()
            operands = cache, update, np.array([3, 9])
            yield case("TensorScatter", *operands, mode="circular").judged_by_reference()

    def pads(self) -> Iterator[Case]:
        x = self.floats(2, 3, 4, 5)
        for mode in ("constant", "reflect", "edge") + ("wrap",) * (self.opset >= 19):
            yield self.moved(11, "Pad", x, "pads", [0, 0, 1, 2, 0, 1, 3, 0], mode=mode)
            yield self.moved(11, "Pad", x, "pads", [0, -1, 1, -1, 0, 0, -1, 2], mode=mode)
        if self.opset < 11:
            yield case("Pad", x, pads=[1, 0, 0, 0, 0, 0, 0, 2], value=1.5)
        else:
            yield case("Pad", self.integers(2, 0), ShapeOf((1, 0, 0, 2)), scalar(7, np.int64))
            yield case("Pad", x[0, 0], np.array([1, -2, 0, 3]), scalar(2)).only_in_models()
        if self.opset >= 18:
            yield case("Pad", x, int64s(1, 2, 0, 1), None, int64s(-1, 1))
            yield case("CenterCropPad", x, int64s(5, 2, 7, 2))
            yield case("CenterCropPad", x, ShapeOf((2, 6)), axes=[-1, 1])

    def patterns(self) -> Iterator[Case]:
        x = self.floats(2, 1, 4)
        yield case("Tile", x, int64s(2, 3, 2))
        yield case("Tile", self.integers(2, 3), ShapeOf((1, 0)))
        yield case("SpaceToDepth", self.floats(2, 3, 4, 6), blocksize=2)
        yield case("DepthToSpace", self.floats(2, 8, 2, 3), blocksize=2)
        if self.opset >= 9:
            yield case("EyeLike", self.floats(3, 4))
            yield case("EyeLike", self.floats(4, 3), k=-1, dtype=7)
            values = np.array([-1, 5], np.float32)
            yield case("OneHot", self._indices(6, 2, 3), int64s(4), values)
            yield case("OneHot", self._indices(3, 2, 3), int64s(4), values, axis=1)
        if self.opset >= 10:
            sequences = self.floats(3, 4, 2)
            yield case("ReverseSequence", sequences, np.array([3, 1, 2, 0]))
            yield case("ReverseSequence", sequences, np.array([4, 1, 3]), batch_axis=0, time_axis=1)
        if self.opset >= 11:
            yield case("DepthToSpace", self.floats(1, 18, 2, 1), blocksize=3, mode="CRD")
        if self.opset >= 14:
            yield case("Trilu", self.floats(2, 3, 4))
            yield case("Trilu", self.integers(4, 3), scalar(-1, np.int64), upper=0)

    def sums(self) -> Iterator[Case]:
        if self.opset >= 12:
            for equation, shapes in EQUATIONS.items():
                operands = [self.floats(*shape) for shape in shapes]
                expected = np.asarray(np.einsum(equation, *operands))
                yield case("Einsum", *operands, equation=equation).giving(expected)
            yield case("Einsum", self.integers(2, 3), self.integers(3), equation="ij,j->i")

    def selections(self) -> Iterator[Case]:
        cases = []
        if self.opset >= 9:
            x = self.floats(3, 4, 2)
            cases += [
                case("NonZero", x * self.flags(3, 4, 2)),
                case("NonZero", np.zeros(3, np.int64)),
                case("Compress", x, np.array([True, False, True]), axis=1),
                case("Compress", x, self.flags(20)),
            ]
        if self.opset >= 11:
            rows = Fixed(self.random.integers(0, 2, (2, 9, 1)).astype(np.float32))
            for is_sorted in (0, 1):
                cases += [
                    case("Unique", self.integers(3, 5), outputs=4, sorted=is_sorted),
                    case("Unique", rows, outputs=4, sorted=is_sorted, axis=1),
                ]
        return (each.only_in_models() for each in cases)
