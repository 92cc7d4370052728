"""Checks that no source file includes a header from a layer that is built on its own."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include itself and those before it.
LAYERS = ("include", "memory", "engine", "kernels", "graph", "api", "tests")
# These may include only the public headers and their own, as a user's program would.
CLIENTS = ("api/cli", "api/examples", "api/jvm", "api/mxnet", "api/python", "api/server")
# These two make up one program, and share their headers.
PROGRAM = ("api/cli", "api/server")

SUFFIXES = {".c", ".h", ".cc", ".cpp", ".cu", ".cuh", ".inc", ".def"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `name` means in `source`; None for anyone else's header."""
    for folder in (source.parent, Path(), Path("include")):
        header = Path(os.path.relpath(root / folder / name, root))
        if header.parts[0] in LAYERS and (root / header).is_file():
            return header
    return None


def objection(source: Path, header: Path) -> str | None:
    layer, header_layer = source.parts[0], header.parts[0]
    if all(any(map(path.is_relative_to, PROGRAM)) for path in (source, header)):
        return None
    for client in CLIENTS:
        if source.is_relative_to(client):
            allowed = header_layer == "include" or header.is_relative_to(client)
            return None if allowed else f"{client} may use only the public headers and its own"
        if header.is_relative_to(client) and layer != "tests":
            return f"the library may not use {client}"
    if LAYERS.index(header_layer) > LAYERS.index(layer):
        return f"{layer} may not use {header_layer}"
    return None


def violations(root: Path, source: Path) -> Iterator[str]:
    for number, line in enumerate((root / source).read_text("utf-8-sig").splitlines(), 1):
        match = INCLUDE.match(line)
        header = resolve(root, source, match[1]) if match else None
        if header and (reason := objection(source, header)):
            yield f"{source}:{number}: includes {header}, but {reason}"


def main(root: Path) -> str | None:
    files = (file for layer in LAYERS for file in (root / layer).rglob("*"))
    sources = sorted(file.relative_to(root) for file in files if file.suffix in SUFFIXES)
    if not sources:
        return f"{root} holds no sources"
    return "\n".join(line for source in sources for line in violations(root, source)) or None


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: check_layers.py ROOT")
    sys.exit(main(Path(sys.argv[1])))
