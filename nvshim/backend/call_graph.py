"""Which function of a PTX module calls or names which."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from nvshim.formats import ptx
from nvshim.formats.ptx.operands import Name
from nvshim.formats.ptx.statements import Instruction, parse_body
from nvshim.formats.ptx.tokens import Excerpt
from nvshim.formats.ptx.variables import Initial, Pointer
from nvshim.support.graph import reachable

INDIRECT = "a pointer"  # stands for the callee of a call through a register
SYSTEM_CALLS = frozenset({"vprintf", "malloc", "free", "__assertfail"})
_DEVICE_RUNTIME = ("__cudaCDP", "cudaLaunchDevice", "cudaGetParameterBuffer")
# Literals, initialisers of locals and libdevice's tables, which each compiler names its own way.
GENERATED = re.compile(r"\$|^__(?:unnamed|const_|cudart_)")
SYMBOL = re.compile(r"(?<![\w$.%])[A-Za-z_$][\w$]*+(?!\.)")
# Up to the callee, and the callee. Parsing a long body for its few calls would take seconds.
CALL = re.compile(r"(call(?<![\w$.%]call)(?:\.uni)?(?![\w$])\s*(?:\([^)]*\)\s*,\s*)?)([\w$%]+)")


def instructions(function: ptx.Function) -> Iterator[Instruction]:
    return (each for each in function.statements() if isinstance(each, Instruction))


class PtxCallGraph:
    def __init__(self, module: ptx.Module) -> None:
        self.module = module
        self.defined = {name: each for name, each in module.functions.items() if each.is_defined}
        self.calls = cache(self._calls)
        self.mentions = cache(self._mentions)
        self.closure = cache(self._closure)
        self.is_recursive = cache(self._is_recursive)

    def callee(self, instruction: Instruction) -> str | None:
        if instruction.opcode.partition(".")[0] != "call":
            return None
        return self._target(next(e.text for e in instruction.operands if isinstance(e, Name)))

    def _target(self, name: str) -> str:
        return self.module.aliases.get(name, name) if name in self.module.functions else INDIRECT

    def _calls(self, name: str) -> Counter[str]:
        """How many calls a function has of each callee, apart from the system's routines."""
        function = self.defined.get(name)
        if function is None or "call" not in function.text:
            return Counter()
        callees = (self._target(each[2]) for each in CALL.finditer(function.text))
        return Counter(each for each in callees if each not in SYSTEM_CALLS)

    def _mentions(self, name: str) -> Counter[str]:
        """How often a body or an initialiser names each of the module's symbols."""
        module = self.module
        if name in module.variables:
            words = list(_pointees(module.variables[name].written_initializer))
        else:
            words = SYMBOL.findall(module.functions[name].text)
        return Counter(w for w in words if w in module.functions or w in module.variables)

    def _closure(self, name: str) -> list[str]:
        """The function and all that it calls by name, with INDIRECT if any calls by pointer."""
        return reachable([name], self.calls)

    def _is_recursive(self, name: str) -> bool:
        return any(name in self.closure(callee) for callee in self.calls(name))

    @cached_property
    def address_taken(self) -> list[str]:
        functions = [name for name, each in self.defined.items() if not each.is_kernel]
        if not functions:
            return []
        taken = set(self.module.aliases.values())
        for name in (*self.defined, *self.module.variables):
            taken.update(self.mentions(name) - self.calls(name))
        return [name for name in functions if name in taken]

    @cached_property
    def exposed(self) -> list[str]:
        """The device functions that a pointer or another unit may reach."""
        linked = (name for name, f in self.defined.items() if f.linkage and not f.is_kernel)
        return list(dict.fromkeys([*linked, *self.address_taken]))

    def possible_callees(self, name: str) -> Iterable[str]:
        return self.address_taken if name == INDIRECT else self.calls(name)

    def is_unknown(self, callee: str) -> bool:
        """A pointer, or another unit's function. The device runtime never waits or calls back."""
        return callee not in self.defined and not callee.startswith(_DEVICE_RUNTIME)

    def calls_unknown(self, name: str) -> bool:
        return any(map(self.is_unknown, self.closure(name)))

    def code(self, name: str) -> list[ptx.Function]:
        """The functions of its closure that this unit defines."""
        return [self.defined[each] for each in self.closure(name) if each in self.defined]

    def may_recurse(self, name: str, follow_pointers: bool) -> bool:
        """Whether the depth of its calls has no known bound. Pointers may lead out of the unit."""
        if not follow_pointers:
            return self.calls_unknown(name) or any(map(self.is_recursive, self.closure(name)))
        names = reachable([name], self.possible_callees)
        return any(
            any(map(self.calls_unknown, self.address_taken))
            if each == INDIRECT
            else self.is_unknown(each) or self.is_recursive(each)
            for each in names
        )

    def stands_alone(self, name: str) -> bool:
        """Whether it is the same with its own copies of its callees, in any unit."""
        names = self.closure(name)
        if self.may_recurse(name, follow_pointers=False):
            return False
        # The device runtime's functions are known, and defined only by the link.
        is_exported = any(e not in self.defined or self.defined[e].linkage for e in names[1:])
        return not is_exported and not any(
            word in self.defined and not self.defined[word].is_kernel
            for each in names
            for word in self.mentions(each) - self.calls(each)
        )

    def variables(self, name: str) -> list[ptx.Variable]:
        """Those of the module that a function and its callees name."""
        functions = filter(self.defined.__contains__, self.closure(name))
        named = dict.fromkeys(word for each in functions for word in self.mentions(each))
        return [self.module.variables[word] for word in named if word in self.module.variables]


@lru_cache(maxsize=8)
def graph_of(text: str) -> PtxCallGraph:
    return PtxCallGraph(ptx.parse(text))


def own_shared(function: ptx.Function) -> list[ptx.Variable]:
    """Compilers declare a shared variable that only one function uses in that function."""
    ends = [each.end() for each in re.finditer(r"(?<![\w$])\.shared\s[^;]*;", function.text)]
    if not ends or not function.source:
        return []
    # They stand at its start, and the rest may be long.
    start = replace(function.source, text=function.text[: ends[-1]])
    is_whole = start.text.count("{") == start.text.count("}")
    statements = (parse_body(start) if is_whole else function.body).statements
    return [s for s in statements if isinstance(s, ptx.Variable) and s.space == "shared"]


def _pointees(initial: Initial | Excerpt | None) -> Iterable[str]:
    if isinstance(initial, Excerpt):
        return SYMBOL.findall(initial.text)
    return [initial.symbol] if isinstance(initial, Pointer) else []
