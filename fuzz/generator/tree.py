"""A kernel's code, as a tree that stays valid when it is cut down.

Any statement may be left out or replaced by a block within it, and any expression may be replaced
by one of the same type within it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

BLOCK, STATEMENT = "block", "statement"
# Definitions that a statement needs: above its kernel, and in the other unit of a device link.
ABOVE, ELSEWHERE = "above", "elsewhere"


@dataclass(frozen=True)
class Node:
    kind: str  # one of the above, or the type of an expression
    parts: tuple["Node | str", ...]
    shape: str = ""  # of a statement

    @property
    def text(self) -> str:
        """Without the definitions."""
        return "".join(
            each if isinstance(each, str) else each.text
            for each in self.parts
            if isinstance(each, str) or each.kind not in (ABOVE, ELSEWHERE)
        )

    @property
    def is_expression(self) -> bool:
        return self.kind not in (BLOCK, STATEMENT, ABOVE, ELSEWHERE)

    def descendants(self) -> Iterator["Node"]:
        for each in self.parts:
            if isinstance(each, Node):
                yield each
                yield from each.descendants()

    def definitions(self, place: str) -> str:
        return "".join(each.text for each in self.descendants() if each.kind == place)
