"""What the memory tools' reports say of a place in the code."""

from nvshim import Access, Function, Instruction, Value


def describe(instruction: Instruction, kernel: Function) -> dict[str, object]:
    frames = instruction.inlining or filter(None, [instruction.location])
    return {
        "kernel": kernel.name,
        "file": instruction.file,
        "line": instruction.line,
        "inlining": [frame[:3] for frame in frames if frame.is_user_code],
    }


def is_collective(instruction: Instruction) -> bool:
    """Whether a warp moves a matrix, of which each thread has no range of its own."""
    return any(
        "matrix" in name or "wmma" in name for name in (*instruction.ptx, instruction.callee or "")
    )


def split_address(function: Function, access: Access) -> tuple[Value, int]:
    """As a value and a constant number of bytes."""
    base, offset = access.base
    if base.type.kind != "pointer":
        return base, offset
    base, more = function.base_and_offset(base)
    return base, offset + more
