"""The failures that nvshim reports to users, and the form of its messages."""

import sys


class NvshimError(Exception):
    """A failure with a cause that the user can act on. Shown without a traceback."""


class Unsupported(NvshimError):
    """A front end cannot translate this unit faithfully. The message is a one-line reason."""


def report(severity: str, message: str) -> None:
    print(f"nvshim: {severity}: {message}", file=sys.stderr, flush=True)


def describe(error: Exception) -> str:
    """An expected failure in one line: for the system's errors, the file and the cause."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
