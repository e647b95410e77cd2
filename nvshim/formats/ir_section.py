"""The `.nvshim_ir` section: each unit's bitcode, kept beside the fatbin that it was compiled to.

Linkers join sections of one name, so every record stands alone. docs/formats.md has the layout.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from struct import Struct
from typing import Any

from nvshim.config.unit import CodeOptions
from nvshim.formats import compression
from nvshim.formats.binary import Bytes, FormatError, padded, piece, unpack

NAME = ".nvshim_ir"
VERSION = 2
_MAGIC = b"NVSHIMIR"
_HEADER = Struct("<8sIIQQ")  # magic, version, CRC-32 of the rest, sizes of description and bitcode
_ZSTD_LEVEL = 3


@dataclass(frozen=True)
class Origin:
    """What `nvshim check` and `nvshim tune` need of a unit."""

    module_id: str
    reference: str  # nvcc's PTX
    ptx: str  # nvshim's
    ir: str  # the front end's, before any pass
    settings: dict[str, Any]
    facts: list[bool]  # on the host code: first, whether it launches cooperatively
    recipes: dict[str, Any]  # by symbol


@dataclass(frozen=True)
class UnitIr:
    """One unit's optimised IR for one architecture."""

    source: str  # the file's name, for messages
    options: CodeOptions
    frontend: str  # "source" or "ptx"
    link_time: bool  # compiled with -dlto
    bitcode: bytes
    # For a device link, which is held to what nvcc's would give.
    nvcc_ir: bytes = b""  # NVIDIA's LTO-IR
    cooperative: bool = False  # the unit's host code makes cooperative launches
    changed: bool = False  # by a pass or an edit
    disabled: tuple[tuple[str, str], ...] = ()  # as in its settings, which the link takes over
    levels: tuple[tuple[int, str], ...] = ()
    packed_origin: bytes = b""  # which version 1 lacks

    @cached_property
    def origin(self) -> Origin:
        size, packed = int.from_bytes(self.packed_origin[:8], "little"), self.packed_origin[8:]
        return Origin(**json.loads(compression.expand_zstd(packed, size)))


def pack_origin(text: bytes) -> bytes:
    return len(text).to_bytes(8, "little") + compression.compress_zstd(text, _ZSTD_LEVEL)


def fingerprint(fatbin: Bytes) -> str:
    return hashlib.sha256(fatbin).hexdigest()


def record(ir: UnitIr, fatbin: Bytes) -> bytes:
    fields = {
        "fatbin": fingerprint(fatbin),
        "source": ir.source,
        "options": asdict(ir.options),
        "frontend": ir.frontend,
        "link_time": ir.link_time,
        "size": len(ir.bitcode),
        "origin": len(ir.packed_origin),
    }
    if ir.link_time:
        nvcc_ir = base64.b64encode(ir.nvcc_ir).decode()
        fields |= {"nvcc_ir": nvcc_ir, "cooperative": ir.cooperative, "changed": ir.changed}
        fields |= {"disabled": ir.disabled, "levels": ir.levels}
    description = json.dumps(fields).encode()
    packed = compression.compress_zstd(ir.bitcode, _ZSTD_LEVEL) + ir.packed_origin
    body = description + packed
    return padded(
        _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body), len(description), len(packed)) + body
    )


def read(section: Bytes) -> Iterator[tuple[str, UnitIr]]:
    """Each record's IR, with the fingerprint of its fatbin."""
    offset = 0
    while offset < len(section):
        magic, version, checksum, description_size, packed_size = unpack(
            _HEADER, section, offset, "embedded IR"
        )
        if magic != _MAGIC:
            raise FormatError("corrupt embedded IR: wrong header")
        if not 0 < version <= VERSION:
            raise FormatError(
                f"its embedded IR has format version {version}, and this nvshim reads up to"
                f" {VERSION}: upgrade nvshim, or compile it again"
            )
        body = piece(section, offset + _HEADER.size, description_size + packed_size, "embedded IR")
        if zlib.crc32(body) != checksum:
            raise FormatError("corrupt embedded IR: wrong checksum")
        try:
            yield _decode(json.loads(bytes(body[:description_size])), body[description_size:])
        except (ValueError, KeyError, TypeError) as error:
            raise FormatError(f"corrupt embedded IR: wrong description ({error})") from None
        offset += _HEADER.size + len(body) + -len(body) % 8


def _decode(fields: dict[str, Any], packed: Bytes) -> tuple[str, UnitIr]:
    options: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in fields["options"].items()
    }
    end = len(packed) - fields.get("origin", 0)
    bitcode = compression.expand_zstd(packed[:end], fields["size"])
    return fields["fatbin"], UnitIr(
        fields["source"],
        CodeOptions(**options),
        fields["frontend"],
        fields["link_time"],
        bitcode,
        base64.b64decode(fields.get("nvcc_ir", "")),
        fields.get("cooperative", False),
        fields.get("changed", False),
        tuple(map(tuple, fields.get("disabled", ()))),
        tuple(map(tuple, fields.get("levels", ()))),
        bytes(packed[end:]),
    )
