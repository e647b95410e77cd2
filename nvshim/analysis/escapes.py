"""Whether a kernel could read, from memory, a generic pointer to anything but global memory.

Only its own threads can name its shared, local and parameter memory. The address of a
`__constant__` outlasts a launch, so the unit must be the whole program.
"""

from collections.abc import Iterator

from nvshim.analysis import inline_ptx
from nvshim.analysis.effects import ATOMICS, is_empty_assembly
from nvshim.analysis.pointers import POINTER_FLOW
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import PTR, AddressSpace
from nvshim.support.graph import reachable

_FLOW = POINTER_FLOW | {"freeze": slice(1)}
_SINKS = ("store", "ptrtoint", "insertvalue", "insertelement", "ret", "call", *ATOMICS)
_DISCREET = ("llvm.", "vprintf", "__assertfail", "malloc", "free")  # they keep no argument
_FAR = {AddressSpace.GENERIC, AddressSpace.GLOBAL}


class Escapes:
    def __init__(self, module: Module) -> None:
        self._graph = CallGraph(module)
        self._spaces = {each.name: set(_escaping(each)) - _FAR for each in module.definitions}
        tables = (each for each in module.globals.values() if not each.name.startswith("llvm."))
        self._lasting = {e for each in tables for e in _named(module, each.references())} - _FAR
        self._lasting |= {AddressSpace.CONSTANT} & set().union(*self._spaces.values())

    def only_global(self, kernel: Function) -> bool:
        return not self._lasting and not any(
            map(self._spaces.get, self._graph.reach([kernel.name]))
        )


def _escaping(function: Function) -> Iterator[int]:
    """The spaces of the pointers that it stores, makes integers of or hands on."""
    handed, definitions = list[Value](), function.definitions()
    for each in function.find(*_SINKS):
        if each.opcode == "call":
            yield from _made_unseen(each)
            if each.calls(_DISCREET) or is_empty_assembly(each):
                continue
        operands = [*each.operands]
        if each.opcode in ("store", *ATOMICS):
            operands.remove(each.pointer)
        handed += (value for value in operands if value.type.scalar == PTR or not value.is_local)

    def sources(value: Value) -> tuple[Value, ...]:
        made = definitions.get(value.text)
        return made.operands[_FLOW[made.opcode]] if made and made.opcode in _FLOW else ()

    by_value = {each.reference for each in function.parameters if "byval" in each.attributes}
    for value in reachable(handed, sources):
        made = definitions.get(value.text)
        if value.text in by_value or (made and (made.opcode == "alloca" or made.calls("llvm."))):
            yield AddressSpace.LOCAL
        else:
            yield value.type.scalar.address_space
            yield from _named(function.module, value.references())


def _made_unseen(call: Instruction) -> Iterator[int]:
    if assembly := call.assembly:
        opcodes = inline_ptx.opcodes(assembly.template)
        made = [each for each in opcodes if each.startswith("cvta.") and ".to." not in each]
        if made or inline_ptx.parse(assembly.template) is None:
            yield AddressSpace.CONSTANT if "cvta.const" in assembly.template else AddressSpace.LOCAL
    elif not call.calls(_DISCREET) and not (call.called and not call.called.is_declaration):
        yield AddressSpace.LOCAL


def _named(module: Module, symbols: set[str]) -> Iterator[int]:
    return (each.address_space for each in filter(None, map(module.variable, symbols)))
