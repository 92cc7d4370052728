"""The benchmark's load: load.c, and the requests and right answers that it is given."""

import json
import struct
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.bench.race import Tensors
from tests.serve.client import encode_request
from tests.support import BUILD_DIR, Array


@dataclass(frozen=True)
class Figures:
    rate: float  # Requests a second.
    p50_ms: float
    p99_ms: float


class Clients:
    """They send `model` each of `exchanges` in turn: its inputs, and its one float32 output."""

    def __init__(
        self, folder: Path, model: str, exchanges: Iterable[tuple[Tensors, Array]]
    ) -> None:
        self.exchanges = folder / f"{model}.exchanges"
        with self.exchanges.open("wb") as file:
            for inputs, expected in exchanges:
                body, headers = encode_request(inputs)
                headers |= {"Host": "127.0.0.1", "Content-Length": str(len(body))}
                lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
                request = f"POST /v2/models/{model}/infer HTTP/1.1\r\n{lines}\r\n".encode() + body
                file.write(struct.pack("=II", len(request), expected.size))
                file.write(request + expected.tobytes())

    def run(self, ports: Sequence[int], clients: int, seconds: float) -> Figures:
        """Raises CalledProcessError if any answer is wrong."""
        command = [BUILD_DIR / "bin/bench_http_load", self.exchanges, seconds, clients, *ports]
        return Figures(**json.loads(subprocess.check_output(list(map(str, command)))))
