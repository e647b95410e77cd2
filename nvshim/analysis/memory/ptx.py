"""The memory that inline PTX touches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import digits

from nvshim.analysis.inline_ptx import parse
from nvshim.analysis.memory.access import Condition, MemoryAccess, Undecodable
from nvshim.formats.ptx import statements
from nvshim.formats.ptx.operands import Address, Group, Integer, Name, Negated, Operand
from nvshim.formats.ptx.variables import TYPE_BITS
from nvshim.ir.decode import Call
from nvshim.ir.types import I1, AddressSpace
from nvshim.ir.values import Value

KINDS = {"ld": "load", "ldu": "load", "st": "store", "atom": "atomic", "red": "atomic"}
_MATRIX_BYTES = 4  # a thread's share of each 8x8 matrix of ldmatrix and stmatrix
_BITS = TYPE_BITS | {"tf32": 32, "b1": 1, "s4": 4, "u4": 4}
_PREDICATES = {  # of `icmp`, by the opcode without its width
    f"setp.{order}.{sign}": order if order in ("eq", "ne") else sign + order
    for order in ("eq", "ne", "lt", "le", "gt", "ge")
    for sign in "bsu"
}
_HARMLESS = ("prefetch", "applypriority", "discard", "fence", "createpolicy")
_SPACES = {
    "global": AddressSpace.GLOBAL,
    "shared": AddressSpace.SHARED,
    "shared::cta": AddressSpace.SHARED,
    "shared::cluster": AddressSpace.SHARED_CLUSTER,
    "const": AddressSpace.CONSTANT,
    "local": AddressSpace.LOCAL,
    "param": AddressSpace.PARAM,
}


def barrier_access(name: str) -> str:
    return (
        "store" if ".init" in name or ".inval" in name else "load" if "_wait" in name else "atomic"
    )


def matrix_bytes(parts: Sequence[str]) -> int:
    """A thread's share of what a warp moves with the ldmatrix or stmatrix that has these parts."""
    return _MATRIX_BYTES * _count("x", parts)


def _count(letter: str, parts: Sequence[str]) -> int:
    """The number in a modifier such as `v4`."""
    return next((int(part[1:]) for part in parts if part[:1] == letter and part[1:].isdigit()), 1)


def _bits(parts: Sequence[str]) -> int:
    """Of the last type among them, or 0."""
    return next(filter(None, map(_BITS.get, reversed(parts))), 0)


def fragment_bytes(shape: str, matrix: str, parts: Sequence[str]) -> int:
    """A thread's share of the tile that a warp loads or stores with wmma, as for "m16n16k8"."""
    m, n, k = map(int, shape[1:].replace("n", "k").split("k"))
    return {"a": m * k, "b": k * n}.get(matrix, m * n) * _bits(parts) // (8 * 32)


def accesses(call: Call) -> Iterator[MemoryAccess]:
    assert call.assembly
    template, constraints = call.assembly
    if "[" not in template:
        return
    parsed = parse(template)
    if parsed is None:
        raise Undecodable(f"inline PTX that cannot be parsed alone: {' '.join(template.split())}")
    reader = _Reader(call, constraints)
    for item in parsed:
        if isinstance(item, statements.Instruction):
            yield from reader.read(item)


class _Reader:
    """Follows the statements of one asm, tracking which registers still hold its arguments."""

    def __init__(self, call: Call, constraints: str) -> None:
        codes = [code for code in constraints.split(",") if code[:1] not in ("~", "")]
        inputs = [(number, code) for number, code in enumerate(codes) if code[0] != "="]
        self._values: dict[str, Value] = {}
        self._conditions: dict[str, Condition] = {}
        self._branched = False
        for (number, code), argument in zip(inputs, call.arguments, strict=False):
            # An input that is tied to an output is also known by the output's number.
            self._values[f"%operand{code if code.isdigit() else number}"] = argument

    def read(self, instruction: statements.Instruction) -> Iterator[MemoryAccess]:
        addresses = [operand for operand in instruction.operands if isinstance(operand, Address)]
        name = instruction.opcode
        if addresses and not name.startswith(_HARMLESS) and ".prefetch" not in name:
            try:
                condition = self._guard(instruction)
                for access in self._accesses(instruction, addresses):
                    yield access._replace(condition=condition)
            except Undecodable as error:
                raise Undecodable(f"{name} in inline PTX: {error}") from None
        self._branched |= name.startswith(("bra", "brx"))
        self._assign(instruction)

    def _assign(self, instruction: statements.Instruction) -> None:
        if not instruction.operands:
            return
        target = instruction.operands[0]
        condition = self._comparison(instruction)
        for item in target.items if isinstance(target, Group) else (target,):
            if isinstance(item, Name):
                self._values.pop(item.text, None)
                self._conditions.pop(item.text, None)
        if condition and isinstance(target, Name):
            self._conditions[target.text] = condition

    def _comparison(self, instruction: statements.Instruction) -> Condition | None:
        predicate = _PREDICATES.get(instruction.opcode.rstrip(digits))
        if not predicate or instruction.guard or len(instruction.operands) != 3:
            return None
        left, right = map(self._value, instruction.operands[1:])
        if not isinstance(left, Value) or right is None:
            return None
        return Condition(predicate, left, right)

    def _value(self, operand: Operand) -> Value | int | None:
        if isinstance(operand, Integer):
            return operand.value
        return self._values.get(operand.text) if isinstance(operand, Name) else None

    def _guard(self, instruction: statements.Instruction) -> Condition | None:
        if self._branched:
            raise Undecodable("it follows a branch")
        guard = instruction.guard
        if guard is None:
            return None
        name = guard.name.text if isinstance(guard, Negated) else guard.text
        if name in self._values and self._values[name].type == I1:
            condition = Condition("ne", self._values[name], 0)
        elif name in self._conditions:
            condition = self._conditions[name]
        else:
            raise Undecodable("its predicate is computed inside the statement")
        return replace(condition, negated=isinstance(guard, Negated))

    def _accesses(
        self, instruction: statements.Instruction, addresses: list[Address]
    ) -> Iterator[MemoryAccess]:
        name = instruction.opcode
        parts = name.split(".")
        spaces = [_SPACES[part] for part in parts if part in _SPACES] + [AddressSpace.GENERIC] * 2
        if any(address.rest for address in addresses):
            raise Undecodable("textures, surfaces and tensor maps have no address")
        if parts[0] == "mbarrier" or parts[:3] == ["cp", "async", "mbarrier"]:
            yield self._access(barrier_access(name), addresses[0], 8, spaces[0])
        elif parts[0] == "cp" and len(addresses) >= 2:
            sizes = [self._size(operand) for operand in instruction.operands[2:4]]
            partial = "bulk" not in parts and len(instruction.operands) > 3 + ("cache_hint" in name)
            read, written = sizes[partial], sizes[0]
            if read is None or written is None:
                raise Undecodable("its size is computed inside the statement")
            yield self._access("load", addresses[1], read, spaces[1])
            yield self._access(
                "atomic" if "reduce" in parts else "store", addresses[0], written, spaces[0]
            )
        else:
            kind, size = _kind_and_size(parts)
            yield self._access(kind, addresses[0], size, spaces[0])

    def _size(self, operand: Operand) -> Value | int | None:
        size = self._value(operand)
        return None if isinstance(size, Value) and size.type == I1 else size

    def _access(self, kind: str, address: Address, size: Value | int, space: int) -> MemoryAccess:
        base = self._value(address.base)
        if not isinstance(base, Value) or not isinstance(address.base, Name):
            raise Undecodable("its address is computed inside the statement")
        return MemoryAccess(kind, base, size, space, address.base.offset)


def _kind_and_size(parts: list[str]) -> tuple[str, int]:
    if parts[0] in KINDS and _bits(parts):
        return KINDS[parts[0]], _count("v", parts) * _bits(parts) // 8
    if parts[0] in ("ldmatrix", "stmatrix") and "m8n8" in parts:
        return KINDS[parts[0][:2]], matrix_bytes(parts)
    if parts[0] == "wmma" and _bits(parts):
        shape = next(part for part in parts if part[0] == "m" and part[1].isdigit())
        return parts[1], fragment_bytes(shape, parts[2], parts)
    raise Undecodable("its extent in memory is not known")
