"""A whole PTX module as IR."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx import Function, Module, Prototype
from nvshim.frontend.lifter.data import LINKAGES
from nvshim.frontend.lifter.function import FunctionLifter, declaration
from nvshim.frontend.lifter.signatures import is_variadic, signature
from nvshim.frontend.lifter.symbols import Symbols
from nvshim.frontend.lifter.values import Value, global_name
from nvshim.ir.syntax import quote
from nvshim.support.errors import Unsupported

_TARGET = (
    'target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"',
    'target triple = "nvptx64-nvidia-cuda"',
)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Lifting makes millions of objects that all stay alive. Scanning them is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def lift(module: Module, options: CodeOptions, keep_lines: bool) -> str:
    """IR with registers still in stack slots. Raises PtxError, or Unsupported."""
    _check(module, options)
    symbols = Symbols(module, keep_lines)
    functions = [
        FunctionLifter(each, symbols, options).text() if each.is_defined else declaration(each)
        for each in module.functions.values()
        if each.name not in module.aliases
    ]
    return "\n".join(
        [
            *_TARGET,
            *(f"module asm {quote(text)}" for text in symbols.assembly),
            *symbols.variable_definitions(),
            *_kept(symbols.used),
            *(_alias(module, name) for name in module.aliases),
            *functions,
            *symbols.intrinsics.values(),
            str(symbols.metadata),
            "",
        ]
    )


def _check(module: Module, options: CodeOptions) -> None:
    if module.address_size != 64:
        raise Unsupported("the PTX uses 32-bit addresses")
    if unknown := set(module.target_options) - {"debug", "texmode_unified"}:
        raise Unsupported(f"LLVM cannot write the target option {min(unknown)}")
    for function in module.functions.values() if options.relocatable else ():
        shared: list[Function | Prototype] = [
            *function.prototypes,
            *([function] if function.linkage else []),
        ]
        if any(is_variadic(variable) for each in shared for variable in each.parameters):
            raise Unsupported(f"{function.name} shares variadic arguments with other units")


def _kept(pointers: list[Value]) -> list[str]:
    items = [f"ptr addrspacecast ({each} to ptr)" for each in pointers]
    array = f"[{len(items)} x ptr] [{', '.join(items)}]"
    variable = f'@llvm.compiler.used = appending global {array}, section "llvm.metadata"'
    return [variable] if items else []


def _alias(module: Module, name: str) -> str:
    alias, function = module.functions.get(name), module.functions.get(module.aliases[name])
    if not alias or not function or not function.is_defined or function.name in module.aliases:
        raise Unsupported(f"the alias {name} does not name a function of this module")
    passing = signature(function)
    ir_type = f"{passing.result.type} ({', '.join(each.type for each in passing.parameters)})"
    target = global_name(function.name)
    return f"{global_name(name)} = {LINKAGES[alias.linkage]}alias {ir_type}, ptr {target}"
