"""Edits relocatable objects. New contents are appended, so no section changes its number."""

from collections.abc import Collection, Mapping

from nvshim.formats import elf
from nvshim.formats.binary import Bytes, FormatError, padded, raw
from nvshim.formats.elf import Elf, Section, SectionHeader

_ALIGNMENT = 8


def with_sections(data: Bytes, contents: Mapping[str, bytes]) -> bytes:
    """The object with these sections' contents. One that it lacks is added, not to be loaded."""
    editor = _Editor(data)
    for name, content in contents.items():
        editor.store((editor.file.section(name) or editor.add(name)).number, content)
    return editor.finish()


def rename_symbol(data: Bytes, old: str, new: str) -> bytes:
    editor = _Editor(data)
    numbers = [number for number, symbol in enumerate(editor.file.symbols) if symbol.name == old]
    if not numbers or editor.file.symbol_tables is None:
        raise FormatError(f"no symbol {old}")
    table, strings = editor.file.symbol_tables
    name = editor.append_string(strings.number, new).to_bytes(4, "little")
    for number in numbers:
        editor.overwrite(table, number * elf.SYMBOL.size, name)
    return editor.finish()


def weaken_symbols(data: Bytes, names: Collection[str]) -> bytes:
    editor = _Editor(data)
    for number, symbol in enumerate(editor.file.symbols):
        if symbol.name in names and symbol.binding == elf.STB_GLOBAL:
            assert editor.file.symbol_tables
            info = bytes([elf.STB_WEAK << 4 | symbol.type])
            editor.overwrite(editor.file.symbol_tables[0], number * elf.SYMBOL.size + 4, info)
    return editor.finish()


class _Editor:
    def __init__(self, data: Bytes) -> None:
        self.file = Elf(data)
        if self.file.header.type != elf.ET_REL or not self.file.sections:
            raise FormatError("not a relocatable object")
        self.headers = [section.header for section in self.file.sections]
        self.body = bytearray(data[: self._end_of_contents()])

    def _end_of_contents(self) -> int:
        """Assemblers put the section table last, and then its old copy can go."""
        start = self.file.header.sections_offset
        for section in self.file.sections[1:]:
            self.file.contents(section)  # refuses a truncated object
        last = start + len(self.headers) * elf.SECTION_HEADER.size == len(self.file.data)
        return max(start, elf.FILE_HEADER.size) if last else len(self.file.data)

    def store(self, number: int, content: bytes) -> None:
        self.body += bytes(-len(self.body) % _ALIGNMENT)
        self.headers[number] = self.headers[number]._replace(
            offset=len(self.body), size=len(content)
        )
        self.body += content

    def overwrite(self, section: Section, offset: int, content: bytes) -> None:
        start = self.headers[section.number].offset + offset
        self.body[start : start + len(content)] = content

    def append_string(self, number: int, string: str) -> int:
        header = self.headers[number]
        strings = bytes(self.body[header.offset : header.offset + header.size])
        self.store(number, strings + raw(string) + b"\0")
        return header.size

    def add(self, name: str) -> Section:
        name_offset = self.append_string(self.file.names_index, name)
        header = SectionHeader(name_offset, elf.SHT_PROGBITS, 0, 0, 0, 0, 0, 0, _ALIGNMENT, 0)
        self.headers.append(header)
        return Section(len(self.headers) - 1, name, header)

    def finish(self) -> bytes:
        body, count = padded(bytes(self.body), _ALIGNMENT), len(self.headers)
        extended = count >= elf.SHN_LORESERVE
        self.headers[0] = self.headers[0]._replace(size=count if extended else 0)
        header = self.file.header._replace(
            sections_offset=len(body), section_count=0 if extended else count
        )
        table = (elf.SECTION_HEADER.pack(*section) for section in self.headers)
        return b"".join([elf.FILE_HEADER.pack(*header), body[elf.FILE_HEADER.size :], *table])
