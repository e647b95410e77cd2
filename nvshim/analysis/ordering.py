"""What an atomic, a volatile access or a fence promises other threads."""

from typing import Literal, NamedTuple

from nvshim.analysis import inline_ptx
from nvshim.analysis.effects import ATOMICS
from nvshim.ir.model import Instruction

Scope = Literal["block", "cluster", "device", "system"]
_SCOPES: dict[str, Scope] = {
    **dict.fromkeys(("block", "cta", "singlethread"), "block"),
    "cluster": "cluster",
    **dict.fromkeys(("device", "gpu", "gl"), "device"),
    "sys": "system",
}
_BOTH = frozenset({"acq_rel", "seq_cst", "sc"})
_STRONG = frozenset({"volatile", "relaxed", "acquire", "release", "mmio"})
_FENCES = ("fence", "membar")


class Ordering(NamedTuple):
    scope: Scope
    acquires: bool = False
    releases: bool = False
    is_fence: bool = False


def ordering(instruction: Instruction) -> Ordering | None:
    """None for a plain access, and for whatever is no access and no fence."""
    opcode = instruction.opcode
    if opcode == "call":
        name = (instruction.callee or "").partition("llvm.nvvm.")[2]
        assembly = instruction.assembly
        opcodes = inline_ptx.opcodes(assembly.template) if assembly else (name,)
        return next(filter(None, map(_of_ptx, opcodes)), None)
    is_access = opcode in ("load", "store")
    if is_access and "atomic" not in instruction.flags:
        return Ordering("system") if "volatile" in instruction.flags else None
    if (is_access or opcode in (*ATOMICS, "fence")) and (found := instruction.atomic_order):
        scope, order = found
        return _made(_SCOPES.get(scope, "system"), {order}, opcode == "fence")
    return None


def _of_ptx(opcode: str) -> Ordering | None:
    """Or of an intrinsic's name, which has the same words."""
    operation, *words = opcode.split(".")
    scope = next((_SCOPES[word] for word in words if word in _SCOPES), None)
    if operation in _FENCES:
        is_for_threads = scope and "proxy" not in words and "mbarrier_init" not in words
        orders = {*words} & {"acquire", "release"} or _BOTH
        return _made(scope, orders, is_fence=True) if scope and is_for_threads else None
    if operation in ("atom", "red", "atomic"):
        return _made(scope or "device", {*words})
    if operation == "mbarrier" and not {"init", "inval"} & {*words}:
        return _made(scope or "block", {"acquire" if "wait" in opcode else "release"})
    if operation in ("ld", "st") and _STRONG.intersection(words):
        return _made(scope or "system", {*words})
    return None


def _made(scope: Scope, orders: frozenset[str] | set[str], is_fence: bool = False) -> Ordering:
    is_both = not _BOTH.isdisjoint(orders)
    return Ordering(scope, is_both or "acquire" in orders, is_both or "release" in orders, is_fence)
