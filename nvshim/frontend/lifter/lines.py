"""The module's metadata, and `.loc` as line tables in it."""

import re
from pathlib import PurePosixPath

from nvshim.formats.ptx import Function, Module
from nvshim.formats.ptx.operands import Name
from nvshim.formats.ptx.statements import Location, Position
from nvshim.frontend.lifter.values import quoted

_STRING_DATA = re.compile(r"([\w$]+)\s*:|\b(\d{1,3})\b")


class Metadata:
    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._shared: dict[str, str] = {}
        self._named: dict[str, list[str]] = {}

    def node(self, text: str) -> str:
        if text not in self._shared:
            self._shared[text] = self._add(text)
        return self._shared[text]

    def distinct(self, text: str) -> str:
        return self._add(f"distinct {text}")

    def loop(self, *properties: str) -> str:
        return self.distinct(f"!{{{', '.join([f'!{len(self._nodes)}', *properties])}}}")

    def _add(self, text: str) -> str:
        self._nodes.append(text)
        return f"!{len(self._nodes) - 1}"

    def name(self, name: str, node: str) -> None:
        self._named.setdefault(name, []).append(node)

    def lines(self) -> list[str]:
        named = [f"!{name} = !{{{', '.join(nodes)}}}" for name, nodes in self._named.items()]
        return named + [f"!{index} = {text}" for index, text in enumerate(self._nodes)]


class LineTables:
    def __init__(self, module: Module, metadata: Metadata) -> None:
        self._metadata = metadata
        self._files = {index: self._describe_file(text) for index, text in module.files.items()}
        self._strings, self._labels = _debug_strings(module)
        self._inlined: dict[Name, str] = {}
        self._unit = metadata.distinct(
            f"!DICompileUnit(language: DW_LANG_C_plus_plus, file: {self._file(min(module.files))}, "
            'producer: "nvshim", isOptimized: true, emissionKind: DebugDirectivesOnly)'
        )
        metadata.name("llvm.dbg.cu", self._unit)
        metadata.name("llvm.module.flags", metadata.node('!{i32 2, !"Debug Info Version", i32 3}'))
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
            return f", !dbg {self._metadata.node(f'!DILocation(line: 0, scope: {self._function})')}"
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
        scope = self._metadata.node(
            f"!DILexicalBlockFile(scope: {subprogram}, file: {file}, discriminator: 0)"
        )
        place = f"line: {position.line % 2**32}, column: {position.column % 2**16}, scope: {scope}"
        return self._metadata.node(
            f"!DILocation({place}{f', inlinedAt: {caller}' if caller else ''})"
        )

    def _inlined_function(self, label: Name, position: Position) -> str:
        if label not in self._inlined:
            start = self._labels.get(label.text, 0) + label.offset
            name = self._strings[start : self._strings.find(0, start)].decode("latin-1")
            self._inlined[label] = self._subprogram(name or label.text, position)
        return self._inlined[label]

    def _subprogram(self, name: str, position: Position) -> str:
        file, metadata = self._file(position.file), self._metadata
        return metadata.distinct(
            f"!DISubprogram(name: {quoted(name)}, linkageName: {quoted(name)}, scope: {file}, "
            f"file: {file}, line: {position.line % 2**32}, unit: {self._unit}, "
            f"type: {metadata.node('!DISubroutineType(types: !{})')}, "
            "spFlags: DISPFlagDefinition | DISPFlagOptimized)"
        )

    def _file(self, index: int) -> str:
        return self._files.get(index) or self._files[min(self._files)]

    def _describe_file(self, text: str) -> str:
        path = PurePosixPath(_unescaped(text))
        name, folder = quoted(path.name), quoted(str(path.parent))
        return self._metadata.node(f"!DIFile(filename: {name}, directory: {folder})")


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
