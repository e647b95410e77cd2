"""Repairs to clang's IR, where the same C means something else to nvcc."""

import re
from collections.abc import Mapping
from dataclasses import replace

from nvshim.config.unit import CodeOptions
from nvshim.ir import syntax
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Module, Type, parse_type
from nvshim.support.errors import Unsupported

_SATURATING_CAST = re.compile(r"llvm\.fpto([su])i\.sat\.i(\d+)\.f(32|64)")
_ROW_STEP = re.compile(r"= getelementptr [a-z ]*(?:\[\d+ x )+%")
_LARGEST_RESULT = 4096  # LLVM handles each member apart, in time that grows with their square
_NOISE = ("frame-pointer", "stack-protector-buffer-size", "no-builtins", "nobuiltin", "optnone")


def repair(module: Module, options: CodeOptions, alignments: Mapping[str, int]) -> None:
    _resolve_reflection(module, options)
    _convert_like_nvcc(module)
    _give_empty_objects_a_byte(module)
    module.metadata.texts.pop("!llvm.ident", None)  # libdevice's
    for function in module.definitions:
        _approximate_divisions(function, options)
        _ignore_restrict(function)
    for function in module.functions.values():
        function.attributes.discard(*_NOISE, "target-cpu", "target-features")
        function.qualifiers = []
        if options.ftz and not function.is_declaration:
            function.attributes.set_string("denormal-fp-math-f32", "preserve-sign,preserve-sign")
        _check_aggregates(function)
        if options.relocatable:
            _check_variadic(function)
            _align_results(function, alignments)


def _calls(module: Module, prefix: str) -> list[Instruction]:
    """The calls of functions whose names start so. Other functions' bodies stay undecoded."""
    return [
        instruction
        for function in module.definitions
        if f"@{prefix}" in (function.body or "")
        for instruction in function.instructions()
        if f"@{prefix}" in instruction.text and (instruction.callee or "").startswith(prefix)
    ]


def _ignore_restrict(function: Function) -> None:
    """LLVM would take it to rule out other threads too, and drop stores between barriers.

    optimizer/restrict.py has the remedy for a kernel's parameters.
    """
    for parameter in () if function.is_kernel else function.parameters:
        if "sret" not in parameter.attributes:
            parameter.attributes.discard("noalias")


def _approximate_divisions(function: Function, options: CodeOptions) -> None:
    """cicc prints divisions as `fdividef`, which reads the options, but not 1/x or libdevice's."""
    for each in () if options.prec_div else function.find("fdiv"):
        if each.type.text == "float" and each.operands[1].is_local:
            name = "llvm.nvvm.div.full" + ".ftz" * options.ftz
            each.body = Builder(each, "").calling(name, "float", *each.operands)


def _resolve_reflection(module: Module, options: CodeOptions) -> None:
    """libdevice asks about the options. Left open, other tools would answer 0: approximate."""
    answers = {
        "__CUDA_FTZ": options.ftz,
        "__CUDA_PREC_DIV": options.prec_div,
        "__CUDA_PREC_SQRT": options.prec_sqrt,
        "__CUDA_ARCH": options.sm * 10,
    }
    for call in _calls(module, "__nvvm_reflect"):
        string = module.globals[syntax.unquote(syntax.references(call.operands[0].text)[0][1:])]
        question = syntax.unquote((string.initializer or "")[1:]).rstrip("\0")
        call.body = f"add i32 0, {int(answers.get(question, 0))}"
    module.functions.pop("__nvvm_reflect", None)


def _convert_like_nvcc(module: Module) -> None:
    """nvcc converts a float with PTX's saturating `cvt` to at least 32 bits, then truncates."""
    for call in _calls(module, "llvm.fpto"):
        cast = _SATURATING_CAST.fullmatch(call.callee or "")
        if not cast or int(cast[2]) > 64:
            raise Unsupported(f"it needs the conversion {call.callee}")
        wide = max(int(cast[2]), 32)
        kind = "u" * (cast[1] == "u") + ("i" if wide == 32 else "ll")
        name = f"llvm.nvvm.{'f' if cast[3] == '32' else 'd'}2{kind}.rz"
        operand = call.operands[0]
        module.declare(name, f"i{wide}", [operand.type])
        conversion = f"call i{wide} @{name}({operand})"
        if int(cast[2]) == wide:
            call.body = conversion
        else:
            result = call.block.function.fresh_name("converted")
            call.insert_before(f"{result} = {conversion}").attach("dbg", call.metadata.get("dbg"))
            call.body = f"trunc i32 {result} to i{cast[2]}"


def _give_empty_objects_a_byte(module: Module) -> None:
    """An empty class has no size in GNU C. As a member it has padding; alone it needs a byte."""
    empty = [name for name, body in module.types.definitions.items() if body == "{}"]
    sized = {name: syntax.identifier("%", f"{syntax.unquote(name[1:])}.object") for name in empty}
    for name in sized.values():
        module.types.define(name, "{ i8 }")

    def resized(type_: Type) -> Type:
        return type_ if "{" in type_.text else parse_type(syntax.substitute(type_.text, sized))

    for variable in module.globals.values():
        if resized(variable.type) != variable.type:
            variable.type = resized(variable.type)
            variable.initializer = variable.initializer and "zeroinitializer"
    for function in module.functions.values():
        function.result = resized(function.result)
        for parameter in function.parameters:
            if (passed := parameter.attributes.get("byval")) in sized:
                parameter.attributes.add(f"byval({sized[passed]})")
        if function.body and not sized.keys().isdisjoint(syntax.references(function.body)):
            lines = function.body.split("\n")
            function.body = "\n".join(_resized_line(line, sized) for line in lines)


def _resized_line(line: str, sized: Mapping[str, str]) -> str:
    """Member offsets stay as printed, and a store must not reach an overlapping member."""
    words = line.split(None, 3)
    if words[:1] == ["store"] and words[1] in sized:
        return ""
    is_object = words[:1] in (["ret"], ["call"]) or words[2:3] in (["alloca"], ["load"], ["call"])
    return syntax.substitute(line, sized) if is_object or _ROW_STEP.search(line) else line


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
    if is_shared or re.search(r"\.\.\.\) %", function.body or ""):
        raise Unsupported("under -rdc it shares a variadic function, or calls one by pointer")


def _hides_bytes(type_: Type, module: Module, in_union: bool = False) -> bool:
    """LLVM passes a union as one of its members, whose padding may be another's data."""
    in_union = in_union or type_.text.startswith(("%union.", '%"union.'))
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
        alignment = alignments.get(type_.text.split(".")[1], 0) if type_.kind == "named" else 0
        is_raised = alignment > function.module.types.layout(type_).alignment
        return f"alignstack({alignment})" if is_raised else ""

    function.result_attributes.add(attribute(function.result))
    if "call %" in (function.body or ""):
        for instruction in function.instructions():
            if instruction.opcode == "call" and (raised := attribute(instruction.call.type)):
                call = instruction.call
                instruction.call = replace(call, prefix=f"{call.prefix} {raised}")
