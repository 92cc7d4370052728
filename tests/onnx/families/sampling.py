from collections.abc import Iterator

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, ShapeOf, case, int64s, scalar

MAPPINGS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")


def float32s(*values: float) -> Fixed:
    return Fixed(np.array(values, np.float32))


class Sampling(Family):
    def _resize(self, x, *, scales=None, sizes=None, roi=None, mapping="half_pixel", **attributes):
        absent = float32s() if self.opset < 13 else None
        operands = x, roi or absent, scales or absent, *([sizes] if sizes else [])
        return case("Resize", *operands, coordinate_transformation_mode=mapping, **attributes)

    def old_resizes(self) -> Iterator[Case]:
        x = self.floats(1, 2, 4, 5)
        for mode in ("nearest", "linear"):
            if self.opset < 9:
                yield case("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
            elif self.opset == 9:
                yield case("Upsample", x, float32s(1, 1, 2, 1.5), mode=mode)
            elif self.opset == 10:
                yield case("Resize", x, float32s(1, 1, 1.5, 0.6), mode=mode)

    def resizes(self) -> Iterator[Case]:
        if self.opset < 11:
            return
        x = self.floats(2, 3, 4, 10)
        for mapping in MAPPINGS + ("half_pixel_symmetric",) * (self.opset >= 19):
            yield self._resize(x, scales=float32s(1, 1, 2, 0.7), mapping=mapping)
            yield self._resize(x, sizes=ShapeOf((2, 3, 7, 1)), mapping=mapping, mode="linear")
            yield self._resize(x, sizes=int64s(2, 3, 9, 4), mapping=mapping, mode="cubic")
        yield self._resize(x, scales=float32s(1, 1, 2, 2))
        for rounding in ("round_prefer_ceil", "floor", "ceil"):
            yield self._resize(x, scales=float32s(1, 2, 0.5, 0.6), nearest_mode=rounding)
        yield self._resize(self.integers(3, 4, dtype=np.int32), sizes=int64s(5, 3))
        yield self._resize(self.floats(1, 2, 3, 3, 3), sizes=int64s(1, 2, 4, 2, 5), mode="linear")
        larger = float32s(1, 1, 1.5, 2)
        yield self._resize(x, scales=larger, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
        crop = {"roi": float32s(0, 0, 0.2, -0.3, 1, 1, 0.9, 0.7), "mapping": "tf_crop_and_resize"}
        yield self._resize(
            x, sizes=int64s(2, 3, 3, 6), mode="linear", extrapolation_value=9.0, **crop
        )
        if self.opset < 13:
            yield self._resize(x, scales=larger, mapping="tf_half_pixel_for_nn")
        if self.opset >= 18:
            for mode in ("linear", "cubic"):
                smaller = self._resize(x, sizes=int64s(3, 7), axes=[3, 2], mode=mode, antialias=1)
                yield smaller.judged_by_reference()
            for policy in ("not_larger", "not_smaller"):
                yield self._resize(
                    x, sizes=int64s(6, 5), axes=[2, 3], keep_aspect_ratio_policy=policy
                )

    def grids(self) -> Iterator[Case]:
        if self.opset < 16:
            return
        x, grid = self.floats(2, 3, 4, 5), self.floats(2, 3, 6, 2, low=-2, high=2)
        prefix = "bi" * (self.opset < 20)
        for mode in ("nearest", f"{prefix}linear", f"{prefix}cubic"):
            for number, padding in enumerate(("zeros", "border", "reflection", "reflection")):
                yield case(
                    "GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=number % 2
                )
        if self.opset >= 20:
            yield case("GridSample", self.floats(1, 4, 3, 2, 4), self.floats(1, 2, 3, 2, 3) / 2)
            yield case("AffineGrid", self.floats(2, 2, 3), ShapeOf((2, 1, 3, 4)))
            yield case("AffineGrid", self.floats(1, 3, 4), int64s(1, 2, 3, 2, 4), align_corners=1)

    def transposed_convolutions(self) -> Iterator[Case]:
        x, weights = self.floats(2, 4, 3, 4), Fixed(self.floats(4, 3, 3, 4))
        strided = {"strides": [2, 3]}
        yield case("ConvTranspose", x, weights, self.floats(6), group=2, dilations=[2, 1])
        yield case("ConvTranspose", x, weights, pads=[1, 0, 0, 2], output_padding=[1, 2], **strided)
        yield case("ConvTranspose", x, weights.array, kernel_shape=[3, 4])
        yield case("ConvTranspose", x, weights, output_shape=[6, 14], **strided)
        yield case(
            "ConvTranspose", x, weights, output_shape=[7, 10], output_padding=[1, 0], **strided
        )
        for padding in ("SAME_UPPER", "SAME_LOWER"):
            yield case("ConvTranspose", x, weights, auto_pad=padding, **strided)
        yield case("ConvTranspose", self.floats(1, 2, 5), Fixed(self.floats(2, 1, 4)), strides=[2])
        yield case("ConvTranspose", self.floats(1, 1, 2, 2, 3), Fixed(self.floats(1, 2, 2, 3, 2)))

    def patches(self) -> Iterator[Case]:
        if self.opset >= 9:
            places = self.random.permutation(48)[:12].reshape(1, 2, 2, 3)
            yield case(
                "MaxUnpool", self.floats(1, 2, 2, 3), places, kernel_shape=[2, 2], strides=[2, 2]
            )
        window = {"strides": [1, 2], "dilations": [2, 1], "pads": [1, 0, 0, 1]}
        if self.opset >= 18:
            yield case("Col2Im", self.floats(2, 12, 8), int64s(5, 4), ShapeOf((2, 3)), **window)
        if self.opset >= 19:
            x, weights, offsets = (
                self.floats(2, 4, 5, 4),
                self.floats(2, 2, 2, 3),
                self.floats(2, 24, 4, 2),
            )
            extras = self.floats(2), self.floats(2, 12, 4, 2)
            yield case(
                "DeformConv", x, weights, offsets, *extras, group=2, offset_group=2, **window
            )

    def detection(self) -> Iterator[Case]:
        if self.opset < 10:
            return
        x, regions = self.floats(2, 3, 6, 7), self.floats(4, 4, low=-1, high=6)
        regions[:, 2:] += regions[:, :2] + 2
        images, size = np.array([1, 0, 0, 1]), {"output_height": 2, "output_width": 3}
        settings = [{"mode": mode, "spatial_scale": 0.5, **size} for mode in ("avg", "max")]
        if self.opset >= 16:
            settings.append(
                {"coordinate_transformation_mode": "output_half_pixel", "sampling_ratio": 2}
            )
        for attributes in settings:
            pooled = case("RoiAlign", x, regions, images, **attributes)
            yield pooled.judged_by_reference() if self.opset >= 22 else pooled
        boxes, scores = self.floats(2, 20, 4, low=0), self.floats(2, 3, 20)
        for limits in ([], [int64s(2**63 - 1)], [np.array([3]), scalar(0.2), float32s(1.5)]):
            centered = {"center_point_box": len(limits) % 3}
            yield case("NonMaxSuppression", boxes, scores, *limits, **centered).only_in_models()
