"""`__restrict__`, which says nothing about other threads.

LLVM's `noalias` does: no barrier can touch such memory, so stores before one are dropped.

- A barrier can once the pointer has escaped, so a kernel starts by handing such a parameter to
  empty assembly. The transform relax-restrict takes that back for memory that is only read.
- A device function keeps `noalias` only if it reaches no synchronisation point.
- Locals, and the parameters of other functions, become alias scopes on plain accesses alone.
"""

from dataclasses import dataclass, field

from nvshim.analysis.effects import RESTRICT_ESCAPE
from nvshim.analysis.flow import Flow
from nvshim.analysis.synchronisation import Callees, has_point, ordered_accesses
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Module, Value, parse_type
from nvshim.support.graph import reachable
from nvshim.transforms.utils import scopes

_ESCAPE = 'call void asm sideeffect "", "{}"({}) nounwind memory(inaccessiblemem: write)'
_ANNOTATION = "llvm.var.annotation"  # of a restricted local, by lowered_c/repairs.py
_MOST_VARIABLES = 32  # in a function, since each pair is looked at


def share_with_other_threads(module: Module) -> None:
    restricted = {
        kernel: parameters
        for kernel in module.kernels
        if (parameters := [each for each in kernel.parameters if "noalias" in each.attributes])
    }
    points = restricted and Callees(module, has_point)
    for kernel, parameters in restricted.items():
        if points and points.reach_one(kernel.name):
            first = kernel.start
            for each in parameters:
                first.insert_before(_ESCAPE.format(RESTRICT_ESCAPE, each.value))


def drop_where_threads_meet(module: Module) -> None:
    """From device functions' parameters. Empty assembly marks where a warp's lanes meet."""
    functions = [
        each for each in module.functions.values() if not each.is_kernel and _restricted(each)
    ]
    points = functions and Callees(module, _may_meet_others)
    for function in functions:
        if function.is_declaration or (points and points.reach_one(function.name)):
            for parameter in function.parameters:
                if parameter.reference in _restricted(function):
                    parameter.attributes.discard("noalias")


def take_annotations(function: Function) -> list[str]:
    """Erases the marks on restricted locals, and returns the locals."""
    marks = function.calls(_ANNOTATION)
    for mark in marks:
        mark.erase()
    return [each.operands[0].text for each in marks]


def _may_meet_others(function: Function) -> bool:
    has_mark = any(each.call.is_volatile for each in function.assembly())
    return has_mark or has_point(function) or bool(ordered_accesses(function))


def _restricted(function: Function) -> set[str]:
    attributes = ((each.reference, each.attributes) for each in function.parameters)
    return {name for name, each in attributes if "noalias" in each and "sret" not in each}


@dataclass
class _Variable:
    """One that is assigned once, and may then only step along."""

    assignment: Instruction
    is_parameter: bool
    reads: list[Instruction]
    accesses: list[Instruction] = field(default_factory=list)
    escapes: bool = False  # so that another variable may be based on it


def add_scopes(function: Function) -> None:
    """Takes clang's IR, where an access through a variable starts with a load of it."""
    slots, restricted = take_annotations(function), _restricted(function)
    if not slots and (function.is_kernel or len(restricted) < 2):
        return  # `noalias` says it all
    stores = (user for name in sorted(restricted) for user in function.users(name))
    slots += [each.pointer.text for each in stores if each.opcode == "store"]
    variables = [v for slot in slots[:_MOST_VARIABLES] if (v := _variable(function, slot))]
    position, flow = {e: at for at, e in enumerate(function.instructions())}, function.get(Flow)

    def precedes(one: Instruction, other: Instruction) -> bool:
        if one.block is other.block:
            return position[one] < position[other]
        labels = one.block.label, other.block.label
        return all(each in flow.successors for each in labels) and flow.dominates(*labels)

    def encloses(outer: _Variable, inner: _Variable) -> bool:
        """Whether the inner is set during the outer's life, and not from it."""
        if not precedes(outer.assignment, inner.assignment):
            return False
        is_alive = outer.is_parameter or any(precedes(inner.assignment, e) for e in outer.reads)
        return is_alive and (inner.is_parameter or not outer.escapes)

    apart = [(v, [a for o in variables if encloses(v, o) for a in o.accesses]) for v in variables]
    for variable, others in apart:
        if variable.accesses and others and variable.assignment.next:
            scope = Value(parse_type("metadata"), scopes.separate(variable.accesses, others))
            Builder(variable.assignment.next, "").call(scopes.DECLARATION, "void", scope)


def _variable(function: Function, slot: str) -> _Variable | None:
    uses = [each for each in function.users(slot) if not each.calls("llvm.lifetime.")]
    if any(each.opcode not in ("load", "store") or each.pointer.text != slot for each in uses):
        return None

    def steps(name: str) -> list[str]:
        return [each.name for each in function.users(name) if each.opcode == "getelementptr"]

    reads = [each for each in uses if each.opcode == "load"]
    derived = dict.fromkeys(reachable([each.name for each in reads], steps))
    stores = [each for each in uses if each.opcode == "store" and each.operands[0].text != "null"]
    assignments = [each for each in stores if each.operands[0].text not in derived]
    if len(assignments) != 1:
        return None
    is_parameter = assignments[0].operands[0].text in _restricted(function)
    variable = _Variable(assignments[0], is_parameter, reads)
    for name in derived:
        for user in function.users(name):
            is_access = user.opcode == "load" or (
                user.opcode == "store" and user.operands[0].text != name
            )
            if is_access and not user.flags:
                variable.accesses.append(user)
            elif not (is_access or user in stores or user.opcode in ("getelementptr", "icmp")):
                variable.escapes = True
    return variable
