"""64-bit little-endian ELF through pyelftools: x86-64 and AArch64 host files, and cubins.

pyelftools takes 30 ms to import and is slow for each record, so each part loads when asked for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from mmap import mmap
from pathlib import Path
from typing import Any, NamedTuple

from nvshim.formats.binary import Bytes, FormatError, c_string, piece

SECTION_BYTES, SYMBOL_BYTES = 64, 24  # of a row in their tables
_ST_OTHER = 5  # pyelftools drops the bits of this byte that NVIDIA uses


class Section(NamedTuple):
    number: int
    name: str
    header: Any  # with the fields of Elf64_Shdr


class Symbol(NamedTuple):
    name: str
    binding: str  # such as "STB_WEAK"
    type: str  # such as "STT_FUNC"
    other: int
    defined: bool
    size: int


def is_elf(data: Bytes) -> bool:
    return data[:4] == b"\x7fELF"


@contextmanager
def _parsing(what: str) -> Iterator[None]:
    from elftools.common.exceptions import ELFError

    try:
        yield
    except (ELFError, OverflowError, ValueError) as error:  # the last two from a wild seek
        raise FormatError(f"truncated or corrupt: {what}: {error}") from None


class Elf:
    def __init__(self, data: Bytes) -> None:
        from elftools.elf.elffile import ELFFile

        if not is_elf(data):
            raise FormatError("not an ELF file")
        if data[4:6] != b"\x02\x01":
            raise FormatError("not a 64-bit little-endian ELF file")
        whole: Any = memoryview(data).obj
        is_mapped = isinstance(whole, mmap) and len(whole) == len(data)  # and too large to copy
        with _parsing("the ELF header"):
            self.reader = ELFFile(whole if is_mapped else BytesIO(data))
            count, self.names_index = self.reader.num_sections(), self.reader.get_shstrndx()
        self.data, self.header = data, self.reader.header
        self.is_relocatable: bool = self.header["e_type"] == "ET_REL"
        self.is_cubin: bool = self.header["e_machine"] == "EM_CUDA"
        self.abi_version: int = self.header["e_ident"]["EI_ABIVERSION"]
        if count and (self.header["e_shentsize"] != SECTION_BYTES or self.names_index >= count):
            raise FormatError("corrupt ELF header: it does not describe a section table")
        self.table = piece(data, self.header["e_shoff"], count * SECTION_BYTES, "the section table")
        self.section_names = bytes(self.contents(self._section(self.names_index))) if count else b""

    def _section(self, number: int, is_named: bool = False) -> Section:
        """ELFFile.get_section would also parse what the section holds and links to."""
        row = self.table[number * SECTION_BYTES :][:SECTION_BYTES]
        header = self.reader.structs.Elf_Shdr.parse(bytes(row))
        name = c_string(self.section_names, header["sh_name"], "a name") if is_named else "names"
        return Section(number, name, header)

    @cached_property
    def sections(self) -> list[Section]:
        return [self._section(number, True) for number in range(len(self.table) // SECTION_BYTES)]

    @cached_property
    def _by_name(self) -> dict[str, Section]:
        return {section.name: section for section in reversed(self.sections)}

    def section(self, name: str) -> Section | None:
        return self._by_name.get(name)

    def contents(self, section: Section) -> memoryview:
        header = section.header
        if header["sh_type"] == "SHT_NOBITS":
            return memoryview(b"")
        return piece(self.data, header["sh_offset"], header["sh_size"], f"section {section.name}")

    def contents_of(self, name: str) -> memoryview:
        """The named section's bytes; none if there is no such section."""
        section = self.section(name)
        return self.contents(section) if section else memoryview(b"")

    @cached_property
    def symbol_table(self) -> Section | None:
        return next((s for s in self.sections if s.header["sh_type"] == "SHT_SYMTAB"), None)

    @cached_property
    def symbols(self) -> list[Symbol]:
        if not (table := self.symbol_table):
            return []
        if table.header["sh_entsize"] != SYMBOL_BYTES:
            raise FormatError("corrupt symbol table")
        others = self.contents(table)[_ST_OTHER::SYMBOL_BYTES]
        with _parsing("the symbol table"):
            section: Any = self.reader.get_section(table.number)
            return [
                Symbol(
                    each.name,
                    each["st_info"]["bind"],
                    each["st_info"]["type"],
                    other,
                    each["st_shndx"] != "SHN_UNDEF",
                    each["st_size"],
                )
                for each, other in zip(section.iter_symbols(), others, strict=True)
            ]


def section_names(path: Path) -> bytes:
    """Each with its NUL, without reading the rest of the file. Empty if it is no ELF file."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            return bytes(elf.get_section(elf.get_shstrndx()).data())
    except (OSError, ELFError):
        return b""
