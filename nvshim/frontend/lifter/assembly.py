"""Any instruction as inline assembly."""

import re
from collections.abc import Iterable

from nvshim.analysis.ptx_effects import Reach, Writes, effects_of
from nvshim.formats.ptx import Function
from nvshim.formats.ptx.operands import Integer, Real
from nvshim.frontend.lifter.addresses import home_space, symbol_pointer
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.flow import Step
from nvshim.frontend.lifter.operands import (
    Bundle,
    Memory,
    Modified,
    Operand,
    Register,
    Symbol,
    Verbatim,
    registers,
)
from nvshim.frontend.lifter.values import Value, global_name
from nvshim.ir.syntax import quote
from nvshim.support.errors import Unsupported
from nvshim.transforms.utils import opaque

CONSTRAINTS = {**opaque.CONSTRAINTS, "i1": "b", "i128": "q"}
_PARAMETER_SPACE = re.compile(r"(?<!isspacep)\.param(::entry)?\b")


def lift_as_assembly(
    b: Builder, step: Step, guard: Operand | None, pinned: Iterable[Register] = ()
) -> None:
    """`pinned` registers count as read and written, though the text does not name them."""
    effects = effects_of(step.opcode)
    written = {Writes.NOTHING: 0, Writes.ANY: len(step.operands)}.get(effects.writes, 1)
    results = [each for operand in step.operands[:written] for each in registers(operand)]
    statement = _Statement(b, step.opcode, [*results, *pinned])
    if guard or effects.writes is not Writes.FIRST:
        statement.keep_inputs(results)
    statement.keep_inputs(pinned)
    prefix = f"@{statement.spell(guard, False)} " if guard else ""
    texts = [statement.spell(each, index < written) for index, each in enumerate(step.operands)]
    # Registers hold generic addresses of parameters.
    opcode = _PARAMETER_SPACE.sub("", step.opcode).replace("$", "$$")
    text = f"{prefix}{opcode} {', '.join(texts)}".rstrip() + ";"
    statement.emit(text, Reach.MEMORY if statement.reads_special else effects.reach)


class _Statement:
    def __init__(self, b: Builder, opcode: str, results: list[Register]) -> None:
        self._b, self._opcode = b, opcode
        self._outputs = {each: index for index, each in enumerate(dict.fromkeys(results))}
        self._types = {each: _carrier(each, each.type) for each in self._outputs}
        self._kept: set[Register] = set()
        self._inputs: list[tuple[str, Value]] = []
        self._bytes: dict[str, bool] = {}  # operands of 8 bits, and whether each is a result
        self.reads_special = False

    def keep_inputs(self, updated: Iterable[Register]) -> None:
        """These results start with the value that their register has."""
        for register in updated:
            if register not in self._kept:
                self._kept.add(register)
                value = self._carried(register)
                self._types[register] = value.type
                self._inputs.append((str(self._outputs[register]), value))

    def _carried(self, register: Register) -> Value:
        value = self._b.held(register)
        ir_type = _carrier(register, value.type)
        return value if value.type == ir_type else self._b.resize(value, max(register.bits, 16))

    def _input(self, value: Value) -> str:
        self._inputs.append((CONSTRAINTS[value.type], value))
        return f"${len(self._outputs) + len(self._inputs) - 1}"

    def _register(self, register: Register, is_result: bool) -> str:
        is_result = is_result or register in self._kept
        text = f"${self._outputs[register]}" if is_result else self._input(self._carried(register))
        if register.bits != 8:
            return text
        self._bytes[text] = is_result
        return f"byte{text[1:]}"

    def spell(self, operand: Operand, is_result: bool) -> str:
        match operand:
            case Register():
                return self._register(operand, is_result)
            case Integer(value, unsigned):
                return f"{value}U" if unsigned else str(value)
            case Real(bits, width):
                return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
            case Bundle(kind, items):
                texts = [self.spell(item, is_result) for item in items]
                return "|".join(texts) if kind == "|" else f"{kind[0]}{', '.join(texts)}{kind[1]}"
            case Memory(base, offset, rest):
                first = self._address(base) + (f"+{offset}" if offset else "")
                return f"[{', '.join([first, *(self.spell(each, False) for each in rest)])}]"
            case Modified(before, register, after):
                return f"{before}{self._register(register, is_result)}{after}"
            case Verbatim(text):
                self.reads_special |= text.startswith("%")
                return text.replace("$", "$$")
            case Symbol():
                bits = 32 if self._opcode.endswith("32") else 64
                return self._symbol(operand, home_space(self._b, operand), bits)
            case Function(name):
                return self._input(self._b.cast("ptrtoint", Value("ptr", global_name(name)), "i64"))
        raise Unsupported(f"{self._opcode} takes a label as an operand")

    def _address(self, base: Operand) -> str:
        if not isinstance(base, Symbol):
            return self.spell(base, False)
        space = base.storage.variable.space
        is_named = space != "param" and f".{space}" in self._opcode
        return self._symbol(base, space if is_named else "generic", 64)

    def _symbol(self, symbol: Symbol, space: str, bits: int) -> str:
        pointer = symbol_pointer(self._b, symbol, space)
        return self._input(self._b.cast("ptrtoint", pointer, f"i{bits}"))

    def _with_bytes(self, text: str) -> str:
        """LLVM has no 8-bit registers, so the text declares its own."""
        before, after = [], []
        kept = {f"${self._outputs[register]}" for register in self._kept}
        for operand, is_result in self._bytes.items():
            name = f"byte{operand[1:]}"
            before.append(f".reg .b8 {name};")
            if not is_result or operand in kept:
                before.append(f"cvt.u8.u16 {name}, {operand};")
            if is_result:
                after.append(f"cvt.u16.u8 {operand}, {name};")
        return " ".join(["{", *before, text, *after, "}"])

    def emit(self, text: str, reach: Reach) -> None:
        b, types = self._b, list(self._types.values())
        constraints = [f"={CONSTRAINTS[ir_type]}" for ir_type in types]
        constraints += [constraint for constraint, _ in self._inputs]
        constraints += ["~{memory}"] if reach is Reach.MEMORY else []
        keyword = "asm" if reach is Reach.REGISTERS else "asm sideeffect"
        text = self._with_bytes(text) if self._bytes else text
        callee = f'{keyword} {quote(text)}, "{",".join(constraints)}"'
        ir_type = f"{{{', '.join(types)}}}" if len(types) > 1 else types[0] if types else "void"
        inputs = (value for _, value in self._inputs)
        result = b.call(ir_type, callee, *inputs, attributes=reach.value)
        for index, register in enumerate(self._outputs):
            value = result
            if len(types) > 1:
                value = b.emit(types[index], f"extractvalue {result}, {index}")
            b.write(register, b.resize(value, 8) if register.bits == 8 else value)


def _carrier(register: Register, ir_type: str) -> str:
    """The type in which a register's value enters or leaves the assembly."""
    return ir_type if ir_type in CONSTRAINTS else f"i{max(register.bits, 16)}"
