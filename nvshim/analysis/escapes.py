"""Whether a kernel could read, from memory, a generic pointer to anything but global memory.

Such a pointer escapes by any use that is not known to be harmless.
"""

from collections.abc import Iterator

from nvshim.analysis import inline_ptx
from nvshim.analysis.effects import ATOMICS, is_empty_assembly
from nvshim.analysis.pointers import passes_on
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import PTR, AddressSpace
from nvshim.support.graph import reachable

_RUNTIME = ("vprintf", "__assertfail", "malloc", "free")
_NEAR = frozenset(AddressSpace) - {AddressSpace.GENERIC, AddressSpace.GLOBAL}


class Escapes:
    """The unit must be the whole program."""

    def __init__(self, module: Module) -> None:
        self._graph = CallGraph(module)
        self._spaces = {each.name: set(_escaping(each)) for each in module.definitions}
        variables = [each for each in module.globals.values() if not each.name.startswith("llvm.")]
        self._is_any_stored = any(each.uses_space(*_NEAR) for each in variables)
        if any(each.address_space == AddressSpace.CONSTANT for each in variables):
            # An empty kernel may stand in for one that another build supplies.
            self._is_any_stored |= any(each.size == 1 for each in module.kernels)
            self._is_any_stored |= any(AddressSpace.CONSTANT in e for e in self._spaces.values())

    def only_global(self, kernel: Function) -> bool:
        own = map(self._spaces.get, self._graph.reach([kernel.name]))
        return not self._is_any_stored and not any(own)


def _escaping(function: Function) -> Iterator[int]:
    """The spaces of the pointers that escape in it."""
    sources: dict[str, set[int]] = {
        each.reference: {AddressSpace.PARAM}
        for each in function.parameters
        if "byval" in each.attributes
    }
    for each in function.instructions():
        spaces = set(_made(each))
        for constant in (value for value in each.operands if not value.type.address_space):
            if not (named := constant.spaces() & _NEAR):
                continue
            if _is_derived(each):
                spaces |= named
            elif not _is_harmless(each, constant):
                yield from named
        if spaces and each.result:
            sources[each.name] = spaces
        if each.opcode == "call":
            yield from _made_unseen(each)

    def derived(name: str) -> Iterator[str]:
        return (each.name for each in function.users(name) if _is_derived(each))

    for space in _NEAR:
        names = reachable([name for name in sources if space in sources[name]], derived)
        uses = ((user, Value(PTR, name)) for name in names for user in function.users(name))
        if not all(_is_derived(user) or _is_harmless(user, value) for user, value in uses):
            yield space


def _made(step: Instruction) -> Iterator[int]:
    """The space of a generic pointer that starts here."""
    if step.opcode == "alloca" or (step.calls("llvm.") and step.type == PTR):
        yield AddressSpace.LOCAL
    elif step.opcode == "addrspacecast" and step.type.scalar == PTR:
        yield from _NEAR & {step.operands[0].type.scalar.address_space}


def _is_derived(user: Instruction) -> bool:
    return (passes_on(user) or user.calls("llvm.")) and user.type == PTR


def _is_harmless(user: Instruction, pointer: Value) -> bool:
    if user.opcode in ("load", "store", *ATOMICS):
        uses = [each for each in user.operands if each.text == pointer.text]
        return len(uses) == 1 and user.pointer.text == pointer.text
    if user.opcode == "call":
        return _keeps_no_argument(user) or (is_empty_assembly(user) and not user.result)
    return user.opcode in ("icmp", "addrspacecast")


def _keeps_no_argument(call: Instruction) -> bool:
    return call.calls("llvm.") or call.callee in _RUNTIME


def _made_unseen(call: Instruction) -> Iterator[int]:
    if assembly := call.assembly:
        opcodes = inline_ptx.opcodes(assembly.template)
        made = [each for each in opcodes if each.startswith("cvta.") and ".to." not in each]
        if made or inline_ptx.parse(assembly.template) is None:
            yield AddressSpace.CONSTANT if "cvta.const" in assembly.template else AddressSpace.LOCAL
    elif not _keeps_no_argument(call) and not (call.called and not call.called.is_declaration):
        yield AddressSpace.LOCAL
