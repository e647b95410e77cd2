"""The grammar of instructions, as LLVM prints them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from nvshim.ir.syntax import join_words, quote, split_call, split_list, unquote, words
from nvshim.ir.types import I1, PTR, VOID, Type, TypeTable, parse_type, read_type, starts_type
from nvshim.ir.values import Value, parse_value, value_end

# Most instructions come through a run of LLVM unchanged, and are decoded again after it.
_remembered = lru_cache(maxsize=2**15)
# These name a type, and not an operand, first.
_LEADING_TYPE = frozenset({"load", "alloca", "getelementptr"})
_NO_RESULT = frozenset({"store", "br", "switch", "ret", "unreachable", "fence", "indirectbr"})
_PLACEHOLDER = re.compile(r"\$\$|\$\{:uid\}|\$\{(\d+)(?::\w+)?\}|\$(\d+)|\$([()|])")


class Assembly(NamedTuple):
    template: str
    constraints: str


def expand_template(template: str) -> str:
    """Inline assembly without LLVM's escapes. `$1` becomes `%operand1`."""

    def unescape(match: re.Match[str]) -> str:
        if match[1] or match[2]:
            return f"%operand{match[1] or match[2]}"
        return {"$$": "$", "$(": "{", "$)": "}", "$|": "|"}.get(match[0], "0")

    return _PLACEHOLDER.sub(unescape, template)


@dataclass(frozen=True)
class Call:
    """A decoded call. Change one with `dataclasses.replace` and `Instruction.call = ...`."""

    prefix: str  # such as "tail call contract noundef"
    type: Type
    signature: str  # "(ptr, ...)" for a variadic callee, else ""
    target: str  # "@f", "%pointer" or `asm sideeffect "...", "..."`
    arguments: tuple[Value, ...]
    suffix: tuple[str, ...] = ()  # attribute groups and operand bundles

    @property
    def callee(self) -> str | None:
        """The name of the function that a direct call calls."""
        return unquote(self.target[1:]) if self.target[0] == "@" else None

    @cached_property
    def assembly(self) -> Assembly | None:
        if not self.target.startswith("asm "):
            return None
        template, _, constraints = words(self.target)[-3:]
        return Assembly(unquote(template), unquote(constraints))

    @property
    def is_volatile(self) -> bool:
        """Whether it is inline PTX with effects beyond its results."""
        return self.target.startswith("asm sideeffect ")

    @property
    def promises_values(self) -> bool:
        """Whether an undefined argument or result would make the call undefined."""
        attributes = " ".join([self.prefix, *(each.attributes for each in self.arguments)])
        return "noundef" in attributes.split()

    def with_template(self, template: str) -> "Call":
        *head, _, comma, constraints = words(self.target)
        return replace(self, target=join_words([*head, quote(template), comma, constraints]))

    def __str__(self) -> str:
        call = f"{self.target}({', '.join(map(str, self.arguments))})"
        parts = (self.prefix, self.type.text, self.signature, call, *self.suffix)
        return " ".join(filter(None, parts))


@_remembered
def decode_call(body: str) -> Call:
    parts = words(body)
    start = next(at for at, word in enumerate(parts) if starts_type(word))
    type_, at = read_type(parts, start)
    signature = parts[at] if parts[at][0] == "(" else ""
    at += bool(signature)
    last = next(index for index in range(at, len(parts)) if parts[index][-1] == ")")
    name, arguments = split_call(parts[last])
    target = join_words([*parts[at:last], name])
    values = tuple(map(parse_value, arguments))
    return Call(" ".join(parts[:start]), type_, signature, target, values, tuple(parts[last + 1 :]))


class Operation(NamedTuple):
    """Any decoded instruction but a call or a phi."""

    words: tuple[str, ...]
    flags: tuple[str, ...]  # the words between the opcode and the first type
    named_type: Type | None  # what is loaded, allocated, indexed or cast to
    operands: tuple[Value, ...]
    spans: tuple[tuple[int, int], ...]  # the words of each operand, without its type


@_remembered
def decode_operation(body: str) -> Operation:
    parts = words(body)
    at, size = 1, len(parts)
    while at < size and not starts_type(parts[at]):
        at += 1
    flags = tuple(parts[1:at])
    named_type = None
    if parts[0] in _LEADING_TYPE:
        named_type, at = read_type(parts, at)
        at += 1
    operands: list[Value] = []
    spans = []
    while at < size and parts[at] not in ("align", "void", "label"):
        if len(operands) == 1 and value_end(parts, at) == size and parts[0] != "extractvalue":
            type_ = operands[0].type  # `add i32 %a, %b` writes the type once
        elif starts_type(parts[at]):
            type_, at = read_type(parts, at)
        else:
            break
        end = value_end(parts, at)
        operands.append(Value(type_, " ".join(parts[at:end])))
        spans.append((at, end))
        if end < size and parts[end] != ",":
            named_type = read_type(parts, end + 1)[0] if parts[end] == "to" else named_type
            break
        at = end + 1
        if parts[0] == "va_arg":
            named_type, at = read_type(parts, at)
    return Operation(tuple(parts), flags, named_type, tuple(operands), tuple(spans))


@_remembered
def decode_phi(body: str) -> tuple[Type, tuple[tuple[Value, str], ...]]:
    parts = words(body)
    type_, at = read_type(parts, next(i for i, word in enumerate(parts) if starts_type(word)))
    pairs = (split_list(word[1:-1]) for word in parts[at::2])
    return type_, tuple((Value(type_, value), label) for value, label in pairs)


def result_type(operation: Operation, types: TypeTable) -> Type:
    opcode, operands = operation.words[0], operation.operands
    if opcode in _NO_RESULT:
        return VOID
    if opcode == "alloca":
        return parse_type(f"ptr {operation.words[-1]}") if ")" in operation.words[-1] else PTR
    if opcode != "getelementptr" and operation.named_type:
        return operation.named_type
    first = operands[0].type
    match opcode:
        case "icmp" | "fcmp":
            return parse_type(f"<{first.count} x i1>") if first.kind == "vector" else I1
        case "select" | "atomicrmw":
            return operands[1].type
        case "cmpxchg":
            return parse_type(f"{{ {operands[1].type}, i1 }}")
        case "extractelement":
            return first.scalar
        case "shufflevector":
            return parse_type(f"<{operands[2].type.count} x {first.scalar}>")
        case "extractvalue":
            for index in operation.words[operation.spans[0][1] + 1 :: 2]:
                aggregate = types.resolve(first)
                first = aggregate.members[int(index) if aggregate.kind == "struct" else 0]
    return first
