"""ONNX's reference evaluator and ONNX Runtime, and where each departs from the specification."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from tests.support import Array

Oracle = Literal["reference", "onnxruntime"]
Runner = Callable[[Mapping[str, Array]], list[Array]]


@dataclass(frozen=True)
class Use:
    node: onnx.NodeProto
    operands: Sequence[Any]
    opset: int

    def get(self, name: str, default: Any = None) -> Any:
        given = [each for each in self.node.attribute if each.name == name]
        return helper.get_attribute_value(given[0]) if given else default


class Fault(NamedTuple):
    oracle: Oracle
    operators: str
    reason: str
    applies: Callable[[Use], object] = lambda _: True


KNOWN_FAULTS = [
    Fault(
        "reference",
        "Softmax LogSoftmax Hardmax",
        "It gives them the meaning of opset 13 in older ones, which flatten from the axis on.",
        lambda use: use.opset < 13,
    ),
    Fault(
        "reference",
        "Loop",
        "It joins the iterations' scan outputs along their first axis, not along a new one.",
        lambda use: len(use.node.output) > 1,
    ),
    Fault(
        "reference",
        "BatchNormalization",
        "Before opset 14 it mixes the batch's statistics in, as in training.",
        lambda use: use.opset < 14,
    ),
    Fault(
        "reference",
        "GlobalMaxPool",
        "It takes the last two axes, not all the spatial ones.",
        lambda use: use.operands[0].ndim != 4,
    ),
    Fault(
        "reference",
        "Conv ConvInteger",
        "It works auto_pad out from the sizes of the wrong axes, and pads for VALID too.",
        lambda use: use.get("auto_pad"),
    ),
    Fault(
        "reference",
        "MaxPool",
        "With no stride or dilation, it reads the pads in the wrong order.",
        lambda use: use.get("pads") and {*use.get("strides", []), *use.get("dilations", [])} <= {1},
    ),
    Fault(
        "reference",
        "MaxPool AveragePool",
        "With auto_pad it may round sizes down, pad by less than nothing, or forget dilations.",
        lambda use: use.get("auto_pad"),
    ),
    Fault(
        "reference",
        "Gather GatherElements",
        "With no indices it gives the shape [0], whatever the rank should be.",
        lambda use: use.operands[1].size == 0,
    ),
    Fault(
        "onnxruntime",
        "MaxPool AveragePool",
        "It leaves the dilations out when it works out SAME padding.",
        lambda use: use.get("auto_pad") and max(use.get("dilations", [1])) > 1,
    ),
    Fault(
        "onnxruntime",
        "Einsum",
        "An empty operand can make it divide by zero, which ends the process.",
        lambda use: any(operand.size == 0 for operand in use.operands),
    ),
]


def operators_inside(node: onnx.NodeProto) -> Iterator[str]:
    for inner in (inner for attribute in node.attribute for inner in attribute.g.node):
        yield inner.op_type
        yield from operators_inside(inner)


def has_fault(oracle: Oracle, use: Use) -> bool:
    """The operands of a body's nodes are not at hand, so there any use of an operator counts."""
    inside = set(operators_inside(use.node))
    return any(
        inside.intersection(fault.operators.split())
        or (use.node.op_type in fault.operators.split() and fault.applies(use))
        for fault in KNOWN_FAULTS
        if fault.oracle == oracle
    )


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def onnx_runtime(model: onnx.ModelProto) -> Runner:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )
    return lambda inputs: list(session.run(None, inputs))


def evaluator(use: Use, inputs: Sequence[onnx.ValueInfoProto]) -> Runner:
    """Of one node, by the reference unless that is known to be wrong. Raises if it is not valid."""
    outputs = [onnx.ValueInfoProto(name=name) for name in use.node.output]
    model = model_of(helper.make_graph([use.node], "node", inputs, outputs), use.opset)
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, {"": use.opset}
    if not any(attribute.HasField("g") for attribute in use.node.attribute):
        onnx.checker.check_node(use.node, context)
    typed = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    if has_fault("reference", use):
        if has_fault("onnxruntime", use):
            raise NotImplementedError("neither oracle can judge it")
        return onnx_runtime(model)

    # The reference lets NumPy choose some results' types.
    types = [
        helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        for port in typed.graph.output
    ]
    reference = ReferenceEvaluator(model)
    return lambda feeds: [
        np.array(result, dtype, order="C")
        for result, dtype in zip(reference.run(None, dict(feeds)), types, strict=True)
    ]
