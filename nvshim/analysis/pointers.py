"""Where a pointer comes from, what comes from it, and so which accesses may alias."""

from collections.abc import Hashable, Mapping
from functools import cache

from nvshim.ir.model import Function, Instruction, Type
from nvshim.support.graph import reachable

# For each opcode, the operands that its result points into.
POINTER_FLOW = {
    "getelementptr": slice(1),
    "addrspacecast": slice(1),
    "select": slice(1, None),
    "phi": slice(None),
}
_STEPS = ("getelementptr", "addrspacecast")
_ADDRESS_FLOW = POINTER_FLOW | dict.fromkeys(("inttoptr", "ptrtoint", "add"), slice(None))


class Pointers:
    def __init__(self, function: Function) -> None:
        self._function, self._definitions = function, function.definitions()
        self.arrays = cache(self._arrays)
        # Earlier answers end a search, so that a chain of steps takes linear time in all.
        self._bases: dict[str, tuple[str, int]] = {}
        self._origins: dict[str, frozenset[str]] = {}
        self._terms: dict[str, frozenset[str]] = {}
        self._parameters = {each.reference for each in function.parameters}
        restricted = [each for each in function.parameters if "noalias" in each.attributes]
        self._restricted = {each.reference for each in restricted}
        # LLVM reads these with ld.global.nc.
        self.read_only = {each.reference for each in restricted if "readonly" in each.attributes}

    def base_and_offset(self, pointer: str) -> tuple[str, int]:
        """The pointer as another one plus a constant number of bytes."""
        base, offset = pointer, 0
        for _ in self._definitions:  # in unreachable code, an address may be its own base
            if known := self._bases.get(base):
                base, offset = known[0], offset + known[1]
                break
            if not (step := self._definitions.get(base)) or step.opcode != "getelementptr":
                break
            element, (source, *indices) = step.named_type, step.operands
            count = indices[0].integer if len(indices) == 1 else None
            if count is None or not is_word(element):
                break
            base, offset = source.text, offset + count * element.bits // 8
        self._bases[pointer] = base, offset
        return base, offset

    def terms_and_offset(self, pointer: str) -> tuple[Hashable, int]:
        """As `base_and_offset`, but from every step: `p->x[i]` and `p->y[i]` have equal terms."""
        terms, offset = list[tuple[str, int]](), 0
        for _ in self._definitions:
            if not (step := self._definitions.get(pointer)) or step.opcode != "getelementptr":
                break
            source, *indices = step.operands
            sizes = self._function.module.types.steps(step.named_type, (e.integer for e in indices))
            for index, (scale, field) in zip(indices, sizes, strict=True):
                offset += field + scale * (index.integer or 0)
                terms += [(index.text, scale)] * (index.integer is None)
            pointer = source.text
        return (pointer, *sorted(terms)), offset

    def without_offsets(self, pointer: str) -> str:
        """The pointer without its casts, and the steps whose indices are all constants."""
        while (step := self._definitions.get(pointer)) and step.opcode in _STEPS:
            if any(index.is_local for index in step.operands[1:]):
                break
            pointer = step.operands[0].text
        return pointer

    def origins(self, pointer: str) -> frozenset[str]:
        """The parameters, variables and loaded pointers that it may be derived from."""
        return self._leaves(pointer, POINTER_FLOW, self._origins)

    def is_read_only(self, pointer: str) -> bool:
        return bool(self.read_only) and self.origins(pointer) <= self.read_only

    def are_apart(self, one: Instruction, other: Instruction) -> bool:
        """Whether `__restrict__`, or a test that has passed, says so of two plain accesses."""
        if _is_outside_scope(one, other) or _is_outside_scope(other, one):
            return True
        first, second = (self.origins(each.pointer.text) for each in (one, other))
        is_known = bool(first and second) and first | second <= self._parameters
        is_restricted = first <= self._restricted or second <= self._restricted
        return is_known and is_restricted and first.isdisjoint(second)

    def may_share_array(self, one: str, other: str) -> bool:
        """Whether both may come from one parameter or variable. Two parameters may still meet."""
        return not self.arrays(one).isdisjoint(self.arrays(other))

    def _arrays(self, pointer: str) -> set[str]:
        """As `origins`, but also through the integers that lifted code has for addresses."""
        definitions, module = self._definitions, self._function.module
        return {
            name
            for name in self._leaves(pointer, _ADDRESS_FLOW, self._terms)
            if (
                definitions[name].opcode in ("load", "call")
                if name in definitions
                else name.startswith("%") or module.variable(name)
            )
        }

    def _leaves(
        self, pointer: str, through: Mapping[str, slice], known: dict[str, frozenset[str]]
    ) -> frozenset[str]:
        leaves = set[str]()

        def sources(name: str) -> list[str]:
            step = self._definitions.get(name)
            if name not in known and step and step.opcode in through:
                return [each.text for each in step.operands[through[step.opcode]]]
            leaves.update(known.get(name, (name,)))
            return []

        reachable([pointer], sources)
        # Numbers tell nothing of an array, and a long chain has one for each step.
        known[pointer] = frozenset(name for name in leaves if not name.lstrip("-").isdigit())
        return known[pointer]

    def derived(self, pointer: str) -> list[str]:
        """The pointer, and all that may point into the same object because of it."""
        users = self._function.users
        return reachable([pointer], lambda name: (u.name for u in users(name) if passes_on(u)))


def _is_outside_scope(access: Instruction, other: Instruction) -> bool:
    """Whether, in some domain, the access stays out of every scope that the other is in."""
    if not (inside := other.attachment("alias.scope")) or not (out := access.attachment("noalias")):
        return False
    metadata = access.module.metadata
    domains, avoided = (
        {e: metadata[e].items[1] for e in metadata[inside].items},
        metadata[out].items,
    )
    return bool({*domains.values()} - {domains[each] for each in domains if each not in avoided})


def passes_on(user: Instruction) -> bool:
    """Whether its result is the pointer that it uses, or one beside it."""
    return user.opcode in POINTER_FLOW or user.opcode == "freeze"


def is_word(type_: Type) -> bool:
    """Whether it is a number that one register holds."""
    return type_.kind in ("integer", "float") and type_.bits in (8, 16, 32, 64)
