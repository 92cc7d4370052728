"""Puts many cases side by side in one model, so that one run of the program checks them all."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.onnx.cases import Case, Fixed, Operand, ShapeOf
from tests.support import Array

# How the operands that are not Fixed are given: as inputs whose sizes are declared, as inputs
# whose sizes vary, or as initializers, which makes the whole model fold.
Form = Literal["sized", "varying", "constant"]


def output_names(number: int, case: Case) -> list[str]:
    return [f"{case.type}_{number}_out{index}" for index in range(case.output_count)]


def build_model(
    numbered_cases: Iterable[tuple[int, Case]], opset: int, form: Form
) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model and its inputs."""
    versions = {"": opset}
    graph = onnx.GraphProto(name="cases")
    inputs: dict[str, Array] = {}

    def add_operand(name: str, operand: Operand) -> str:
        if operand is None:
            return ""
        if isinstance(operand, ShapeOf):
            measured = add_operand(f"{name}_measured", np.zeros(operand.sizes, np.float32))
            graph.node.append(helper.make_node("Shape", [measured], [name]))
        elif isinstance(operand, Fixed):
            graph.initializer.append(numpy_helper.from_array(operand.array, name))
        elif form == "constant":
            add_operand(name, Fixed(operand))
        else:
            sizes = list(operand.shape) if form == "sized" else [None] * operand.ndim
            dtype = helper.np_dtype_to_tensor_dtype(operand.dtype)
            graph.input.append(helper.make_tensor_value_info(name, dtype, sizes))
            inputs[name] = operand
        return name

    for number, case in numbered_cases:
        label = f"{case.type}_{number}"
        names = [add_operand(f"{label}_in{i}", operand) for i, operand in enumerate(case.operands)]
        outputs = output_names(number, case)
        graph.node.append(
            helper.make_node(case.type, names, outputs, label, None, case.domain, **case.attributes)
        )
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        versions.setdefault(case.domain, 1)
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), inputs


def save_cases(path: Path, cases: Iterable[Case], opset: int, form: Form) -> dict[str, Array]:
    """Writes the model, and returns its inputs."""
    model, inputs = build_model(enumerate(cases), opset, form)
    onnx.save(model, path)
    return inputs
