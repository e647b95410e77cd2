"""Copies of a link's inputs in which other code takes the place of the units' own.

nvlink then sees the same objects, module ids and host references as without -dlto, and writes
the same registration file.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nvshim.formats import archive, elf_edit
from nvshim.formats.binary import Bytes
from nvshim.formats.container import Part
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Linkage
from nvshim.link.inputs import LinkUnit


def write(
    files: Mapping[Path, Sequence[Part]], code: Mapping[LinkUnit, bytes], folder: Path
) -> dict[Path, Path]:
    """Write a copy of each file that holds a unit with a new fatbin. Returns them by original."""
    fatbins = {id(unit.code): fatbin for unit, fatbin in code.items()}
    copies = {}
    for number, path in enumerate(dict.fromkeys(unit.part.path for unit in code)):
        parts = files[path]
        copies[path] = copy = folder / f"input{number}" / path.name
        copy.parent.mkdir(parents=True)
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
    return elf_edit.with_sections(Elf(part.data), {Linkage.RELOCATABLE.section: section})
