"""Expands copies and fills of a known size into the widest accesses that alignment allows.

    memcpy(align 16 %to, align 16 %from, 32)    =>    two loads and two stores of <4 x i32>

LLVM would split a 16-byte struct in two, and move anything from 128 bytes up a byte at a time.
Long copies become calls of `alwaysinline` loops.

Legal because the same bytes are read and written, at the same place. All the loads come first, so
`memmove` stays right; a volatile copy is left alone.
"""

from nvshim.analysis.affine import WIDEST
from nvshim.analysis.effects import COPIES
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.transform import Context, transform

_TYPES = {16: "<4 x i32>", 8: "i64", 4: "i32", 2: "i16", 1: "i8"}
_MOST_INLINE = 32  # accesses, all in registers at once; more become a loop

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


@transform("expand-copies", at_any_size=True)
def expand_copies(function: Function, context: Context) -> None:
    for call in expandable(function):
        width = _width(*call.operands[:2])
        context.fired(call, f"{call.operands[2].text} bytes are moved {width} at a time")
        expand(call)


def expandable(function: Function) -> list[Instruction]:
    return list(filter(_is_expandable, function.calls(*COPIES)))


def _is_expandable(call: Instruction) -> bool:
    to, source, size, is_volatile = call.operands
    if call.calls("llvm.memmove") and (size.integer or 0) > _MOST_INLINE * _width(to, source):
        return False  # a loop would have to choose its direction
    is_known = source.type.kind == "pointer" or source.integer == 0
    return is_known and bool(size.integer) and is_volatile.text == "false"


def expand(call: Instruction) -> None:
    function = call.function
    to, source, length, _ = call.operands
    size = length.integer or 0
    width = _width(to, source)
    to, source = to.bare, source.bare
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
    for text in (*loads, *stores):
        Builder(call, "piece").add(text)
    call.erase()


def _width(*operands: Value) -> int:
    return min(WIDEST, *(each.alignment for each in operands if each.type.kind == "pointer"))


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
    name = "".join(filter(str.isalnum, f"{to.type}from{source.type}by{width}"))
    name = f"nvshim_move_{name}"
    parameters = Value(to.type, "%to"), Value(source.type, "%source")
    loads, stores = _move("%piece", *parameters, "%offset", width)
    move = "\n  ".join([*loads, *stores])
    function.module.add(
        _LOOP.format(name=name, to=to.type, source=source.type, move=move, width=width)
    )
    return name
