"""Lets any test `import weir`. PYTHONPATH goes first, which is how a child gets another build's.

A sanitizer's build loads only into a process that was started for it, so this one uses the release
build's package whatever WEIR_BUILD_DIR says.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "build" / "release" / "python"))
