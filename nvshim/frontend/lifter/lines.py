"""`.loc` as line tables in the module's metadata."""

import re
from functools import cache
from pathlib import PurePosixPath

from nvshim.formats.ptx import Function, Module
from nvshim.formats.ptx.operands import Name
from nvshim.formats.ptx.statements import Location, Position
from nvshim.ir.metadata import Metadata
from nvshim.ir.syntax import quote

_STRING_DATA = re.compile(r"([\w$]+)\s*:|\b(\d{1,3})\b")


class LineTables:
    def __init__(self, module: Module, metadata: Metadata) -> None:
        self._metadata, self._shared = metadata, cache(metadata.add)
        self._files = {index: self._describe_file(text) for index, text in module.files.items()}
        self._strings, self._labels = _debug_strings(module)
        self._inlined: dict[Name, str] = {}
        self._unit = metadata.add(
            "distinct !DICompileUnit(language: DW_LANG_C_plus_plus, "
            f'file: {self._file(min(module.files))}, producer: "nvshim", isOptimized: true, '
            "emissionKind: DebugDirectivesOnly)"
        )
        metadata.append("!llvm.dbg.cu", self._unit)
        metadata.append(
            "!llvm.module.flags", self._shared('!{i32 2, !"Debug Info Version", i32 3}')
        )
        self._function = ""
        self._latest: dict[Position, str] = {}

    def begin(self, function: Function) -> str:
        """Starts a function, and returns its subprogram."""
        places = (each.position for each in function.statements() if isinstance(each, Location))
        self._function = self._subprogram(function.name, next(places, Position(0, 0, 0)))
        self._latest = {}
        return self._function

    def locate(self, location: Location | None) -> str:
        if location is None:
            return f", !dbg {self._shared(f'!DILocation(line: 0, scope: {self._function})')}"
        scope, caller = self._function, None
        if location.function and location.inlined_at:
            # PTX names the call by its position, which the latest .loc for it has described.
            at = location.inlined_at
            caller = self._latest.get(at) or self._location(at, self._function, None)
            scope = self._inlined_function(location.function, location.position)
        node = self._latest[location.position] = self._location(location.position, scope, caller)
        return f", !dbg {node}"

    def _location(self, position: Position, subprogram: str, caller: str | None) -> str:
        file = self._file(position.file)
        scope = self._shared(
            f"!DILexicalBlockFile(scope: {subprogram}, file: {file}, discriminator: 0)"
        )
        place = f"line: {position.line % 2**32}, column: {position.column % 2**16}, scope: {scope}"
        return self._shared(f"!DILocation({place}{f', inlinedAt: {caller}' if caller else ''})")

    def _inlined_function(self, label: Name, position: Position) -> str:
        if label not in self._inlined:
            start = self._labels.get(label.text, 0) + label.offset
            name = self._strings[start : self._strings.find(0, start)].decode("latin-1")
            self._inlined[label] = self._subprogram(name or label.text, position)
        return self._inlined[label]

    def _subprogram(self, name: str, position: Position) -> str:
        file = self._file(position.file)
        return self._metadata.add(
            f"distinct !DISubprogram(name: {quote(name)}, linkageName: {quote(name)}, "
            f"scope: {file}, file: {file}, line: {position.line % 2**32}, unit: {self._unit}, "
            f"type: {self._shared('!DISubroutineType(types: !{})')}, "
            "spFlags: DISPFlagDefinition | DISPFlagOptimized)"
        )

    def _file(self, index: int) -> str:
        return self._files.get(index) or self._files[min(self._files)]

    def _describe_file(self, text: str) -> str:
        path = PurePosixPath(_unescaped(text))
        name, folder = quote(path.name), quote(str(path.parent))
        return self._shared(f"!DIFile(filename: {name}, directory: {folder})")


def _unescaped(text: str) -> str:
    """Compilers write a backslash, and bytes outside ASCII, in .file as C does."""
    data = re.sub(
        rb"\\([0-3][0-7][0-7]|\\)",
        lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 8)]),
        text.encode(errors="surrogateescape"),
    )
    return data.decode(errors="surrogateescape")


def _debug_strings(module: Module) -> tuple[bytes, dict[str, int]]:
    """The bytes of the .debug_str section, and the offset of each label in it."""
    data, labels = bytearray(), {}
    for name, section in module.sections:
        for label, byte in _STRING_DATA.findall(section.text) if name == ".debug_str" else ():
            if label:
                labels[label] = len(data)
            else:
                data.append(int(byte) % 256)
    return bytes(data), labels
