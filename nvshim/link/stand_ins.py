"""Copies of a link's inputs in which the merged code takes the place of the units' own.

nvlink then sees the same objects, module ids and host references as without -dlto, and writes
the same registration file. The first unit carries the merged cubin and the others an empty one.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nvshim.formats import archive, elf_edit
from nvshim.formats.binary import Bytes
from nvshim.formats.container import Part
from nvshim.formats.fatbin import Linkage
from nvshim.link.inputs import LinkUnit


def write(
    files: Mapping[Path, Sequence[Part]],
    units: Sequence[LinkUnit],
    merged: bytes,
    empty: bytes,
    folder: Path,
) -> dict[Path, Path]:
    """Write a copy of each file that holds one of the units. Returns the copies by original."""
    fatbins = {id(unit.code): empty for unit in units} | {id(units[0].code): merged}
    copies = {}
    for number, path in enumerate(dict.fromkeys(unit.part.path for unit in units)):
        parts = files[path]
        copies[path] = copy = folder / f"input{number}" / path.name
        copy.parent.mkdir()
        if parts[0].member is None:
            copy.write_bytes(_object(parts[0], fatbins))
        else:
            members = [(str(part.member), _object(part, fatbins)) for part in parts]
            copy.write_bytes(archive.write(members))
    return copies


def _object(part: Part, fatbins: Mapping[int, bytes]) -> Bytes:
    relocatable = [code for code in part.code or () if code.relocatable]
    if not any(id(code) in fatbins for code in relocatable):
        return part.data
    section = b"".join(fatbins.get(id(code), code.fatbin.stored) for code in relocatable)
    return elf_edit.with_sections(part.data, {Linkage.RELOCATABLE.section: section})
