"""One exception for each of the library's statuses. Each is also the builtin that fits it."""

import concurrent.futures
import traceback
from pathlib import Path


class Error(Exception):
    """The base of all of Weir's exceptions."""


class FailedError(Error, RuntimeError):
    """A task, an operator or a vendor's library failed."""


class InvalidArgumentError(Error, ValueError):
    """The call is wrong, as with a name, type or shape that the model does not take."""


class OutOfMemoryError(Error, MemoryError):
    """A pool, or the system, cannot give the memory."""


class FileError(Error, OSError):
    """A file could not be opened, read or written."""


class CorruptError(Error, ValueError):
    """A file is not what its format demands."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond what Weir does or past a stated limit."""


class UnavailableError(Error, RuntimeError):
    """A device or a library is missing."""


class ClosedError(Error, RuntimeError):
    """The engine or batcher has been closed, or belongs to the process that forked this one."""


class CancelledError(Error, concurrent.futures.CancelledError):
    """The work was cancelled before it started."""


class DeviceFaultError(Error, RuntimeError):
    """The device is lost to this process."""


class TimedOutError(Error, TimeoutError):
    """The time ran out. Work that was only waited for goes on."""


class BusyError(Error, RuntimeError):
    """A batcher's queue is full. Try again later."""


BY_STATUS = (
    Error,
    FailedError,
    InvalidArgumentError,
    OutOfMemoryError,
    FileError,
    CorruptError,
    UnsupportedError,
    UnavailableError,
    ClosedError,
    CancelledError,
    DeviceFaultError,
    TimedOutError,
    BusyError,
)


def describe_exception(error: BaseException) -> tuple[int, bytes]:
    """The status and the message with which a Python callback fails."""
    cancelled = isinstance(error, concurrent.futures.CancelledError | KeyboardInterrupt)
    message = f"{type(error).__name__}: {error}"
    places = traceback.extract_tb(error.__traceback__)
    if theirs := [p for p in places if Path(p.filename).parent != Path(__file__).parent]:
        message += f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})"
    status = BY_STATUS.index(CancelledError if cancelled else FailedError)
    return status, message.replace("\0", " ").encode(errors="replace")
