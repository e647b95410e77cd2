"""Remembers each result, for as long as all that its compile read stays the same."""

import io
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from nvshim.config import cache, digests
from nvshim.config.setting_table import from_environment, overlay, user_cache
from nvshim.plan.arguments import scan, take_settings
from nvshim.toolkit.locate import find_nvcc

_READ = "read.json"
_VARIABLES = ("NVSHIM_", "NVCC_", "CUDA_", "PATH", "CPATH", "CPLUS_INCLUDE_PATH", "GCC_")


def _folder() -> Path:
    return user_cache() / "results"


def key(words: Sequence[str], arch: str) -> str:
    variables = sorted(each for each in os.environ.items() if each[0].startswith(_VARIABLES))
    machine = os.uname().nodename if arch == "native" else ""
    return digests.digest([digests.of_nvshim(), repr((words, variables, machine, Path.cwd()))])


def _state(entry: str) -> list[int]:
    """While this stays the same, a file need not be read again."""
    with suppress(OSError):
        if entry.startswith("/"):
            found = os.stat(entry)  # noqa: PTH116 - a Path for each would double the time
            return [found.st_ctime_ns, found.st_ino, found.st_size]
    return []


def load(name: str) -> dict[str, bytes] | None:
    if (data := cache.load(_folder(), name)) is None:
        return None
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for entry, state, digest in json.loads(archive.read(_READ)):
            is_untouched = entry.startswith("/") and _state(entry) == state
            if not is_untouched and digests.of_read(entry, os.environ) != digest:
                return None
        return {each: archive.read(each) for each in archive.namelist() if each != _READ}


def save(name: str, files: Mapping[str, bytes], read: Iterable[str], started: int) -> None:
    """Unless a file has changed since the compile started, which may have read either version."""
    found = [(each, digests.of_read(each, os.environ), _state(each)) for each in read]
    if any(state and state[0] >= started for _, _, state in found):
        return
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            _READ, json.dumps([(each, state, digest) for each, digest, state in found])
        )
        for file, contents in files.items():
            archive.writestr(file, contents)
    cache.store(_folder(), name, data.getvalue())


def dependencies(source: Path, words: Sequence[str], rule: Path, read: Iterable[str]) -> list[str]:
    """Headers, what passes read, options files and the toolkit's programs."""
    from nvshim.driver.context import find_toolchain
    from nvshim.plan.dependencies import prerequisites

    settings, rest = take_settings(words, short=True)
    chosen = dict(overlay(from_environment(os.environ), settings)).get("nvcc")
    tools = find_toolchain(find_nvcc(Path(chosen) if chosen else None))
    options = scan(rest, os.environ).options
    lists = (value.split(",") for name, value in options if name == "options-file")
    headers = [Path(each).absolute() for each in prerequisites(rule)]
    files = [tools.nvcc, tools.ptxas, *(Path(each) for some in lists for each in some), *headers]
    files += _rivals(source, rest, headers)
    return sorted({*read, *(str(each.absolute()) for each in files)})


def _rivals(source: Path, words: Sequence[str], headers: Sequence[Path]) -> Iterator[Path]:
    """Where a new file would be found before a header that was included."""
    given = [value for option, value in pairwise(words) if option in ("-I", "--include-path")]
    given += (each[2:].removeprefix("=") for each in words if each.startswith("-I") and each[2:])
    folders = [source.parent, *(Path(e).absolute() for v in given for e in v.split(","))]
    for at, folder in enumerate(folders):
        for header in (each for each in headers if each.is_relative_to(folder)):
            yield from (earlier / header.relative_to(folder) for earlier in folders[:at])
