"""Seeds for the `request` target: a byte that picks the reading, and then a body."""

import gzip
import json
import zlib
from collections.abc import Iterator

import numpy as np

from tests.serve.client import DATATYPES, LENGTH_HEADER, encode_request


def request_seeds() -> Iterator[bytes]:
    members = {
        "id": 'caf\u00e9 \U0001f600 "\\\n',
        "parameters": {"priority": 1, "timeout": 5, "sequence_id": 0, "own": [None, {"a": 1e3}]},
        "outputs": [{"name": "y", "parameters": {"binary_data": False, "classification": 2}}],
    }
    for dtype in DATATYPES.values():
        inputs = {"x": (np.arange(6).reshape(2, 3) * 1.1).astype(dtype), "e": np.zeros(0, dtype)}
        body, headers = encode_request(inputs, True, **members)
        yield b"b" + headers[LENGTH_HEADER].encode() + b"\0" + body
        yield b"j" + encode_request(inputs, False)[0]
    data = [[1.5e-40, float("nan")], [-float("inf"), 2**70]]
    nested = {"inputs": [{"data": data, "datatype": "FP32", "name": "x", "shape": [2, 2]}]}
    typed = b"\xef\xbb\xbf" + json.dumps(nested | members, indent=1).encode().replace(
        b"\n", b"\r\n"
    )
    yield from (b"j" + typed, b"z" + gzip.compress(typed, mtime=0), b"z" + zlib.compress(typed))
    yield b"b0\0" + bytes(16)
    yield b"agzip;q=0.5, deflate, *;q=0"
    for number in ("0.1", "-16777217", "3.4028235e38", "1.00000005960464477539", "7e-46", "1E+22"):
        yield f"n{number},".encode()
