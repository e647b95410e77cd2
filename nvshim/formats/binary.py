"""Bounds-checked access to binary data, shared by the readers of every format."""

from collections.abc import Iterator
from contextlib import contextmanager
from struct import Struct
from typing import Any

from nvshim.support.errors import NvshimError

Bytes = bytes | memoryview


class FormatError(NvshimError):
    """The bytes are not what they claim to be."""


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Puts the name of what is being read in front of any FormatError."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None


def piece(data: Bytes, offset: int, size: int, what: str) -> memoryview:
    if offset + size > len(data):
        raise FormatError(f"truncated or corrupt: {what} is out of bounds")
    return memoryview(data)[offset : offset + size]


def unpack(layout: Struct, data: Bytes, offset: int, what: str) -> tuple[Any, ...]:
    return layout.unpack(piece(data, offset, layout.size, what))


def text(data: Bytes) -> str:
    return str(data, "utf-8", "surrogateescape")


def raw(string: str) -> bytes:
    return string.encode("utf-8", "surrogateescape")


def c_string(table: bytes, offset: int, what: str) -> str:
    end = table.find(b"\0", offset)
    if end < 0:
        raise FormatError(f"truncated or corrupt: {what} is out of bounds")
    return text(table[offset:end])


def padded(data: Bytes, alignment: int = 8) -> bytes:
    return bytes(data) + bytes(-len(data) % alignment)
