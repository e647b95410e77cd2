"""The object that each address is derived from, through integers too, as lifted code has them."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from nvshim import AddressSpace, Function, Instruction, Module, Value

_SAME = ("getelementptr", "addrspacecast", "bitcast", "freeze", "ptrtoint", "inttoptr")
_RESIZED = ("zext", "sext", "trunc")
_SUMS = ("add", "or", "xor", "and", "sub")
_SCALINGS = ("ashr", "sdiv", "mul", "shl")
_CHOICES = ("phi", "select")
_NOTHING = ("null", "undef", "poison", "zeroinitializer", "0")


class _Rank(IntEnum):
    """How much a value looks like an address."""

    NUMBER = 0
    MAYBE = 1  # 64 bits from outside
    ADDRESS = 2
    DISTANCE = 3  # between two addresses, so that adding it may lead to another object


@dataclass(frozen=True)
class Root:
    value: Value  # where the object starts, or else a pointer into it
    space: AddressSpace | None = None  # of an object that is known before the kernel runs
    size: int | None = None  # None for dynamic shared memory
    name: str = ""
    choice: Instruction | None = None  # the phi or select among different roots
    malloc: Instruction | None = None  # the call that made it


class Provenance:
    """Ask for every root before editing the function."""

    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._function = module, function
        self._flow, blocks = function.control_flow(), {each.label: each for each in function.blocks}
        order = [each for label in self._flow.order for each in blocks[label]]
        self.definitions = {each.name: each for each in order if each.name}
        self._stores = [
            each
            for each in order
            if each.opcode == "store"
            or (each.opcode == "call" and not (each.callee or "").startswith("llvm.memcpy"))
        ]
        self._ranks: dict[str, _Rank] = {}
        self._sources: dict[str, list[Value]] = {}
        for name, each in self.definitions.items():
            self._ranks[name], self._sources[name] = self._step(each)
        self._roots: dict[str, Value] = {}
        self._solve()

    def _rank(self, value: Value) -> _Rank:
        if value.type.kind == "pointer" or (not value.is_local and self._module.variable(value)):
            return _Rank.ADDRESS
        is_outside = value.is_local and value.text not in self.definitions and value.type.bits == 64
        return self._ranks.get(value.text, _Rank(is_outside))

    def _step(self, each: Instruction) -> tuple[_Rank, list[Value]]:
        """Its rank, and the operands into whose objects it points. With none, it is a root."""
        opcode = each.opcode
        if opcode not in (*_SAME, *_RESIZED, *_SUMS, *_CHOICES, *_SCALINGS):
            is_outside = opcode in ("load", "call", "extractelement", "extractvalue")
            return _Rank(is_outside and each.type.text == "i64"), []
        operands = each.operands[opcode == "select" :]
        ranks = list(map(self._rank, operands))
        best = max(ranks)
        if each.type.kind == "vector" or operands[0].type.kind == "vector":
            return _Rank.NUMBER, []
        is_lifted_pair = self._module.frontend == "ptx" and {*ranks} == {_Rank.MAYBE}
        is_distance = opcode == "sub" and (ranks[1] is _Rank.ADDRESS or is_lifted_pair)
        if best is _Rank.DISTANCE or is_distance:
            return _Rank.DISTANCE, []
        if opcode in _CHOICES:
            return best, [value for value in operands if value.text not in _NOTHING]
        if opcode in _SAME or (opcode in _RESIZED and best is _Rank.ADDRESS):
            return ranks[0], [operands[0]]
        if opcode not in _SUMS or (opcode == "sub" and ranks[0] is not best):
            return _Rank.NUMBER, []
        is_clear = best is not _Rank.NUMBER and ranks.count(best) == 1
        return best, [operands[ranks.index(best)]] if is_clear else []

    def _known(self, value: Value) -> Value | None:
        if value.text in self.definitions:
            return self._roots.get(value.text)
        variable = self._module.variable(value)
        return variable.address if variable else value.bare

    def _solve(self) -> None:
        """A choice has its operands' root until two differ, and is its own from then on."""
        is_changed = True
        while is_changed:
            is_changed = False
            for name, sources in self._sources.items():
                old = self._roots.get(name)
                if old and old.text == name:
                    continue
                found = set(filter(None, map(self._known, sources)))
                if len(found) > 1 or not sources or any(self._is_late(e, name) for e in found):
                    found = {self.definitions[name].value}
                if found and found != {old}:
                    self._roots[name], is_changed = found.pop(), True

    def _is_late(self, root: Value, name: str) -> bool:
        """Whether a phi has it on some ways alone, as with a null pointer on the others."""
        made, user = self.definitions.get(root.text), self.definitions[name]
        if made is None or user.opcode != "phi":
            return False
        return made.block == user.block or not self._flow.dominates(
            made.block.label, user.block.label
        )

    def root(self, address: Value) -> Root:
        value = self._known(address) or address.bare
        made = self.definitions.get(value.text)
        if variable := self._module.variable(value):
            is_open = variable.size is None and variable.address_space != AddressSpace.SHARED
            name = variable.name.rpartition("::")[2]
            return (
                Root(value) if is_open else Root(value, variable.address_space, variable.size, name)
            )
        name = value.text.strip('%"').partition(".")[0]
        if made and made.opcode == "alloca" and all(e.integer == 1 for e in made.operands):
            return Root(value, AddressSpace.LOCAL, self._module.size_of(made.named_type), name)
        if not made and (size := self._function.size_by_value(value)):
            return Root(value, AddressSpace.PARAM, size, name)
        if made and made.callee == "malloc":
            return Root(value, malloc=made)
        is_choice = made and made.opcode in _CHOICES and self._sources[value.text]
        return Root(value, choice=made if is_choice else None)

    def is_fixed(self, address: Value) -> bool:
        """Whether it lies a constant distance from its root."""
        while (made := self.definitions.get(address.text)) and self._sources[address.text]:
            if made.opcode in _CHOICES or sum(each.is_local for each in made.operands) > 1:
                return False
            if not (address := self._sources[address.text][0]).is_local:
                return not any(each.is_local for each in made.operands)
        return True

    def leads_back(self, pointer: Value) -> bool:
        """Whether it is only ever lowered, as the end of an array is."""
        users = self._function.users(pointer)
        return bool(users) and all(self._lowers(each, pointer) for each in users)

    def _lowers(self, user: Instruction, pointer: Value) -> bool:
        if user.opcode == "getelementptr":
            constant, terms = user.terms
            parts = [self._is_negated(index) for index, _ in terms]
            return constant <= 0 and all(parts) and bool(constant or parts)
        if user.opcode in _SAME:
            return self.leads_back(user.value)
        if user.opcode == "add":
            return any(map(self._is_negated, user.operands))
        return user.opcode == "sub" and user.operands[0].text == pointer.text

    def _is_negated(self, index: Value) -> bool:
        while (made := self.definitions.get(index.text)) and made.opcode in ("sext", "shl", "mul"):
            index = made.operands[0]
        if made and made.opcode == "sub":
            return made.operands[0].integer in (0, -1)
        if made and made.opcode == "xor":
            return made.operands[1].integer == -1
        return (index.integer or 0) < 0

    def is_argument(self, root: Root) -> bool:
        """Whether it is a pointer that the launch gave, by itself or in a class."""
        if not self._function.is_kernel or root.space is not None or not root.value.is_local:
            return False
        made = self.definitions.get(root.value.text)
        while made and made.opcode in ("extractelement", "extractvalue"):
            made = self.definitions.get(made.operands[0].text)
        return made is None or self.reads_argument(made)

    def reads_argument(self, load: Instruction) -> bool:
        """A field of a class that the launch gave, which the kernel leaves as it is."""
        if load.opcode != "load" or not self._function.is_kernel:
            return False
        root = self.root(source := load.operands[0])
        return (
            root.space == AddressSpace.PARAM
            and self.is_fixed(source)
            and root.value not in self._changed
        )

    @cached_property
    def _changed(self) -> set[Value]:
        """The roots that are written, or handed to something that may write them."""
        stored = (value for each in self._stores for value in each.operands)
        return {self.root(each).value for each in stored if each.type.kind == "pointer"}
