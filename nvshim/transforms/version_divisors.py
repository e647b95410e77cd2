"""Gives a short kernel a second body, for launches whose divisors are all powers of two.

    row = i / n; col = i % n    =>    if (n is a power of two) row = i >> log2(n); col = i & n - 1
                                      else row = i / n; col = i % n

Splitting an index with `/` and `%` takes some twenty instructions each time, and often more than
the rest of the kernel. Sizes are mostly powers of two.

Legal because the divisors are tested, and are the same for the whole launch: all threads run one
body, and so meet at the same barriers.
"""

from collections.abc import Iterable

from nvshim.analysis.effects import DIVISIONS, effect, is_empty_assembly
from nvshim.analysis.loops import loops
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.transforms.transform import Context, kernels, transform
from nvshim.transforms.utils.cloning import clone_blocks
from nvshim.transforms.utils.rematerialize import Rematerializer, Term

_LARGEST_KERNEL = 400  # instructions, all of which are copied
_MOST_FOR_EACH = 150  # instructions for each division: with more, they hardly matter


@transform("version-divisors", on=kernels)
def version_divisors(kernel: Function, context: Context) -> None:
    divisions = kernel.find(*DIVISIONS)
    if not divisions or (size := kernel.size) > _LARGEST_KERNEL:
        return
    launch = Rematerializer(kernel, dict.fromkeys("xyz", "0"))
    divisors = _known_at_launch([each.operands[1] for each in divisions], kernel, launch)
    if not (divisions := [each for each in divisions if each.operands[1] in divisors]):
        return
    if reason := _obstacle(kernel, size, len(divisions)):
        context.missed(divisions[0], reason)
        return
    for each in divisions:
        context.fired(each, "the division becomes a shift in launches with a power of two")
    name, entry = kernel.fresh_name("general"), kernel.blocks[0]
    choice = Block(f"{name}.choice", kernel)
    _share_index_arithmetic(entry, choice)
    general, build = clone_blocks(kernel.blocks, name, {}), Builder(choice, "power")
    launch.emit({step for each in divisors.values() for step in each.steps}, build)
    holds = "true"
    for divisor, term in divisors.items():
        examined = _Divisor(build, divisor.named(term.name))
        holds = build(f"and i1 {holds}, {examined.is_power}")
        for each in divisions:
            if each.opcode in DIVISIONS and each.operands[1] == divisor:
                examined.replace(each)
    mark_synthetic(choice.append(f"br i1 {holds}, label {entry.label}, label {general[0].label}"))
    kernel.insert_blocks([choice], before=entry)
    kernel.insert_blocks(general)


def _obstacle(kernel: Function, size: int, divisions: int) -> str | None:
    if not all(map(is_empty_assembly, kernel.assembly())):
        return "inline PTX may define a label, and cannot be copied"
    if kernel.find("alloca"):
        return "local arrays would take twice the stack"
    if any(each.is_nested for each in kernel.get(loops)):
        return "a nest of loops would be unrolled in both bodies"
    if _MOST_FOR_EACH * divisions < size:
        return "the divisions are a small part of the kernel"
    return None


def _share_index_arithmetic(entry: Block, choice: Block) -> None:
    """The test of the divisors then overlaps the wait for the thread's indices."""
    for each in entry.instructions[:-1]:
        if effect(each) or each.opcode in DIVISIONS:
            break
        each.erase()
        choice.link(each, choice.last, None)


def _known_at_launch(
    divisors: Iterable[Value], kernel: Function, launch: Rematerializer
) -> dict[Value, Term]:
    uniform = kernel.get(Uniformity)
    return {
        each: term
        for each in divisors
        if each.is_local and each.type.text in ("i32", "i64") and uniform.holds(each.text)
        if (term := launch.value(each.text)) and not term.axes
    }


class _Divisor:
    """A divisor that may be a positive power of two."""

    def __init__(self, build: Builder, divisor: Value) -> None:
        self._kind = kind = divisor.type
        value = build(f"freeze {divisor}")
        self._mask = build(f"add {kind} {value}, -1")
        self._shift = build.call(f"llvm.ctpop.{kind}", kind, Value(kind, self._mask)).text
        is_single = build(f"icmp eq {kind} {build(f'and {kind} {value}, {self._mask}')}, 0")
        self.is_power = build(f"and i1 {is_single}, {build(f'icmp sgt {kind} {value}, 0')}")

    def replace(self, division: Instruction) -> None:
        kind, dividend = self._kind, division.operands[0].text

        def add(opcode: str, left: str, right: str) -> str:
            return Builder(division, "power")(f"{opcode} {kind} {left}, {right}")

        if division.opcode[0] == "u":
            opcode, operand = (
                ("lshr", self._shift) if division.opcode == "udiv" else ("and", self._mask)
            )
            division.body = f"{opcode} {kind} {dividend}, {operand}"
            return
        # A signed quotient rounds towards zero.
        bias = add("and", add("ashr", dividend, str(kind.bits - 1)), self._mask)
        raised = add("add", dividend, bias)
        if division.opcode == "sdiv":
            division.body = f"ashr {kind} {raised}, {self._shift}"
        else:
            division.body = f"sub {kind} {add('and', raised, self._mask)}, {bias}"
