"""Which loops LLVM's unroller may touch, at each stage of the pipeline."""

import re
from collections import Counter
from collections.abc import Iterable

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Module
from nvshim.transforms.loops import Loop, find_loops
from nvshim.transforms.striding import StridedLoop

_UNROLL = "llvm.loop.unroll."
# LLVM reads any number but 0 as true, which tells our pause from the user's `#pragma unroll 1`.
_PAUSE = '!{!"llvm.loop.unroll.disable", i32 2}'
_RESUMED = '!{!"nvshim.loop.rolled"}'
_STOP = '!{!"llvm.loop.unroll.disable"}'
FIRST_COUNT = 4
_SHORT_LOOP = 8  # rounds
_SHORT_ARITHMETIC = 16  # weight
_LONG_ARITHMETIC = 48  # weight
_LONG_BRANCHING = 96  # weight
_VECTOR = 4  # words
_TABLE_LOOP = 16  # weight
_CONSTANT_TABLE = "ptr addrspace(4) @"
_MOST_WORDS = 32  # loaded in one round of an unrolled loop

_FREE = frozenset({"phi", "bitcast", "addrspacecast", "freeze", "extractvalue", "insertvalue"})
_ARITHMETIC = frozenset(
    {
        *("phi", "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or"),
        *("xor", "sdiv", "udiv", "srem", "urem", "zext", "sext", "trunc", "select"),
        *("icmp", "freeze", "getelementptr", "addrspacecast"),
    }
)
_INTEGER_INTRINSICS = ("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax", "llvm.abs")
_SLOW_CALL = re.compile(r"llvm\.(?:sqrt|nvvm\.(?:sqrt|div|rcp)\.rn)\.")
_SLOW_PTX = re.compile(r"\b(?:sqrt|div|rcp)\.rn\.")
_ATOMICS = ("atomicrmw", "cmpxchg")
_WRITES = ("store", *_ATOMICS)
_STORING_LOOP = 16
_PAIRS = 2  # of a load and a store in one round, whose addresses may have to be compared
_POINTER_FLOW = ("getelementptr", "addrspacecast", "phi", "select")


def resume(ir: str) -> str:
    """Lift every pause. Left in, they would reach ptxas as `.pragma "nounroll"`."""
    return ir.replace(_PAUSE, _RESUMED)


def _pause(loop: Loop) -> None:
    if not loop.has_property(_UNROLL):
        loop.replace_properties("nvshim.", _PAUSE)


def pause_costly_loops(module: Module, held: set[str]) -> None:
    """The unroller would take a call of a held math function for one cheap instruction."""
    if not held:
        return
    uses = {function.reference: function.references() for function in module.definitions}
    costly, added = set(held), held
    while added := {name for name in uses.keys() - costly if not added.isdisjoint(uses[name])}:
        costly |= added
    for function in module.definitions:
        if function.reference in costly - held and " = phi " in (function.body or ""):
            for loop in find_loops(function):
                if any(not costly.isdisjoint(_names(each)) for each in loop.instructions()):
                    _pause(loop)


def _names(instruction: Instruction) -> list[str]:
    return syntax.references(instruction.text)[bool(instruction.result) :]


def select_array_loops(function: Function) -> bool:
    """Pause all but the loops whose unrolling would move a local array to registers, if any.

    So too for a loop that does little but read constant memory, which is quicker at fixed places.
    """
    body = function.body or ""
    if " = phi " not in body or (" = alloca " not in body and _CONSTANT_TABLE not in body):
        return False
    definitions = function.definitions()
    counters: set[str] = set()
    table_counters: set[str] = set()
    for each in definitions.values():
        if each.opcode == "alloca":
            counters |= _counters(_addresses(each), definitions)
        elif each.opcode == "getelementptr" and _CONSTANT_TABLE in each.text:
            table_counters |= _counters([each], definitions)

    def gains(loop: Loop) -> bool:
        own = {each.result for each in loop.header}
        return bool(own & counters or (own & table_counters and _total_weight(loop) <= _TABLE_LOOP))

    loops = find_loops(function) if counters or table_counters else []
    others = [loop for loop in loops if not gains(loop)]
    if len(others) == len(loops):
        return False
    for loop in others:
        loop.replace_properties("nvshim.", _PAUSE)
    return True


def _addresses(array: Instruction) -> list[Instruction]:
    """The instructions that compute addresses within a local array."""
    found = {array: None}
    pending = [array]
    while pending:
        for user in array.block.function.users(pending.pop().result or ""):
            if user.opcode in _POINTER_FLOW and user not in found:
                found[user] = None
                pending.append(user)
    return list(found)


def _counters(addresses: Iterable[Instruction], definitions: dict[str, Instruction]) -> set[str]:
    """The phis that the addresses depend on; none if they also depend on run-time data."""
    pending = list(addresses)
    seen = set(pending)
    while pending:
        instruction = pending.pop()
        if instruction.opcode == "alloca":
            continue
        is_table_read = instruction.opcode == "load" and _reads_table(instruction, definitions)
        is_intrinsic = (instruction.callee or "").startswith(_INTEGER_INTRINSICS)
        if not (instruction.opcode in _ARITHMETIC or is_table_read or is_intrinsic):
            return set()
        for operand in instruction.operands:
            if operand.text[0] != "%":
                continue
            if operand.text not in definitions:
                return set()
            if (source := definitions[operand.text]) not in seen:
                seen.add(source)
                pending.append(source)
    return {each.result for each in seen if each.opcode == "phi" and each.result}


def _reads_table(load: Instruction, definitions: dict[str, Instruction]) -> bool:
    """Whether the load is from a constant or a local array, which unrolling may fold."""
    address = load
    while address is load or address.opcode in ("getelementptr", "addrspacecast"):
        pointer = address.operands[0].text
        if pointer not in definitions:
            tables = load.block.function.module.globals
            names = [syntax.unquote(name[1:]) for name in syntax.references(pointer)]
            return any(name in tables and tables[name].constant for name in names)
        address = definitions[pointer]
    return address.opcode == "alloca"


def select_light_loops(function: Function, limit: int, budget: int) -> bool:
    """Pause all but the innermost loops that weigh at most `limit`. Returns whether any is left.

    Each is unrolled twice: by four if LLVM can count its rounds, then further within `budget`.
    Short loops so keep most of the gain, which one large step would leave to its remainder.
    """
    found = False
    loops = find_loops(function) if " = phi " in (function.body or "") else []
    nested = {block for loop in loops if not loop.is_innermost for block in loop.blocks}
    for loop in loops:
        if loop.has_property(f"{_UNROLL}disable"):
            continue
        weight = _total_weight(loop) if loop.is_innermost else limit + 1
        if weight > limit or _is_long_and_branching(loop, weight) or _calls_itself(loop):
            _pause(loop)
            found |= not loop.has_property(f"{_UNROLL}disable")
            continue
        found = True
        count = _second_count(loop, budget // max(weight, 1), loop.header in nested)
        if not _run_ahead(loop, count):
            then = f'!{{!"{_UNROLL}count", i32 {count}}}' if count > 1 else _STOP
            if loop.header not in nested and _is_short_arithmetic(loop, weight):
                then = _PAUSE  # LLVM's own last step would forbid ptxas to go on
            properties = [f'!{{!"{_UNROLL}followup_unrolled", {then}}}']
            if _is_long_arithmetic(loop, weight) and not loop.has_property(_UNROLL):
                properties.append(f'!{{!"{_UNROLL}count", i32 2}}')
            loop.replace_properties("nvshim.", *properties)
    return found


def _calls_itself(loop: Loop) -> bool:
    """LLVM makes a loop of one of two recursive calls. Its copies would enlarge every frame."""
    return any(each.callee == loop.header.function.name for each in loop.instructions())


def _is_long_and_branching(loop: Loop, weight: int) -> bool:
    """With no loads to start early its copies cannot overlap, and its counter costs little."""
    is_long = len(loop.blocks) > 1 and weight > _LONG_BRANCHING
    return is_long and not any(each.opcode == "load" for each in loop.instructions())


def _is_short_arithmetic(loop: Loop, weight: int) -> bool:
    """The counter and the branch are much of such a loop, and ptxas unrolls it further."""
    touches_memory = any(each.opcode in ("load", *_WRITES) for each in loop.instructions())
    return len(loop.blocks) == 1 and weight <= _SHORT_ARITHMETIC and not touches_memory


def _is_long_arithmetic(loop: Loop, weight: int) -> bool:
    """Two rounds of such a loop already hide its loads, and more only take registers."""
    loads = [each for each in loop.header if each.opcode == "load"]
    return len(loop.blocks) == 1 and weight > _LONG_ARITHMETIC and 0 < _words(loads) <= _VECTOR


def _words(loads: list[Instruction]) -> int:
    return sum(-(-each.block.function.module.types.store_size(each.type) // 4) for each in loads)


def _global_loads(loop: Loop) -> list[Instruction]:
    """Those that could overlap with the next round's, if need be by overtaking a few stores."""
    accesses = [each for each in loop.header if "addrspace(3)" not in each.text]
    counts = Counter(each.opcode for each in accesses)
    is_restricted = any("noalias" in each.attributes for each in loop.header.function.parameters)
    is_blocked = any(map(counts.get, _ATOMICS)) or counts["load"] * counts["store"] > _PAIRS
    if len(loop.blocks) > 1 or (is_blocked and not is_restricted):
        return []
    return [each for each in accesses if each.opcode == "load"]


def _second_count(loop: Loop, affordable: int, is_nested: bool) -> int:
    """A nested loop is usually short, and not worth more registers: least of all if it stores."""
    loads, stores = _global_loads(loop), any(each.opcode in _WRITES for each in loop.instructions())
    if len(loop.blocks) > 1 or (stores and (is_nested or not loads)):
        return 1
    if is_nested and loads and all(each.type.text == "i8" for each in loads):
        return 1  # words and keys are shorter still
    rounds = min(affordable, _MOST_WORDS // max(_words(loads), 1))
    if is_nested or not loads:
        rounds = min(rounds, _SHORT_LOOP)
    if stores:
        rounds = min(rounds, _STORING_LOOP)
    return max(count for count in (1, 2, 4, 8) if count <= max(rounds // FIRST_COUNT, 1))


def _run_ahead(loop: Loop, second_count: int) -> bool:
    strided = StridedLoop.match(loop.header) if _global_loads(loop) else None
    # Below a constant bound nothing wraps, and LLVM can count the rounds after all.
    if strided is None or strided.bound[0] != "%" or loop.has_property(f"{_UNROLL}count"):
        return False
    loop.replace_properties(_UNROLL, _STOP)
    for doublings in (3, 1) if second_count > 2 else (2,):
        latch = strided.run_ahead(doublings)
        Loop(latch.block, (latch.block,), (latch.block,), True).replace_properties(_UNROLL, _STOP)
    return True


def _total_weight(loop: Loop) -> int:
    return sum(map(_weight, loop.instructions()))


def _weight(instruction: Instruction) -> int:
    """About how many machine instructions ptxas makes of it."""
    opcode, callee = instruction.opcode, instruction.callee or ""
    if opcode in _FREE:
        return 0
    if opcode == "fdiv" or _SLOW_CALL.match(callee):
        return 20 if instruction.type.text == "double" else 10
    if opcode in ("sdiv", "udiv", "srem", "urem") and instruction.operands[1].integer is None:
        return 60 if instruction.type.text == "i64" else 20
    if opcode != "call" or callee.startswith("llvm."):
        return 1
    if not (assembly := instruction.call.assembly):
        return 40
    if _SLOW_PTX.search(assembly[0]):
        return 20 if instruction.type.text == "double" else 10
    return 1 if assembly[0] else 0
