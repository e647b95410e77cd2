"""Rewrites nvcc's inline PTX statements into ones that mean the same to clang."""

import re
from string import digits

from nvshim.analysis.ptx_effects import effects_of
from nvshim.frontend.lowered_c.reader import LITERAL
from nvshim.support.errors import Unsupported

# cicc prints a long string as several adjacent ones.
_STRING = r'"((?:[^"\\\n]|\\.|"\s*")*)"'
_JOINT = re.compile(r'(\\.)|"\s*"')
_START = re.compile(rf"__asm( volatile)?\({_STRING}|{LITERAL}")
_TOKEN = re.compile(rf"{LITERAL}|[():,]")
_PERCENT = re.compile(r"%(\d+|%|(?=[=\[])|)")

_OPCODE = re.compile(r"(?:^|[;{}])\s*(?:@!?\S+\s+)?([a-z]\w*)(?=[.\s;])")
_DECLARATION = re.compile(r"\.reg\b((?:\s*\.\w+)+)([^;]*);")
_NAME = re.compile(r"(?<![\w.:%$])(?:%%|[A-Za-z_$])[\w$]*")
# Special registers that keep their value while a thread runs.
_FIXED_REGISTER = re.compile(
    r"%%(?:n?tid|n?ctaid|laneid|lanemask_\w+|nwarpid|nsmid|gridid|n?clusterid|cluster_\w+"
    r"|is_explicit_cluster|\w+_smem_size)|WARP_SZ|_"
)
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
    """Whether it reads and writes only its operands, so that LLVM may merge, move or drop it.

    nvcc keeps two like statements that touch memory or a clock. A name that the statement does
    not declare for itself is state too: a register or a predicate that another statement sets.
    """
    text = re.sub(r"//.*?(?=\\n|$)|\\[ntr]", " ", template)
    opcodes = _OPCODE.findall(_BRACED_OPERANDS.sub("", text))
    if not all(effects_of(each).is_pure for each in opcodes) or ".cc" in text or "[" in text:
        return False
    declarations = _DECLARATION.findall(text)
    if declarations and not text.lstrip().startswith("{"):
        return False  # later statements can use these
    own = {name for _, names in declarations for name in _NAME.findall(names)}
    others = set(_NAME.findall(text)) - own - set(opcodes)
    return all(_FIXED_REGISTER.fullmatch(name) or name.rstrip(digits) in own for name in others)
