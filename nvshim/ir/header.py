"""A function's first line: its name, signature and attributes."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from nvshim.ir import syntax
from nvshim.ir.types import PTR, Type, read_type, starts_type
from nvshim.ir.values import AttributeGroups, Attributes, Value
from nvshim.ir.variable import Symbol, take_linkage

_Words = tuple[str, ...]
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
def _split_header(header: str) -> tuple[_Words, str, _Words, _Words]:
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


@cache
def _read_prefix(words: _Words) -> tuple[str, _Words, str, str, Type]:
    """The linkage, qualifiers, calling convention, and the result's attributes and type."""
    parts = [word for word in words if word[0] != "!"]
    linkage = take_linkage(parts)
    qualifiers = tuple(word for word in parts if word in _QUALIFIERS)
    parts = parts[len(qualifiers) :]
    convention = parts.pop(0) if _CONVENTION.fullmatch(parts[0]) else ""
    at = next(index for index, word in enumerate(parts) if starts_type(word))
    return linkage, qualifiers, convention, " ".join(parts[:at]), read_type(parts, at)[0]


@cache
def _read_suffix(words: _Words) -> tuple[str, _Words, str]:
    """`unnamed_addr`; the attributes; and the section, comdat and alignment."""
    parts = [word for word in words if word[0] != "!"]
    unnamed = parts.pop(0) if parts and parts[0].endswith("unnamed_addr") else ""
    at = next((i for i, word in enumerate(parts) if _PLACEMENT.fullmatch(word)), len(parts))
    return unnamed, tuple(parts[:at]), " ".join(parts[at:])


class Header(Symbol):
    """Every field may be assigned."""

    def __init__(self, text: str, groups: AttributeGroups) -> None:
        self._groups = groups
        prefix, self.name, parameters, suffix = _split_header(text)
        parts = prefix + suffix if "!" in text else ()
        self.metadata = {w[1:]: parts[i + 1] for i, w in enumerate(parts) if _is_attachment(w)}
        self.linkage, qualifiers, self.calling_convention, given, self.result = _read_prefix(prefix)
        self.qualifiers, self.result_attributes = list(qualifiers), Attributes(given)
        self.variadic = parameters[-1:] == ("...",)
        self._written = parameters[:-1] if self.variadic else parameters
        self.unnamed_addr, attributes, self.placement = _read_suffix(suffix)
        self.attributes = groups.expand(attributes)

    @cached_property
    def parameters(self) -> list[Parameter]:
        return list(map(Parameter.parse, self._written))

    @property
    def value(self) -> Value:
        return Value(PTR, self.reference)

    @property
    def is_kernel(self) -> bool:
        return self.calling_convention == "ptx_kernel"

    def with_body(self, body: str | None) -> str:
        listed = map(str, self.parameters) if "parameters" in vars(self) else self._written
        parameters = ", ".join([*listed, *["..."] * self.variadic])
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
