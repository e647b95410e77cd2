"""memcheck's records, as errors."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nvshim.instrument.reports import stacks
from nvshim.instrument.reports.wording import VERBS, callers, plural, thread_of, where
from nvshim.instrument.results import Buffer, reading

_RECORDS = ("memcheck", "memcheck_locals")
BUFFERS = (*_RECORDS, "memcheck_allocation", "allocations_unknown")
_MEMORY = ("device", "managed", "pinned", "stream-ordered", "mapped", "pooled")
_IN_SHARED, _NO_BOUNDS = 2**32 - 1, 2**62 - 1


def errors(buffers: Sequence[Buffer]) -> list[dict[str, Any]]:
    """One for each line, kind and object."""
    found: dict[str, dict[str, Any]] = {}
    described = {}
    for each in (each for each in buffers if each.name == "memcheck_allocation"):
        with reading(each):
            described[each.path.parent, *each.description["record"]] = each
    for buffer in (each for each in buffers if each.name in _RECORDS):
        with reading(buffer, latest=2):
            for site, record in zip(buffer.description["sites"], _records(buffer), strict=True):
                if record[0]:
                    error = _error(site, record, buffer, described)
                    key = [error[part] for part in ("kernel", "inlining", "access", "error")]
                    key.append(error["object"] and error["object"]["name"])
                    if (first := found.setdefault(repr(key), error)) is not error:
                        first["events"] += error["events"]
    return sorted(found.values(), key=lambda each: (each["file"], each["line"]))


def _records(buffer: Buffer) -> Iterator[tuple[int, ...]]:
    data = buffer.path.read_bytes()
    if buffer.description["version"] == 1:
        yield from struct.iter_unpack("<3Qq8I", data)
        return
    for count, *facts in struct.iter_unpack("<Q" + "4s4x" * 11, data):
        *rest, thread = struct.unpack("<2Qq3I2HI", b"".join(facts))
        yield count, *rest, thread % 1024, thread // 1024 % 1024, thread // 1024**2


def _error(
    site: Mapping[str, Any],
    record: tuple[int, ...],
    buffer: Buffer,
    described: Mapping[Any, Buffer],
) -> dict[str, Any]:
    events, address, start, extent, size, generation, *place = record
    offset, length = (address - start + 2**63) % 2**64 - 2**63, extent if extent >= 0 else ~extent
    found: dict[str, Any] | None = {"name": None, "size": length, "made": [], "freed": []}
    assert found is not None
    is_freed = extent < 0
    if site["object"]:
        found["memory"], found["name"] = site["object"]
    elif known := described.get((buffer.path.parent, address, start, generation)):
        offset, length = offset + start - known.description["start"], known.description["size"]
        found["size"], is_freed = length, is_freed or known.description["freed"]
        both, written = stacks.read(known.path.read_bytes()), known.path.stat().st_mtime
        made, freed = ([*filter(None, [stacks.caller(each, written)])] for each in both)
        found |= {"memory": _MEMORY[known.description["kind"]], "made": made, "freed": freed}
    elif generation == _IN_SHARED:
        found["memory"] = "shared"
    elif start:
        calls = [site["malloc"]] if site["malloc"] else buffer.description["mallocs"]
        made = [{"function": "", "file": file, "line": line} for file, line in calls]
        found |= {"memory": "heap" if made else "device", "made": made}
    else:
        found = None
    if site["access"] == "free":
        kind = "double free" if extent < 0 else "invalid free"
    elif is_freed:
        kind = "use after free"
    elif extent == _NO_BOUNDS or 0 <= address - start <= extent - size:
        kind = "misaligned"
    else:
        kind = "out of bounds" if found else "null pointer"
    facts = {"error": kind, "size": size, "events": events, "device": buffer.device}
    facts |= {"block": place[:3], "thread": place[3:], "offset": offset, "object": found}
    facts["address"] = address if buffer.name == "memcheck" else None
    return {key: value for key, value in site.items() if key != "malloc"} | facts


def unchecked(buffers: Sequence[Buffer]) -> Iterator[str]:
    names = {each.name for each in buffers}
    if {"memcheck", "allocations_unknown"} <= names:
        yield (
            "memcheck: some launches were not held to the host's allocations, because CUPTI was"
            " missing or in use, or because other kernels were still running"
        )
    for buffer in (each for each in buffers if each.name in _RECORDS):
        with reading(buffer, latest=2):
            for file, line, why in buffer.description["skipped"]:
                yield f"memcheck: {where(file, line)}: {why}"


def heading(error: Mapping[str, Any]) -> str:
    if error["access"] == "free":
        return str(error["error"])
    return f"{error['error']}: {VERBS[error['access']]} of {plural(error['size'], 'byte')}"


def distance(error: Mapping[str, Any]) -> str:
    found, offset = error["object"], error["offset"]
    if not found:
        return f"at address {error['address']:#x}"
    size = plural(found["size"], "byte")
    what = f"{size} of {found['memory']} memory"
    if found["name"]:
        what = f"{found['name']}, {what}"
    if offset < 0:
        return f"{plural(-offset, 'byte')} before {what}"
    if offset == found["size"]:
        return f"just after the end of {what}"
    if offset > found["size"]:
        return f"{plural(offset - found['size'], 'byte')} after the end of {what}"
    return f"at offset {offset:,} in {what}"


def text(error: Mapping[str, Any]) -> Iterator[str]:
    yield f"{where(error['file'], error['line'])}: {heading(error)}"
    yield from (f"  {each}" for each in callers(error))
    yield f"  in {error['kernel']}, {plural(error['events'], 'time')}, first by {thread_of(error)}"
    yield f"  {distance(error)}"
    for verb, key in (("allocated", "made"), ("freed", "freed")):
        if places := [_caller(each) for each in (error["object"] or {}).get(key, ())]:
            yield f"  {verb} {' or '.join(places)}"


def _caller(frame: Mapping[str, Any]) -> str:
    if frame["line"]:
        return f"at {where(frame['file'], frame['line'])}"
    return f"in {frame['function']} of {Path(frame['file']).name}"
