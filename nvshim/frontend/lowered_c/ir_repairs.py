"""Repairs to clang's IR, where the same C means something else to nvcc."""

from collections.abc import Mapping
from dataclasses import replace

from nvshim.analysis.effects import ATOMICS
from nvshim.config.unit import CodeOptions
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Module, Type, parse_type
from nvshim.ir.types import I32, I64
from nvshim.support.errors import Unsupported

_LARGEST_RESULT = 4096  # LLVM handles each member apart, in time that grows with their square
_REFLECT = "__nvvm_reflect"
_NOISE = ("frame-pointer", "stack-protector-buffer-size", "no-builtins", "nobuiltin", "optnone")


def repair(module: Module, options: CodeOptions, alignments: Mapping[str, int]) -> None:
    for function in module.definitions:
        _resolve_reflection(function, options)
        _convert_like_nvcc(function)
        _approximate_divisions(function, options)
        for atomic in function.find(*ATOMICS):
            atomic.set_scope("device")  # clang knows only the system's
    module.functions.pop(_REFLECT, None)
    _give_empty_objects_a_byte(module)
    module.metadata.texts.pop("!llvm.ident", None)  # libdevice's
    for function in module.functions.values():
        function.attributes.discard(*_NOISE, "target-cpu", "target-features")
        function.qualifiers = []
        if options.ftz and not function.is_declaration:
            function.attributes.set_string("denormal-fp-math-f32", "preserve-sign,preserve-sign")
        _check_aggregates(function)
        if options.relocatable:
            _check_variadic(function)
            _align_results(function, alignments)


def _approximate_divisions(function: Function, options: CodeOptions) -> None:
    """cicc prints divisions as `fdividef`, which reads the options, but not 1/x or libdevice's."""
    for each in () if options.prec_div else function.find("fdiv"):
        if each.type.text == "float" and each.operands[1].is_local:
            name = "llvm.nvvm.div.full" + ".ftz" * options.ftz
            each.body = Builder(each, "").calling(name, "float", *each.operands)


def _resolve_reflection(function: Function, options: CodeOptions) -> None:
    """libdevice asks about the options. Left open, other tools would answer 0: approximate."""
    answers = {
        "__CUDA_FTZ": options.ftz,
        "__CUDA_PREC_DIV": options.prec_div,
        "__CUDA_PREC_SQRT": options.prec_sqrt,
        "__CUDA_ARCH": options.sm * 10,
    }
    for call in function.calls(_REFLECT):
        question = function.module.variable(call.operands[0])
        assert question
        call.body = f"add i32 0, {int(answers.get(question.string, 0))}"


def _convert_like_nvcc(function: Function) -> None:
    """nvcc converts a float with PTX's saturating `cvt` to at least 32 bits, then truncates."""
    for call in function.calls("llvm.fpto"):
        real, result, emit = call.operands[0], call.type, Builder(call, "converted")
        if real.type.text not in ("float", "double") or result.bits > 64:
            raise Unsupported(f"it needs the conversion {call.callee}")
        wide = I32 if result.bits <= 32 else I64
        kind = "u" * call.calls("llvm.fptoui") + ("i" if wide == I32 else "ll")
        conversion = emit.calling(f"llvm.nvvm.{real.type.text[0]}2{kind}.rz", wide, real)
        call.body = conversion if result == wide else f"trunc {wide} {emit(conversion)} to {result}"


def _give_empty_objects_a_byte(module: Module) -> None:
    """An empty class has no size in GNU C. As a member it has padding; alone it needs a byte."""
    empty = [parse_type(name) for name, body in module.types.definitions.items() if body == "{}"]
    sized = {each.text: module.types.add(f"{each.name}.object", "{ i8 }").text for each in empty}

    def resized(type_: Type) -> Type:
        if type_.kind == "array":
            return parse_type(f"[{type_.count} x {resized(type_.members[0])}]")
        return parse_type(sized.get(type_.text, type_.text))

    for variable in module.globals.values():
        if resized(variable.type) != variable.type:
            variable.type = resized(variable.type)
            variable.initializer = variable.initializer and "zeroinitializer"
    for function in module.functions.values() if sized else ():
        function.result = resized(function.result)
        for parameter in function.parameters:
            if (passed := parameter.attributes.get("byval")) in sized:
                parameter.attributes.add(f"byval({sized[passed]})")
        for each in () if sized.keys().isdisjoint(function.names()) else function.instructions():
            if not sized.keys().isdisjoint(each.references):
                _resize(each, sized)


def _resize(user: Instruction, sized: Mapping[str, str]) -> None:
    """Member offsets stay as printed, and a store must not reach an overlapping member."""
    is_row_step = user.opcode == "getelementptr" and user.named_type.kind == "array"
    if user.opcode == "store" and user.named_type.text in sized:
        user.erase()
    elif is_row_step or user.opcode in ("alloca", "load", "call", "ret"):
        user.substitute(sized)


def _check_aggregates(function: Function) -> None:
    passed = [parameter.attributes.get("byval") for parameter in function.parameters]
    by_value = [function.result, *(parse_type(text) for text in passed if text)]
    is_sized = function.result.kind == "named"
    if is_sized and function.module.types.layout(function.result).size > _LARGEST_RESULT:
        raise Unsupported(f"{function.name[:80]} returns a class of over {_LARGEST_RESULT} bytes")
    if not function.is_kernel and any(_hides_bytes(each, function.module) for each in by_value):
        raise Unsupported(f"{function.name[:80]} passes a union with bytes that LLVM would skip")


def _check_variadic(function: Function) -> None:
    """nvcc lays out the extra arguments otherwise, and the other side may be its code."""
    is_shared = function.variadic and function.linkage != "internal"
    if is_shared or any(each.call.signature for each in function.indirect_calls()):
        raise Unsupported("under -rdc it shares a variadic function, or calls one by pointer")


def _hides_bytes(type_: Type, module: Module, in_union: bool = False) -> bool:
    """LLVM passes a union as one of its members, whose padding may be another's data."""
    in_union = in_union or type_.name.startswith("union.")
    if module.types.definitions.get(type_.text) == "opaque":
        return False
    body = module.types.resolve(type_)
    if in_union and body.kind == "struct":
        covered = sum(module.types.layout(member).size for member in body.members)
        if covered < module.types.layout(body).size:
            return True
    return any(_hides_bytes(member, module, in_union) for member in body.members)


def _align_results(function: Function, alignments: Mapping[str, int]) -> None:
    """The call ABI aligns a result as its class is aligned, which an LLVM type does not record."""

    def attribute(type_: Type) -> str:
        # `%struct.float2` gains a number when libdevice has a type of the same name.
        alignment = alignments.get(type_.name.split(".")[1], 0) if type_.kind == "named" else 0
        is_raised = alignment > function.module.types.layout(type_).alignment
        return f"alignstack({alignment})" if is_raised else ""

    function.result_attributes.add(attribute(function.result))
    for each in function.find("call") if any(map(attribute, function.types("call"))) else ():
        if raised := attribute(each.type):
            each.call = replace(each.call, prefix=f"{each.call.prefix} {raised}")
