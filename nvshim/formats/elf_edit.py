"""Edits relocatable objects. New contents are appended, so no section changes its number."""

from collections.abc import Collection, Mapping
from typing import Any

from nvshim.formats.binary import FormatError, padded, raw
from nvshim.formats.elf import SECTION_BYTES, SYMBOL_BYTES, Elf

SHN_LORESERVE = 0xFF00  # from this many sections on, their count moves into section 0
_ALIGNMENT = 8


def with_sections(file: Elf, contents: Mapping[str, bytes]) -> bytes:
    """The object with these sections' contents. One that it lacks is added, not to be loaded."""
    editor = _Editor(file)
    for name, content in contents.items():
        editor.store(known.number if (known := file.section(name)) else editor.add(name), content)
    return editor.finish()


def rename_symbol(file: Elf, old: str, new: str) -> bytes:
    editor = _Editor(file)
    numbers = [number for number, symbol in enumerate(file.symbols) if symbol.name == old]
    if not numbers or file.symbol_table is None:
        raise FormatError(f"no symbol {old}")
    name = editor.append_string(file.symbol_table.header["sh_link"], new)
    for number in numbers:
        editor.change_symbol(number, st_name=name)
    return editor.finish()


def weaken_symbols(file: Elf, names: Collection[str]) -> bytes:
    editor = _Editor(file)
    for number, symbol in enumerate(file.symbols):
        if symbol.name in names and symbol.binding == "STB_GLOBAL":
            editor.change_symbol(number, bind="STB_WEAK")
    return editor.finish()


class _Editor:
    def __init__(self, file: Elf) -> None:
        if not file.is_relocatable or not file.sections:
            raise FormatError("not a relocatable object")
        for section in file.sections[1:]:
            file.contents(section)  # refuses a truncated object
        self.file, self.layouts, self.table = file, file.reader.structs, bytearray(file.table)
        # Assemblers put the section table last, and then its old copy can go.
        start = max(file.header["e_shoff"], self.layouts.Elf_Ehdr.sizeof())
        is_last = start + len(file.table) == len(file.data)
        self.body = bytearray(file.data[:start] if is_last else file.data)

    def _change_section(self, number: int, **fields: object) -> Any:
        return _change(self.table, number * SECTION_BYTES, self.layouts.Elf_Shdr, **fields)

    def change_symbol(self, number: int, **fields: object) -> None:
        assert self.file.symbol_table
        at = self.file.symbol_table.header["sh_offset"] + number * SYMBOL_BYTES
        _change(self.body, at, self.layouts.Elf_Sym, **fields)

    def store(self, number: int, content: bytes) -> None:
        self.body += bytes(-len(self.body) % _ALIGNMENT)
        self._change_section(number, sh_offset=len(self.body), sh_size=len(content))
        self.body += content

    def append_string(self, number: int, string: str) -> int:
        header = self._change_section(number)
        strings = bytes(self.body[header.sh_offset : header.sh_offset + header.sh_size])
        self.store(number, strings + raw(string) + b"\0")
        return len(strings)

    def add(self, name: str) -> int:
        number = len(self.table) // SECTION_BYTES
        at = self.append_string(self.file.names_index, name)
        self.table += bytes(SECTION_BYTES)
        self._change_section(number, sh_name=at, sh_type="SHT_PROGBITS", sh_addralign=_ALIGNMENT)
        return number

    def finish(self) -> bytes:
        body, count = bytearray(padded(bytes(self.body))), len(self.table) // SECTION_BYTES
        extended = count >= SHN_LORESERVE
        self._change_section(0, sh_size=count if extended else 0)
        _change(body, 0, self.layouts.Elf_Ehdr, e_shoff=len(body), e_shnum=0 if extended else count)
        return bytes(body + self.table)


def _change(data: bytearray, at: int, layout: Any, bind: object = None, **fields: object) -> Any:
    """Sets fields of the record at this offset, or a symbol's binding, and returns the record."""
    place = slice(at, at + layout.sizeof())
    record = layout.parse(bytes(data[place]))
    record.update(fields)
    if bind:
        record.st_info.bind = bind
    data[place] = layout.build(record)
    return record
