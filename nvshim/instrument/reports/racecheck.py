"""racecheck's records, as races."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nvshim.instrument.reports.wording import VERBS, callers, plural, thread_of, where
from nvshim.instrument.results import Buffer, reading

_HEAD, _PAIR = struct.Struct("<4Q"), struct.Struct("<3Q8x4Q6I8x")
_UNKNOWN = {"kernel": "", "file": "", "line": 0, "inlining": [], "object": None}


def races(buffers: Sequence[Buffer]) -> list[dict[str, Any]]:
    """One for each pair of lines."""
    own = [each for each in buffers if each.name == "racecheck"]
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    everywhere: dict[str, Any] = {}
    for buffer in own:
        with reading(buffer):
            everywhere |= buffer.description["sites"]
    for buffer in own:
        with reading(buffer):
            sites = everywhere | buffer.description["sites"]
            for record in _PAIR.iter_unpack(buffer.path.read_bytes()[_HEAD.size :]):
                if record[0]:
                    race = _race(record, sites, buffer.device)
                    parts = ("kernel", "inlining")
                    key = sorted(repr([each[part] for part in parts]) for each in race["accesses"])
                    if (first := found.setdefault((race["memory"], *key), race)) is not race:
                        first["events"] += race["events"]
    return sorted(
        found.values(), key=lambda race: [(e["file"], e["line"]) for e in race["accesses"]]
    )


def _race(record: tuple[int, ...], sites: Mapping[str, Any], device: int) -> dict[str, Any]:
    _, events, address, *words = record
    accesses = []
    for key, how, is_write in ((*words[0:2], words[4]), (*words[2:4], words[5])):
        site = sites.get(
            str(how >> 42 & 0xFFFF), _UNKNOWN | {"access": "store" if is_write else "load"}
        )
        block, thread = _indices(key % 2**22, *words[6:8]), _indices(how >> 32 & 1023, *words[8:])
        accesses.append(
            {**site, "block": block, "thread": thread, "warp": (how >> 32 & 1023) // 32}
        )
    first, second = accesses
    between = "blocks" if first["block"] != second["block"] else "warps"
    return {
        "memory": "global" if address else "shared",
        "address": address or None,
        "object": first["object"] or second["object"],
        "between": "lanes" if between == "warps" and first["warp"] == second["warp"] else between,
        "events": events,
        "device": device,
        "accesses": accesses,
    }


def _indices(number: int, width: int, height: int) -> list[int]:
    return [number % width, number // width % height, number // width // height]


def unchecked(buffers: Sequence[Buffer]) -> list[str]:
    notes = set()
    for buffer in (each for each in buffers if each.name == "racecheck"):
        with reading(buffer):
            has_evicted, has_overflowed, is_full, bits = _HEAD.unpack_from(buffer.path.read_bytes())
            if has_evicted:
                notes.add(
                    f"the shadow, for {4 << bits:,} bytes, forgot some accesses before their launch"
                    " ended, so races far apart in time may be missed;"
                    " racecheck:shadow=MB enlarges it"
                )
            notes |= (
                {"nothing within a block is checked after its 262,143rd barrier"}
                if has_overflowed
                else set()
            )
            notes |= {"there were too many pairs of lines to list them all"} if is_full else set()
            notes |= {
                f"{where(file, line)}: {why}" for file, line, why in buffer.description["skipped"]
            }
    return [f"racecheck: {each}" for each in sorted(notes)]


def heading(race: Mapping[str, Any]) -> str:
    name = f" ({race['object']})" if race["object"] else ""
    return f"race between {race['between']} in {race['memory']} memory{name}"


def text(race: Mapping[str, Any]) -> Iterator[str]:
    last = race["accesses"][1]
    yield f"{where(last['file'], last['line'])}: {heading(race)}"
    yield f"  in {last['kernel']}, {plural(race['events'], 'time')}"
    for each in race["accesses"]:
        place = where(each["file"], each["line"])
        yield f"  {VERBS[each['access']]} at {place} by {thread_of(each)}"
        yield from (f"    {line}" for line in callers(each))
