"""Reads and writes `ar` archives in the GNU format, thin ones included."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from struct import Struct

from nvshim.formats.binary import Bytes, FormatError, piece, raw, text, unpack

MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER = Struct("16s32s10s2s")  # name; date, owner, group and mode; size; end
_END = b"`\n"
_LONG_NAMES = b"//"
_INDEXES = (b"/", b"/SYM64/")


@dataclass(frozen=True)
class Member:
    name: str
    data: Bytes | None  # None in a thin archive: the name is a path from the archive's folder


def is_archive(data: Bytes) -> bool:
    return bytes(data[: len(MAGIC)]) in (MAGIC, THIN_MAGIC)


def members(data: Bytes) -> Iterator[Member]:
    thin = data[: len(MAGIC)] == THIN_MAGIC
    offset, long_names = len(MAGIC), b""
    while offset < len(data):
        field, _, size, end = unpack(_HEADER, data, offset, "an archive member's header")
        if end != _END or not size.strip().isdigit():
            raise FormatError(f"corrupt archive: no member starts at byte {offset}")
        offset, field = offset + _HEADER.size, field.rstrip()
        special = field == _LONG_NAMES or field in _INDEXES
        name = text(field) if special else _name(field, long_names)
        content = None
        if special or not thin:
            content = piece(data, offset, int(size), f"member {name}")
            offset += len(content) + len(content) % 2
            if field == _LONG_NAMES:
                long_names = bytes(content)
        if not special:
            yield Member(name, content)


def _name(field: bytes, long_names: bytes) -> str:
    if not (field.startswith(b"/") and field[1:].isdigit()):
        return text(field.removesuffix(b"/"))
    start = int(field[1:])
    end = long_names.find(b"/\n", start)
    if end < 0:
        raise FormatError("corrupt archive: a member's name is out of bounds")
    return text(long_names[start:end])


def write(named_contents: Sequence[tuple[str, Bytes]]) -> bytes:
    """An archive with no symbol index, which nvlink does not read."""
    long_names, parts = bytearray(), []
    for name, content in named_contents:
        parts.append(_member(b"/%d" % len(long_names), content))
        long_names += raw(name) + b"/\n"
    return b"".join([MAGIC, _member(_LONG_NAMES, bytes(long_names)), *parts])


def _member(field: bytes, content: Bytes) -> bytes:
    stamp = b"%-12d%-6d%-6d%-8o" % (0, 0, 0, 0o644)
    header = _HEADER.pack(field.ljust(16), stamp, b"%-10d" % len(content), _END)
    return header + content + b"\n" * (len(content) % 2)
