"""Takes the front end's guards against undefined behaviour out again, once LLVM is done."""

from nvshim.analysis.effects import DIVISIONS
from nvshim.ir.builder import Builder
from nvshim.ir.model import Block, Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import opaque
from nvshim.transforms.utils.opaque import CONSTRAINTS, PURE


@transform("drop-fills", required=True)
def drop_fills(function: Function, context: Context) -> None:
    """Drops the fill of an unset local that stays in memory, which holds some value anyway."""
    for word in [each for each in opaque.find(function) if each.callee == opaque.UNSET]:
        bytes_ = [each for each in word.users if each.opcode == "trunc"]
        for fill in [each for byte in bytes_ for each in byte.users if each.calls("llvm.memset.")]:
            context.fired(fill, "an unset local is not filled")
            fill.erase()


@transform("fold-guards", required=True)
def fold_guards(function: Function, context: Context) -> None:
    """Folds the guards on shifts and divisors into the PTX instructions that they describe."""
    if not (calls := opaque.find(function)):
        return
    context.fired(function, "guards on shifts and divisors are folded")
    for call in calls:
        call.erase()
    function.substitute({call.name: "0" for call in calls})
    # The code generator's passes, too, would take a divisor for a value that is not zero.
    hidden: dict[tuple[Block, str], str] = {}  # a quotient and its remainder share their work
    for each in function.find(*DIVISIONS):
        divisor = each.operands[1]
        if divisor.integer or not (register := CONSTRAINTS.get(divisor.type.text)):
            continue
        if (key := (each.block, divisor.text)) not in hidden:
            hide = f'call {divisor.type} asm "", "={register},0"({divisor}) {PURE}'
            hidden[key] = Builder(each, "divisor")(hide)
        each.set_operand(1, divisor.named(hidden[key]))


@transform("fold-shift-clamps", required=True)
def fold_shift_clamps(function: Function, context: Context) -> None:
    """Lets `shr.s` clamp its count itself, which LLVM knows only of PTX's other shifts."""
    definitions = function.definitions() if function.calls("llvm.umin.i32") else {}
    for shift in function.find("ashr") if definitions else ():
        value, count = shift.operands
        clamp = definitions.get(count.text)
        if clamp and clamp.opcode == "zext":
            clamp = definitions.get(clamp.operands[0].text)
        if not clamp or clamp.callee != "llvm.umin.i32" or value.type.text not in ("i32", "i64"):
            continue
        if clamp.operands[1].integer == value.type.bits - 1:
            context.fired(shift, "the shift clamps its own count")
            register = CONSTRAINTS[value.type.text]
            ptx = f'"shr.s{value.type.bits} $0, $1, $2;", "={register},{register},r"'
            shift.body = f"call {value.type} asm {ptx}({value}, {clamp.operands[0].bare}) {PURE}"
