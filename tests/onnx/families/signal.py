from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, case, scalar
from tests.support import Array


def integer(value: int, dtype: type = np.int64) -> Fixed:
    return Fixed(scalar(value, dtype))


class Signal(Family):
    def _dft(self, x: Array, axis: int, length: int | None = None, **attributes: Any) -> Case:
        given = None if length is None else integer(length)
        if self.opset >= 20:
            return case("DFT", x, given, integer(axis), **attributes)
        return case("DFT", x, given, axis=axis, **attributes)

    def transforms(self) -> Iterator[Case]:
        if self.opset < 17:
            return
        real, both = self.floats(2, 5, 6, 1), self.floats(2, 5, 6, 2)
        yield case("DFT", both)
        yield self._dft(real, -2, onesided=1)
        yield self._dft(both, 1, inverse=1)
        for length in (3, 8):
            yield self._dft(real, 1, length).judged_by_reference()
        for length in (None, 7, 13):
            yield self._dft(both, 2, length, inverse=1, onesided=1).judged_by_reference()
        if self.opset >= 20:
            yield case("DFT", both, scalar(4, np.int32), scalar(1, np.int64)).only_in_models()

    def short_time_transforms(self) -> Iterator[Case]:
        if self.opset < 17:
            return
        x = self.floats(2, 21, 1)
        yield case("STFT", x, integer(4), self.floats(7))
        yield case("STFT", x, integer(9, np.int32), None, integer(8, np.int32), onesided=0)
        yield case("STFT", x[..., 0].copy(), integer(3), Fixed(self.floats(6)), integer(6))
        both = self.floats(2, 21, 2)
        yield case("STFT", both, integer(5), self.floats(6), onesided=0).judged_by_reference()

    def windows(self) -> Iterator[Case]:
        if self.opset < 17:
            return
        for name in ("HannWindow", "HammingWindow", "BlackmanWindow"):
            yield case(name, integer(9))
            yield case(name, scalar(8, np.int32), periodic=0, output_datatype=11).only_in_models()
        for bands, length, low, high in ((8, 16, 0, 4096), (20, 400, 55, 7600)):
            sizes = integer(bands), integer(length), integer(16000)
            yield case("MelWeightMatrix", *sizes, Fixed(scalar(low)), Fixed(scalar(high)))
