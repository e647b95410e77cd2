"""Guards against class layouts that the lowered C gets wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import PARENTHESES, Item, Kind, declared_name
from nvshim.support.demangle import demangle
from nvshim.support.errors import Unsupported

_PADDING = ("__nv_no_debug_dummy", "__dummy_empty")
_PACKED = re.compile(r"\}[^{};]*__packed__")
_PRAGMA_PACK = re.compile(r"pragma\s+pack")
_CLASS_HEAD = re.compile(
    rf"\b(?:struct|class|union)\s+(?>(?:#.*\s+|\[\[.*?\]\]\s*|\w+\s*{PARENTHESES}\s*)*)"
    r"(?:\w+::)*(\w+)"
)
_UNNAMED_BITS = re.compile(r"\b(?:char|short|int|long|signed|unsigned|__nv_bool) ?: [1-9]")
_DECLARATOR = re.compile(r"\b(\w+) \w+((?:\[\d*\])*)(?=;| __attribute__| =)")


def faults(items: list[Item], kept: list[Item], source: Preprocessed) -> Iterator[str]:
    records = [item for item in kept if item.is_record]
    yield from _packed_classes(kept)
    yield from _overlapping_members(items, records, source) if records else ()
    packed = [item for item in items if item.is_record and (item.pack or "__packed__" in item.text)]
    for base in flattened(packed, records):
        yield f"the lowered C merges the packed class {base.name[:80]} into another"
    for record in records:
        name, has_bits = record.name[:80], ": " in record.code
        if record.pack and _merged_members(record) and flattened(items, [record]):
            yield f"the lowered C merges another class into the packed {name}"
        # cicc takes the address of a merged class from its first member that is not padding.
        if any(word.endswith("__nv_no_debug_dummy0") for word in _merged_members(record)):
            yield f"the lowered C merges a class that starts with padding into {name}"
        if record.pack and "__aligned__" in record.code:
            yield f"{name} mixes #pragma pack with an alignment attribute"
        if has_bits and _PACKED.search(record.code) and _PRAGMA_PACK.search(source.text):
            yield f"the bit-fields of the packed {name} may be under a #pragma pack too"
        if has_bits and _UNNAMED_BITS.search(record.code) and not members(record):
            yield f"the class {name} has only unnamed bit-fields"


def members(record: Item) -> list[str]:
    """The names of the members that the source declares."""
    declarations = record.code.partition("{")[2].rpartition("}")[0].split(";")
    names = (declared_name(text.rpartition("{")[2]) for text in declarations)
    return [name for name in names if name and not name.startswith(_PADDING)]


def flattened(candidates: list[Item], records: list[Item]) -> list[Item]:
    """The candidates whose members may appear among those of one of the records.

    To reuse the tail padding of a base or a `[[no_unique_address]]` member, cicc prints its
    members in its place, as `__b_4Base_x` or `__member_x`, and none of its attributes.
    """
    merged = [name for record in records for name in _merged_members(record)] if candidates else []
    endings = {name[at + 1 :] for name in merged for at in range(2, len(name)) if name[at] == "_"}
    return [
        each
        for each in candidates
        if each.is_record and not endings.isdisjoint(each.words) and endings & {*members(each)}
    ]


def _merged_members(record: Item) -> list[str]:
    return [
        word for word in record.words if word.startswith("__") and not word.startswith(_PADDING)
    ]


def _packed_classes(kept: list[Item]) -> Iterator[str]:
    """`packed` spares a non-POD member, but is printed for the whole class."""
    classes = set[str]()
    for item in kept:
        has_class = not item.words.isdisjoint(classes) or "__b_" in item.code
        if item.is_record and has_class and _PACKED.search(item.code):
            yield f"the packed class {item.name[:80]} has a member or base of class type"
        if item.is_record or (item.kind is Kind.TYPEDEF and has_class and "*" not in item.code):
            classes.add(item.name)


def _overlapping_members(
    items: list[Item], records: list[Item], source: Preprocessed
) -> Iterator[str]:
    """cicc drops or misplaces a `[[no_unique_address]]` member, and leaves no sign of it."""
    text = source.text
    owners = set()
    for use in re.finditer(r"no_unique_address_*\s*[\],]", text):
        start, depth = use.start(), 1
        while depth and start > 0:
            opening = text.rfind("{", 0, start)
            depth += text.count("}", opening, start) - 1
            start = opening
        head = text[max(text.rfind(mark, 0, start) for mark in ";{}") + 1 : start]
        names = _CLASS_HEAD.findall(head)
        owners.add(names[-1] if names else "")
    suspects = [item for item in items if item.is_record and any(o in item.name for o in owners)]
    kept = {record.name for record in records} | {i.name for i in flattened(suspects, records)}
    for item in suspects:
        if item.name in kept and not owners.isdisjoint(("", _own_name(item.name))):
            yield f"{demangle(item.name)[:80]} has a [[no_unique_address]] member"


def _own_name(symbol: str) -> str:
    """`B` for the class `a::B<int>`."""
    name, count = demangle(symbol), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.rpartition("::")[2]


def with_sized_unions(kept: list[Item]) -> list[Item]:
    """Gives a union room for its arrays of an empty class, to which cicc allows one byte in all."""
    shapes: dict[str, str] = {}  # the dimensions of each empty class, or array of one
    result = []
    for item in kept:
        if item.is_record and item.code.partition("{")[2].startswith("}"):
            shapes[item.name] = ""
        elif item.kind in (Kind.TAG, Kind.TYPEDEF, Kind.VARIABLE) and shapes.keys() & item.words:
            for type_, dimensions in _DECLARATOR.findall(item.code):
                if type_ in shapes and item.kind is Kind.TYPEDEF:
                    shapes[item.name] = dimensions + shapes[type_]
                elif type_ in shapes and (dimensions + shapes[type_]).count("[") > 1:
                    # clang may fold an address in it before the stride of zero is repaired.
                    raise Unsupported(f"{item.name[:80]} holds rows of an empty class")
            if item.is_record and "union" in item.words:
                item = replace(item, text=_sized(item.text, shapes))
        result.append(item)
    return result


def _sized(record: str, shapes: dict[str, str]) -> str:
    pieces, done = [], 0
    open_unions: list[list[str] | None] = []  # the arrays in each; None for a struct
    for token in re.finditer(rf"(union[\w\s]*)?\{{|\}}|{_DECLARATOR.pattern}", record):
        if token[0].endswith("{"):
            open_unions.append([] if token[1] else None)
        elif token[0] == "}":
            for number, dimensions in enumerate(open_unions.pop() or ()):
                room = f"char __nvshim_room_{token.start()}_{number}{dimensions};"
                pieces += [record[done : token.start()], room]
                done = token.start()
        elif token[2] in shapes and (arrays := open_unions[-1]) is not None:
            arrays.append(token[3] + shapes[token[2]])
    return "".join([*pieces, record[done:]])
