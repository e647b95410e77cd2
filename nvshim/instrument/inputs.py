"""What a `pass-command` says."""

import os
from pathlib import Path

from nvshim.support import process
from nvshim.support.errors import NvshimError


def split_command(value: str) -> tuple[str, list[str]]:
    """A `pass-command` as its point of the pipeline and its words."""
    import shlex

    point, _, rest = value.partition(":")
    if point not in ("frontend", "optimized", "link", "final"):
        point, rest = "frontend", value
    try:
        words = shlex.split(rest)
    except ValueError as error:
        raise NvshimError(f"pass-command {value}: {str(error).lower()}") from error
    if not words:
        raise NvshimError(f"pass-command {value}: there is no command")
    return point, words


def command_files(words: list[str]) -> list[Path]:
    """The program, and the files that it is given."""
    program = [] if "/" in words[0] else process.which(words[0])[:1]
    names = (name for word in words for name in (word, word.partition("=")[2]))
    # Unlike Path.is_file, this is silent about a word that is too long to be a name.
    return program + [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113
