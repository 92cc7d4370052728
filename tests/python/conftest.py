import os

import pytest

import weir


@pytest.fixture
def device():
    """test_elsewhere.py runs the tests that take this again, on the simulated GPU."""
    return os.environ.get("WEIR_TEST_DEVICE", "cpu")


@pytest.fixture
def engine():
    started = weir.Engine(2)
    yield started
    started.close(cancel=True)
