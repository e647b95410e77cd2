"""Under -ftz, flushes the operands of a float's comparison in a short arm of a branch.

    arm: fcmp olt %loaded, %x    =>    arm: fcmp olt (add.ftz %loaded, -0), %x

ptxas 13.0 may join the branch's test to the comparison, and then forgets that it flushes. nvcc's
builds meet this too, but have other branches.
"""

from collections.abc import Mapping

from nvshim.analysis.constants import LEAST_NORMAL
from nvshim.analysis.flow import Flow
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.transform import Context, transform

_LONGEST_ARM = 64  # instructions, with a wide margin: ptxas kept a branch around eight
_FLUSHED = ("fadd", "fsub", "fmul", "fdiv", "sitofp", "uitofp")


@transform("flush-guarded-tests", required=True)
def flush_guarded_tests(function: Function, context: Context) -> None:
    if context.options.debug or "denormal-fp-math-f32" not in function.attributes:
        return
    if not (tests := list(filter(_tells_denormals_from_zero, function.find("fcmp")))):
        return
    flow, definitions = function.get(Flow), function.definitions()
    arms = {
        block
        for block in {each.block for each in tests}
        if flow.ways_in[block.label] == 1 and len(block.instructions) <= _LONGEST_ARM
    }
    for test in (each for each in tests if each.block in arms):
        for at, value in enumerate(test.operands):
            if _may_be_denormal(value, definitions):
                context.fired(test, "an operand is flushed before it is compared")
                sum_ = "llvm.nvvm.add.rn.ftz.f", "float", value, value.named("-0.0")
                test.set_operand(at, Builder(test, "flushed").call(*sum_))


def _tells_denormals_from_zero(test: Instruction) -> bool:
    is_float = test.operands[0].type.text == "float" and test.predicate not in ("ord", "uno")
    return is_float and all(abs(each.real or 0) < LEAST_NORMAL for each in test.operands)


def _may_be_denormal(value: Value, definitions: Mapping[str, Instruction]) -> bool:
    source = definitions.get(value.text)
    return value.is_local and not (source and source.opcode in _FLUSHED)
