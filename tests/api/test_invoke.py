"""Every operator, called by name, against its oracle on a model of the same calls."""

import sys

import numpy as np
import onnx
from onnx import numpy_helper

import weir
from tests.onnx.builder import output_names
from tests.onnx.cases import Fixed, ShapeOf, all_cases
from tests.onnx.oracles import assert_cases_match, expected_outputs

OPSET = 27


def plain(array, device):
    return weir.tensor(array, device=device)


def scrambled(array, device):
    """The same values, transposed in memory and with the first axis backwards."""
    return plain(array[::-1].T, device).T[::-1] if array.ndim else plain(array, device)


def as_input(operand, place, device):
    if isinstance(operand, ShapeOf):
        return np.array(operand.sizes, np.int64)
    if isinstance(operand, Fixed) and operand.array.nbytes <= 1024:
        return operand.array.copy()
    array = operand.array if isinstance(operand, Fixed) else operand
    return None if array is None else place(array, device)


def check_every_case(device):
    cases = [case for case in all_cases(OPSET) if case.can_be_called_by_name]
    expected = expected_outputs(cases, OPSET)
    for place in (plain, scrambled):
        results = {}
        for number, case in enumerate(cases):
            inputs = [as_input(operand, place, device) for operand in case.operands]
            attributes = {
                name: numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
                for name, value in case.attributes.items()
            }
            outputs = weir.invoke(
                case.type, *inputs, outputs=case.output_count, device=device, **attributes
            )
            results.update(zip(output_names(number, case), outputs, strict=True))
        actual = {name: tensor.numpy() for name, tensor in results.items()}
        assert_cases_match(cases, actual, expected)


def test_on_the_cpu():
    check_every_case("cpu")


def test_on_the_simulated_gpu(simulated_weir):
    """In a process of its own, since the library path chooses the driver."""
    simulated_weir.python("-m", "tests.api.test_invoke", "cuda:1")


if __name__ == "__main__":
    check_every_case(sys.argv[1])
