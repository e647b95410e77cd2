"""How passes are named, and the files that they read. Cheap to import."""

import os
import re
from pathlib import Path

from nvshim.config.settings import Settings
from nvshim.support import process
from nvshim.support.errors import NvshimError

_INCLUDE = re.compile(rb'^[^\w\n]*#\s*include\s*(?:["<](.*?)[">]|\w)', re.MULTILINE)


def split_command(value: str) -> tuple[str, list[str]]:
    """A `pass-command` as its point of the pipeline and its words."""
    import shlex

    point, _, rest = value.partition(":")
    if point not in ("frontend", "optimized", "link"):
        point, rest = "frontend", value
    try:
        words = shlex.split(rest)
    except ValueError as error:
        raise NvshimError(f"pass-command {value}: {str(error).lower()}") from error
    if not words:
        raise NvshimError(f"pass-command {value}: there is no command")
    return point, words


def input_files(settings: Settings) -> list[Path]:
    """The files whose change must rebuild device code, as absolute paths."""
    sources = (*settings.link_ir, *settings.link_host)
    files = [file for source in sources for file in with_headers(source)[0]]
    for given in settings.passes:
        if given.kind == "pass":
            from nvshim.instrument.loading import source_files

            files += source_files(given.value)
        else:
            files += _command_files(split_command(given.value)[1])
    return list(dict.fromkeys(file.absolute() for file in files))


def with_headers(source: Path) -> tuple[list[Path], bool]:
    """A file and the headers beside it that it may include; and whether that is surely all."""
    found, is_complete = [source], True
    for path in found:
        for name in _INCLUDE.findall(path.read_bytes()) if _is_source(path) else ():
            is_complete &= bool(name)  # or else a macro names the header
            for folder in (path.parent, source.parent):
                header = (folder / os.fsdecode(name)).resolve()
                found += [header] if header.is_file() and header not in found else []
    return found, is_complete


def _is_source(path: Path) -> bool:
    return path.suffix not in (".ll", ".bc", ".o") and path.is_file()


def _command_files(words: list[str]) -> list[Path]:
    program = [] if "/" in words[0] else process.which(words[0])[:1]
    names = (name for word in words for name in (word, word.partition("=")[2]))
    # Unlike Path.is_file, this is silent about a word that is too long to be a name.
    return program + [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113
