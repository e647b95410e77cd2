"""One instruction by itself: its fields, each decoded from its text when first asked for."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from nvshim.ir import reader, syntax
from nvshim.ir.decode import Assembly, Call, Operation, decode_call, decode_operation, decode_phi
from nvshim.ir.types import Type
from nvshim.ir.values import Value

_ATTACHMENT = re.compile(r", !([-\w.]+) (!\d+)")
_ATTACHMENTS = re.compile(r"(?:, ![-\w.]+ !\d+)+$")
_PLAIN_CALLEE = re.compile(r'[^"(@]*+(?<= )@([-.0-9A-Z_a-z]++)\(')
_SUCCESSOR = re.compile(rf'label (%{syntax.NAME})|"[^"]*"')
_ALIGNMENT = re.compile(r", align (\d+)")
# Up to the first type, which is far quicker to find than the operands.
_FLAGS = re.compile(
    r"(?:\S+ = )?\w+((?: (?!(?:i\d+|half|b?float|double|fp128|ptr|label|void)\b)[a-z_][^\s,]*)*)"
)


@lru_cache(maxsize=256)  # a phi may have thousands of operands, each of which asks
def _used(text: str, has_result: bool) -> frozenset[str]:
    return frozenset(syntax.references(text)[has_result:])


_ATOMIC_ORDER = re.compile(
    r'(?:syncscope\("(\w+)"\) )?\b(unordered|monotonic|acquire|release|acq_rel|seq_cst)'
    r"(?: \w+)?(?:, align \d+)?$"
)


class Line:
    __slots__ = ("_decoded", "_text", "opcode", "records", "result")

    def __init__(self, text: str) -> None:
        self._read(text)

    def _changed(self) -> None:
        """Tells whatever holds the instruction."""

    @property
    def text(self) -> str:
        """The whole line without its indentation. Assign to it to change anything."""
        return self._text

    @text.setter
    def text(self, text: str) -> None:
        self._read(text)
        self._changed()

    def _read(self, text: str) -> None:
        self._text: str = text
        self.result, self.opcode = reader.head(text)  # such as "%sum" and "add"
        self._decoded: Call | Operation | None = None

    def _body_end(self) -> int:
        attachments = ", !" in self._text and _ATTACHMENTS.search(self._text)
        return attachments.start() if attachments else len(self._text)

    @property
    def body(self) -> str:
        """The text between the result and the metadata. Assigning keeps both of those."""
        text = self._text[: self._body_end()] if "!" in self._text else self._text
        return text[len(self.result) + 3 :] if self.result else text

    @body.setter
    def body(self, body: str) -> None:
        head = f"{self.result} = " if self.result else ""
        self.text = head + body + self._text[self._body_end() :]

    def expression(self, names: Mapping[str, str], without: Collection[str] = ()) -> str:
        """The body for a new instruction that does the same to other values, less some flags."""
        body = self.body
        if without and any(flag in without for flag in self.flags):
            opcode, *flags, rest = body.split(" ", len(self.flags) + 1)
            body = " ".join([opcode, *(flag for flag in flags if flag not in without), rest])
        return syntax.substitute(body, names) if names else body

    def renamed(self, names: Mapping[str, str]) -> str:
        """The whole line for a copy, in which the result too may have another name."""
        return syntax.substitute(self._text, names)

    @property
    def metadata(self) -> Mapping[str, str]:
        """The attachments, such as {"dbg": "!12"}."""
        return dict(_ATTACHMENT.findall(self._text, self._body_end()))

    def attachment(self, kind: str) -> str | None:
        """One of them, found without decoding the others."""
        _, found, rest = self._text.rpartition(f", !{kind} !")
        return "!" + rest.partition(",")[0] if found else None

    @property
    def debug_location(self) -> str | None:
        return self.attachment("dbg")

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

    def calls(self, prefix: str | tuple[str, ...]) -> bool:
        """Whether it calls a function whose name starts so."""
        return self.opcode == "call" and (self.callee or "").startswith(prefix)

    @property
    def assembly(self) -> Assembly | None:
        """The inline PTX that it runs."""
        return self.call.assembly if self.opcode == "call" and " asm " in self._text else None

    @property
    def operation(self) -> Operation:
        """The decoded form of anything but a call or a phi."""
        if not isinstance(self._decoded, Operation):
            self._decoded = decode_operation(self.body)
        return self._decoded

    @property
    def flags(self) -> tuple[str, ...]:
        """The words after the opcode, such as "nsw", "volatile" or a predicate."""
        if self.opcode in ("call", "phi"):
            return ()
        if isinstance(self._decoded, Operation):
            return self._decoded.flags
        plain = '"' not in self._text and _FLAGS.match(self._text)
        return tuple(plain[1].split()) if plain else self.operation.flags

    def add_flag(self, flag: str) -> None:
        self.body = self.body.replace(" ", f" {flag} ", 1)

    def drop_flags(self, *flags: str) -> None:
        if any(flag in flags for flag in self.flags):
            self.body = self.expression({}, without=flags)

    @property
    def atomic_order(self) -> tuple[str, str] | None:
        """Of an atomic or a fence: its scope, "" for the system's, and its ordering."""
        found = _ATOMIC_ORDER.search(self.body)
        return (found[1] or "", found[2]) if found else None

    def set_scope(self, scope: str) -> None:
        """Of an atomic update that has none."""
        parts, end = self.operation.words, self.operation.spans[-1][1]
        self.body = syntax.join_words([*parts[:end], f'syncscope("{scope}")', *parts[end:]])

    @property
    def predicate(self) -> str | None:
        """Of an `icmp` or an `fcmp`."""
        return self.flags[-1] if self.opcode in ("icmp", "fcmp") else None

    @property
    def named_type(self) -> Type:
        """What is loaded, stored, updated, allocated, indexed or cast to."""
        return self.operation.named_type or self.operands[self.opcode != "store"].type

    @property
    def pointer(self) -> Value:
        """The address of a load, a store or an atomic."""
        return self.operation.operands[self.opcode == "store"]

    @property
    def alignment(self) -> int:
        """Of an access or an `alloca`."""
        stated = _ALIGNMENT.findall(self._text)
        return int(stated[-1]) if stated else 1

    @alignment.setter
    def alignment(self, alignment: int) -> None:
        head, quote, rest = self.body.rpartition('"')  # it follows every name
        self.body = head + quote + _ALIGNMENT.sub(f", align {alignment}", rest)

    @property
    def incoming(self) -> tuple[tuple[Value, str], ...]:
        """A phi's values, each with the label of its block."""
        return decode_phi(self.body)[1]

    @incoming.setter
    def incoming(self, ways: Iterable[tuple[Value, str]]) -> None:
        head = self.body[: self.body.index(" [ ")]
        self.body = f"{head} {', '.join(f'[ {value.text}, {label} ]' for value, label in ways)}"

    @property
    def operands(self) -> tuple[Value, ...]:
        """The value operands in the order written; for a call, its arguments."""
        if self.opcode == "call":
            return self.call.arguments
        if self.opcode == "phi":
            return tuple(value for value, _ in self.incoming)
        return self.operation.operands

    @property
    def references(self) -> list[str]:
        """Every name that it uses, within constants too: values, labels, types and symbols."""
        return syntax.references(self._text)[bool(self.result) :]

    def uses(self, reference: str) -> bool:
        return reference in _used(self._text, bool(self.result))

    @property
    def has_pointer(self) -> bool:
        """Whether any type in it is or holds one."""
        return "ptr" in syntax.keywords(self._text)

    def set_operand(self, index: int, value: Value) -> None:
        """Replace one operand. Only a pointer or a call's argument may change its type."""
        if self.opcode == "call":
            arguments = list(self.call.arguments)
            arguments[index] = value
            self.call = replace(self.call, arguments=tuple(arguments))
        elif self.opcode == "phi":
            ways = list(self.incoming)
            ways[index] = value, ways[index][1]
            self.incoming = ways
        else:
            parts = list(self.operation.words)
            start, end = self.operation.spans[index]
            old = self.operands[index].type
            retyped = len(syntax.words(old.text)) if old != value.type else 0
            parts[start - retyped : end] = [f"{value.type} {value.text}" if retyped else value.text]
            self.body = syntax.join_words(parts)

    @property
    def successors(self) -> list[str]:
        """The labels that a branch or a switch may go to, such as "%loop"."""
        return [*filter(None, _SUCCESSOR.findall(self._text))] if self.opcode != "call" else []

    def substitute(self, replacements: Mapping[str, str]) -> None:
        """Replace `%name` and `@name` tokens, leaving the result's own name alone."""
        start = len(self.result or "")
        text = self._text[:start] + syntax.substitute(self._text[start:], replacements)
        if self.records:
            self.records: str = syntax.substitute(self.records, replacements)
        if text != self._text or self.records:
            self.text = text

    def __str__(self) -> str:
        return self._text
