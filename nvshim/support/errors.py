"""The failures that nvshim reports to users, and the form of its messages."""

import sys


class NvshimError(Exception):
    """A failure with a cause that the user can act on. Shown without a traceback."""


class Unsupported(NvshimError):
    """A front end cannot translate this unit faithfully. The message is a one-line reason."""


class InvalidIr(NvshimError):
    """Where it is a user's IR, the caller says whose. Left as it is, the fault is nvshim's."""


def report(severity: str, message: str) -> None:
    print(f"nvshim: {severity}: {message}", file=sys.stderr, flush=True)


def describe(error: Exception) -> str:
    """An expected failure in one line: for the system's errors, the file and the cause."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def one_line(message: object) -> str:
    return " ".join(str(message).split())[:400]


def fatal_line(messages: str) -> str:
    """The line of a dead process's messages that says most about the cause."""
    lines = messages.strip().splitlines() or ["no message"]
    fatal = (line for line in lines if line.startswith("LLVM ERROR") or "Assertion" in line)
    return next(fatal, lines[-1])
