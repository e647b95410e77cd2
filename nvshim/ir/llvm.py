"""LLVM through llvmlite. Its options are process-wide and it may abort: call from a worker."""

import os
import weakref
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import llvmlite.binding as binding

from nvshim.support import process
from nvshim.support.errors import InvalidIr, NvshimError

Handle: TypeAlias = binding.ModuleRef

# Otherwise the parser verifies a module with debug information itself, and aborts on a broken one.
binding.set_option("nvshim", "-disable-auto-upgrade-debug-info")


def parse(ir: str) -> Handle:
    """The verified module, in a context of its own so that type names never gain suffixes."""
    return _parse(ir, binding.create_context())


def _parse(ir: str, context: binding.ContextRef) -> Handle:
    try:
        module = binding.parse_assembly(ir, context)
        # In a reference cycle, Python could otherwise free the context before its module.
        weakref.finalize(module, id, context)
        module.verify()
    except RuntimeError as error:
        raise InvalidIr(f"invalid LLVM IR: {str(error).strip()}") from error
    return module


def verify(ir: str) -> None:
    """Raise NvshimError, with the parser's or the verifier's message, unless `ir` is valid."""
    parse(ir)


def to_bitcode(ir: str) -> bytes:
    return bytes(parse(ir).as_bitcode())


def from_bitcode(data: bytes) -> str:
    try:
        return str(binding.parse_bitcode(data, binding.create_context()))
    except RuntimeError as error:
        raise NvshimError(f"invalid LLVM bitcode: {str(error).strip()}") from error


def link(irs: Iterable[str]) -> str:
    """One module with the contents of all, of which there must be at least one."""
    context = binding.create_context()
    modules = [_parse(ir, context) for ir in irs]
    # Each link_in scans its destination, so merging in pairs keeps many units near linear.
    while len(modules) > 1:
        for left, right in zip(modules[::2], modules[1::2], strict=False):
            try:
                left.link_in(right)
            except RuntimeError as error:
                raise NvshimError(f"cannot link LLVM IR: {str(error).strip()}") from error
        modules = modules[::2]
    return str(modules[0])


def set_options(*options: str) -> None:
    """Set LLVM's command-line options. They last until they are set again."""
    for option in options:
        binding.set_option("nvshim", option)


def check_options(options: Sequence[str], clang: Sequence[str]) -> None:
    """llvmlite passes over a bad option in silence, so ask clang, which has the same LLVM."""
    words = [word for option in options for word in ("-mllvm", option)]
    result = process.capture([*clang, "-fsyntax-only", *words, "-x", "c", os.devnull])
    if result.returncode:
        message = result.stderr.decode(errors="replace").partition("\n")[0]
        raise NvshimError(f"llvm-option: {message.partition(': ')[2].partition('  Try:')[0]}")
