"""The statements of an inline PTX template. Its operands are `%operand0` and so on."""

from collections.abc import Callable
from functools import cache

from nvshim.analysis.ptx_effects import Effects, effects_of
from nvshim.formats.ptx import PtxError, statements
from nvshim.formats.ptx.tokens import without_comments
from nvshim.ir.decode import expand_template
from nvshim.ir.model import Function, Instruction


@cache
def parse(template: str) -> tuple[statements.Instruction | statements.Label, ...] | None:
    try:
        text = without_comments(expand_template(template), "inline PTX")
        body = statements.parse_body(text).flattened()
    except PtxError:  # such as a brace that another asm statement closes
        return None
    return tuple(e for e in body if isinstance(e, statements.Instruction | statements.Label))


@cache
def opcodes(template: str) -> tuple[str, ...]:
    parsed = parse(template) or ()
    return tuple(item.opcode for item in parsed if isinstance(item, statements.Instruction))


def has_opcode(function: Function, part: str) -> bool:
    """Whether the function's inline PTX has an instruction with this in its opcode."""
    templates = {each.assembly.template for each in function.assembly() if each.assembly}
    return any(part in each for text in templates if part in text for each in opcodes(text))


def always(call: Instruction, holds: Callable[[Effects], bool]) -> bool:
    """Whether it is inline PTX that can be read, and this holds of each of its instructions."""
    if not (assembly := call.assembly) or parse(assembly.template) is None:
        return False
    return all(holds(effects_of(each)) for each in opcodes(assembly.template))
