"""Gives a short kernel a second body, for launches whose divisors are all powers of two.

Splitting an index with `/` and `%` takes some twenty instructions each time, and often more than
the rest of the kernel. Sizes are mostly powers of two, where a shift or a mask does it.
Every value must have a name.
"""

from collections.abc import Iterable

from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.transforms import motion
from nvshim.transforms.opaque import DIVISIONS
from nvshim.transforms.rehearsal import Rehearsal, Term
from nvshim.transforms.versions import Uniform, copy_blocks

_LARGEST_KERNEL = 400  # instructions
_MOST_FOR_EACH = 150  # instructions for each division: with more, they hardly matter


def shift_when_possible(kernel: Function) -> bool:
    """Returns whether anything changed."""
    body = kernel.body or ""
    if not any(f" {each} " in body for each in DIVISIONS):
        return False
    # Inline PTX may define a label, and local arrays would take twice the stack.
    if any(kernel.inline_ptx()) or " = alloca " in body:
        return False
    instructions = list(kernel.instructions())
    if len(instructions) > _LARGEST_KERNEL:
        return False
    divisions = [each for each in instructions if each.opcode in DIVISIONS]
    rehearsal = Rehearsal(kernel, dict.fromkeys("xyz", "0"))
    divisors = _known_at_launch([each.operands[1] for each in divisions], kernel, rehearsal)
    if _MOST_FOR_EACH * sum(each.operands[1] in divisors for each in divisions) < len(instructions):
        return False
    name = kernel.fresh_name("general")
    choice = Block(f"{name}.choice", kernel)
    _share_index_arithmetic(kernel.blocks[0], choice)
    general = copy_blocks(kernel.blocks, name, {})
    for line in rehearsal.instructions({step for each in divisors.values() for step in each.steps}):
        choice.append(line)
    holds = "true"
    for divisor, term in divisors.items():
        examined = _Divisor(choice, divisor.named(term.name))
        holds = examined.add(f"and i1 {holds}, {examined.is_power}")
        for each in divisions:
            if each.opcode in DIVISIONS and each.operands[1] == divisor:
                examined.replace(each)
    choice.append(f"br i1 {holds}, label {kernel.blocks[0].label}, label {general[0].label}")
    kernel.blocks[:] = [choice, *kernel.blocks, *general]
    return True


def _share_index_arithmetic(entry: Block, choice: Block) -> None:
    """The test of the divisors then overlaps the wait for the thread's indices."""
    for each in entry.instructions[:-1]:
        if motion.effect(each) or each.opcode in DIVISIONS:
            break
        each.erase()
        choice.append(each.text)


def _known_at_launch(
    divisors: Iterable[Value], kernel: Function, rehearsal: Rehearsal
) -> dict[Value, Term]:
    uniform = Uniform(kernel)
    return {
        each: term
        for each in divisors
        if each.text[0] == "%" and each.type.text in ("i32", "i64") and uniform.holds(each.text)
        if (term := rehearsal.value(each.text)) and not term.axes
    }


class _Divisor:
    """A divisor that may be a positive power of two, examined at the end of `block`."""

    def __init__(self, block: Block, divisor: Value) -> None:
        self._block, self._kind = block, (kind := divisor.type)
        module, value = block.function.module, self.add(f"freeze {divisor}")
        self._mask = self.add(f"add {kind} {value}, -1")
        bits = module.declare(f"llvm.ctpop.{kind}", kind, [kind])
        self._shift = self.add(f"call {kind} {bits.reference}({kind} {self._mask})")
        is_single = self.add(f"icmp eq {kind} {self.add(f'and {kind} {value}, {self._mask}')}, 0")
        self.is_power = self.add(f"and i1 {is_single}, {self.add(f'icmp sgt {kind} {value}, 0')}")

    def add(self, body: str) -> str:
        return self._block.append(f"{self._block.function.fresh_name('power')} = {body}").value.text

    def replace(self, division: Instruction) -> None:
        kind, dividend = self._kind, division.operands[0].text

        def add(opcode: str, left: str, right: str) -> str:
            name = self._block.function.fresh_name("power")
            return division.insert_before(f"{name} = {opcode} {kind} {left}, {right}").value.text

        if division.opcode[0] == "u":
            opcode, operand = (
                ("lshr", self._shift) if division.opcode == "udiv" else ("and", self._mask)
            )
            division.body = f"{opcode} {kind} {dividend}, {operand}"
            return
        # A signed quotient rounds towards zero.
        bias = add("and", add("ashr", dividend, str(int(kind.text[1:]) - 1)), self._mask)
        raised = add("add", dividend, bias)
        if division.opcode == "sdiv":
            division.body = f"ashr {kind} {raised}, {self._shift}"
        else:
            division.body = f"sub {kind} {add('and', raised, self._mask)}, {bias}"
