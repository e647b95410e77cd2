"""Instructions and blocks. Inserting, erasing and replacing take time independent of their size."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from nvshim.ir import syntax
from nvshim.ir.decode import Call, Operation, decode_call, decode_operation, decode_phi, result_type
from nvshim.ir.types import Type
from nvshim.ir.values import Attributes, Value

if TYPE_CHECKING:
    from nvshim.ir.function import Function

_HEAD = re.compile(r'(?:(%(?:[-\w$.]+|"[^"]*")) = )?(?:(?:must|no)?tail )?(\w+)')
_ATTACHMENT = re.compile(r", !([-\w.]+) (!\d+)")
_ATTACHMENTS = re.compile(r"(?:, ![-\w.]+ !\d+)+$")
_PLAIN_CALLEE = re.compile(r'[^"(]* @([-\w.]+)\(')
_SUCCESSOR = re.compile(r'label (%(?:[-\w$.]+|"[^"]*"))')


class Instruction:
    """One instruction, kept as text and decoded on demand."""

    __slots__ = ("_decoded", "_text", "block", "next", "opcode", "previous", "records", "result")

    def __init__(self, text: str, block: "Block") -> None:
        self.block = block
        self.previous: Instruction | None = None
        self.next: Instruction | None = None
        self.records = ""  # the "#dbg_value" lines before it
        self.text = text

    @property
    def text(self) -> str:
        """The whole line without its indentation. Assign to it to change anything."""
        return self._text

    @text.setter
    def text(self, text: str) -> None:
        head = _HEAD.match(text)
        if not head:
            raise ValueError(f"not an LLVM instruction: {text}")
        self._text = text
        self.block.printed = None
        self.result: str | None = head[1]  # such as "%sum"
        self.opcode: str = head[2]
        self._decoded: Call | Operation | None = None
        if (function := self.block.function).has_use_index:
            function.index_uses(self)

    def _body_end(self) -> int:
        attachments = ", !" in self._text and _ATTACHMENTS.search(self._text)
        return attachments.start() if attachments else len(self._text)

    @property
    def body(self) -> str:
        """The text between the result and the metadata. Assigning keeps both of those."""
        return self._text[len(self.result) + 3 if self.result else 0 : self._body_end()]

    @body.setter
    def body(self, body: str) -> None:
        head = f"{self.result} = " if self.result else ""
        self.text = head + body + self._text[self._body_end() :]

    @property
    def metadata(self) -> Mapping[str, str]:
        """The attachments, such as {"dbg": "!12"}."""
        return dict(_ATTACHMENT.findall(self._text, self._body_end()))

    @property
    def debug_location(self) -> str | None:
        """The `!dbg` attachment, found without decoding the others."""
        _, found, rest = self._text.rpartition(", !dbg !")
        return "!" + rest.partition(",")[0] if found else None

    def attach(self, kind: str, node: str | None) -> None:
        """Set an attachment, or remove it with None."""
        if node or f"!{kind} " in self._text:
            attachments = {**self.metadata, kind: node}.items()
            tail = "".join(f", !{name} {value}" for name, value in attachments if value)
            self.text = self._text[: self._body_end()] + tail

    @property
    def call(self) -> Call:
        if not isinstance(self._decoded, Call):
            if self.opcode != "call":
                raise ValueError(f"not a call: {self._text}")
            self._decoded = decode_call(self.body)
        return self._decoded

    @call.setter
    def call(self, call: Call) -> None:
        self.body = str(call)

    @property
    def callee(self) -> str | None:
        """The name of the called function, if this is a direct call."""
        if self.opcode != "call":
            return None
        plain = _PLAIN_CALLEE.match(self._text)  # far quicker than decoding the arguments
        return plain[1] if plain else self.call.callee

    @property
    def call_attributes(self) -> Attributes:
        """A copy of a call's function attributes. Assign to change them."""
        groups = [word for word in self.call.suffix if word[0] != "["]
        return self.block.function.module.attribute_groups.expand(groups)

    @call_attributes.setter
    def call_attributes(self, attributes: Attributes) -> None:
        group = self.block.function.module.attribute_groups.name(attributes)
        bundles = [word for word in self.call.suffix if word[0] == "["]
        self.call = replace(self.call, suffix=tuple(filter(None, (group, *bundles))))

    @property
    def operation(self) -> Operation:
        """The decoded form of anything but a call or a phi."""
        if not isinstance(self._decoded, Operation):
            self._decoded = decode_operation(self.body)
        return self._decoded

    @property
    def incoming(self) -> list[tuple[Value, str]]:
        """A phi's values, each with the label of its block."""
        return decode_phi(self.body)[1]

    @property
    def operands(self) -> tuple[Value, ...]:
        """The value operands in the order written; for a call, its arguments."""
        if self.opcode == "call":
            return self.call.arguments
        if self.opcode == "phi":
            return tuple(value for value, _ in self.incoming)
        return self.operation.operands

    def set_operand(self, index: int, value: Value) -> None:
        """Replace one operand. Only a pointer or a call's argument may change its type."""
        if self.opcode == "call":
            arguments = list(self.call.arguments)
            arguments[index] = value
            self.call = replace(self.call, arguments=tuple(arguments))
            return
        parts = syntax.words(self.body)
        if self.opcode == "phi":
            incoming = self.incoming
            at = len(parts) - 2 * len(incoming) + 1 + 2 * index
            parts[at] = f"[ {value.text}, {incoming[index][1]} ]"
        else:
            start, end = self.operation.spans[index]
            old = self.operands[index].type
            retyped = len(syntax.words(old.text)) if old != value.type else 0
            parts[start - retyped : end] = [f"{value.type} {value.text}" if retyped else value.text]
        self.body = syntax.join_words(parts)

    @property
    def type(self) -> Type:
        """The type of the result: void if there is none."""
        if self.opcode == "call":
            return self.call.type
        if self.opcode == "phi":
            return decode_phi(self.body)[0]
        return result_type(self.operation, self.block.function.module.types)

    @property
    def value(self) -> Value:
        """The result, as an operand for other instructions."""
        if self.result is None:
            raise ValueError(f"this instruction has no result: {self._text}")
        return Value(self.type, self.result)

    @property
    def successors(self) -> list[str]:
        """The labels that a branch or a switch may go to, such as "%loop"."""
        return _SUCCESSOR.findall(self._text) if self.opcode != "call" else []

    def substitute(self, replacements: Mapping[str, str]) -> None:
        """Replace `%name` and `@name` tokens, leaving the result's own name alone."""
        start = len(self.result or "")
        if self.records:
            self.records = syntax.substitute(self.records, replacements)
        self.text = self._text[:start] + syntax.substitute(self._text[start:], replacements)

    @property
    def is_erased(self) -> bool:
        return self.previous is None and self.block.first is not self

    def insert_before(self, text: str) -> "Instruction":
        if self.is_erased:
            raise ValueError(f"this instruction was erased: {self._text}")
        return self.block.link(Instruction(text, self.block), self.previous, self)

    def erase(self) -> None:
        """Remove the instruction. Its uses must go too: see `Function.replace_uses`."""
        if self.is_erased:
            return
        if self.next:
            self.next.records = self.records + self.next.records
            self.block.function.index_uses(self.next)
        self.block.join(self.previous, self.next)
        self.previous = None

    def __str__(self) -> str:
        return self._text


class Block:
    """A basic block. Iterating gives a snapshot, so the loop may edit the block."""

    def __init__(self, label: str, function: "Function") -> None:
        self.label = label  # as branches write it: "%entry"
        self.function = function
        self.first: Instruction | None = None
        self.last: Instruction | None = None
        self.printed: str | None = None  # its instructions, until one of them changes

    @property
    def instructions(self) -> list[Instruction]:
        found = []
        instruction = self.first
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
    def successors(self) -> list[str]:
        return self.last.successors if self.last else []

    def append(self, text: str) -> Instruction:
        instruction = Instruction(text, self)
        if last := self.last:
            last.next, instruction.previous = instruction, last
        else:
            self.first = instruction
        self.last = instruction
        return instruction

    def link(
        self, instruction: Instruction, previous: Instruction | None, next_: Instruction | None
    ) -> Instruction:
        self.join(previous, instruction)
        self.join(instruction, next_)
        return instruction

    def join(self, previous: Instruction | None, next_: Instruction | None) -> None:
        """Make two instructions neighbours. None stands for an end of the block."""
        self.printed = None
        if previous:
            previous.next = next_
        else:
            self.first = next_
        if next_:
            next_.previous = previous
        else:
            self.last = previous

    def __str__(self) -> str:
        if self.printed is None:
            self.printed = "".join([f"{i.records}  {i._text}\n" for i in self.instructions])
        return f"{self.label[1:]}:\n{self.printed}"
