"""Names the memory of the pointers that a kernel loads, and that a function is always given.

    %p = load ptr, %table    =>    %p = addrspacecast (load ptr, %table) to global and back

LLVM infers spaces only from variables and a kernel's own parameters. A generic access may alias
shared memory, an atomic one branches on its address, and most transforms leave both alone.

Legal because no other thread can put another kind of pointer in memory if no thread of the kernel
does; and because a private function has no callers but those that are seen.
"""

from collections import defaultdict

from nvshim.analysis.escapes import Escapes
from nvshim.analysis.pointers import POINTER_FLOW
from nvshim.analysis.spaces import Spaces
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import PTR, AddressSpace, pointer_type
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_not_math

_NAMED = (AddressSpace.GLOBAL, AddressSpace.SHARED, AddressSpace.LOCAL)


@transform("propagate-spaces", on=is_not_math, at_any_size=True)
def propagate_spaces(function: Function, context: Context) -> None:
    if not function.is_kernel:
        for name, space in context.get(_passed).get(function.name, {}).items():
            context.fired(function, f"{name} is always given {space.name.lower()} memory")
            _place(Value(PTR, name), space, function.start)
        return
    loaded = [each for each in function.find("load", "inttoptr") if _is_loaded_pointer(each)]
    if not loaded or context.options.relocatable:
        return
    if not context.get(Escapes).only_global(function):
        context.missed(loaded[0], "memory may hold a pointer to shared, local or constant memory")
        return
    for each in loaded:
        assert each.next
        context.fired(each, "the loaded pointer is to global memory")
        _place(each.value, AddressSpace.GLOBAL, each.next)


def _is_loaded_pointer(made: Instruction) -> bool:
    """SROA copies the pointers of a struct as integers."""
    if made.type != PTR or made.opcode == "load":
        return made.type == PTR
    source = made.function.definitions().get(made.operands[0].text)
    return source is not None and source.opcode == "load" and source.type.bits == 64


def _place(pointer: Value, space: AddressSpace, before: Instruction) -> None:
    function, kind = before.function, pointer_type(space)
    there, back = function.fresh_name("placed"), function.fresh_name("generic")
    function.replace_uses(pointer.text, back)
    before.insert_before(f"{there} = addrspacecast {pointer} to {kind}")
    before.insert_before(f"{back} = addrspacecast {kind} {there} to ptr")


def _passed(module: Module) -> dict[str, dict[str, AddressSpace]]:
    """For each private function outside any recursion, the parameters on which all calls agree."""
    graph = CallGraph(module)
    roots = [each.name for each in module.definitions if each.is_kernel or not each.is_private]
    roots += sorted(graph.address_taken)
    calls, found = defaultdict[str, list[Instruction]](list), dict[str, dict[str, AddressSpace]]()
    order = [module.functions[name] for name in graph.callers_first(roots)]
    for function in order:
        for call in function.find("call") if graph.callees[function.name] else ():
            calls[call.callee or ""].append(call)
    spaces: dict[Function, Spaces] = {}
    for function in order:
        found[function.name] = known = {}
        sites = calls[function.name] if function.name not in roots else []
        if sites and all(each.function in spaces for each in sites):
            for at, parameter in enumerate(function.parameters):
                if parameter.type == PTR and "byval" not in parameter.attributes:
                    given = {_space(e.operands[at], e.function, spaces[e.function]) for e in sites}
                    if len(given) == 1 and (space := given.pop()) in _NAMED:
                        known[parameter.reference] = space
        spaces[function] = Spaces(function, known)
    return found


def _space(argument: Value, caller: Function, spaces: Spaces) -> AddressSpace:
    """A null pointer would not come back from shared or local memory as null."""
    space = spaces.of(argument)
    is_safe = space == AddressSpace.GLOBAL or not caller.get(_may_choose_null)
    return space if is_safe else AddressSpace.GENERIC


def _may_choose_null(function: Function) -> bool:
    steps = function.find(*POINTER_FLOW) if function.constants("null") else ()
    return any(operand.text == "null" for each in steps for operand in each.operands)
