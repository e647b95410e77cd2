"""Writes the IR of one function, and keeps track of what its registers hold.

Within a basic block a register is the IR value last written to it, of whatever type that has,
so floats stay floats in untyped registers. Only a register that some block reads before it writes
gets a stack slot, which starts as zero and which LLVM then promotes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from nvshim.formats.ptx import Function
from nvshim.formats.ptx.operands import Integer, Real
from nvshim.frontend.lifter.operands import SINK, Modified, Operand, Register, Storage
from nvshim.frontend.lifter.values import BITS, Malformed, NotNative, Value, literal, local_name


class Builder:
    def __init__(self, function: Function, ftz: bool, declarations: dict[str, str]) -> None:
        self.function = function
        self.ftz = ftz  # whether plain f32 arithmetic flushes subnormals
        self.location = ""
        self.origins: dict[Register, Storage] = {}  # the kernel parameter each may point into
        self.entry: list[str] = []
        self._declarations = declarations
        self._numbers = count()
        self._label = "entry"
        self._lines = self._loads = self.entry
        self._parts: list[list[str] | dict[Register, Value]] = [self.entry]
        self._loaded: dict[Register, Value] = {}
        self._written: dict[Register, Value] = {}
        self._guarded: dict[Register, Value] | None = None  # the writes inside `only_if`
        self._slot_types: dict[Register, str] = {}
        self._slots: dict[Register, str] = {}

    def fresh(self, hint: str = "t") -> str:
        return f"%{local_name(hint, next(self._numbers))}"

    def do(self, text: str) -> None:
        self._lines.append(f"  {text}{self.location}")

    def emit(self, ir_type: str, text: str) -> Value:
        name = f"%t{next(self._numbers)}"
        self._lines.append(f"  {name} = {text}{self.location}")
        return Value(ir_type, name)

    def binary(self, operation: str, left: Value, right: Value | int) -> Value:
        text = right if isinstance(right, int) else right.text
        return self.emit(left.type, f"{operation} {left}, {text}")

    def compare(self, comparison: str, left: Value, right: Value | int) -> Value:
        return Value("i1", self.binary(comparison, left, right).text)

    def select(self, condition: Value, chosen: Value, other: Value) -> Value:
        return self.emit(chosen.type, f"select {condition}, {chosen}, {other}")

    def cast(self, operation: str, value: Value, ir_type: str) -> Value:
        if value.type == ir_type:
            return value
        return self.emit(ir_type, f"{operation} {value} to {ir_type}")

    def resize(self, value: Value, bits: int, signed: bool = False) -> Value:
        """The value as an integer, cut or extended to `bits`."""
        width = BITS[value.type]
        operation = "trunc" if bits < width else "sext" if signed else "zext"
        return self.cast(operation, self.cast("bitcast", value, f"i{width}"), f"i{bits}")

    def call(self, ir_type: str, callee: str, *arguments: Value, attributes: str = "") -> Value:
        text = f"call {ir_type} {callee}({', '.join(map(str, arguments))}){attributes}"
        if ir_type != "void":
            return self.emit(ir_type, text)
        self.do(text)
        return Value(ir_type, "")

    def intrinsic(self, ir_type: str, name: str, *arguments: Value) -> Value:
        if name not in self._declarations:
            types = ", ".join(argument.type for argument in arguments)
            self._declarations[name] = f"declare {ir_type} @llvm.{name}({types})"
        return self.call(ir_type, f"@llvm.{name}", *arguments)

    def held(self, register: Register) -> Value:
        """What the register holds, in the type that it happens to have."""
        if value := self._written.get(register) or self._loaded.get(register):
            return value
        ir_type = self._slot_types.setdefault(register, register.type)
        if register not in self._slots:
            self._slots[register] = self.fresh(register.name)
        value = self._loaded[register] = Value(ir_type, self.fresh())
        self._loads.append(f"  {value.text} = load {ir_type}, ptr {self._slots[register]}")
        return value

    def read(self, operand: Operand, ir_type: str, cut: bool = False) -> Value:
        """With `cut`, the register may be wider than the type, as ld, st and cvt allow."""
        if isinstance(operand, Register):
            value = self.held(operand)
            if value.type == ir_type:
                return value
            _check_width(operand, BITS[ir_type], cut)
            if operand.bits != BITS[ir_type]:
                value = self.resize(value, BITS[ir_type])
            return self.cast("bitcast", value, ir_type)
        if isinstance(operand, Integer | Real):
            return self.cast("bitcast", literal(operand, ir_type), ir_type)
        if isinstance(operand, Modified) and operand.before == "!" and ir_type == "i1":
            return self.binary("xor", self.read(operand.register, "i1"), 1)
        raise NotNative

    def read_bits(self, operand: Operand, ir_type: str, cut: bool = False) -> Value:
        """Like `read`, for an instruction that only moves bits: any type of that size will do."""
        if isinstance(operand, Register) and operand.bits == BITS[ir_type]:
            return self.held(operand)
        if isinstance(operand, Real):
            return literal(operand, ir_type)
        return self.read(operand, ir_type, cut)

    def write(self, operand: Operand, value: Value, extend: str = "") -> None:
        """With `extend`, a PTX type, the register may be wider than the value."""
        if not isinstance(operand, Register):
            if operand == SINK:
                return
            raise Malformed("the result must go to a register")
        if operand.bits != BITS[value.type]:
            _check_width(operand, BITS[value.type], bool(extend))
            value = self.resize(value, operand.bits, extend.startswith("s"))
        (self._written if self._guarded is None else self._guarded)[operand] = value
        self._slot_types.setdefault(operand, value.type if operand.type[0] == "i" else operand.type)

    def label(self, name: str) -> None:
        self._label = name
        self._lines.append(f"{name}:")

    def begin_block(self, name: str) -> None:
        self._label = name
        self._loads, self._lines = [f"{name}:"], []
        self._parts += [self._loads, self._lines]
        self._loaded = {}

    def save_registers(self) -> None:
        """Comes before a block's terminator. Which registers have slots is known only later."""
        self._lines = []
        self._parts += [self._written, self._lines]
        self._written = {}

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        """Branches around what is emitted inside, and merges the registers that it writes."""
        origin, before, name = self._label, self._lines, self.fresh("if")[1:]
        inside: list[str] = []
        changes: dict[Register, Value] = {}
        self._parts.append(inside)
        self._guarded, self._lines = changes, inside
        self.label(name)
        yield
        self._guarded, self._lines = None, before
        old = [self.read(register, value.type) for register, value in changes.items()]
        self.do(f"br {condition}, label %{name}, label %{name}.end")
        self._lines = inside
        self.do(f"br label %{name}.end")
        self.label(f"{name}.end")
        for (register, new), kept in zip(changes.items(), old, strict=True):
            incoming = f"[{new.text}, %{name}], [{kept.text}, %{origin}]"
            self.write(register, self.emit(new.type, f"phi {new.type} {incoming}"))

    def text(self) -> str:
        lines = ["entry:"]
        for register, slot in self._slots.items():
            ir_type = self._slot_types[register]
            lines += [
                f"  {slot} = alloca {ir_type}",
                f"  store {ir_type} zeroinitializer, ptr {slot}",
            ]
        self._lines, self.location = lines, ""
        for part in self._parts:
            if isinstance(part, list):
                lines += part
                continue
            for register, value in part.items():
                if register in self._slots:
                    value = self.cast("bitcast", value, self._slot_types[register])
                    self.do(f"store {value}, ptr {self._slots[register]}")
        return "\n".join(lines)


def _check_width(register: Register, bits: int, may_be_wider: bool) -> None:
    if register.bits != bits and not (may_be_wider and register.bits > bits > 1):
        wanted = "a predicate" if bits == 1 else f"{bits} bits wide"
        raise Malformed(f"the register {register.name} should be {wanted}")
