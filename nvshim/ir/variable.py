"""Global variables."""

import re
from dataclasses import dataclass, field, replace

from nvshim.ir import reader, syntax
from nvshim.ir.types import Type, pointer_type, read_type
from nvshim.ir.values import Value

_LINKAGE = re.compile(
    "private|internal|available_externally|(linkonce|weak)(_odr)?|common|appending"
    "|extern_weak|external"
)


def take_linkage(parts: list[str]) -> str:
    """Remove the linkage from the front of a definition's words."""
    return parts.pop(0) if _LINKAGE.fullmatch(parts[0]) else "external"


class Symbol:
    """What functions and variables have in common."""

    name: str
    linkage: str

    @property
    def reference(self) -> str:
        return syntax.identifier("@", self.name)

    @property
    def is_private(self) -> bool:
        """Whether no other unit can name it."""
        return self.linkage in ("internal", "private")


@dataclass
class Global(Symbol):
    name: str
    type: Type  # of the contents
    initializer: str | None = "zeroinitializer"  # None in a declaration
    linkage: str = "internal"
    address_space: int = 0
    constant: bool = False
    externally_initialized: bool = False
    section: str | None = None
    alignment: int | None = None
    qualifiers: list[str] = field(default_factory=list)  # such as dso_local and unnamed_addr
    extras: list[str] = field(default_factory=list)  # such as "comdat" and "!dbg !3"

    @staticmethod
    def parse(parts: list[str]) -> "Global":
        """From the words of its line."""
        name, rest = syntax.unquote(parts[0][1:]), parts[2:]
        linkage = take_linkage(rest)
        kind = next(at for at, word in enumerate(rest) if word in ("global", "constant"))
        type_, at = read_type(rest, kind + 1)
        end = rest.index(",") if "," in rest else len(rest)
        variable = Global(name, type_, " ".join(rest[at:end]) or None, linkage)
        variable.constant = rest[kind] == "constant"
        for word in rest[:kind]:
            if word.startswith("addrspace("):
                variable.address_space = int(word[10:-1])
            elif word == "externally_initialized":
                variable.externally_initialized = True
            else:
                variable.qualifiers.append(word)
        for item in syntax.split_list(" ".join(rest[end + 1 :])):
            if item.startswith("section "):
                variable.section = syntax.unquote(item[8:])
            elif item.startswith("align "):
                variable.alignment = int(item[6:].split()[0])
            else:
                variable.extras.append(item)
        return variable

    def copy(self) -> "Global":
        return replace(self, qualifiers=self.qualifiers[:], extras=self.extras[:])

    @property
    def is_declaration(self) -> bool:
        return self.initializer is None

    @property
    def string(self) -> str:
        """The text in an array of bytes, without the zeros that end it."""
        return syntax.unquote((self.initializer or "")[1:]).rstrip("\0")

    def uses_space(self, *address_spaces: int) -> bool:
        """Whether the initialiser has a pointer into one of these."""
        return reader.names_space(self.initializer or "", address_spaces)

    def references(self) -> set[str]:
        """The functions and variables that the initialiser names, as "@name"."""
        return reader.symbols(self.initializer or "")

    @property
    def value(self) -> Value:
        """The variable's address, in its own address space."""
        return Value(pointer_type(self.address_space), self.reference)

    @property
    def generic_address(self) -> str:
        """The variable's address as a constant of type `ptr`."""
        return f"addrspacecast ({self.value} to ptr)" if self.address_space else self.reference

    def __str__(self) -> str:
        implied = self.linkage == "external" and self.initializer is not None
        head = [
            f"{self.reference} =",
            "" if implied else self.linkage,
            *self.qualifiers,
            f"addrspace({int(self.address_space)})" if self.address_space else "",
            "externally_initialized" * self.externally_initialized,
            "constant" if self.constant else "global",
            self.type.text,
            self.initializer,
        ]
        tail = [
            self.section and f"section {syntax.quote(self.section)}",
            *(item for item in self.extras if item[0] != "!"),
            f"align {self.alignment}" if self.alignment else "",
            *(item for item in self.extras if item[0] == "!"),
        ]
        return ", ".join([" ".join(filter(None, head)), *filter(None, tail)])
