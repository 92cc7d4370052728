"""A client for the Open Inference Protocol over HTTP, on the standard library and NumPy alone."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from typing import Any, Self

import numpy as np

from tests.support import Array

PATIENCE = 120  # Seconds. Only a hang takes this long, even under a sanitizer on a busy machine.
LENGTH_HEADER = "Inference-Header-Content-Length"
DATATYPES = {
    "BOOL": np.dtype(np.bool_),
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}


def datatype_of(array: Array) -> str:
    return next(name for name, dtype in DATATYPES.items() if dtype == array.dtype)


def encode_request(
    inputs: Mapping[str, Array], binary: bool = True, **members: Any
) -> tuple[bytes, dict[str, str]]:
    """The body and headers of an inference. `members` join the JSON: id, parameters, outputs."""
    described = [
        {"name": name, "shape": array.shape, "datatype": datatype_of(array)}
        | (
            {"parameters": {"binary_data_size": array.nbytes}}
            if binary
            else {"data": array.ravel().tolist()}
        )
        for name, array in inputs.items()
    ]
    if not binary:
        return json.dumps({"inputs": described, **members}).encode(), {}
    parameters = {"binary_data_output": True, **members.pop("parameters", {})}
    header = json.dumps({"inputs": described, "parameters": parameters, **members}).encode()
    tensors = b"".join(array.tobytes() for array in inputs.values())
    return header + tensors, {LENGTH_HEADER: str(len(header))}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json_size(self) -> int:
        return int(self.headers.get(LENGTH_HEADER, len(self.body)))

    @property
    def json(self) -> Any:
        return json.loads(self.body[: self.json_size])

    @property
    def error(self) -> str:
        assert self.status != 200, "the request succeeded"
        return str(self.json["error"])

    def ok(self) -> Self:
        assert self.status == 200, f"{self.status}: {self.body[:1000]!r}"
        return self

    @property
    def outputs(self) -> dict[str, Array]:
        """Those of an inference, which must have succeeded."""
        arrays, offset = {}, self.json_size
        for output in self.ok().json["outputs"]:
            dtype = DATATYPES[output["datatype"]]
            if "data" in output:
                flat = np.array(output["data"], dtype)
            else:
                size = output["parameters"]["binary_data_size"]
                flat = np.frombuffer(self.body[offset : offset + size], dtype)
                offset += size
            arrays[output["name"]] = flat.reshape(output["shape"])
        assert offset == len(self.body), "the body is not as long as its tensors"
        return arrays


class Connection(HTTPConnection):
    """One keep-alive connection to a loopback port. It never retries."""

    def __init__(self, port: int) -> None:
        super().__init__("127.0.0.1", port, timeout=PATIENCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def receive(self) -> Reply:
        response = self.getresponse()
        return Reply(response.status, response.headers, response.read())

    def call(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """A `body` that is not bytes is sent as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.request(method, path, data, headers or {})
        return self.receive()

    def send_infer(
        self, model: str, inputs: Mapping[str, Array], binary: bool = True, **members: Any
    ) -> None:
        """Leaves the answer for `receive`. `model` may be `NAME/versions/N`."""
        self.request(
            "POST", f"/v2/models/{model}/infer", *encode_request(inputs, binary, **members)
        )

    def infer(
        self, model: str, inputs: Mapping[str, Array], binary: bool = True, **members: Any
    ) -> Reply:
        self.send_infer(model, inputs, binary, **members)
        return self.receive()


def metric(text: str, name: str, **labels: str) -> float:
    """The sum of the samples of `name` that have `labels`. There must be one."""
    values = [
        float(value)
        for found, value in re.findall(rf"^{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
        if labels.items() <= dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', found)).items()
    ]
    assert values, f"no {name} with {labels} in:\n{text}"
    return sum(values)
