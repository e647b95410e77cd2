"""The one typed, editable model of LLVM IR text.

It reads text laid out as LLVM prints it: one item on a line, and "}" alone at the end of a
function. It checks nothing; LLVM's verifier judges what `str(module)` gives.
"""

import re
from collections.abc import Iterable, Mapping

from nvshim.ir import syntax
from nvshim.ir.body import Block, Instruction
from nvshim.ir.function import Function, Parameter
from nvshim.ir.metadata import Metadata, Node
from nvshim.ir.types import Type, TypeTable, parse_type
from nvshim.ir.values import AttributeGroups, Attributes, Value
from nvshim.ir.variable import Global

__all__ = [
    "Attributes",
    "Block",
    "Function",
    "Global",
    "Instruction",
    "Module",
    "Node",
    "Parameter",
    "Type",
    "Value",
    "parse_type",
]

_GROUP = re.compile(r"#\d+")
_KEPT = "llvm.compiler.used"


class Module:
    def __init__(self) -> None:
        self.header: list[str] = []  # source_filename, target, comdats and module asm
        self.types = TypeTable()
        self.globals: dict[str, Global] = {}  # by name, without "@"
        self.aliases: list[str] = []
        self.functions: dict[str, Function] = {}  # by name, declarations too
        self.attribute_groups = AttributeGroups()
        self.metadata = Metadata()

    @staticmethod
    def parse(text: str) -> "Module":
        module = Module()
        module.add(text)
        return module

    def add(self, text: str) -> None:
        """Add types, globals and functions written as IR. Each replaces any of the same name."""
        lines = text.split("\n")
        functions: list[tuple[str, str | None, list[str]]] = []
        comments: list[str] = []
        at = 0
        while at < len(lines):
            line = lines[at]
            at += 1
            if line.startswith(";"):
                comments += [] if line.startswith(("; Function Attrs", "; ModuleID")) else [line]
                continue
            if line.startswith("define "):
                end = lines.index("}", at)
                functions.append((line, "\n".join([*lines[at:end], ""]), comments))
                at = end + 1
            elif line.startswith("declare "):
                functions.append((line, None, comments))
            elif line.strip():
                self._add_line(line)
            comments = []
        # Functions come last, as they expand attribute groups that are printed below them.
        for header, body, comments in functions:
            function = Function(self, header, body)
            function.comments = comments
            self.functions[function.name] = function

    def _add_line(self, line: str) -> None:
        name, _, rest = line.partition(" = ")
        if line[0] == "!":
            self.metadata[name] = rest
        elif line[0] == "%":
            name, _, body = line.partition(" = type ")
            self.types.define(name, body)
        elif line[0] == "@":
            parts = syntax.words(line)
            if "alias" in parts or "ifunc" in parts:
                self.aliases.append(line)
            else:
                variable = Global.parse(parts)
                self.globals[variable.name] = variable
        elif line.startswith("attributes #"):
            self.attribute_groups.define(name.removeprefix("attributes "), rest[1:-1].strip())
        else:
            self.header.append(line)

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if not function.is_declaration]

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.definitions if function.is_kernel]

    def declare(
        self, name: str, result: Type | str, parameters: Iterable[Type | str], attributes: str = ""
    ) -> Function:
        """The function of this name, declared now if the module lacks it."""
        if name not in self.functions:
            signature = f"{syntax.identifier('@', name)}({', '.join(map(str, parameters))})"
            self.add(f"declare {result} {signature} {attributes}")
        return self.functions[name]

    def substitute(self, replacements: Mapping[str, str]) -> None:
        """Replace the uses of globals, such as {"@a": "@b"}, everywhere in one sweep."""
        for function in self.functions.values():
            function.substitute(replacements)
        for variable in self.globals.values():
            if variable.initializer and "@" in variable.initializer:
                variable.initializer = syntax.substitute(variable.initializer, replacements)
        self.aliases = [syntax.substitute(line, replacements) for line in self.aliases]
        for name, text in self.metadata.texts.items():
            if "@" in text:
                self.metadata[name] = syntax.substitute(text, replacements)

    def rename(self, names: Mapping[str, str]) -> None:
        """Rename functions and variables, and their uses. Names have no "@"."""
        self.substitute(
            {syntax.identifier("@", old): syntax.identifier("@", new) for old, new in names.items()}
        )
        for function in self.functions.values():
            function.name = names.get(function.name, function.name)
        for variable in self.globals.values():
            variable.name = names.get(variable.name, variable.name)
        self.functions = {function.name: function for function in self.functions.values()}
        self.globals = {variable.name: variable for variable in self.globals.values()}

    def keep(self, addresses: Iterable[str]) -> None:
        """Add constants of type `ptr` to llvm.compiler.used, so that LLVM leaves them in place."""
        old = self.globals[_KEPT].initializer if _KEPT in self.globals else None
        items = syntax.split_list(old[1:-1]) if old and old[0] == "[" else []
        items = list(dict.fromkeys([*items, *(f"ptr {address}" for address in addresses)]))
        if items:
            type_, initializer = parse_type(f"[{len(items)} x ptr]"), f"[{', '.join(items)}]"
            self.globals[_KEPT] = Global(
                _KEPT, type_, initializer, "appending", section="llvm.metadata"
            )

    def __str__(self) -> str:
        functions = [str(function) for function in self.functions.values()]  # may add groups
        variables = "\n".join([*map(str, self.globals.values()), *self.aliases])
        used = {name for text in (variables, *functions) for name in _GROUP.findall(text)}
        groups = [group for group in self.attribute_groups.texts.items() if group[0] in used]
        sections = [
            "\n".join(self.header),
            "\n".join(f"{name} = type {body}" for name, body in self.types.definitions.items()),
            variables,
            *functions,
            "\n".join(f"attributes {name} = {{ {text} }}" for name, text in groups),
            "\n".join(f"{name} = {text}" for name, text in self.metadata.texts.items()),
        ]
        return "\n\n".join(filter(None, sections)) + "\n"
