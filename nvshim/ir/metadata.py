"""A module's metadata nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nvshim.ir.syntax import split_call, split_list, unquote


@dataclass(frozen=True)
class Node:
    """`!DIFile(filename: "a.cu")` has a kind and fields; `!{!1, i32 2}` has items."""

    kind: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    items: tuple[str, ...] = ()
    distinct: bool = False

    @property
    def name(self) -> str:
        """The string that a list such as a loop's property starts with."""
        return unquote(self.items[0][1:]) if self.items and self.items[0][:2] == '!"' else ""

    @staticmethod
    def parse(text: str) -> "Node":
        body = text.removeprefix("distinct ")
        distinct = len(body) != len(text)
        if body.startswith("!{"):
            return Node(items=tuple(split_list(body[2:-1])), distinct=distinct)
        kind, items = split_call(body[1:])
        if items and ": " not in items[0]:  # DIExpression and DIArgList are positional
            return Node(kind, items=tuple(items), distinct=distinct)
        return Node(kind, dict(item.split(": ", 1) for item in items), distinct=distinct)

    def __str__(self) -> str:
        inside = ", ".join([*self.items, *(f"{k}: {v}" for k, v in self.fields.items())])
        body = f"!{self.kind}({inside})" if self.kind else f"!{{{inside}}}"
        return "distinct " * self.distinct + body


class Metadata:
    """Nodes by reference, numbered ("!7") or named ("!llvm.ident"), decoded on demand."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.edits = 0  # grows with each change
        self._next: int | None = None

    def __contains__(self, reference: str) -> bool:
        return reference in self.texts

    def __getitem__(self, reference: str) -> Node:
        return Node.parse(self.texts[reference])

    def __setitem__(self, reference: str, node: Node | str) -> None:
        self.texts[reference] = str(node)
        self.edits += 1

    def __delitem__(self, reference: str) -> None:
        del self.texts[reference]

    def add(self, node: Node | str) -> str:
        """Add a numbered node and return its reference."""
        if self._next is None:
            numbers = (int(name[1:]) for name in self.texts if name[1:].isdigit())
            self._next = max(numbers, default=-1) + 1
        reference = f"!{self._next}"
        self._next += 1
        self[reference] = node
        return reference

    def add_loop(self, *properties: str) -> str:
        """Add the node of a loop, which starts with itself."""
        reference = self.add("")
        self[reference] = Node(items=(reference, *properties), distinct=True)
        return reference

    def append(self, name: str, item: str) -> None:
        """To a named list, which is made if need be."""
        self[name] = Node(items=(*(self[name].items if name in self else ()), item))

    def reading(self, text: str) -> list[str]:
        """The references of the nodes that have these contents."""
        return [name for name, each in self.texts.items() if each == text]

    def replace(self, old: str, new: str) -> None:
        for reference in self.reading(old):
            self[reference] = new

    def find(self, kind: str) -> list[str]:
        """The references of the nodes of one kind, such as "DISubprogram"."""
        starts = (f"!{kind}(", f"distinct !{kind}(")
        return [name for name, text in self.texts.items() if text.startswith(starts)]

    def __str__(self) -> str:
        return "\n".join(f"{name} = {text}" for name, text in self.texts.items())
