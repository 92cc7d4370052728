"""One exception for each of the library's statuses. Each is also the builtin that fits it."""

import concurrent.futures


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
    """The engine has been closed, or belongs to the process that forked this one."""


class CancelledError(Error, concurrent.futures.CancelledError):
    """The work was cancelled before it started."""


class DeviceFaultError(Error, RuntimeError):
    """The device is lost to this process."""


class TimedOutError(Error, TimeoutError):
    """The time ran out. The work goes on."""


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
)
