"""Takes the checkout's own place out of what is cached, so that another checkout can use it.

Only the names that say where code came from are changed. A path in the code itself, as from
`__FILE__`, stays, and so keeps checkouts apart.
"""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_ANYWHERE = b"<checkout>/"
# What precedes a file's name in preprocessed C, PTX, IR, remarks and a tool's options.
_BEFORE = rb'(?:\d |\d\t|filename: |directory: |filename = |(?:true|false), )\\?"'
_place = b""


def find(folder: Path, sources: Iterable[Path]) -> None:
    """The repository around the working folder and the sources, or else the folder around them."""
    global _place
    common = Path(os.path.commonpath([folder, *map(os.path.normpath, sources)]))
    top = next((each for each in (common, *common.parents) if (each / ".git").exists()), common)
    _place = b"" if top == top.parent else os.fsencode(f"{top}/")


def place() -> bytes:
    """Ends with a slash. Empty if nothing can be shared."""
    return _place


def relative(text: object) -> str:
    """For commands and settings, where every path may change."""
    data = os.fsencode(str(text))
    return os.fsdecode(data.replace(_place, _ANYWHERE) if _place else data)


def absolute(name: str) -> Path:
    return Path(os.fsdecode(os.fsencode(name).replace(_ANYWHERE, _place)))


def is_named(data: bytes) -> bool:
    return bool(_place) and _place[:-1] in data


def portable(data: bytes) -> bytes:
    return _renamed(data, _place, _ANYWHERE)


def local(data: bytes) -> bytes:
    return _renamed(data, _ANYWHERE, _place)


def _renamed(data: bytes, old: bytes, new: bytes) -> bytes:
    if not _place or old[:-1] not in data:
        return data
    return _pattern(old).sub(lambda found: found[1] + new[:-1], data)


@cache
def _pattern(folder: bytes) -> re.Pattern[bytes]:
    return re.compile(rb'(%s)%s(?=[/"\\])' % (_BEFORE, re.escape(folder[:-1])))
