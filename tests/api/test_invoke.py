"""Every operator, called by name, against its oracle on a model of the same calls."""

import subprocess
import sys
from ctypes import byref, c_int64

import numpy as np
import onnx
from onnx import numpy_helper

from tests.api.binding import Engine, Tensor, call
from tests.onnx.builder import output_names
from tests.onnx.cases import Fixed, ShapeOf, all_cases
from tests.onnx.oracles import assert_cases_match, expected_outputs
from tests.support import ROOT

OPSET = 27


def scrambled(engine, array):
    """The same values, transposed in memory and with the first axis backwards."""
    if array.size == 0 or array.ndim == 0:
        return engine.upload(array)
    stored, turned, view = engine.upload(array[::-1].T), Tensor(), Tensor()
    call("tensor_transpose", stored.handle, None, byref(turned.handle))
    backwards = map(c_int64, (len(array) - 1, len(array), -1))
    call("tensor_slice", turned.handle, 0, *backwards, byref(view.handle))
    return view


def as_input(engine, operand, place):
    if isinstance(operand, ShapeOf):
        return np.array(operand.sizes, np.int64)
    if isinstance(operand, Fixed) and operand.array.nbytes <= 1024:
        return operand.array.copy()
    array = operand.array if isinstance(operand, Fixed) else operand
    return None if array is None else place(engine, array)


def check_every_case(device):
    cases = [case for case in all_cases(OPSET) if case.can_be_called_by_name]
    expected = expected_outputs(cases, OPSET)
    engine = Engine(device)
    for place in (Engine.upload, scrambled):
        results = {}
        for number, case in enumerate(cases):
            inputs = [as_input(engine, operand, place) for operand in case.operands]
            attributes = {
                name: numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
                for name, value in case.attributes.items()
            }
            outputs = engine.invoke(case.type, inputs, attributes, case.output_count)
            results.update(zip(output_names(number, case), outputs, strict=True))
        actual = {name: tensor.read() for name, tensor in results.items()}
        assert_cases_match(cases, actual, expected)
    engine.destroy()


def test_on_the_cpu():
    check_every_case("cpu")


def test_on_the_simulated_gpu(simulated_weir):
    """In a process of its own, since the library path chooses the driver."""
    command = [sys.executable, "-m", "tests.api.test_invoke", "cuda:1"]
    subprocess.run(command, cwd=ROOT, env=simulated_weir.environment, check=True, timeout=600)


if __name__ == "__main__":
    check_every_case(sys.argv[1])
