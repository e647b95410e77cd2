"""Copies and fills of a known size, as the widest accesses that their alignment allows.

LLVM would split a 16-byte struct in two, and move anything from 128 bytes up a byte at a time.
"""

import re

from nvshim.ir.model import Function, Instruction, Value

_INTRINSIC = re.compile(r"llvm\.(memcpy|memmove|memset)\.p")
_ALIGNMENT = re.compile(r"\balign (\d+)")
_TYPES = {16: "<4 x i32>", 8: "i64", 4: "i32", 2: "i16", 1: "i8"}
_FRAGMENT = re.compile(r"\.sroa\.\d+ = alloca [\[{]")
_SMALL_STRUCT = 32  # bytes
_MOST_INLINE = 32  # accesses; more become a loop

_LOOP = """define internal void @{name}({to} %to, {source} %source, i64 %size) alwaysinline {{
entry:
  br label %loop
loop:
  %offset = phi i64 [ 0, %entry ], [ %next, %loop ]
  {move}
  %next = add nuw i64 %offset, {width}
  %more = icmp ult i64 %next, %size
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"""


def expand(function: Function) -> bool:
    """Returns whether it found any. Loops are left as calls of `alwaysinline` functions."""
    if "@llvm.mem" not in (function.body or ""):
        return False
    calls = [each for each in function.instructions() if _is_expandable(each)]
    for call in calls:
        _expand(call)
    return bool(calls)


def expand_fragments(function: Function) -> bool:
    """Expands the copies through which a struct's unnamed remainder would stay in memory."""
    if not _FRAGMENT.search(function.body or ""):
        return False
    calls = [
        each
        for each in function.instructions()
        if ".sroa." in each.text
        and _is_expandable(each)
        and (each.operands[2].integer or 0) <= _SMALL_STRUCT
    ]
    for call in calls:
        _expand(call)
    return bool(calls)


def _is_expandable(call: Instruction) -> bool:
    if "@llvm.mem" not in call.text or not _INTRINSIC.match(call.callee or ""):
        return False
    to, source, size, is_volatile = call.operands
    if "@llvm.memmove" in call.text and (size.integer or 0) > _MOST_INLINE * _width(to, source):
        return False  # a loop would have to choose its direction
    is_known = source.type.kind == "pointer" or source.integer == 0
    return is_known and bool(size.integer) and is_volatile.text == "false"


def _expand(call: Instruction) -> None:
    function = call.block.function
    to, source, length, _ = call.operands
    size = length.integer or 0
    width = _width(to, source)
    to, source = Value(to.type, to.text), Value(source.type, source.text)
    loads, stores, offset = [], [], 0
    if size // width > _MOST_INLINE:
        offset = size - size % width
        loads.append(
            f"call void @{_loop(function, to, source, width)}({to}, {source}, i64 {offset})"
        )
    while offset < size:
        while offset + width > size:
            width //= 2
        load, store = _move(function.fresh_name("piece"), to, source, str(offset), width)
        loads += load
        stores += store
        offset += width
    # All the loads come first: they then overlap, and `memmove` stays right.
    for text in (*loads, *stores):
        call.insert_before(text).attach("dbg", call.metadata.get("dbg"))
    call.erase()


def _width(*operands: Value) -> int:
    return min(16, *(_alignment(each) for each in operands if each.type.kind == "pointer"))


def _alignment(pointer: Value) -> int:
    match = _ALIGNMENT.search(pointer.attributes)
    return int(match[1]) if match else 1


def _move(
    name: str, to: Value, source: Value, offset: str, width: int
) -> tuple[list[str], list[str]]:
    """The instructions that load one piece, and those that store it."""
    kind, loads = _TYPES[width], []
    if source.type.kind == "pointer":
        loads = [
            f"{name}.from = getelementptr i8, {source}, i64 {offset}",
            f"{name} = load {kind}, {source.type} {name}.from, align {width}",
        ]
    value = name if loads else "zeroinitializer"
    return loads, [
        f"{name}.to = getelementptr i8, {to}, i64 {offset}",
        f"store {kind} {value}, {to.type} {name}.to, align {width}",
    ]


def _loop(function: Function, to: Value, source: Value, width: int) -> str:
    name = re.sub(r"\W", "", f"nvshim_move_{to.type}_{source.type}_{width}")
    parameters = Value(to.type, "%to"), Value(source.type, "%source")
    loads, stores = _move("%piece", *parameters, "%offset", width)
    move = "\n  ".join([*loads, *stores])
    function.module.add(
        _LOOP.format(name=name, to=to.type, source=source.type, move=move, width=width)
    )
    return name
