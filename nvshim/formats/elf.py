"""Reads 64-bit little-endian ELF: x86-64 and AArch64 host files, and cubins."""

from functools import cached_property
from struct import Struct
from typing import NamedTuple

from nvshim.formats.binary import Bytes, FormatError, c_string, piece, unpack

MAGIC = b"\x7fELF"
ET_REL = 1
EM_CUDA = 190
SHT_PROGBITS, SHT_SYMTAB, SHT_NOBITS = 1, 2, 8
SHN_UNDEF, SHN_LORESERVE, SHN_XINDEX = 0, 0xFF00, 0xFFFF
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
STT_FUNC, STT_SECTION = 2, 3

FILE_HEADER = Struct("<16sHHIQQQIHHHHHH")
SECTION_HEADER = Struct("<IIQQQQIIQQ")
SYMBOL = Struct("<IBBHQQ")


class FileHeader(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_offset: int
    sections_offset: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_index: int


class SectionHeader(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Section(NamedTuple):
    number: int
    name: str
    header: SectionHeader


class Symbol(NamedTuple):
    name: str
    binding: int
    type: int
    other: int
    section_number: int
    value: int
    size: int

    @property
    def defined(self) -> bool:
        return self.section_number != SHN_UNDEF


def is_elf(data: Bytes) -> bool:
    return data[:4] == MAGIC


class Elf:
    def __init__(self, data: Bytes) -> None:
        if not is_elf(data):
            raise FormatError("not an ELF file")
        self.data = data
        self.header = FileHeader(*unpack(FILE_HEADER, data, 0, "the ELF header"))
        if self.header.ident[4:6] != b"\x02\x01":
            raise FormatError("not a 64-bit little-endian ELF file")
        headers = self._section_headers()
        self.names_index = self.header.names_index
        if headers and self.names_index == SHN_XINDEX:
            self.names_index = headers[0].link
        self.sections = self._named(headers) if headers else []

    def section(self, name: str) -> Section | None:
        return self._by_name.get(name)

    def contents(self, section: Section) -> memoryview:
        header = section.header
        if header.type == SHT_NOBITS:
            return memoryview(b"")
        return piece(self.data, header.offset, header.size, f"section {section.name}")

    def contents_of(self, name: str) -> memoryview:
        """The named section's bytes; none if there is no such section."""
        section = self.section(name)
        return self.contents(section) if section else memoryview(b"")

    @cached_property
    def symbol_tables(self) -> tuple[Section, Section] | None:
        """The symbol table and its strings, unless the file is stripped."""
        for section in self.sections:
            if section.header.type == SHT_SYMTAB:
                if section.header.link >= len(self.sections) or section.header.size % SYMBOL.size:
                    raise FormatError("corrupt symbol table")
                return section, self.sections[section.header.link]
        return None

    @cached_property
    def symbols(self) -> list[Symbol]:
        if self.symbol_tables is None:
            return []
        table, strings = (bytes(self.contents(section)) for section in self.symbol_tables)
        return [
            Symbol(c_string(strings, name, "a symbol's name"), info >> 4, info & 15, *rest)
            for name, info, *rest in SYMBOL.iter_unpack(table)
        ]

    @cached_property
    def _by_name(self) -> dict[str, Section]:
        return {section.name: section for section in reversed(self.sections)}

    def _section_headers(self) -> list[SectionHeader]:
        offset, what = self.header.sections_offset, "the section table"
        if offset == 0:
            return []
        if self.header.section_size != SECTION_HEADER.size:
            raise FormatError("corrupt ELF header: wrong size of section headers")
        # From 0xff00 sections on, the count and the names' index move into section 0.
        first = SectionHeader(*unpack(SECTION_HEADER, self.data, offset, what))
        count = self.header.section_count or first.size
        table = piece(self.data, offset, count * SECTION_HEADER.size, what)
        return [SectionHeader(*fields) for fields in SECTION_HEADER.iter_unpack(table)]

    def _named(self, headers: list[SectionHeader]) -> list[Section]:
        if self.names_index >= len(headers):
            raise FormatError("corrupt ELF header: no table of section names")
        table = headers[self.names_index]
        names = bytes(piece(self.data, table.offset, table.size, "the table of section names"))
        return [
            Section(number, c_string(names, header.name_offset, "a section's name"), header)
            for number, header in enumerate(headers)
        ]
