"""What all of a kernel's launches of one shape had in common, which a second body may rely on."""

from collections.abc import Iterator
from itertools import accumulate

from nvshim.ir import syntax
from nvshim.ir.model import Function, Module, Type, parse_type
from nvshim.replay.launch import Launch, Shape

_MOST_FIELDS = 24
_ALIGNMENT = 16

Facts = tuple[tuple[str, int], ...]


def of_shape(launch: Launch) -> Facts:
    names = (f"{part}.{axis}" for part in ("grid", "block") for axis in "xyz")
    return tuple(zip(names, launch.sizes, strict=True))


def of_arguments(
    kernel: Function, launch: Launch, shapes: list[Shape]
) -> Iterator[tuple[str, int]]:
    """`shapes` are from each process of an earlier run."""
    now, varied = b"".join(launch.arguments), 0
    for each in shapes:
        if len(each.arguments) == len(now):
            varied |= _number(each.varied) | _number(each.arguments) ^ _number(now)
    starts = accumulate(map(len, launch.arguments), initial=0)
    for index, (parameter, start) in enumerate(zip(kernel.parameters, starts, strict=False)):
        value, changes = _number(launch.arguments[index]), varied >> 8 * start
        if by_value := parameter.attributes.get("byval"):
            for offset, bits in list(_integers(kernel.module, parse_type(by_value), 0))[
                :_MOST_FIELDS
            ]:
                if not (changes >> 8 * offset) % 2**bits and _is_small(
                    field := (value >> 8 * offset) % 2**bits, bits
                ):
                    yield f"argument{index}+{offset}:{bits}", field
        elif parameter.type.kind == "pointer" and value and not (value | changes) % _ALIGNMENT:
            yield f"alignment{index}", _ALIGNMENT
        elif (bits := parameter.type.bits) <= 64 and parameter.type.kind == "integer":
            is_steady = not changes % 2**bits and _is_small(value, bits)
            yield from [(f"argument{index}", value % 2**bits)] * is_steady


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _is_small(value: int, bits: int) -> bool:
    """A larger one is an address or a handle, and differs in the next run."""
    return bits < 64 or not 2**32 <= value < 2**64 - 2**32


def _integers(module: Module, type_: Type, start: int) -> Iterator[tuple[int, int]]:
    """Each one's offset and bits. Arrays of bytes are padding."""
    body = module.types.resolve(type_)
    if body.kind == "integer" and body.bits in (8, 16, 32, 64):
        yield start, body.bits
    elif body.kind == "struct" and not syntax.unquote(type_.text[1:]).endswith(".object"):
        for member, offset in zip(body.members, module.types.layout(type_).offsets, strict=True):
            yield from _integers(module, member, start + offset)
    elif body.kind == "array" and body.members[0].text != "i8" and body.count <= _MOST_FIELDS:
        for at in range(body.count):
            yield from _integers(
                module, body.members[0], start + at * module.types.layout(body.members[0]).size
            )
