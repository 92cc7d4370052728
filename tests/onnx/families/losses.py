from collections.abc import Iterator

import numpy as np

from tests.onnx.cases import Case, Family, case


class Losses(Family):
    def over_labels(self) -> Iterator[Case]:
        if self.opset < 12:
            return
        for name, outputs in (("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)):
            x, labels = self.floats(3, 4, 2, 5), self.random.integers(0, 4, (3, 2, 5))
            padded = np.where(self.flags(3, 2, 5), -100, labels)
            for each in (
                case(name, self.floats(3, 4), np.array([3, 0, 1], np.int32)),
                case(name, x, labels, self.positive(4), outputs=outputs, reduction="none"),
                case(name, x, padded, self.positive(4), ignore_index=-100),
                case(name, x, labels, ignore_index=2),
                case(name, x, padded, ignore_index=-100, reduction="sum"),
            ):
                yield each.judged_by_reference()
