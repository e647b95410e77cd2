"""Digests of contents, which are the same in every checkout and on every machine."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path

from nvshim.config.setting_table import user_cache
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError

_QUICKLY_READ = 1 << 20  # bytes


def digest(parts: Iterable[str | bytes]) -> str:
    result = sha256()
    for part in map(os.fsencode, parts):
        result.update(len(part).to_bytes(8))
        result.update(part)
    return result.hexdigest()


def of_file(path: Path) -> str:
    """Of a folder, that of the names in it."""

    def read() -> str:
        with path.open("rb") as file:
            return file_digest(file, sha256).hexdigest()

    try:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            return digest(sorted(each.name for each in path.iterdir()))
        if not stat.S_ISREG(found.st_mode):
            return "special"
        return read() if found.st_size <= _QUICKLY_READ else _once([path], read)
    except OSError:
        return "missing"


def of_read(entry: str, environment: Mapping[str, str]) -> str:
    """Of an entry in the log of support/reads.py."""
    return of_file(Path(entry)) if entry.startswith("/") else digest([repr(environment.get(entry))])


@cache
def of_nvshim() -> str:
    """Changes with nvshim's own files, and with the versions of what generates its code."""
    from importlib.util import find_spec

    package, files = Path(__file__).parents[1], []
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        files += [Path(folder, name) for name in sorted(names)]
    specs = (find_spec(name) for name in ("llvmlite", "ziglang"))
    others = [Path(spec.origin) for spec in specs if spec and spec.origin]

    def read() -> str:
        from importlib.metadata import version

        versions = [version(each.parent.name) for each in others]
        return digest([*versions, *(f"{each.name} {of_file(each)}" for each in files)])

    return digest([repr(sys.version_info[:2]), _once([*files, *others], read)])


def _once(files: Iterable[Path], read: Callable[[], str]) -> str:
    """Spares reading them again while none has been written or replaced."""
    states = ((path, path.stat()) for path in files)
    name = digest(f"{path} {s.st_ino} {s.st_size} {s.st_ctime_ns}" for path, s in states)
    note = user_cache() / "digests" / name
    with suppress(OSError):
        if known := note.read_text():
            return known
    found = read()
    with suppress(OSError, NvshimError):  # which costs only time
        note.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(note, found.encode())
    return found
