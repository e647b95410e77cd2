"""Source locations, and the rule for the nearest line of the user's own code."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from nvshim.ir.model import Function, Instruction, Module
from nvshim.ir.syntax import unquote

_SYSTEM_FOLDERS = (Path("/usr/include"), Path("/usr/lib"), Path("/usr/local/include"))
_BUILTINS = Path(__file__).resolve().parent.parent / "frontend"
_LOCATION = re.compile(r"line: (\d+),.* scope: (!\d+)(?:, inlinedAt: (!\d+))?")
_DEBUG_REFERENCE = re.compile(
    r", !(?:dbg|DIAssignID|heapallocsite) !\d+|^ *#dbg_.*\n", re.MULTILINE
)


class Location(NamedTuple):
    """One frame of an inlining chain."""

    file: str
    line: int
    function: str
    is_user_code: bool


@dataclass(frozen=True)
class _Scope:
    file: str
    function: str
    is_user_code: bool


class Locations:
    """Decodes a module's `!dbg` attachments. Files under `system_folders` are not the user's."""

    def __init__(self, module: Module, system_folders: Iterable[Path] = ()) -> None:
        self._metadata = module.metadata
        folders = (*_SYSTEM_FOLDERS, _BUILTINS, *system_folders)
        self._system = tuple(os.path.realpath(folder) + "/" for folder in folders)
        self._files: dict[str, tuple[str, bool]] = {}
        self._scopes: dict[str, _Scope] = {}
        self._places: dict[Instruction, Location | None] = {}
        self._chains: dict[str, tuple[Location, ...]] = {}

    def chain(self, instruction: Instruction) -> tuple[Location, ...]:
        """The instruction's frames, innermost first. Frames without a line are left out."""
        node = instruction.debug_location
        return self._chain(node) if node else ()

    def nearest(self, instruction: Instruction) -> Location | None:
        """The innermost frame in the user's own code, or else the outermost frame."""
        chain = self.chain(instruction)
        for frame in chain:
            if frame.is_user_code:
                return frame
        return chain[-1] if chain else None

    def place(self, instruction: Instruction) -> Location | None:
        """The nearest user line. Code that the optimiser left without one takes a neighbour's."""
        if location := self.nearest(instruction):
            return location
        if instruction not in self._places:
            instructions = instruction.block.instructions
            own = [self.nearest(other) for other in instructions]
            last = next(filter(None, own), self.of_function(instruction.function))
            for other, location in zip(instructions, own, strict=True):
                self._places[other] = last = location or last
        return self._places.get(instruction)

    def of_function(self, function: Function) -> Location | None:
        node = function.metadata.get("dbg")
        if node is None:
            return None
        return self._frame(node, int(self._metadata[node].fields.get("line", 0)))

    def _chain(self, node: str) -> tuple[Location, ...]:
        if node not in self._chains:
            match = _LOCATION.search(self._metadata.texts[node])
            assert match
            line, outer = int(match[1]), self._chain(match[3]) if match[3] else ()
            self._chains[node] = (self._frame(match[2], line), *outer) if line else outer
        return self._chains[node]

    def _frame(self, node: str, line: int) -> Location:
        scope = self._scope(node)
        return Location(scope.file, line, scope.function, scope.is_user_code)

    def _scope(self, node: str) -> _Scope:
        if node not in self._scopes:
            scope = self._metadata[node]
            if scope.kind == "DISubprogram":
                function = unquote(scope.fields.get("name", '""'))
            else:
                function = self._scope(scope.fields["scope"]).function
            file, is_user_code = self._file(scope.fields.get("file", "null"))
            self._scopes[node] = _Scope(file, function, is_user_code)
        return self._scopes[node]

    def _file(self, node: str) -> tuple[str, bool]:
        if node not in self._metadata:
            return "", False
        if node not in self._files:
            fields = self._metadata[node].fields
            name = unquote(fields["filename"])
            path = Path(unquote(fields["directory"]), name).absolute()
            self._files[node] = os.path.normpath(path), self.is_user_file(path)
        return self._files[node]

    def is_user_file(self, path: Path | str) -> bool:
        is_made_up = Path(path).name.startswith("<")
        return not (is_made_up or os.path.realpath(path).startswith(self._system))


def has_debug_info(ir: str) -> bool:
    return "\n!llvm.dbg.cu = " in ir


def drop_loop_locations(module: Module) -> None:
    """clang gives every loop a node for its lines, and LLVM keeps the blocks that have one."""
    metadata = module.metadata
    for function in module.definitions:
        for branch in function.with_metadata("llvm.loop"):
            properties = metadata[branch.metadata["llvm.loop"]].items[1:]
            if all(metadata[each].kind == "DILocation" for each in properties):
                branch.attach("llvm.loop", None)


def strip_debug_info(module: Module) -> None:
    """Remove every reference to debug information. LLVM drops the nodes when it reads the text."""
    for function in module.functions.values():
        function.metadata.pop("dbg", None)
        if function.body:
            function.body = _DEBUG_REFERENCE.sub("", function.body)
    for variable in module.globals.values():
        variable.extras = [item for item in variable.extras if not item.startswith("!dbg ")]
    texts = module.metadata.texts
    nodes = {name for name, text in texts.items() if text.startswith(("!DI", "distinct !DI"))}
    for name in (*nodes, "!llvm.dbg.cu"):
        texts.pop(name, None)
    for name in list(texts):  # loops list their locations
        node = module.metadata[name]
        if not nodes.isdisjoint(node.items):
            items = tuple(item for item in node.items if item not in nodes)
            module.metadata[name] = replace(node, items=items)


def mark_synthetic(branch: Instruction) -> Instruction:
    """Says that nvshim made it, in its location, which LLVM keeps when it copies a branch."""
    metadata, scope = branch.module.metadata, branch.function.metadata.get("dbg")
    if node := branch.debug_location:
        location = metadata[node]
        fields = {**location.fields, "isImplicitCode": "true"}
        branch.attach("dbg", metadata.add(replace(location, fields=fields)))
    elif scope:
        made = f"!DILocation(line: 0, scope: {scope}, isImplicitCode: true)"
        branch.attach("dbg", metadata.add(made))
    return branch


def is_synthetic(instruction: Instruction) -> bool:
    node = instruction.debug_location
    return node is not None and "isImplicitCode" in instruction.module.metadata[node].fields
