"""Array indices that wrap, where LLVM works out one address from another as if they could not."""

from collections.abc import Iterable, Iterator, Mapping

from nvshim.backend.workarounds import disguises
from nvshim.ir.model import Function, Instruction
from nvshim.ir.types import I32
from nvshim.support.graph import reachable

_Definitions = Mapping[str, Instruction]
_EXTENSIONS = ("sext", "zext")
_SUMS = ("add", "sub", "or")
_MAY_WRAP = ("add", "sub", "mul", "shl", "trunc")
_FAR = 1 << 30  # bytes; twice this overflows an offset of 32 bits


def hide_narrow(function: Function) -> bool:
    """Indices of under 32 bits are hidden whole: even the distance of two may not fit the type."""
    if not any(1 < each.bits < 32 for each in function.types(*_EXTENSIONS)):
        return False
    definitions = function.definitions()
    narrow = [
        each
        for each in _terms(_indices(function), definitions)
        if each.opcode in _EXTENSIONS
        and each.operands[0].type.bits < 32
        and (each.opcode == "sext" or any(_terms([each.operands[0].text], definitions)))
    ]
    for extension in narrow:
        disguises.hide_operand(extension, 0)
    return bool(narrow)


def hide_wrapping(function: Function) -> bool:
    """For SLSR and SeparateConstOffsetFromGEP, which take `sext(a + b)` for `sext(a) + sext(b)`."""
    if I32 not in function.types("sext"):
        return False
    definitions = function.definitions()
    sources = {
        each.operands[0].text
        for each in _terms(_indices(function), definitions)
        if each.opcode == "sext" and each.operands[0].type == I32
    }
    # An index alone has no other to be taken from, but `inbounds` is read as "not negative".
    if len(sources) < 2 and not any("inbounds" in e.flags for e in function.find("getelementptr")):
        return False
    steps = list(_wrapping_steps(sources, definitions))
    for step in steps:
        disguises.hide_result(step)
    return bool(steps)


def hide_truncation(function: Function) -> bool:
    """For SeparateConstOffsetFromGEP, which moves a constant out of `ext(trunc(a + 3))`."""
    if not function.find("trunc"):
        return False
    definitions = function.definitions()
    extended = [
        each.operands[0].text
        for each in _terms(_indices(function), definitions)
        if each.opcode in _EXTENSIONS
    ]
    cuts = [
        each
        for each in _terms(extended, definitions)
        if each.opcode == "trunc" and _may_lose_constant(each, definitions)
    ]
    for cut in cuts:
        disguises.hide_operand(cut, 0)
    return bool(cuts)


def _may_lose_constant(cut: Instruction, definitions: _Definitions) -> bool:
    source = definitions.get(cut.operands[0].text)
    if not source or source.opcode not in (*_SUMS, *_EXTENSIONS, "trunc"):
        return False
    # As in an unrolled loop: the terms are no greater than their sum, which fits.
    is_unsigned_sum = source.opcode == "or" or "nuw" in source.flags
    return not (is_unsigned_sum and {"nuw", "nsw"} <= set(cut.flags))


def hide_false_neighbours(function: Function) -> bool:
    """For LoadStoreVectorizer, which finds the distance of two accesses in their index's width."""
    if I32 not in function.types(*_EXTENSIONS):
        return False
    definitions = function.definitions()
    suspects = []
    steps: dict[tuple[str, str], list[tuple[Instruction, bool]]] = {}
    for address in function.find("getelementptr"):
        extension = definitions.get(address.operands[-1].text)
        if (
            not extension
            or extension.opcode not in _EXTENSIONS
            or extension.operands[0].type != I32
        ):
            continue
        index = definitions.get(extension.operands[0].text)
        if index and _is_far_step(index, address):
            suspects.append(extension)
        elif index and index.opcode == "add" and index.operands[1].integer is not None:
            is_exact = f"n{'s' if extension.opcode == 'sext' else 'u'}w" in index.flags
            key = extension.opcode, index.operands[0].text
            steps.setdefault(key, []).append((extension, is_exact))
    for siblings in steps.values():  # one that cannot wrap is taken as proof for the others
        if any(is_exact for _, is_exact in siblings):
            suspects += [extension for extension, is_exact in siblings if not is_exact]
    for extension in dict.fromkeys(suspects):
        disguises.hide_operand(extension, 0)
    return bool(suspects)


def _is_far_step(index: Instruction, address: Instruction) -> bool:
    if index.opcode not in (*_SUMS, "xor"):
        return False
    stride = address.module.types.layout(address.named_type).size  # or more
    return abs(index.operands[1].integer or 0) * stride >= _FAR


def _indices(function: Function) -> list[str]:
    return [index.text for each in function.find("getelementptr") for index in each.operands[1:]]


def _terms(names: Iterable[str], definitions: _Definitions) -> list[Instruction]:
    """The sums and casts that make up these values."""
    return _reach(names, definitions, (*_SUMS, *_EXTENSIONS, "trunc"))


def _wrapping_steps(names: Iterable[str], definitions: _Definitions) -> Iterator[Instruction]:
    """Those that these values come from by exact arithmetic alone."""
    opcodes = (*_MAY_WRAP, "or", "xor", "phi")
    return filter(_may_wrap, _reach(names, definitions, opcodes, past_wrapping=False))


def _may_wrap(step: Instruction) -> bool:
    if step.opcode == "phi":
        return False
    # Flipping the sign bit counts as adding it, and the least integer has no negation.
    if step.opcode in ("add", "sub", "xor") and step.operands[1].integer == -(1 << 31):
        return True
    return step.opcode in _MAY_WRAP and "nsw" not in step.flags


def _reach(
    names: Iterable[str],
    definitions: _Definitions,
    opcodes: tuple[str, ...],
    past_wrapping: bool = True,
) -> list[Instruction]:
    def steps(names: Iterable[str]) -> Iterator[Instruction]:
        found = filter(None, map(definitions.get, names))
        return (each for each in found if each.opcode in opcodes and each.type.kind == "integer")

    def sources(step: Instruction) -> Iterable[Instruction]:
        return steps(e.text for e in step.operands) if past_wrapping or not _may_wrap(step) else ()

    return reachable(steps(sorted(names)), sources)
