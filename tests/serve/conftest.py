from contextlib import ExitStack

import pytest

from tests.serve.harness import Server
from tests.serve.models import Repository


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "models").mkdir()
    return Repository(tmp_path / "models")


@pytest.fixture
def serve(weir, repository):
    """`serve(*options, weir=...)` serves `repository`. A server that the test leaves running gets
    SIGTERM, and must exit with 0 and no sanitizer's report."""
    with ExitStack() as stack:

        def start(*options, weir=weir):
            return stack.enter_context(
                Server(weir, "--model-repository", repository.path, "--threads", 2, *options)
            )

        yield start


@pytest.fixture
def threaded_engine(monkeypatch):
    """For a test that holds one request while others run. The serial engine does one at a time."""
    monkeypatch.setenv("WEIR_ENGINE", "threaded")
