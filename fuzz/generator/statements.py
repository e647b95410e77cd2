"""Fills the holes of shapes with random expressions and further shapes."""

import random
import re
from collections.abc import Sequence

from fuzz.generator.expressions import HOLES, expression
from fuzz.generator.templates import BODY, Shape
from fuzz.generator.tree import BLOCK, STATEMENT, Node

_DEEPEST = 2
_FILLER = "assignments"  # the family that fills blocks once a kernel has enough other shapes


class Statements:
    def __init__(self, rng: random.Random, shapes: Sequence[Shape], room: int) -> None:
        self._rng, self._shapes = rng, shapes
        self._room = room  # for shapes within others
        self._count = 0
        self._used: set[str] = set()

    def choose(self, among: Sequence[Shape], depth: int = 0, is_uniform: bool = True) -> Node:
        allowed = [
            each
            for each in among
            if is_uniform or not each.is_uniform
            if not (each.is_single and (depth or each.name in self._used))
        ]
        (shape,) = self._rng.choices(allowed, [each.weight for each in allowed])
        self._used.add(shape.name)
        return self._fill(shape, depth, is_uniform)

    def _fill(self, shape: Shape, depth: int, is_uniform: bool) -> Node:
        rng = self._rng
        self._count += 1
        names = {name: rng.choice(options) for name, options in shape.choices.items()}
        names |= {"id": f"@_{self._count}", "v": rng.choice("xxyyz")}
        parts: list[Node | str] = []
        for section, text in shape.sections.items():
            for name, value in names.items():
                text = value.join(re.split(rf"\${name}(?![A-Za-z0-9])", text))
            text = re.sub(r"`(.*?)`", lambda each: rng.choice(each[1].split("#")).strip(), text)
            filled = [
                self._hole(piece, depth, is_uniform) if at % 2 else piece
                for at, piece in enumerate(re.split(r"\$([a-z]+)", text))
            ]
            if section != BODY:
                parts.append(Node(section, tuple(filled)))
            else:
                parts += filled if shape.family == _FILLER else ["{\n", *filled, "}\n"]
        return Node(STATEMENT, tuple(parts), shape.name)

    def _hole(self, hole: str, depth: int, is_uniform: bool) -> Node | str:
        if hole in HOLES:
            return expression(hole, self._rng, self._rng.choice((0, 1, 1, 2)) + (hole == "s"))
        is_uniform &= {"all": True, "some": False}[hole]
        among = self._shapes
        if self._room and depth < _DEEPEST and self._rng.random() < 0.5:
            self._room -= 1
        else:
            among = [each for each in among if each.family == _FILLER]
        return Node(BLOCK, (self.choose(among, depth + 1, is_uniform),))
