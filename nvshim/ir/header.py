"""A function's first line: its name, signature and attributes."""

import re
from dataclasses import dataclass
from functools import cache

from nvshim.ir import syntax
from nvshim.ir.types import PTR, Type, read_type, starts_type
from nvshim.ir.values import AttributeGroups, Attributes, Value
from nvshim.ir.variable import Symbol, take_linkage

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


class Header(Symbol):
    """Every field may be assigned."""

    def __init__(self, text: str, groups: AttributeGroups) -> None:
        self._groups = groups
        prefix, self.name, parameters, suffix = _split_header(text)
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
        self.attributes = self._groups.expand(parts[:at])
        self.placement = " ".join(parts[at:])  # section, comdat and alignment

    @property
    def value(self) -> Value:
        return Value(PTR, self.reference)

    @property
    def is_kernel(self) -> bool:
        return self.calling_convention == "ptx_kernel"

    def with_body(self, body: str | None) -> str:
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
            self._groups.name(self.attributes),
            self.placement,
            *([] if body is None else [*attachments, f"{{\n{body}}}"]),
        ]
        return " ".join(filter(None, parts))


def _is_attachment(word: str) -> bool:
    return word[0] == "!" and word[1].isalpha()
