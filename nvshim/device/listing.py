"""Each function of IR or PTX as rows of text, with their opcodes, branches and source lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from nvshim.formats import ptx
from nvshim.ir.debug import Locations, has_debug_info
from nvshim.ir.model import Function, Instruction, Module
from nvshim.support.paths import unescaped

Frame = tuple[str, int]  # a file and a line
Place = tuple[Frame, ...]  # innermost first, then the calls that it was inlined into

_DEBUG = re.compile(r",? !dbg !\d+")
_LOC = re.compile(r"\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
_NOISE = re.compile(r"\$L__(?:tmp|func_begin|func_end)\d+:|\t// (?:begin|end) inline asm$")
_STATEMENT = re.compile(r"[\s{}]*(?:([$\w]+):(?!:))?\s*(@\S+\s+)?([a-z.][\w.:]*)?([^;]*)(;?)")
_NAME = re.compile(r"[$\w]+")
_BRANCH_TARGETS = re.compile(r"([$\w]+):\s*\.branchtargets([^;]*)")
_LEAVING = ("bra", "brx", "ret", "exit", "trap")


@dataclass(slots=True)
class Row:
    text: str
    opcode: str = ""  # empty unless the row starts an instruction
    place: Place = ()
    label: str = ""
    targets: tuple[str, ...] | None = None  # given if the row ends a block
    falls_through: bool = False  # though it ends a block
    ptx_line: int = 0  # of the PTX file: the row's own, or the one that its SASS was made from


Listing = dict[str, list[Row]]  # by symbol


def has_lines(text: str) -> bool:
    return has_debug_info(text) or "\n\t.loc\t" in text


def place_of(instruction: Instruction, locations: Locations) -> Place:
    return tuple((frame.file, frame.line) for frame in locations.chain(instruction))


def of_ir(text: str) -> Listing:
    module = Module.parse(text)
    locations = Locations(module)
    return {each.name: list(_ir_rows(each, locations)) for each in module.definitions}


def _ir_rows(function: Function, locations: Locations) -> Iterator[Row]:
    yield Row(_DEBUG.sub("", function.with_body("").partition("\n")[0]))
    for block in function.blocks:
        yield Row(f"{block.label[1:]}:", label=block.label)
        for each in block:
            first, *others = _DEBUG.sub("", each.text).split("\n")
            opcode = f"call:{each.callee}" if each.callee else each.opcode
            targets = None if each.next else tuple(each.successors)
            yield Row(f"  {first}", opcode, place_of(each, locations), targets=targets)
            yield from map(Row, others)
    yield Row("}")


def of_ptx(text: str, by_column: Sequence[Place] = ()) -> Listing:
    """With `by_column`, the column of a `.loc` is the number of its place, from 1."""
    module, lines = ptx.parse(text), text.split("\n")
    files = {number: unescaped(name) for number, name in module.files.items()}
    return {
        name: list(_ptx_rows(function, lines, files, by_column))
        for name, function in module.functions.items()
        if function.is_defined
    }


def _ptx_rows(
    function: ptx.Function,
    lines: Sequence[str],
    files: Mapping[int, str],
    by_column: Sequence[Place],
) -> Iterator[Row]:
    assert function.source
    tables = {name: _NAME.findall(names) for name, names in _BRANCH_TARGETS.findall(function.text)}
    latest: dict[tuple[str | None, ...], Place] = {}  # PTX names a call by its position
    place: Place = ()
    is_open = False  # a statement goes on from the line before
    yield from (Row(line) for line in lines[function.line - 1 : function.source.line - 1])
    for number, code in enumerate(function.text.split("\n"), function.source.line):
        if found := _LOC.match(code.lstrip()):
            file, line, column = map(int, found.group(1, 2, 3))
            place = ((files[file], line),) if line and file in files else ()
            place += latest.get(found.group(4, 5, 6), ())
            place = by_column[column - 1] if 0 < column <= len(by_column) else place
            latest[found.group(1, 2, 3)] = place
        elif (text := lines[number - 1].rstrip()) and not _NOISE.match(text):
            row = Row(text.replace(" \t", " ").replace("\t", "  "), ptx_line=number)
            is_open = _read_statements(code, row, is_open, tables)
            row.place = place if row.opcode else ()
            yield row


def _read_statements(code: str, row: Row, is_open: bool, tables: Mapping[str, list[str]]) -> bool:
    """Inline PTX may pack several in a line, and a call spreads over several lines."""
    for label, guard, opcode, operands, end in _STATEMENT.findall(code):
        if not is_open and opcode != ".branchtargets":
            row.label = row.label or label
        if not is_open and opcode[:1].isalpha():
            row.opcode = row.opcode or opcode
            if (name := opcode.partition(".")[0]) in _LEAVING:
                last = _NAME.findall(operands)[-1:]
                row.targets = tuple(tables.get(last[0], ()) if name == "brx" and last else last)
                row.falls_through = bool(guard)
        is_open = not end and (is_open or bool(opcode))
    return is_open
