"""Starts `weir serve` on a free loopback port, and requires that it ends cleanly."""

import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tests.serve.client import PATIENCE, Connection, Reply, metric
from tests.support import Array, Weir


def wait_until(condition: Callable[[], object], what: str = "the condition") -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.005)


class Server:
    """`weir serve ARGUMENTS`, once it listens. Its calls each use a connection of their own, so
    any thread may make them. Leaving a `with` block stops it."""

    def __init__(self, weir: Weir, *arguments: object) -> None:
        port = [] if "--http-port" in arguments else ["--http-port", "0"]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._final_log: str | None = None
        self.process = subprocess.Popen(
            list(map(str, [weir.program, "serve", *arguments, *port])),
            env=weir.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        assert self.process.stdout
        spoke = select.select([self.process.stdout], [], [], PATIENCE)[0]
        self.banner = self.process.stdout.readline() if spoke else ""
        ports = [int(port) for port in re.findall(r"://\S+:(\d+)", self.banner)]
        if not ports:
            self.kill()
            raise AssertionError(f"weir serve did not start:\n{self.banner}{self.stderr}")
        self.port, self.metrics_port = ports[0], ports[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._final_log is None:
            self.stop()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def stderr(self) -> str:
        """All that it has logged so far."""
        if self._final_log is not None:
            return self._final_log
        log = self._log.fileno()
        return os.pread(log, os.fstat(log).st_size, 0).decode(errors="replace")

    def connect(self) -> Connection:
        return Connection(self.port)

    def call(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        with self.connect() as connection:
            return connection.call(method, path, body, headers)

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Reply:
        return self.call("GET", path, None, headers)

    def post(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        return self.call("POST", path, body, headers)

    def infer(
        self, model: str, inputs: Mapping[str, Array], binary: bool = True, **members: Any
    ) -> Reply:
        with self.connect() as connection:
            return connection.infer(model, inputs, binary, **members)

    def infer_together(self, model: str, requests: Sequence[Mapping[str, Array]]) -> list[Reply]:
        """Sends them all, on a connection each, before it reads any answer."""
        with ExitStack() as stack:
            connections = [stack.enter_context(self.connect()) for _ in requests]
            for connection, inputs in zip(connections, requests, strict=True):
                connection.send_infer(model, inputs)
            return [connection.receive() for connection in connections]

    def metric(self, name: str, **labels: str) -> float:
        return metric(self.get("/metrics").ok().body.decode(), name, **labels)

    def statistics(self, model: str) -> Any:
        """Those of a model with one version, or of `NAME/versions/N`."""
        (entry,) = self.get(f"/v2/models/{model}/stats").ok().json["model_stats"]
        return entry

    def resident_bytes(self, peak: bool = False) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0])

    def stop(self, status: int | None = 0) -> str:
        """Sends SIGTERM, and waits."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait(status)

    def wait(self, status: int | None = 0) -> str:
        """Its log, once it has exited with `status` (None: any) and no sanitizer's report."""
        try:
            self.process.wait(PATIENCE)
        finally:
            self.kill()
        # A sanitizer exits with 1, as a clean refusal does, so the status alone would hide it.
        sanitizer_spoke = re.search(r"Sanitizer:|: runtime error: ", self.stderr)
        if sanitizer_spoke or status not in (None, self.process.returncode):
            raise AssertionError(
                f"weir serve exited with {self.process.returncode}:\n{self.stderr}"
            )
        return self.stderr

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._final_log = self.stderr
        self._log.close()
        assert self.process.stdout
        self.process.stdout.close()
