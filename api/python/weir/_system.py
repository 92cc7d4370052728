"""What Weir finds on this machine."""

from typing import NamedTuple

from weir import _native


class Library(NamedTuple):
    found: bool
    detail: str  # Its version and path, or why it was not found.
    advice: str  # What is lost without it, and how to get it.


def libraries() -> dict[str, Library]:
    """Those that Weir can use, such as "oneDNN" and "cuDNN". This loads them."""
    return {row[0]: Library(*row[1:]) for row in _native.probe()[0]}


def devices() -> list[str]:
    """First "cpu", and then "cuda:N" for each GPU."""
    return [device[0] for device in _native.probe()[1]]
