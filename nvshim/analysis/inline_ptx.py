"""The statements of an inline PTX template, as LLVM spells it. `$1` becomes `%operand1`."""

import re
from collections.abc import Iterator
from functools import cache

from nvshim.formats.ptx import PtxError, statements
from nvshim.formats.ptx.tokens import without_comments
from nvshim.ir.model import Function

# Instructions whose results depend on their operands alone.
ARITHMETIC = frozenset(
    """
    abs add and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma fns
    isspacep lg2 lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp
    set setp shf shl shr sin slct sqrt sub szext tanh testp xor mma vabsdiff vabsdiff2 vabsdiff4
    vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl
    vshr vsub vsub2 vsub4
    """.split()  # noqa: SIM905
)
_PLACEHOLDER = re.compile(r"\$\$|\$\{:uid\}|\$\{(\d+)(?::\w+)?\}|\$(\d+)|\$([()|])")


@cache
def parse(template: str) -> tuple[statements.Instruction | statements.Label, ...] | None:
    def unescape(match: re.Match[str]) -> str:
        if match[1] or match[2]:
            return f"%operand{match[1] or match[2]}"
        return {"$$": "$", "$(": "{", "$)": "}", "$|": "|"}.get(match[0], "0")

    try:
        text = without_comments(_PLACEHOLDER.sub(unescape, template), "inline PTX")
        return tuple(_flatten(statements.parse_body(text)))
    except PtxError:  # such as a brace that another asm statement closes
        return None


def _flatten(scope: statements.Scope) -> Iterator[statements.Instruction | statements.Label]:
    for statement in scope.statements:
        if isinstance(statement, statements.Scope):
            yield from _flatten(statement)
        elif isinstance(statement, statements.Instruction | statements.Label):
            yield statement


@cache
def opcodes(template: str) -> tuple[str, ...]:
    parsed = parse(template) or ()
    return tuple(item.opcode for item in parsed if isinstance(item, statements.Instruction))


def has_opcode(function: Function, part: str) -> bool:
    """Whether the function's inline PTX has an instruction with this in its opcode."""
    templates = {each.assembly.template for each in function.assembly() if each.assembly}
    return any(part in each for text in templates if part in text for each in opcodes(text))
