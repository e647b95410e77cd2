"""A whole kernel: its statements, what they need around them, and its launch."""

import random
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from fuzz.generator import variables
from fuzz.generator.flavours import FUSING, Flavour, flavour_of
from fuzz.generator.recipes import recipe_line
from fuzz.generator.statements import Statements
from fuzz.generator.templates import shapes
from fuzz.generator.tree import ABOVE, BLOCK, ELSEWHERE, Node
from fuzz.launch import LARGE_GRID, POOL_BYTES, Argument, Launch

_LARGE = "streams"  # the family for large grids, where a thread owns no more than `bytes[g]`
_LARGE_SHARES = {"tuned": 0.2, FUSING.name: 0}  # only a tuning entry prefetches
_USUAL_LARGE_SHARE = 0.004
_OWN_SHARE = 0.7  # of a flavour's kernels, which start from one of its own shapes


@dataclass(frozen=True)
class Kernel:
    name: str
    flavour: Flavour
    body: Node
    qualifiers: str
    restricted: frozenset[str]
    blocks: int
    threads: int
    arguments: dict[str, Argument]
    rotation: int

    @property
    def shapes(self) -> set[str]:
        return {each.shape for each in self.body.descendants() if each.shape}

    @cached_property
    def _statements(self) -> str:
        text = self.body.text
        for name, local in reversed(variables.LOCALS.items()):
            if re.search(rf"(?<![.%])\b{name}\b", text):
                text = f"{local.start}\n{text}{local.end}\n"
        return text

    @cached_property
    def _parameters(self) -> list[str]:
        words = set(re.findall(r"\w+", self._statements))
        return [name for name in variables.PARAMETERS if name in words]

    @property
    def text(self) -> str:
        parameters = ", ".join(
            variables.PARAMETERS[name] + "__restrict__ " * (name in self.restricted) + name
            for name in self._parameters
        )
        head = f'extern "C" __global__ void {self.qualifiers}@({parameters})'
        recipe = recipe_line(self.launch) if self.flavour.name == "tuned" else ""
        above = self.body.definitions(ABOVE) + recipe
        return self._named(f"{above}{head} {{\n{self._statements}}}\n")

    @property
    def text_elsewhere(self) -> str:
        return self._named(self.body.definitions(ELSEWHERE))

    def _named(self, text: str) -> str:
        return re.sub(r"@(?=[_(])", self.name, text)

    @property
    def launch(self) -> Launch:
        arguments = tuple(self.arguments[name] for name in self._parameters)
        is_cooperative = self.flavour.name == "cooperative" and self.blocks <= 4
        return Launch(
            self.name, self.blocks, self.threads, is_cooperative, arguments, self.rotation
        )


def generate(number: int, flavour: Flavour | None = None, focus: Collection[str] = ()) -> Kernel:
    """With a `focus`, the kernel has a statement of one of those shapes or families."""
    rng, flavour = random.Random(number), flavour or flavour_of(number)
    usable = [each for each in shapes().values() if each.flavour in (None, flavour.name)]
    ordinary = [each for each in usable if each.family != _LARGE]
    own = [each for each in usable if each.flavour]
    first = [each for each in usable if each.name in focus or each.family in focus]
    if not first and rng.random() < _LARGE_SHARES.get(flavour.name, _USUAL_LARGE_SHARE):
        first = [each for each in usable if each.family == _LARGE]
    elif not first and own and (flavour == FUSING or rng.random() < _OWN_SHARE):
        first = own

    sociable = [each for each in ordinary if not each.is_alone]
    maker = Statements(rng, sociable, room=2)
    statements = [maker.choose(first or ordinary)]
    threads, blocks = rng.choice((64, 128)), rng.choice((2, 4))
    if shapes()[statements[0].shape].family == _LARGE:
        blocks = LARGE_GRID // threads
    elif flavour != FUSING and not shapes()[statements[0].shape].is_alone:
        statements += [maker.choose(sociable) for _ in range(rng.choice((0, 1, 1, 2, 2, 3)))]
        rng.shuffle(statements)
    share = rng.choice((0, 0.5, 1, 1))
    return Kernel(
        f"k{number}",
        flavour,
        Node(BLOCK, tuple(statements)),
        rng.choice(("",) * 6 + ("__launch_bounds__(128) ", "__launch_bounds__(1024) ")),
        frozenset(name for name in variables.MAY_RESTRICT if rng.random() < share),
        blocks,
        threads,
        variables.arguments(rng),
        8 * rng.randrange(POOL_BYTES // 8),
    )
