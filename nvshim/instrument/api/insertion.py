"""Inserting calls, with their arguments converted as C would convert them."""

import struct
from typing import NamedTuple

from nvshim.instrument.api.workspace import Workspace
from nvshim.ir import model
from nvshim.ir.types import I1, I32, I64, PTR, VOID, Type, parse_type
from nvshim.ir.values import Value

Argument = Value | int | float | str | None


class Inserter(NamedTuple):
    """Adds instrumentation before `position`, on the source line of `beside`."""

    workspace: Workspace
    position: model.Instruction
    beside: model.Instruction

    def emit(self, body: str, type_: Type) -> Value:
        name = "" if type_ == VOID else self.position.function.fresh_name("hook")
        text = body + self.workspace.attachments(self.beside)
        self.position.insert_before(f"{name} = {text}" if name else text)
        return Value(type_, name)

    def call(self, name: str, arguments: tuple[Argument, ...], result: Type | str) -> Value:
        callee = self._callee(name, arguments, parse_type(str(result)))
        if len(arguments) != len(callee.parameters):
            raise TypeError(
                f"{name} takes {len(callee.parameters)} arguments, and was given {len(arguments)}"
            )
        leaks = any(map(_may_write_through, arguments, callee.parameters))
        self.workspace.will_change(self.position.function, leaks)
        values = map(self.convert, arguments, [parameter.type for parameter in callee.parameters])
        call = f"{callee.result.text} {callee.reference}({', '.join(map(str, values))})"
        return self.emit("call " + f"{callee.calling_convention} {call}".lstrip(), callee.result)

    def _callee(self, name: str, arguments: tuple[Argument, ...], result: Type) -> model.Function:
        module = self.workspace.module
        if name in module.functions:
            return module.functions[name]
        hook = self.workspace.context.hooks.find(name)
        if hook is None:  # an intrinsic, or a function of another unit
            exact = name.startswith("llvm.")
            types = [_natural_type(argument, exact) for argument in arguments]
            return module.declare(name, result, types, "" if exact else "convergent nounwind")
        if any("byval" in parameter.attributes for parameter in hook.parameters):
            raise TypeError(f"{name} takes a class by value; pass numbers and pointers")
        parameters = map(_declared, hook.parameters)
        return module.declare(name, hook.result, parameters, "convergent nounwind")

    def convert(self, argument: Argument, type_: Type) -> Value:
        if not isinstance(argument, Value):
            argument = self._constant(argument, type_)
        source = argument.type
        if source == type_:
            return argument.bare
        if source.kind == "pointer" and source != PTR:
            return self.convert(self._cast("addrspacecast", argument, PTR), type_)
        if source.kind == type_.kind == "float" and source.bits == type_.bits:
            return self.convert(self._cast("fpext", argument, parse_type("float")), type_)
        return self._cast(_cast_opcode(source, type_), argument, type_)

    def _cast(self, opcode: str, value: Value, type_: Type) -> Value:
        return self.emit(f"{opcode} {value.bare} to {type_}", type_)

    def _constant(self, constant: int | float | str | None, type_: Type) -> Value:
        if constant is None:
            return Value(type_, "zeroinitializer")
        if isinstance(constant, str):
            if type_.kind != "pointer":
                raise TypeError(f"cannot pass the string {constant!r} as {type_}")
            return self.workspace.string(constant)
        if isinstance(constant, float):
            return Value(parse_type("double"), "0x" + struct.pack(">d", constant).hex())
        if not isinstance(constant, int):
            raise TypeError(f"cannot pass a {type(constant).__name__} to device code")
        type_ = type_ if type_.kind == "integer" else I64
        if not -(1 << type_.bits - 1) <= constant < 1 << type_.bits:
            raise ValueError(f"{constant} does not fit in {type_}")
        return Value(type_, str(int(constant)))


def _declared(parameter: model.Parameter) -> str:
    kept = (name for name in ("signext", "zeroext", "readnone") if name in parameter.attributes)
    return " ".join((parameter.type.text, *kept))


def _may_write_through(argument: Argument, parameter: model.Parameter) -> bool:
    return (
        isinstance(argument, Value)
        and argument.type.kind == "pointer"
        and argument.is_local
        and not argument.text.startswith("%local.")
        and "readnone" not in parameter.attributes
    )


def _natural_type(argument: Argument, exact: bool) -> Type:
    if isinstance(argument, Value):
        return PTR if argument.type.kind == "pointer" and not exact else argument.type
    if isinstance(argument, bool):
        return I1
    if isinstance(argument, int):
        return I32 if -(2**31) <= argument < 2**31 else I64
    return parse_type("double") if isinstance(argument, float) else PTR


def _cast_opcode(source: Type, target: Type) -> str:
    wider = target.bits > source.bits
    match source.kind, target.kind:
        case "integer", "integer":
            return "trunc" if not wider else "zext" if source == I1 else "sext"
        case "float", "float":
            return "fpext" if wider else "fptrunc"
        case "integer", "float":
            return "uitofp" if source == I1 else "sitofp"
        case "float", "integer":
            return "fptosi"
        case "pointer", "pointer":
            return "addrspacecast"
        case "pointer", "integer":
            return "ptrtoint"
        case "integer", "pointer":
            return "inttoptr"
    raise TypeError(f"cannot convert {source} to {target}")
