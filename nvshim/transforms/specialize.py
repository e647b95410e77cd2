"""Gives a kernel a second body, for launches that have what its tuning entry saw.

    k(n, p) { body }    =>    k(n, p) { if (n == 1024 && blockDim.x == 256 && p % 16 == 0)
                                          body, with those as constants
                                        else body }

Loops then have known counts, divisions have constant divisors, and tests of bounds go away.

Legal because each fact is tested, and is the same for the whole launch: all threads run one body,
and so meet at the same barriers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nvshim.analysis.effects import REGISTER, has_constraints
from nvshim.analysis.flow import Flow
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Function, Instruction, Value, parse_type
from nvshim.ir.types import I32
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.cloning import clone_blocks
from nvshim.transforms.utils.opaque import PURE

FACTS = "nvshim-facts"  # a kernel's attribute, such as "block.x=256,argument1=5,alignment0=16"
COARSEN = "nvshim-coarsen"
ALIGNED = "nvshim-aligned"  # says that some fact is an alignment
APART = "nvshim-apart"  # has what the indices stay below, such as "tid.x=256,ctaid.x=8"
IS_APART = "=b,~{apart}"  # of assembly that gives true, until separate-arguments knows the test
# The constraints of empty assembly around the second body, which keeps LLVM from joining the two.
MARK, END = "~{specialized}", "~{specialized.end}"
_EMPTY = 'call void asm sideeffect "", "{}"() nounwind memory(inaccessiblemem: write)'
_SIZES = {"block": ("ntid", "tid"), "grid": ("nctaid", "ctaid"), "multiprocessors": ("nsmid", "")}


@dataclass(frozen=True)
class SecondBody:
    """As LLVM's optimiser has left it."""

    mark: Instruction
    blocks: list[Block]  # the mark's own first

    @staticmethod
    def of(kernel: Function) -> "SecondBody | None":
        marks = [each for each in kernel.assembly() if has_constraints(each, MARK)]
        if len(marks) != 1:
            return None
        flow, label = kernel.get(Flow), marks[0].block.label
        return SecondBody(
            marks[0], [flow.blocks[e] for e in flow.order if flow.dominates(label, e)]
        )

    @property
    def instructions(self) -> list[Instruction]:
        return [*self.mark.onwards(), *(each for block in self.blocks[1:] for each in block)][1:]

    def erase_marks(self) -> None:
        for each in self.mark.function.assembly():
            if each is self.mark or has_constraints(each, END):
                each.erase()


@transform("specialize", on=lambda function: function.is_kernel and FACTS in function.attributes)
def specialize(kernel: Function, context: Context) -> None:
    facts = [each.partition("=")[::2] for each in (kernel.attributes.get(FACTS) or "").split(",")]
    kernel.attributes.discard(FACTS)
    name, entry = kernel.fresh_name("special"), kernel.blocks[0]
    choice = Block(f"{name}.choice", kernel)
    fixed = [e for e in entry if e.opcode == "alloca" and not any(v.is_local for v in e.operands)]
    for each in fixed:  # both bodies use the same
        each.erase()
        choice.link(each, choice.last, None)
    build, holds = Builder(choice, "fact"), "true"
    constants: dict[str, str] = {}
    tests = {fact: _subject(fact, kernel, build) for fact, _ in facts if fact != "apart"}
    for fact, number in facts:
        if fact == "apart":
            kernel.attributes.set_string(APART, ",".join(_index_limits(facts)))
            is_apart = build(f'call i1 asm "setp.eq.u32 $0, 0, 0;", "{IS_APART}"() {PURE}')
            holds = build(f"and i1 {holds}, {is_apart}")
            continue
        if (subject := tests[fact]) is None:
            context.missed(kernel, f"the kernel has no {fact}")
            continue
        if fact.startswith("alignment"):
            kernel.attributes.set_string(ALIGNED, "true")
            low = build(f"and i64 {build(f'ptrtoint {subject} to i64')}, {int(number) - 1}")
            subject, number = Value(parse_type("i64"), low), "0"
        elif fact.startswith("argument") and "+" not in fact:
            constants[subject.text] = number = _literal(int(number), subject)
        holds = build(
            f"and i1 {holds}, {build(f'icmp eq {subject}, {_literal(int(number), subject)}')}"
        )
    copies = clone_blocks(kernel.blocks, name, constants)
    mark_synthetic(choice.append(f"br i1 {holds}, label {copies[0].label}, label {entry.label}"))
    kernel.insert_blocks([choice, *copies], before=entry)
    is_marked = COARSEN in kernel.attributes or APART in kernel.attributes
    _assume(((f, int(n), s) for f, n in facts if (s := tests.get(f))), copies, is_marked)
    context.fired(kernel, f"a second body relies on {', '.join(map('='.join, facts))}")


def _index_limits(facts: Iterable[tuple[str, str]]) -> Iterator[str]:
    for fact, number in facts:
        kind, _, axis = fact.partition(".")
        if axis:
            yield f"{_SIZES[kind][1]}.{axis}={number}"


def _literal(number: int, subject: Value) -> str:
    half = 1 << subject.type.bits - 1
    return str((number + half) % (2 * half) - half)


def _subject(fact: str, kernel: Function, build: Builder) -> Value | None:
    kind, dot, axis = fact.partition(".")
    if kind in _SIZES:
        return build.call(f"{REGISTER}{_SIZES[kind][0]}{dot}{axis}", I32)
    index, _, field = fact.lstrip("abcdefghijklmnopqrstuvwxyz").partition("+")
    if int(index) >= len(kernel.parameters):
        return None
    parameter = kernel.parameters[int(index)]
    by_value, wanted = (
        parameter.attributes.get("byval"),
        "pointer" if fact.startswith("align") else "integer",
    )
    if not field:
        return parameter.value if parameter.type.kind == wanted and not by_value else None
    offset, bits = map(int, field.split(":"))
    if not by_value or offset + bits // 8 > kernel.module.types.layout(parse_type(by_value)).size:
        return None
    address = build(f"getelementptr i8, {parameter.value}, i64 {offset}")
    return Value(
        parse_type(f"i{bits}"),
        build(f"load i{bits}, ptr {address}, align {min(bits // 8, offset & -offset or 8)}"),
    )


def _assume(facts: Iterable[tuple[str, int, Value]], body: list[Block], is_marked: bool) -> None:
    """Callees learn the sizes from the test, once they are inlined."""
    build = Builder(body[0].instructions[0], "fact")
    assume = body[0].function.module.declare("llvm.assume", "void", ["i1"]).reference
    if is_marked:
        build.add(_EMPTY.format(MARK))
        for end in (block.terminator for block in body if block.terminator.opcode == "ret"):
            end.insert_before(_EMPTY.format(END))
    for fact, number, subject in facts:
        kind, dot, axis = fact.partition(".")
        if kind.startswith("alignment"):
            build.add(f'call void {assume}(i1 true) [ "align"({subject}, i64 {number}) ]')
        elif axis:
            size, index = (f"{REGISTER}{each}{dot}{axis}" for each in _SIZES[kind])
            for call in [each for block in body for each in block if each.callee in (size, index)]:
                is_size = call.callee == size or number == 1
                known = number if call.callee == size else 0
                call.body = (
                    f"add i32 {known}, 0"
                    if is_size
                    else f"call range(i32 0, {number}) i32 @{index}()"
                )
            below = build(f"icmp ult {build.call(index, I32)}, {number}")
            build.add(f"call void {assume}(i1 {below})")
