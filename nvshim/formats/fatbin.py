"""The fatbin container: a header, then one entry for each PTX text or cubin."""

import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from struct import Struct
from typing import NamedTuple

from nvshim.formats import compression
from nvshim.formats.arch import Arch
from nvshim.formats.binary import Bytes, FormatError, padded, piece, raw, text, unpack
from nvshim.formats.elf import Elf
from nvshim.toolkit.architectures import architecture

MAGIC = b"\x50\xed\x55\xba"
_FILE_HEADER = Struct("<4sHHQ")  # magic, version, header size, size of the entries
_ENTRY_HEADER = Struct("<HHIQIIHHIIIQQQ")
_OPTIONS_RECORD = Struct("<II")  # offset and length
_FILE_VERSION, _ENTRY_VERSION = 1, 0x0101
_NOT_ZERO = re.compile(rb"[^\0]")
DEFAULT_LEVEL = 5

PTX, CUBIN, LTO_IR = 1, 2, 8
_KIND_NAMES = {PTX: "ptx", CUBIN: "cubin", LTO_IR: "lto-ir"}

_ALWAYS, _DEBUG, _LZ4, _ZSTD, _HAS_COMPAT = 0x11, 0x2, 0x2000, 0x8000, 1 << 24
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}


class Linkage(enum.Enum):
    PLAIN = enum.auto()
    RELOCATABLE = enum.auto()  # input to a device link
    LINKED = enum.auto()  # output of a device link

    @property
    def section(self) -> str:
        """Where a host object keeps such a fatbin."""
        return "__nv_relfatbin" if self is Linkage.RELOCATABLE else ".nv_fatbin"


class _EntryHeader(NamedTuple):
    kind: int
    version: int
    size: int
    payload_size: int
    compressed_size: int
    options_offset: int
    minor: int
    major: int
    sm: int
    identifier_offset: int
    identifier_size: int
    flags: int
    reserved: int
    expanded_size: int


@dataclass(frozen=True)
class Style:
    """How an entry is stored, apart from its code."""

    identifier: str = ""
    ptxas_options: str = ""
    debug: bool = False
    zstd_level: int | None = None


@dataclass(frozen=True)
class Entry:
    stored: memoryview  # the header and the payload
    header: _EntryHeader

    @property
    def kind(self) -> int:
        return self.header.kind

    @property
    def kind_name(self) -> str:
        return _KIND_NAMES.get(self.kind, f"kind-{self.kind}")

    @property
    def arch(self) -> Arch:
        suffixes = (suffix for suffix, flag in _SUFFIX_FLAGS.items() if self.header.flags & flag)
        return Arch.of(self.header.sm, next(suffixes, ""))

    @property
    def compressed(self) -> bool:
        return bool(self.header.flags & (_LZ4 | _ZSTD))

    @property
    def size(self) -> int:
        return self.header.expanded_size if self.compressed else self.header.payload_size

    @property
    def style(self) -> Style:
        header, options = self.header, ""
        if self.kind == PTX and header.options_offset:
            offset, size = unpack(_OPTIONS_RECORD, self.stored, header.options_offset, "options")
            options = text(piece(self.stored, offset, size, "options"))
        name = piece(self.stored, header.identifier_offset, header.identifier_size, "a name")
        level = DEFAULT_LEVEL if self.compressed else None
        return Style(text(name), options, bool(header.flags & _DEBUG), level)

    def suits(self, target: Arch) -> bool:
        return self.arch.runs_on(target) if self.kind == CUBIN else self.arch.compiles_for(target)

    def code(self) -> bytes:
        """The PTX text or the cubin."""
        header, payload = self.header, self.stored[self.header.size :]
        if self.compressed:
            expand = compression.expand_zstd if header.flags & _ZSTD else compression.expand_lz4
            packed = piece(payload, 0, header.compressed_size, "compressed code")
            payload = memoryview(expand(packed, header.expanded_size))
        return bytes(payload).rstrip(b"\0") if self.kind == PTX else bytes(payload)


@dataclass(frozen=True)
class Fatbin:
    stored: memoryview
    entries: tuple[Entry, ...]

    def best(self, kind: int, target: Arch) -> Entry | None:
        """The most capable entry of a kind that suits the target."""
        suitable = [entry for entry in self.entries if entry.kind == kind and entry.suits(target)]
        return max(suitable, key=lambda entry: entry.arch, default=None)


def is_fatbin(data: Bytes) -> bool:
    return data[: len(MAGIC)] == MAGIC


def read_all(data: Bytes) -> Iterator[Fatbin]:
    """The fatbins of a section. A linker puts them end to end, with zeros to align them."""
    offset = 0
    while start := _NOT_ZERO.search(data, offset):
        magic, version, header_size, size = unpack(_FILE_HEADER, data, start.start(), "a fatbin")
        if magic != MAGIC or header_size < _FILE_HEADER.size:
            raise FormatError("corrupt fatbin: wrong header")
        if version != _FILE_VERSION:
            raise FormatError(f"fatbin version {version} is unknown")
        stored = piece(data, start.start(), header_size + size, "a fatbin")
        yield Fatbin(stored, tuple(_entries(stored[header_size:])))
        offset = start.start() + len(stored)


def _entries(data: memoryview) -> Iterator[Entry]:
    while data:
        header = _EntryHeader(*unpack(_ENTRY_HEADER, data, 0, "a fatbin entry"))
        if header.size < _ENTRY_HEADER.size:
            raise FormatError("corrupt fatbin: wrong size of an entry's header")
        stored = piece(data, 0, header.size + header.payload_size, "a fatbin entry")
        yield Entry(stored, header)
        data = data[len(stored) :]


def write(entries: Sequence[Bytes]) -> bytes:
    """A fatbin of entries that `ptx_entry` or `cubin_entry` made, or that were read."""
    size = sum(len(entry) for entry in entries)
    return b"".join([_FILE_HEADER.pack(MAGIC, _FILE_VERSION, _FILE_HEADER.size, size), *entries])


def _ptx_version(ptx: bytes) -> tuple[int, int]:
    found = re.search(rb"^[ \t]*\.version\s+(\d{1,4})\.(\d{1,4})", ptx, re.MULTILINE)
    if found is None:
        raise FormatError("PTX without a .version")
    return int(found[1]), int(found[2])


# fatbinary drops comments and indentation, and keeps the first of several blanks.
_PTX_NOISE = re.compile(rb'("(?:[^"\\\n]|\\.)*")|(\n)[ \t]+|([ \t])[ \t]+|//.*|/\*(?s:.*?)\*/')


def ptx_entry(ptx: bytes, arch: Arch, style: Style) -> bytes:
    stripped = _PTX_NOISE.sub(rb"\1\2\3", ptx)
    options = raw(style.ptxas_options)
    record = (options + b"\0", len(options))
    return _entry(PTX, stripped + b"\0", _ptx_version(stripped), arch, 0, record, style)


def cubin_entry(cubin: bytes, arch: Arch, style: Style) -> bytes:
    file = Elf(cubin)
    version = (1, file.abi_version)
    if not architecture(arch.sm).has_families:
        return _entry(CUBIN, cubin, version, arch, 0, None, style)
    compat = file.contents_of(".nv.compat")
    return _entry(CUBIN, cubin, version, arch, _HAS_COMPAT, (b"\0" + compat, len(compat)), style)


def _entry(
    kind: int,
    code: bytes,
    version: tuple[int, int],
    arch: Arch,
    flags: int,
    options: tuple[bytes, int] | None,
    style: Style,
) -> bytes:
    identifier = raw(style.identifier)
    tail = padded(identifier + b"\0") if identifier else b""
    options_offset = _ENTRY_HEADER.size + len(tail) if options else 0
    if options:
        record = _OPTIONS_RECORD.pack(options_offset + _OPTIONS_RECORD.size, options[1])
        tail += record + padded(options[0])
    flags |= _ALWAYS | _SUFFIX_FLAGS.get(arch.suffix, 0) | (_DEBUG if style.debug else 0)
    packed = b"" if style.zstd_level is None else compression.compress_zstd(code, style.zstd_level)
    payload = padded(packed or code)
    header = _EntryHeader(
        kind=kind,
        version=_ENTRY_VERSION,
        size=_ENTRY_HEADER.size + len(tail),
        payload_size=len(payload),
        compressed_size=len(packed),
        options_offset=options_offset,
        minor=version[1],
        major=version[0],
        sm=arch.sm,
        identifier_offset=_ENTRY_HEADER.size if identifier else 0,
        identifier_size=len(identifier),
        flags=flags | (_ZSTD if packed else 0),
        reserved=0,
        expanded_size=len(code) if packed else 0,
    )
    return _ENTRY_HEADER.pack(*header) + tail + payload
