"""Weir as an ONNX backend (onnx.backend.base). This module needs the `onnx` package.

Devices are ONNX's: "CPU", "CUDA" or "CUDA:1". Other options are those of `weir.Model`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import weir
from weir import _native
from weir._model import Source

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


def _by_name(names: Sequence[str], inputs: object) -> Mapping[str, object]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise weir.InvalidArgumentError(f"{len(values)} inputs were given for {list(names)}")
    return dict(zip(names, values, strict=True))


class BackendRep(base.BackendRep):
    """A loaded model."""

    def __init__(self, model: weir.Model) -> None:
        self.model = model
        self._names = [port.name for port in model.outputs]
        self._outputs = base.namedtupledict("Outputs", self._names)

    def run(self, inputs: object, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order or by name. The outputs are in order, and indexed by name."""
        results = self.model.run(
            _by_name([port.name for port in self.model.inputs], inputs), **kwargs
        )
        return self._outputs(*(results[name] for name in self._names))


class Backend(base.Backend):
    @classmethod
    def is_compatible(cls, model: Source, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except weir.UnsupportedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: Source, device: str = "CPU", **kwargs: Any) -> BackendRep:
        # ONNX's test runner passes each case's tolerances along.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return BackendRep(weir.Model(model, device, **options))

    @classmethod
    def run_model(
        cls, model: Source, inputs: object, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: object,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, as of `opset_version` or else the newest opset."""
        given = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(value) for name, value in given.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
                )
                for name, a in arrays.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opsets = [
            helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        ]
        if node.domain:
            opsets.append(helper.make_opsetid(node.domain, 1))
        return cls.run_model(
            helper.make_model(graph, opset_imports=opsets), arrays, device, **kwargs
        )

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            _native.engine_check_device(weir.default_engine(), device)
        except weir.Error:
            return False
        return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
