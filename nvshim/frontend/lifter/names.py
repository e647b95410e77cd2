"""PTX's scopes: what each name in a function stands for."""

import re

from nvshim.formats.ptx import Variable
from nvshim.formats.ptx import operands as written
from nvshim.formats.ptx.variables import TYPE_BITS
from nvshim.frontend.lifter.operands import (
    SINK,
    Bundle,
    Memory,
    Modified,
    Operand,
    Register,
    Symbol,
    Verbatim,
)
from nvshim.frontend.lifter.values import IR_TYPES, Malformed

_LANES = dict(zip("xyzwrgba", (0, 1, 2, 3) * 2, strict=True))
_NUMBERED = re.compile(r"(.*[^0-9])([0-9]{1,20})")


class Names:
    """One scope. `%r<100>` is kept as a range, and its registers are made as they are used."""

    def __init__(self, outer: "Names | None" = None) -> None:
        self._outer = outer
        self._names: dict[str, Operand] = {}
        self._ranges: dict[str, Variable] = {}

    def declare(self, name: str, meaning: Operand) -> None:
        if name in self._names:
            raise Malformed(f"{name} is declared twice")
        self._names[name] = meaning

    def declare_registers(self, variable: Variable) -> None:
        if variable.dimensions:
            raise Malformed(f"the register {variable.name} is an array")
        if variable.count is None:
            self.declare(variable.name, _new_register(variable.name, variable))
        else:
            self._ranges[variable.name] = variable

    def find(self, name: str) -> Operand | None:
        scope: Names | None = self
        while scope:
            if found := scope._names.get(name) or scope._from_range(name):
                return found
            scope = scope._outer
        return None

    def _from_range(self, name: str) -> Operand | None:
        match = _NUMBERED.fullmatch(name) if self._ranges else None
        variable = match and self._ranges.get(match[1])
        if not match or not variable or int(match[2]) >= (variable.count or 0):
            return None
        name = f"{match[1]}{int(match[2])}"
        return self._names.setdefault(name, _new_register(name, variable))

    def _is_past_a_range(self, name: str) -> bool:
        if name.rstrip("0123456789") in self._ranges:
            return True
        return self._outer is not None and self._outer._is_past_a_range(name)

    def resolve(self, operand: written.Operand, special: bool = False) -> Operand:
        """With `special`, an undeclared %name is a special register, perhaps a future one."""
        if isinstance(operand, written.Name):
            found = self._names.get(operand.text) or self._named(operand.text, special)
            return _displaced(found, operand) if operand.offset or operand.index else found
        match operand:
            case written.Group(kind, items):
                return Bundle(kind, tuple(self.resolve(item, special) for item in items))
            case written.Address(written.Name(text, offset, index), rest):
                base = self.resolve(written.Name(text, index=index))
                return Memory(base, offset, tuple(map(self.resolve, rest)))
            case written.Address(base, rest):
                return Memory(self.resolve(base), 0, tuple(map(self.resolve, rest)))
            case written.Negated(sign, name):
                return _with_sign(sign, self.resolve(name))
        return operand

    def _named(self, text: str, special: bool) -> Operand:
        name, _, selector = text.partition(".")
        found = self.find(name)
        if found is None:
            if text == "_":
                return SINK
            if special and name.startswith("%") and not self._is_past_a_range(name):
                return Verbatim(text)
            raise Malformed(f"{name} is not declared")
        if not selector:
            return found
        if isinstance(found, Register):
            return Modified("", found, f".{selector}")
        if isinstance(found, Bundle) and _LANES.get(selector, 8) < len(found.items):
            return found.items[_LANES[selector]]
        raise Malformed(f"{name} has no element .{selector}")


def _new_register(name: str, variable: Variable) -> Operand:
    ir_type, bits = IR_TYPES[variable.type], TYPE_BITS[variable.type]
    if variable.lanes == 1:
        return Register(name, ir_type, bits)
    return Bundle("{}", tuple(Register(name, ir_type, bits) for _ in range(variable.lanes)))


def _displaced(found: Operand, name: written.Name) -> Operand:
    if isinstance(found, Symbol):
        return Symbol(found.storage, name.offset + name.index * found.storage.variable.element_size)
    if isinstance(found, Register) and not name.index:
        return Modified("", found, f"+{name.offset}")
    raise Malformed(f"{name.text} cannot take an offset")


def _with_sign(sign: str, found: Operand) -> Modified:
    if isinstance(found, Register):
        return Modified(sign, found)
    if isinstance(found, Modified):
        return Modified(sign, found.register, found.after)
    raise Malformed(f"'{sign}' applies only to a register")
