"""Rewrites nvcc's inline PTX statements into ones that mean the same to clang."""

import re

from nvshim.errors import Unsupported
from nvshim.frontend.source.reader import LITERAL

# cicc prints a long string as several adjacent ones.
_STRING = r'"((?:[^"\\\n]|\\.|"\s*")*)"'
_JOINT = re.compile(r'(\\.)|"\s*"')
_START = re.compile(rf"__asm( volatile)?\({_STRING}|{LITERAL}")
_TOKEN = re.compile(rf"{LITERAL}|[():,]")
_PERCENT = re.compile(r"%(\d+|%|(?=[=\[])|)")

# Instructions whose results depend on their operands alone, so that two alike may merge.
_PURE = frozenset(
    """
    abs add and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma fns
    isspacep lg2 lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp
    set setp shf shl shr sin slct sqrt sub szext tanh testp xor mma vabsdiff vabsdiff2 vabsdiff4
    vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl
    vshr vsub vsub2 vsub4
    """.split()  # noqa: SIM905
)
_OPCODE = re.compile(r"(?:^|[;{}])\s*(?:@!?\S+\s+)?([a-z]\w*)(?=[.\s;])")
_CHANGING_STATE = re.compile(r"%(?:clock|globaltimer|pm\d|smid|warpid)|\.cc\b")
_BRACED_OPERANDS = re.compile(r"\{[^{};]*\}")


def repair_inline_ptx(text: str) -> str:
    pieces, done = [], 0
    for match in _START.finditer(text):
        if match[2] is None or match.start() < done:
            continue
        sections, end = _operands(text, match.end())
        pieces += [
            text[done : match.start()],
            _statement(_JOINT.sub(r"\1", match[2]), bool(match[1]), sections),
        ]
        done = end
    return "".join([*pieces, text[done:]])


def _operands(text: str, position: int) -> tuple[list[list[str]], int]:
    """The outputs, inputs and clobbers after a template, and the end of the statement."""
    sections: list[list[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text, position):
        if depth == 0 and token[0] in (":", ",", ")"):
            if operand := text[position : token.start()].strip(" "):
                sections[-1].append(operand)
            position = token.end()
            if token[0] == ")":
                return sections, position
            if token[0] == ":":
                sections.append([])
        else:
            depth += (token[0] == "(") - (token[0] == ")")
    raise Unsupported("the lowered C has an unfinished asm statement")


def _statement(template: str, is_volatile: bool, sections: list[list[str]]) -> str:
    if not sections:
        return f'__asm volatile("{template.replace("%%", "%")}")'
    outputs, inputs, clobbers = (*sections, [], [])[:3]
    inputs = [repair_inline_ptx(operand) for operand in inputs]
    # A "C" operand is a constant string that nvcc pastes into the template.
    pasted = {
        index: _pasted_text(operand)
        for index, operand in enumerate(inputs, len(outputs))
        if operand.startswith('"C"')
    }
    inputs = ['"n" (0)' if operand.startswith('"C"') else operand for operand in inputs]

    def percent(match: re.Match[str]) -> str:
        if match[1].isdigit():
            return pasted.get(int(match[1]), match[0])
        return "%" if template.startswith(("%=", "%["), match.start()) else "%%"

    template = _PERCENT.sub(percent, template)
    keyword = "__asm" if not is_volatile and _is_pure(template) else "__asm volatile"
    operands = " : ".join(", ".join(section) for section in (outputs, inputs, clobbers))
    return f'{keyword}("{template}" : {operands})'


def _pasted_text(operand: str) -> str:
    literal = re.fullmatch(rf'"C" [^"]*?\)?{_STRING}\)*', operand)
    if not literal:
        raise Unsupported('the text of a "C" operand of inline PTX is not in the lowered C')
    return _JOINT.sub(r"\1", literal[1]).partition("\\000")[0].replace("%", "%%")


def _is_pure(template: str) -> bool:
    """nvcc keeps two like statements that touch memory or a clock; LLVM would merge them."""
    text = re.sub(r"//.*?(?=\\n|$)|\\[ntr]", " ", template)
    opcodes = _OPCODE.findall(_BRACED_OPERANDS.sub("", text))
    return _PURE.issuperset(opcodes) and not _CHANGING_STATE.search(text) and "[" not in text
