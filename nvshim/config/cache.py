"""The store behind `cache=DIR`: bytes by key, bounded in size, and shared without locks."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from nvshim.config import checkout
from nvshim.config.digests import digest, of_nvshim
from nvshim.config.setting_table import CACHE_LIMIT_VARIABLE
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError, report

_MAGIC = b"nvshim cache 1\n"  # then the digest of the key and the data, then the data
_SHELVES = 16  # each is trimmed alone, so that a write never lists the whole cache
_DEFAULT_MEGABYTES = 4096
_OWN_FILE = re.compile(r"[0-9a-f]{64}|\.nvshim-[0-9a-f]+")


def remember(
    folder: Path | None, key: Sequence[str | bytes], compute: Callable[[], bytes]
) -> bytes:
    """What `compute` gave last time for this key and this nvshim, or else what it gives now."""
    if folder is None:
        return compute()
    name = digest([of_nvshim(), *(checkout.portable(os.fsencode(part)) for part in key)])
    names = name, digest([name, checkout.place()])  # the second for what holds only here
    if (data := load(folder, names[0]) or load(folder, names[1])) is not None:
        return checkout.local(data)
    portable = checkout.portable(data := compute())
    store(folder, names[checkout.is_named(portable)], portable)
    return data


def remember_text(
    folder: Path | None, key: Sequence[str | bytes], compute: Callable[[], str]
) -> str:
    data = remember(folder, key, lambda: compute().encode(errors="surrogateescape"))
    return data.decode(errors="surrogateescape")


def load(folder: Path, name: str) -> bytes | None:
    """The entry with this digest as its name. A damaged one is a miss."""
    path = folder / name[0] / name
    try:
        with path.open("rb") as file:
            header, data = file.read(len(_MAGIC) + len(name)), file.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # trimming removes the entries that were used longest ago
    return data if header == _header(name, data) else None


def store(folder: Path, name: str, data: bytes) -> None:
    """Keep an entry. A cache that cannot be written only earns a warning."""
    shelf, limit = folder / name[0], _limit() // _SHELVES
    try:
        shelf.mkdir(parents=True, exist_ok=True)
        write_atomically(shelf / name, _header(name, data) + data)
        _trim(shelf, limit)
    except (NvshimError, OSError) as error:
        report("warning", f"the cache is not updated: {error}")


def _header(name: str, data: bytes) -> bytes:
    return _MAGIC + digest([name, data]).encode()


def _limit() -> int:
    megabytes = os.environ.get(CACHE_LIMIT_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise NvshimError(f"{CACHE_LIMIT_VARIABLE} is a number of megabytes, not '{megabytes}'")
    return int(megabytes) << 20


def _trim(shelf: Path, limit: int) -> None:
    entries = []
    for path in shelf.iterdir():
        if _OWN_FILE.fullmatch(path.name):
            with suppress(FileNotFoundError):  # another compile trims too
                found = path.stat()
                entries.append((found.st_mtime_ns, found.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > limit:
            path.unlink(missing_ok=True)
