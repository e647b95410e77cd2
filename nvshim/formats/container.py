"""Finds the device code in any file: object, archive, library, program, fatbin or cubin."""

import mmap
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from nvshim.formats import archive, elf, fatbin, ir_section
from nvshim.formats.binary import Bytes, FormatError, reading
from nvshim.formats.cubin import Cubin
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Fatbin, Linkage
from nvshim.formats.ir_section import UnitIr
from nvshim.support.errors import NvshimError

_NVIDIA_SECTION = re.compile(rb"nv(?:\.info|_fatbin|_relfatbin)")
_MAP_FROM = 1 << 24  # a mapping holds a descriptor, and a link can have thousands of small inputs


@dataclass(frozen=True)
class DeviceCode:
    """One fatbin, with the IR that it was compiled from if that is embedded."""

    fatbin: Fatbin
    relocatable: bool
    ir: tuple[UnitIr, ...] = ()


@dataclass(frozen=True)
class Part:
    """A file, or one member of an archive."""

    path: Path
    member: str | None
    data: Bytes
    code: tuple[DeviceCode, ...] | None  # None if it is of no format that nvshim reads

    @property
    def name(self) -> str:
        return str(self.path) if self.member is None else f"{self.path}({self.member})"


def read(path: Path) -> list[Part]:
    data = load(path)
    with reading(path):
        if not archive.is_archive(data):
            return [Part(path, None, data, _device_code(data))]
        return [_member(path, member) for member in archive.members(data)]


def read_known(path: Path) -> list[Part]:
    """Like `read`, but refuses a file of an unknown format."""
    parts = read(path)
    if any(part.code is None and part.member is None for part in parts):
        raise FormatError(f"{path}: not an object, archive, library, program, fatbin or cubin")
    return parts


def load(path: Path) -> Bytes:
    try:
        if path.exists() and not path.is_file():
            raise NvshimError(f"cannot read {path}: not a regular file")
        if path.stat().st_size < _MAP_FROM:
            return path.read_bytes()
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise NvshimError(f"cannot read {path}: {error.strerror}") from error


def _member(path: Path, member: archive.Member) -> Part:
    if "\0" in member.name:
        raise FormatError("corrupt archive: a member's name holds a NUL")
    data = load(path.parent / member.name) if member.data is None else member.data
    # Opening an ELF file takes a millisecond, and a host library may have thousands of members.
    if elf.is_elf(data) and not _NVIDIA_SECTION.search(data):
        return Part(path, member.name, data, ())
    with reading(member.name):
        return Part(path, member.name, data, _device_code(data))


def _device_code(data: Bytes) -> tuple[DeviceCode, ...] | None:
    if fatbin.is_fatbin(data):
        return tuple(DeviceCode(found, False) for found in fatbin.read_all(data))
    if not elf.is_elf(data):
        return None
    file = Elf(data)
    if file.is_cubin:
        cubin = Cubin(data)
        wrapped = fatbin.write([fatbin.cubin_entry(bytes(data), cubin.arch, fatbin.Style())])
        return (DeviceCode(next(fatbin.read_all(wrapped)), cubin.relocatable),)
    ir: defaultdict[str, list[UnitIr]] = defaultdict(list)
    for fingerprint, unit in ir_section.read(file.contents_of(ir_section.NAME)):
        if unit not in ir[fingerprint]:  # two units can have the very same device code
            ir[fingerprint].append(unit)
    return tuple(
        DeviceCode(
            found,
            linkage is Linkage.RELOCATABLE,
            tuple(ir[ir_section.fingerprint(found.stored)]) if ir else (),
        )
        for linkage in (Linkage.PLAIN, Linkage.RELOCATABLE)
        for found in fatbin.read_all(file.contents_of(linkage.section))
    )
