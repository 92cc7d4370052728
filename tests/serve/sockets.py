"""Bare connections to a test's own server, for clients that stall, leave or break the rules."""

import socket
from contextlib import suppress
from http.client import HTTPResponse

from tests.serve.client import PATIENCE, Reply
from tests.serve.harness import Server


def dial(server: Server, sent: bytes = b"") -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    connection.sendall(sent)
    return connection


def head(model: str, length: int, more: str = "") -> bytes:
    """The start of an inference. Each line of `more` ends in CRLF."""
    start = f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: weir\r\n"
    return f"{start}Content-Length: {length}\r\n{more}\r\n".encode()


def reply_on(connection: socket.socket) -> Reply:
    with HTTPResponse(connection) as response:
        response.begin()
        return Reply(response.status, response.headers, response.read())


def read_until_closed(connection: socket.socket) -> bytes:
    received = bytearray()
    with suppress(ConnectionResetError):
        while more := connection.recv(1 << 16):
            received += more
    return bytes(received)
