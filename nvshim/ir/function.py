"""Function definitions and declarations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from nvshim.ir import syntax
from nvshim.ir.body import Block, Instruction
from nvshim.ir.types import PTR, Type, read_type, starts_type
from nvshim.ir.values import Attributes, Value
from nvshim.ir.variable import take_linkage

if TYPE_CHECKING:
    from nvshim.ir.model import Module

_LABEL = re.compile(r'([-\w$.]+|"[^"]*"):')
_CONVENTION = re.compile(r"ptx_kernel|ptx_device|\w+cc|cc\d+")
_QUALIFIERS = ("dso_local", "dso_preemptable", "hidden", "protected")
_PLACEMENT = re.compile(r"section|partition|comdat.*|align|gc|prefix|prologue|personality")


@dataclass
class Parameter:
    type: Type
    attributes: Attributes
    reference: str  # such as "%n"; empty in a declaration

    @staticmethod
    def parse(text: str) -> "Parameter":
        type_, attributes, reference = _split_parameter(text)
        return Parameter(type_, Attributes(attributes), reference)

    @property
    def value(self) -> Value:
        return Value(self.type, self.reference)

    def __str__(self) -> str:
        return " ".join(filter(None, (self.type.text, str(self.attributes), self.reference)))


@cache  # a module is read many times, and its headers hardly change
def _split_parameter(text: str) -> tuple[Type, str, str]:
    parts = syntax.words(text)
    type_, at = read_type(parts, 0)
    reference = parts.pop() if len(parts) > at and parts[-1][0] == "%" else ""
    return type_, " ".join(parts[at:]), reference


@cache
def _split_header(header: str) -> tuple[tuple[str, ...], str, tuple[str, ...], tuple[str, ...]]:
    """The words before the name, the name, the parameters, and the words after them."""
    parts = syntax.words(header.removesuffix("{"))[1:]
    at = next(index for index, word in enumerate(parts) if word[0] == "@")
    reference, parameters = syntax.split_call(parts[at])
    return (
        tuple(parts[:at]),
        syntax.unquote(reference[1:]),
        tuple(parameters),
        tuple(parts[at + 1 :]),
    )


class Function:
    """A function. Every field may be assigned; the body is split up when first asked for."""

    def __init__(self, module: "Module", header: str, body: str | None) -> None:
        self.module = module
        self.comments: list[str] = []  # the lines above it, each with its ";"
        self._body = body
        self._blocks: list[Block] | None = None
        self._users: defaultdict[str, list[Instruction]] = defaultdict(list)
        self.has_use_index = False
        self._heads: dict[Block, list[Block]] = {}  # split off, and not yet in _blocks
        self._labelled: dict[str, Block] = {}
        self._fresh: dict[str, int] = {}
        prefix, self.name, parameters, suffix = _split_header(header)
        parts = prefix + suffix
        self.metadata = {w[1:]: parts[i + 1] for i, w in enumerate(parts) if _is_attachment(w)}
        self._read_prefix([word for word in prefix if word[0] != "!"])
        self.variadic = parameters[-1:] == ("...",)
        self.parameters = [Parameter.parse(text) for text in parameters if text != "..."]
        self._read_suffix([word for word in suffix if word[0] != "!"])

    def _read_prefix(self, parts: list[str]) -> None:
        self.linkage = take_linkage(parts)
        self.qualifiers = [word for word in parts if word in _QUALIFIERS]
        parts = parts[len(self.qualifiers) :]
        self.calling_convention = parts.pop(0) if _CONVENTION.fullmatch(parts[0]) else ""
        at = next(index for index, word in enumerate(parts) if starts_type(word))
        self.result_attributes = Attributes(" ".join(parts[:at]))
        self.result = read_type(parts, at)[0]

    def _read_suffix(self, parts: list[str]) -> None:
        self.unnamed_addr = parts.pop(0) if parts and parts[0].endswith("unnamed_addr") else ""
        at = next((i for i, word in enumerate(parts) if _PLACEMENT.fullmatch(word)), len(parts))
        self.attributes = self.module.attribute_groups.expand(parts[:at])
        self.placement = " ".join(parts[at:])  # section, comdat and alignment

    @property
    def reference(self) -> str:
        return syntax.identifier("@", self.name)

    @property
    def value(self) -> Value:
        return Value(PTR, self.reference)

    @property
    def is_declaration(self) -> bool:
        return self._body is None and not self._blocks

    @property
    def is_kernel(self) -> bool:
        return self.calling_convention == "ptx_kernel"

    @property
    def body(self) -> str | None:
        """The text between the braces. Assign None to make the function a declaration."""
        return "\n".join(map(str, self.blocks)) if self._blocks else self._body

    @body.setter
    def body(self, text: str | None) -> None:
        self._body = text
        self._blocks, self._users, self.has_use_index = None, defaultdict(list), False
        self._fresh, self._labelled, self._heads = {}, {}, {}

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            self._blocks = self._split_blocks(self._body) if self._body else []
        if self._heads:
            self._blocks = list(self._with_heads(self._blocks))
        return self._blocks

    def _with_heads(self, blocks: list[Block]) -> Iterator[Block]:
        for block in blocks:
            yield from self._with_heads(self._heads.pop(block, []))
            yield block

    def branch_before(self, instruction: Instruction, condition: str) -> tuple[Instruction, ...]:
        """Insert `if (condition) {}`. Returns the branch, and the end of the empty block.

        The earlier instructions move to a new block, so splits from top to bottom are linear.
        """
        tail = instruction.block
        head, side = Block(tail.label, self), Block(self.fresh_name("then"), self)
        self._labelled = self._labelled or {block.label: block for block in self.blocks}
        tail.label = self.fresh_name("rest")
        self._labelled.update((block.label, block) for block in (head, side, tail))
        if instruction.previous:
            head.first, head.last = tail.first, instruction.previous
            head.last.next = None
            tail.join(None, instruction)
            for moved in head:
                moved.block = head
        for successor in set(tail.successors):
            for phi in self._labelled[successor].phis:
                phi.substitute({head.label: tail.label})
        self._heads.setdefault(tail, []).extend((head, side))
        branch = head.append(f"br i1 {condition}, label {side.label}, label {tail.label}")
        return branch, side.append(f"br label {tail.label}")

    def _split_blocks(self, body: str) -> list[Block]:
        numbers = [int(p.reference[1:]) for p in self.parameters if p.reference[1:].isdigit()]
        blocks = [Block(f"%{max(numbers, default=-1) + 1}", self)]
        records = ""
        lines = iter(body.split("\n"))
        for line in lines:
            text = line.strip()
            if not text or text[0] == ";":
                continue
            if text[0] == "#":
                records += line + "\n"
            elif line[0] != " " and (label := _LABEL.match(text)):
                blocks.append(Block("%" + label[1], self))
            else:
                if text[-1] == "[":  # a switch goes on to the line with its "]"
                    while "]" not in (line := next(lines)).rpartition('"')[2]:
                        text += "\n" + line
                    text += "\n" + line
                blocks[-1].append(text).records = records
                records = ""
        return blocks if blocks[0].first else blocks[1:]

    def instructions(self) -> Iterator[Instruction]:
        return chain.from_iterable(list(self.blocks))

    def definitions(self) -> dict[str, Instruction]:
        """The instructions that have a result, by its name."""
        return {each.result: each for each in self.instructions() if each.result}

    def calls(self, prefix: str) -> bool:
        """Whether it calls a function whose name starts so."""
        return f"@{prefix}" in (self.body or "") and any(
            (each.callee or "").startswith(prefix) for each in self.instructions()
        )

    def inline_ptx(self) -> list[str]:
        """The templates of its inline PTX."""
        instructions = self.instructions() if " asm " in (self.body or "") else ()
        calls = (each.call for each in instructions if each.opcode == "call" and not each.callee)
        return [assembly[0] for call in calls if (assembly := call.assembly)]

    def references(self) -> set[str]:
        """The functions and variables that the body names, as "@name"."""
        return {name for name in syntax.references(self.body or "") if name[0] == "@"}

    def fresh_name(self, hint: str) -> str:
        """A local name, with its "%", that nothing in the function has."""
        if hint not in self._fresh:
            text = " ".join([self.body or "", *map(str, self.parameters)])
            numbers = re.findall(re.escape(syntax.quote(hint)[1:-1]) + r"\.(\d+)", text)
            self._fresh[hint] = max(map(int, numbers), default=-1)
        self._fresh[hint] += 1
        return syntax.identifier("%", f"{hint}.{self._fresh[hint]}")

    def substitute(self, replacements: Mapping[str, str]) -> None:
        """Replace the uses of many locals or globals, such as {"%old": "%new"}, in one sweep."""
        if self._blocks:
            for instruction in self.instructions():
                instruction.substitute(replacements)
        elif self._body:
            self._body = syntax.substitute(self._body, replacements)

    def users(self, reference: str) -> list[Instruction]:
        """The instructions that use a local or a global."""
        return [
            user
            for user in self._mentions(reference)
            if reference in syntax.references(user.body) and not user.is_erased
        ]

    def replace_uses(self, reference: str, replacement: str) -> None:
        """Replace the uses of one local or global, in time proportional to their number."""
        for user in self._mentions(reference):
            user.substitute({reference: replacement})

    def _mentions(self, reference: str) -> list[Instruction]:
        if not self.has_use_index:
            instructions = list(self.instructions())
            self.has_use_index = True
            for instruction in instructions:
                self.index_uses(instruction)
        return list(dict.fromkeys(self._users[reference]))

    def index_uses(self, instruction: Instruction) -> None:
        """Called by instructions when they change. Stale entries are filtered out on use."""
        if self.has_use_index:
            for name in syntax.references(instruction.records + instruction.text):
                self._users[name].append(instruction)

    def __str__(self) -> str:
        body = self.body
        parameters = ", ".join([*map(str, self.parameters), *["..."] * self.variadic])
        attachments = [f"!{kind} {node}" for kind, node in self.metadata.items()]
        parts = [
            *(["declare", *attachments] if body is None else ["define"]),
            "" if self.linkage == "external" else self.linkage,
            *self.qualifiers,
            self.calling_convention,
            str(self.result_attributes),
            self.result.text,
            f"{self.reference}({parameters})",
            self.unnamed_addr,
            self.module.attribute_groups.name(self.attributes),
            self.placement,
            *([] if body is None else [*attachments, f"{{\n{body}}}"]),
        ]
        return "\n".join([*self.comments, " ".join(filter(None, parts))])


def _is_attachment(word: str) -> bool:
    return word[0] == "!" and word[1].isalpha()
