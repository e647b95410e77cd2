"""Builds instructions from values, with no text of IR."""

from typing import Literal

from nvshim.analysis.effects import REGISTER
from nvshim.instrument.api.insertion import Argument, Inserter
from nvshim.ir.types import I1, I32, I64, VOID, AddressSpace, Type, parse_type, pointer_type
from nvshim.ir.values import Value

Order = Literal["==", "!=", "<", "<=", ">", ">="]
Scope = Literal["block", "device", "system"]
_ORDERS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_ATOMICS = ("xchg", "add", "sub", "and", "or", "xor", "min", "max", "umin", "umax")
_WIDE_REGISTERS = ("clock64", "globaltimer")


class Builder:
    """Inserts at one place, in order. A Python number takes the type of the other operand."""

    def __init__(self, inserter: Inserter) -> None:
        self._inserter = inserter

    def _emit(self, body: str, type_: Type, leaks_pointer: bool = False) -> Value:
        self._inserter.workspace.will_change(self._inserter.position.function, leaks_pointer)
        return self._inserter.emit(body, type_)

    def _pair(self, left: Argument, right: Argument) -> tuple[Value, Value]:
        if not (typed := [each.type for each in (left, right) if isinstance(each, Value)]):
            raise TypeError("one operand must be a Value; `convert` makes one of a number")
        type_ = max(typed, key=lambda each: (each.kind == "float", each.bits))
        return self.convert(left, type_), self.convert(right, type_)

    def _binary(self, of_integers: str, of_floats: str, left: Argument, right: Argument) -> Value:
        first, second = self._pair(left, right)
        opcode = {"integer": of_integers, "float": of_floats}.get(first.type.scalar.kind)
        if not opcode:
            raise TypeError(f"cannot {of_integers} values of the type {first.type}")
        return self._emit(f"{opcode} {first}, {second.text}", first.type)

    def add(self, left: Argument, right: Argument) -> Value:
        return self._binary("add", "fadd", left, right)

    def sub(self, left: Argument, right: Argument) -> Value:
        return self._binary("sub", "fsub", left, right)

    def mul(self, left: Argument, right: Argument) -> Value:
        return self._binary("mul", "fmul", left, right)

    def div(self, left: Argument, right: Argument, signed: bool = True) -> Value:
        return self._binary("sdiv" if signed else "udiv", "fdiv", left, right)

    def rem(self, left: Argument, right: Argument, signed: bool = True) -> Value:
        return self._binary("srem" if signed else "urem", "frem", left, right)

    def and_(self, left: Argument, right: Argument) -> Value:
        return self._binary("and", "", left, right)

    def or_(self, left: Argument, right: Argument) -> Value:
        return self._binary("or", "", left, right)

    def xor(self, left: Argument, right: Argument) -> Value:
        return self._binary("xor", "", left, right)

    def shl(self, left: Argument, right: Argument) -> Value:
        return self._binary("shl", "", left, right)

    def shr(self, left: Argument, right: Argument, signed: bool = False) -> Value:
        return self._binary("ashr" if signed else "lshr", "", left, right)

    def compare(self, left: Argument, order: Order, right: Argument, signed: bool = True) -> Value:
        """As in C: of floats, only "!=" holds for a NaN."""
        if order not in _ORDERS:
            raise ValueError(f"the order is one of {' '.join(_ORDERS)}, not {order!r}")
        (first, second), name = self._pair(left, right), _ORDERS[order]
        if first.type.kind == "float":
            test = f"fcmp {'u' if order == '!=' else 'o'}{name}"
        else:
            sign = "s" if signed and first.type.kind == "integer" else "u"
            test = f"icmp {'' if name in ('eq', 'ne') else sign}{name}"
        return self._emit(f"{test} {first}, {second.text}", I1)

    def select(self, condition: Value, if_true: Argument, if_false: Argument) -> Value:
        first, second = self._pair(if_true, if_false)
        return self._emit(f"select {condition.bare}, {first}, {second}", first.type)

    def convert(self, value: Argument, type: Type | str, signed: bool = True) -> Value:
        """As a cast in C does."""
        target = parse_type(str(type))
        if not signed and isinstance(value, Value):
            kinds = value.type.kind, target.kind
            if kinds == ("integer", "integer") and target.bits > value.type.bits:
                return self._emit(f"zext {value.bare} to {target}", target)
            if opcode := {("integer", "float"): "uitofp", ("float", "integer"): "fptoui"}.get(
                kinds
            ):
                return self._emit(f"{opcode} {value.bare} to {target}", target)
        return self._inserter.convert(value, target)

    def address_in(self, address: Value, space: AddressSpace) -> Value:
        """As the i32 that PTX uses within shared, local or constant memory."""
        if address.type.kind == "pointer":
            own = (
                address
                if address.type.address_space == space
                else self.convert(address, pointer_type(space))
            )
            return self._emit(f"ptrtoint {own.bare} to i32", I32)
        return self.convert(address, I32)

    def bitcast(self, value: Value, type: Type | str) -> Value:
        return self._emit(f"bitcast {value.bare} to {type}", parse_type(str(type)))

    def offset(self, address: Value, bytes: Argument) -> Value:
        step = self.convert(bytes, I64)
        return self._emit(f"getelementptr i8, {address.bare}, {step}", address.type)

    def scratch(self, type: Type | str) -> Value:
        """The address of a new variable for each thread, at first zero."""
        return self._inserter.workspace.add_local(self._inserter.position.function, type)

    def load(self, type: Type | str, address: Value) -> Value:
        return self._emit(f"load {type}, {address.bare}", parse_type(str(type)), True)

    def store(self, value: Value, address: Value) -> None:
        self._emit(f"store {value.bare}, {address.bare}", VOID, True)

    def atomic(
        self, operation: str, address: Value, value: Value, scope: Scope = "device"
    ) -> Value:
        """Relaxed, as CUDA's `atomicAdd` is. Returns the old value."""
        if operation not in _ATOMICS:
            raise ValueError(f"the operation is one of {', '.join(_ATOMICS)}, not {operation!r}")
        name = "f" * (value.type.kind == "float" and operation != "xchg") + operation
        reach = "" if scope == "system" else f' syncscope("{scope}")'
        body = f"atomicrmw {name} {address.bare}, {value.bare}{reach} monotonic"
        return self._emit(body, value.type, True)

    def register(self, name: str) -> Value:
        """A special register of PTX, such as "tid.x", "ctaid.y", "laneid" or "clock64"."""
        return self.call(REGISTER + name, result=I64 if name in _WIDE_REGISTERS else I32)

    def call(self, function: str, *arguments: Argument, result: Type | str = VOID) -> Value:
        """As `Instruction.call_before`."""
        return self._inserter.call(function, arguments, result)
