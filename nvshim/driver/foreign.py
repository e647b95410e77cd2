"""Finds objects with device code that the ledger does not know, such as those of NVIDIA's nvcc."""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

_MOST_FOLDERS = 20_000  # a build may be started anywhere, as in a home folder
_SECTIONS = (b".nv_fatbin\0", b"__nv_relfatbin\0")
_DEVICE_LINK = b"__cudaPrelinkedFatbins"  # its object follows from the others


def objects(folders: Iterable[Path], known: Collection[str]) -> Iterator[str]:
    for top in folders:
        for folder, subfolders, names in islice(os.walk(top), _MOST_FOLDERS):
            subfolders[:] = (name for name in subfolders if not name.startswith("."))
            paths = (os.path.realpath(f"{folder}/{name}") for name in names if name.endswith(".o"))
            yield from (path for path in paths if path not in known and _has_device_code(path))


def _has_device_code(path: str) -> bool:
    from nvshim.formats.elf import section_names

    names = section_names(Path(path))
    return any(each in names for each in _SECTIONS) and _DEVICE_LINK not in Path(path).read_bytes()
