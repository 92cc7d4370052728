import pytest

from tests.onnx.builder import save_cases
from tests.onnx.oracles import check_cases


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    return request.param


@pytest.fixture
def weir_with_device(request, device):
    return request.getfixturevalue("weir" if device == "cpu" else "simulated_weir")


@pytest.fixture
def run_on_device(weir_with_device, device):
    return lambda model, inputs: weir_with_device.run(model, inputs, "--device", device)


@pytest.fixture
def check_on_device(weir_with_device, device, tmp_path):
    def check(cases, opset, form="varying"):
        check_cases(weir_with_device, tmp_path, cases, opset, form, "--device", device)

    return check


@pytest.fixture
def assert_fails(run_on_device, tmp_path):
    """That a case fails cleanly, at load or in its run, with a message that matches `pattern`."""

    def check(case, pattern, opset=27, form="varying"):
        model = tmp_path / "failing.onnx"
        inputs = save_cases(model, [case], opset, form)
        with pytest.raises(AssertionError, match=rf"exited with 1:\n.*({pattern})") as failure:
            run_on_device(model, inputs)
        assert "Sanitizer:" not in str(failure.value)
        assert ": runtime error: " not in str(failure.value)

    return check
