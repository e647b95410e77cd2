"""Barriers, warp-wide operations, and the end of a thread."""

from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import Opcode, form
from nvshim.frontend.lifter.operands import Bundle, Operand
from nvshim.frontend.lifter.values import NotNative, Value

_BARRIER = r"(?P<root>bar|barrier)(?:\.cta)?"
_ALIGNED = r"(?P<aligned>\.aligned)?"


def _words(b: Builder, *operands: Operand | None) -> list[Value]:
    return [b.read(operand, "i32") for operand in operands if operand is not None]


def _exchange(b: Builder, ir_type: str, name: str, *arguments: Value) -> Value:
    """nvcc moves no memory access across these, and older warp-synchronous code relies on it."""
    result = b.intrinsic(ir_type, name, *arguments)
    b.call("void", 'asm sideeffect "", "~{memory}"', attributes=" nounwind")
    return result


def _barrier_name(op: Opcode, counted: bool) -> str:
    aligned = ".aligned" if op["root"] == "bar" or op["aligned"] else ""
    return f"nvvm.barrier.cta.{op['action']}{aligned}.{'count' if counted else 'all'}"


@form(rf"{_BARRIER}\.(?P<action>sync){_ALIGNED}")
def _wait(b: Builder, op: Opcode, barrier: Operand, threads: Operand | None = None) -> None:
    b.intrinsic("void", _barrier_name(op, threads is not None), *_words(b, barrier, threads))


@form(rf"{_BARRIER}\.(?P<action>arrive){_ALIGNED}")
def _arrive(b: Builder, op: Opcode, barrier: Operand, threads: Operand) -> None:
    _wait(b, op, barrier, threads)


@form(rf"{_BARRIER}\.(?P<action>red\.(?:and|or)){_ALIGNED}\.pred")
@form(rf"{_BARRIER}\.(?P<action>red\.popc){_ALIGNED}\.u32")
def _wait_and_reduce(b: Builder, op: Opcode, d: Operand, barrier: Operand, vote: Operand) -> None:
    ir_type = "i1" if op[0].endswith("pred") else "i32"
    arguments = (b.read(barrier, "i32"), b.read(vote, "i1"))
    b.write(d, b.intrinsic(ir_type, _barrier_name(op, counted=False), *arguments))


@form(r"bar\.warp\.sync")
def _wait_for_warp(b: Builder, op: Opcode, mask: Operand) -> None:
    b.intrinsic("void", "nvvm.bar.warp.sync", b.read(mask, "i32"))


@form(r"barrier\.cluster\.(?:arrive(?:\.relaxed)?|wait)(?:\.aligned)?|exit")
def _without_operands(b: Builder, op: Opcode) -> None:
    b.intrinsic("void", f"nvvm.{op[0]}")


@form(r"trap")
def _trap(b: Builder, op: Opcode) -> None:
    b.intrinsic("void", "trap")


@form(r"shfl\.sync\.(?P<mode>up|down|bfly|idx)\.b32")
def _shuffle(
    b: Builder, op: Opcode, d: Operand, x: Operand, lane: Operand, clamp: Operand, mask: Operand
) -> None:
    name, arguments = f"nvvm.shfl.sync.{op['mode']}.i32", _words(b, mask, x, lane, clamp)
    if not isinstance(d, Bundle):
        b.write(d, _exchange(b, "i32", name, *arguments))
        return
    if d.kind != "|":
        raise NotNative
    pair = _exchange(b, "{i32, i1}", f"{name}p", *arguments)
    for index, ir_type in enumerate(("i32", "i1")):
        b.write(d.items[index], b.emit(ir_type, f"extractvalue {pair}, {index}"))


@form(r"vote\.(?=.*sync)(?:sync\.)?(?P<mode>all|any|uni)(?:\.sync)?\.pred")
@form(r"vote\.(?=.*sync)(?:sync\.)?(?P<mode>ballot)(?:\.sync)?\.b32")
def _vote(b: Builder, op: Opcode, d: Operand, vote: Operand, mask: Operand) -> None:
    ir_type = "i32" if op["mode"] == "ballot" else "i1"
    arguments = (b.read(mask, "i32"), b.read(vote, "i1"))
    b.write(d, _exchange(b, ir_type, f"nvvm.vote.{op['mode']}.sync", *arguments))


@form(r"match\.any\.sync\.b(?P<bits>32|64)")
def _match(b: Builder, op: Opcode, d: Operand, x: Operand, mask: Operand) -> None:
    value = b.read(x, f"i{op['bits']}")
    b.write(d, _exchange(b, "i32", f"nvvm.match.any.sync.{value.type}", b.read(mask, "i32"), value))


@form(r"redux\.sync\.(?P<name>add|min|max)\.(?P<sign>[su])32")
@form(r"redux\.sync\.(?P<name>and|or|xor)\.(?P<sign>b)32")
def _reduce(b: Builder, op: Opcode, d: Operand, x: Operand, mask: Operand) -> None:
    unsigned = "u" if op["sign"] == "u" and op["name"] != "add" else ""
    b.write(d, _exchange(b, "i32", f"nvvm.redux.sync.{unsigned}{op['name']}", *_words(b, x, mask)))


@form(r"activemask\.b32")
def _active_mask(b: Builder, op: Opcode, d: Operand) -> None:
    b.write(d, b.intrinsic("i32", "nvvm.activemask"))
