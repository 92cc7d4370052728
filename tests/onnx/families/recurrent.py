from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, case

STEPS, BATCH, INPUTS, WIDTH = 4, 3, 2, 5
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


class Recurrent(Family):
    def _layer(self, name: str, given: str = "", **attributes: Any) -> Case:
        """`given` names the optional inputs: Bias, Lengths, H, C and Peepholes."""
        directions = 2 if attributes.get("direction") == "bidirectional" else 1
        rows = GATES[name] * WIDTH

        def weights(*shape: int) -> Fixed:
            return Fixed(self.floats(directions, *shape, low=-0.6, high=0.6))

        optional = {
            "B": weights(2 * rows),
            "L": np.array([2, STEPS, 0], np.int32),
            "H": self.floats(directions, BATCH, WIDTH),
        }
        if name == "LSTM":
            optional |= {"C": self.floats(directions, BATCH, WIDTH), "P": weights(3 * WIDTH)}
        return case(
            name,
            *(self.floats(STEPS, BATCH, INPUTS), weights(rows, INPUTS), weights(rows, WIDTH)),
            *(operand if letter in given else None for letter, operand in optional.items()),
            outputs=3 if name == "LSTM" else 2,
            hidden_size=WIDTH,
            **attributes,
        )

    def layers(self) -> Iterator[Case]:
        for name in GATES:
            yield self._layer(name)
            yield self._layer(name, "BH", direction="reverse", clip=0.7)
            yield self._layer(name, "BLHCP", direction="bidirectional")
        yield self._layer("GRU", "BLH", direction="bidirectional", linear_before_reset=1)
        yield self._layer("LSTM", "BCP", input_forget=1)

    def activations(self) -> Iterator[Case]:
        """A call by name has no way to give a list of strings."""
        yield self._layer("RNN", "B", activations=["Relu"]).only_in_models()
        yield self._layer(
            "GRU",
            "B",
            direction="bidirectional",
            activations=["Sigmoid", "LeakyRelu", "HardSigmoid", "Tanh"],
            activation_alpha=[0.1, 0.3],
            activation_beta=[0.4],
        ).only_in_models()
        yield self._layer(
            "LSTM",
            "BH",
            activations=["HardSigmoid", "Tanh", "Relu"],
            activation_alpha=[0.2],
            activation_beta=[0.5],
        ).only_in_models()
