"""What a pointer is made from."""

from collections.abc import Mapping

from nvshim.ir.model import Instruction

SIZES = {"i8": 1, "i16": 2, "half": 2, "bfloat": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
GLOBAL = "ptr addrspace(1)"
_POINTER_OPERANDS = {
    "getelementptr": slice(1),
    "addrspacecast": slice(1),
    "select": slice(1, None),
    "phi": slice(None),
}
_ADDRESS_OPERANDS = _POINTER_OPERANDS | dict.fromkeys(("inttoptr", "ptrtoint", "add"), slice(None))


def base_and_offset(pointer: str, definitions: Mapping[str, Instruction]) -> tuple[str, int]:
    """The pointer as another one plus a constant number of bytes."""
    offset = 0
    while (step := definitions.get(pointer)) and (bytes_ := _constant_step(step)) is not None:
        pointer, offset = step.operands[0].text, offset + bytes_
    return pointer, offset


def _constant_step(instruction: Instruction) -> int | None:
    if instruction.opcode != "getelementptr" or len(instruction.operands) != 2:
        return None
    size, count = SIZES.get(str(instruction.operation.named_type)), instruction.operands[1].integer
    return None if size is None or count is None else size * count


def origins(pointer: str, definitions: Mapping[str, Instruction]) -> set[str]:
    """The parameters, variables and loaded pointers that it may be derived from."""
    return _leaves(pointer, definitions, _POINTER_OPERANDS)


def arrays(pointer: str, definitions: Mapping[str, Instruction]) -> set[str]:
    """As `origins`, but also through the integers that lifted code has for addresses."""
    return {
        name
        for name in _leaves(pointer, definitions, _ADDRESS_OPERANDS)
        if (
            definitions[name].opcode in ("load", "call")
            if name in definitions
            else "%" in name or "@" in name
        )
    }


def _leaves(
    pointer: str, definitions: Mapping[str, Instruction], through: Mapping[str, slice]
) -> set[str]:
    found, seen, pending = set(), {pointer}, [pointer]
    while pending:
        step = definitions.get(name := pending.pop())
        if step and step.opcode in through:
            sources = {each.text for each in step.operands[through[step.opcode]]}
            pending += sources - seen
            seen |= sources
        else:
            found.add(name)
    return found
