"""The one model of LLVM IR: a module, its functions, their blocks and their instructions.

These four refer to each other, so they share a file. Text is split and decoded only as far as it
is asked about. Nothing is checked; LLVM's verifier judges what `str(module)` gives.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

from nvshim.ir import reader, syntax
from nvshim.ir.decode import decode_phi, result_type
from nvshim.ir.header import Header, Parameter
from nvshim.ir.line import Line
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
_Result = TypeVar("_Result")


class Instruction(Line):
    """A line in its block. Inserting, moving and erasing take constant time."""

    __slots__ = ("block", "next", "previous")

    def __init__(self, text: str, block: "Block", records: str = "") -> None:
        self.block = block
        self.previous: Instruction | None = None
        self.next: Instruction | None = None
        self.records = records  # the "#dbg_value" lines before it
        self._read(text)

    def _changed(self) -> None:
        self.block.changed()
        self.block.function.index_uses(self)

    @property
    def function(self) -> "Function":
        return self.block.function

    @property
    def module(self) -> "Module":
        return self.block.function.module

    @property
    def called(self) -> "Function | None":
        """The function that a direct call calls."""
        return self.module.functions.get(self.callee or "")

    @property
    def call_attributes(self) -> Attributes:
        """A copy of a call's function attributes. Assign to change them."""
        return self.module.attribute_groups.expand([w for w in self.call.suffix if w[0] != "["])

    @call_attributes.setter
    def call_attributes(self, attributes: Attributes) -> None:
        group = self.module.attribute_groups.name(attributes)
        bundles = [word for word in self.call.suffix if word[0] == "["]
        self.call = replace(self.call, suffix=tuple(filter(None, (group, *bundles))))

    @property
    def type(self) -> Type:
        """The type of the result: void if there is none."""
        if self.opcode == "call":
            return self.call.type
        if self.opcode == "phi":
            return decode_phi(self.body)[0]
        return result_type(self.operation, self.module.types)

    @property
    def name(self) -> str:
        if self.result is None:
            raise ValueError(f"this instruction has no result: {self}")
        return self.result

    @property
    def value(self) -> Value:
        """The result, as an operand for other instructions."""
        return Value(self.type, self.name)

    @property
    def size(self) -> int:
        """The bytes that a load, a store or an atomic touches."""
        return self.module.types.store_size(self.named_type)

    @property
    def users(self) -> list["Instruction"]:
        return self.function.users(self.result) if self.result else []

    @property
    def is_erased(self) -> bool:
        return self.previous is None and self.block.first is not self

    def onwards(self) -> Iterator["Instruction"]:
        """It, and the rest of its block."""
        each: Instruction | None = self
        while each:
            yield each
            each = each.next

    def insert_before(self, text: str) -> "Instruction":
        if self.is_erased:
            raise ValueError(f"this instruction was erased: {self}")
        return self.block.link(Instruction(text, self.block), self.previous, self)

    def insert_after(self, text: str) -> "Instruction":
        return self.block.link(Instruction(text, self.block), self, self.next)

    def move_before(self, place: "Instruction") -> None:
        """Only a named value may move, since numbered ones must keep their order."""
        self.erase()
        place.block.link(self, place.previous, place)

    def erase(self) -> None:
        """Remove the instruction. Its uses must go too: see `Function.replace_uses`."""
        if self.is_erased:
            return
        if self.next and self.records:
            self.next.records, self.records = self.records + self.next.records, ""
            self.function.index_uses(self.next)
        self.block.join(self.previous, self.next)
        self.previous = None


class Block:
    """A basic block. Iterating gives a snapshot, so the loop may edit the block."""

    def __init__(self, label: str, function: "Function") -> None:
        self.label = label  # as branches write it: "%entry"
        self.function = function
        self.first: Instruction | None = None
        self.last: Instruction | None = None
        self._printed: str | None = None

    @property
    def instructions(self) -> list[Instruction]:
        found, instruction = [], self.first
        while instruction:
            found.append(instruction)
            instruction = instruction.next
        return found

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)

    @property
    def phis(self) -> list[Instruction]:
        found, instruction = [], self.first
        while instruction and instruction.opcode == "phi":
            found.append(instruction)
            instruction = instruction.next
        return found

    @property
    def terminator(self) -> Instruction:
        assert self.last
        return self.last

    @property
    def successors(self) -> list[str]:
        return self.last.successors if self.last else []

    def append(self, text: str) -> Instruction:
        return self.link(Instruction(text, self), self.last, None)

    def link(
        self, instruction: Instruction, previous: Instruction | None, next_: Instruction | None
    ) -> Instruction:
        instruction.block = self
        self.join(previous, instruction)
        self.join(instruction, next_)
        self.function.index_uses(instruction)
        return instruction

    def join(self, previous: Instruction | None, next_: Instruction | None) -> None:
        """Make two instructions neighbours. None stands for an end of the block."""
        self.changed()
        if previous:
            previous.next = next_
        else:
            self.first = next_
        if next_:
            next_.previous = previous
        else:
            self.last = previous

    def changed(self) -> None:
        self._printed = None
        self.function.edits += 1

    def __str__(self) -> str:
        if self._printed is None:
            self._printed = "".join([f"{i.records}  {i._text}\n" for i in self.instructions])
        return f"{self.label[1:]}:\n{self._printed}"


class Function(Header):
    _body: str | None
    _printed_at: int  # the number of edits that `_body` reflects

    def __init__(self, module: "Module", header: str, body: str | None) -> None:
        super().__init__(header, module.attribute_groups)
        self.module = module
        self.comments: list[str] = []  # the lines above it, each with its ";"
        self.edits = 0  # grows with each change to the body
        self._analysed_at = 0
        self._analyses: dict[Callable[[Function], Any], Any] = {}
        self.body = body

    def get(self, analysis: Callable[["Function"], _Result]) -> _Result:
        """An analysis of the body, which all share until the body changes.

        So ask before a run of edits, not between them.
        """
        if self._analysed_at != self.edits:
            self._analysed_at, self._analyses = self.edits, {}
        if analysis not in self._analyses:
            self._analyses[analysis] = analysis(self)
        result: _Result = self._analyses[analysis]
        return result

    @property
    def is_declaration(self) -> bool:
        return self._body is None and not self._blocks

    @property
    def body(self) -> str | None:
        """The text between the braces. Assign None to make the function a declaration."""
        if self._blocks and self._printed_at != self.edits:
            self._body, self._printed_at = "\n".join(map(str, self.blocks)), self.edits
        return self._body

    @body.setter
    def body(self, text: str | None) -> None:
        self.edits += 1
        self._body = text
        self._printed_at = self.edits
        self._blocks: list[Block] | None = None
        self._users: defaultdict[str, list[Instruction]] | None = None
        self._heads: dict[Block, list[Block]] = {}  # split off, and not yet in _blocks
        self._labelled: dict[str, Block] = {}
        self._fresh: dict[str, int] = {}

    def undefine(self) -> None:
        self.body, self.linkage, self.metadata, self.placement = None, "external", {}, ""

    @property
    def blocks(self) -> list[Block]:
        """The entry first. Change the list through `insert_blocks` and `remove_block`."""
        if self._blocks is None:
            self._blocks = list(self._split_blocks(self._body or ""))
        if self._heads:
            self._blocks = list(self._with_heads(self._blocks))
        return self._blocks

    def _split_blocks(self, body: str) -> Iterator[Block]:
        numbers = [int(p.reference[1:]) for p in self.parameters if p.reference[1:].isdigit()]
        new, head = Instruction.__new__, reader.head
        for label, lines in reader.blocks(body, f"%{max(numbers, default=-1) + 1}"):
            block, last, records = Block(label, self), None, ""
            for text in lines:
                if text[0] == "#":
                    records += f"    {text}\n"
                    continue
                each = new(Instruction)  # its constructor would take as long as all the rest
                each.result, each.opcode = head(text)
                each._text, each.block, each.previous, each.records = text, block, last, records
                each.next = each._decoded = None
                if last:
                    last.next = each
                else:
                    block.first = each
                last, records = each, ""
            block.last = last
            yield block

    def _with_heads(self, blocks: list[Block]) -> Iterator[Block]:
        for block in blocks:
            yield from self._with_heads(self._heads.pop(block, []))
            yield block

    def insert_blocks(self, blocks: Iterable[Block], before: Block | None = None) -> None:
        at = self.blocks.index(before) if before else len(self.blocks)
        self.blocks[at:at] = blocks
        self._labelled, self.edits = {}, self.edits + 1

    def remove_block(self, block: Block) -> None:
        self.blocks.remove(block)
        self.edits += 1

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

    def add_else(self, branch: Instruction) -> Instruction:
        """Gives the `if` that `branch_before` made an empty `else`, and returns its end."""
        tail = self._labelled[branch.successors[1]]
        other = Block(self.fresh_name("else"), self)
        self._labelled[other.label] = other
        self._heads.setdefault(tail, []).append(other)
        branch.substitute({tail.label: other.label})
        return other.append(f"br label {tail.label}")

    @property
    def start(self) -> Instruction:
        """The first instruction after the locals' `alloca`s."""
        return next(each for each in self.blocks[0] if each.opcode != "alloca")

    @property
    def size(self) -> int:
        """In instructions."""
        return len(self.get(_listed))

    def is_longer_than(self, size: int) -> bool:
        """Spares most bodies from being split."""
        is_short = self._printed_at == self.edits and len(self._body or "") < len("\nret ") * size
        return not is_short and self.size > size

    def instructions(self) -> Iterator[Instruction]:
        return chain.from_iterable(list(self.blocks))

    def definitions(self) -> Mapping[str, Instruction]:
        """The instructions that have a result, by its name."""
        return self.get(_definitions)

    def _may_hold(self, *words: str) -> bool:
        """Spares most bodies from being split for a question that a glance answers."""
        return self._printed_at != self.edits or any(map((self._body or "").__contains__, words))

    def find(self, *opcodes: str) -> list[Instruction]:
        """The instructions with these opcodes, in order."""
        if not self._may_hold(*[f" {opcode}" for opcode in opcodes]):
            return []
        return [each for each in self.get(_listed) if each.opcode in opcodes]

    def calls(self, *prefixes: str) -> list[Instruction]:
        """Its calls of the functions whose names start so."""
        if not self._may_hold(*prefixes):
            return []
        return [each for each in self.find("call") if each.calls(prefixes)]

    def assembly(self) -> list[Instruction]:
        """Its calls of inline PTX."""
        return [e for e in self.find("call") if e.assembly] if self._may_hold(" asm ") else []

    def with_metadata(self, kind: str) -> list[Instruction]:
        """The instructions that have such an attachment."""
        candidates = self.get(_listed) if self._may_hold(f"!{kind} ") else ()
        return [each for each in candidates if each.attachment(kind)]

    def indirect_calls(self) -> list[Instruction]:
        calls = self.find("call") if reader.calls_indirectly(self.body or "") else ()
        return [each for each in calls if not each.callee and not each.assembly]

    def types(self, *opcodes: str) -> set[Type]:
        """The first types of such instructions: what they load, compare, cast from or return."""
        has_any = self._may_hold(*(f" {opcode} " for opcode in opcodes))
        return reader.first_types(self.body or "", opcodes) if has_any else set()

    def constants(self, *kinds: str) -> set[str]:
        """Its `null`, or its constant expressions with these opcodes, within others too."""
        return reader.constants(self.body or "", kinds)

    def uses_space(self, *address_spaces: int) -> bool:
        """Whether it has a pointer into one of these, other than a generic one."""
        return reader.names_space(self.body or "", address_spaces)

    def references(self) -> set[str]:
        """The functions and variables that the body names, as "@name"."""
        return reader.symbols(self.body or "")

    def names(self, prefix: str = "%") -> list[str]:
        """The values, labels and types that the body names and that start so, in order."""
        names = syntax.references(self.body or "") if self._may_hold(prefix) else ()
        return [name for name in dict.fromkeys(names) if name.startswith(prefix)]

    def rename(self, wanted: Mapping[str, str]) -> None:
        """Gives locals other names. One that is taken gains a number."""
        if not wanted or not (body := self.body):
            return
        names, renamed = dict.fromkeys(syntax.references(body)), {}
        taken = {*names, *(each.reference for each in self.parameters), *reader.labels(body)}
        for number, old in enumerate(names):
            if new := wanted.get(old):
                renamed[old] = f"{new}.v{number}" if new in taken else new
                taken.add(new)
        self.body = syntax.substitute(body, renamed)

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
                named = syntax.references(instruction.records + instruction.text)
                if not replacements.keys().isdisjoint(named):
                    instruction.substitute(replacements)
        elif self._body and (text := syntax.substitute(self._body, replacements)) != self._body:
            self.body = text

    def replace_expression(self, old: str, new: str) -> bool:
        """Replace a constant expression, within others too. Says if there was one."""
        if found := old in (body := self.body or ""):
            self.body = body.replace(old, new)
        return found

    def users(self, reference: str) -> list[Instruction]:
        """The instructions that use a local or a global."""
        mentions = self._mentions(reference)
        return [user for user in mentions if user.uses(reference) and not user.is_erased]

    def replace_uses(self, reference: str, replacement: str) -> None:
        """Replace the uses of one local or global, in time proportional to their number."""
        for user in self._mentions(reference):
            user.substitute({reference: replacement})

    def _mentions(self, reference: str) -> list[Instruction]:
        if self._users is None:
            instructions = self.get(_listed)
            self._users = defaultdict(list)
            for instruction in instructions:
                self.index_uses(instruction)
        return list(dict.fromkeys(self._users[reference]))

    def index_uses(self, instruction: Instruction) -> None:
        """Called by instructions when they change. Stale entries are filtered out on use."""
        if (users := self._users) is not None:
            for name in syntax.references(instruction.records + instruction._text):
                users[name].append(instruction)

    def __str__(self) -> str:
        return "\n".join([*self.comments, self.with_body(self.body)])


def _listed(function: Function) -> list[Instruction]:
    return list(function.instructions())


def _definitions(function: Function) -> dict[str, Instruction]:
    return {each.result: each for each in function.get(_listed) if each.result}


@lru_cache(maxsize=2**15)  # it is read again after each run of LLVM
def _variable(line: str) -> Global | None:
    parts = syntax.words(line)
    return None if "alias" in parts or "ifunc" in parts else Global.parse(parts)


class Module:
    def __init__(self) -> None:
        self.properties: dict[str, str] = {}  # such as "source_filename" and "target triple"
        self.header: list[str] = []  # comdats and module asm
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
        lines, functions = reader.items(text)
        for line in lines:
            self._add_line(line)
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
            if known := _variable(line):
                self.globals[known.name] = known.copy()
            else:
                self.aliases.append(line)
        elif line.startswith("attributes #"):
            self.attribute_groups.define(name.removeprefix("attributes "), rest[1:-1].strip())
        elif line.startswith(("source_filename ", "target ")):
            self.properties[name] = syntax.unquote(rest)
        else:
            self.header.append(line)

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if not function.is_declaration]

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.definitions if function.is_kernel]

    @property
    def symbols(self) -> list[Function | Global]:
        return [*self.functions.values(), *self.globals.values()]

    @property
    def version(self) -> object:
        """Differs after a change to a body, to a function's attributes or to metadata."""
        return self.metadata.edits, [(f.edits, str(f.attributes)) for f in self.definitions]

    def variable(self, address: Value | str) -> Global | None:
        """The variable that a constant address lies in."""
        names = reader.symbols(address if isinstance(address, str) else address.text)
        return self.globals.get(syntax.unquote(names.pop()[1:])) if len(names) == 1 else None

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
        for symbol in self.symbols:
            symbol.name = names.get(symbol.name, symbol.name)
        self.functions = {function.name: function for function in self.functions.values()}
        self.globals = {variable.name: variable for variable in self.globals.values()}

    def keep(self, addresses: Iterable[str]) -> None:
        """Add constants of type `ptr` to llvm.compiler.used, so that LLVM leaves them in place."""
        old = self.globals[_KEPT].initializer if _KEPT in self.globals else None
        items = syntax.split_list(old[1:-1]) if old and old[0] == "[" else []
        items = list(dict.fromkeys([*items, *(f"ptr {address}" for address in addresses)]))
        if items:
            type_, initializer = parse_type(f"[{len(items)} x ptr]"), f"[{', '.join(items)}]"
            # It goes last, or NVPTX would print what it lists in the order of LLVM's own pointers.
            self.globals.pop(_KEPT, None)
            self.globals[_KEPT] = Global(
                _KEPT, type_, initializer, "appending", section="llvm.metadata"
            )

    def __str__(self) -> str:
        functions = [str(function) for function in self.functions.values()]  # may add groups
        variables = "\n".join([*map(str, self.globals.values()), *self.aliases])
        used = {name for text in (variables, *functions) for name in _GROUP.findall(text)}
        groups = [group for group in self.attribute_groups.texts.items() if group[0] in used]
        properties = (f"{name} = {syntax.quote(text)}" for name, text in self.properties.items())
        sections = [
            "\n".join([*properties, *self.header]),
            "\n".join(f"{name} = type {body}" for name, body in self.types.definitions.items()),
            variables,
            *functions,
            "\n".join(f"attributes {name} = {{ {text} }}" for name, text in groups),
            str(self.metadata),
        ]
        return "\n\n".join(filter(None, sections)) + "\n"
