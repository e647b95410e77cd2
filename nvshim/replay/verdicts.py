"""Judges a body's result against nvcc's."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from nvshim.replay.driver import DriverError
from nvshim.replay.launch import Place
from nvshim.replay.snapshot import Buffer, Difference
from nvshim.replay.stage import Body
from nvshim.replay.stores import Format
from nvshim.replay.trial import Trial
from nvshim.replay.units import NotReplayed
from nvshim.support.demangle import demangle

_MOST_RERUNS = 8  # a rare race may hide in a few
_LUCK = 16  # times as many bytes as differ between runs of nvcc's
# The size, the code for `struct`, and the error that helpers.cu takes for 1.
_FORMATS = {
    Format.HALF: (2, "<e", 0.031),
    Format.BFLOAT: (2, "<f", 0.088),
    Format.FLOAT: (4, "<f", 3.5e-4),
    Format.DOUBLE: (8, "<d", 1.5e-8),
}


class Kind(IntEnum):
    IDENTICAL = 0
    WITHIN_ROUNDING = 1
    VARIES = 2
    DIFFERENT = 3

    def __str__(self) -> str:
        return ("identical", "within rounding", "varies under nvcc too", "different")[self]


@dataclass(frozen=True)
class Mismatch:
    argument: int | None  # counted from 1
    where: str
    offset: int
    bytes: int  # that differ in all
    value: str
    expected: str


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    error: float = 0.0  # the largest, relative to the numbers around it
    mismatch: Mismatch | None = None


def judge(trial: Trial, body: Body) -> Verdict:
    found = trial.differences(body)
    if not found:
        return Verdict(Kind.IDENTICAL)
    mismatches = {buffer: describe(trial, buffer, each) for buffer, each in found.items()}
    while True:
        kinds = {
            buffer: _kind(each, trial.variations.get(buffer)) for buffer, each in found.items()
        }
        needed = _MOST_RERUNS if Kind.DIFFERENT in kinds.values() else int(trial.stage.has_atomics)
        if trial.reruns >= needed or (trial.reruns > 1 and trial.reruns * trial.seconds > 1):
            break
        _rerun(trial)
    worst = max(found, key=lambda buffer: (kinds[buffer], found[buffer].error))
    errors = [each.error * _FORMATS[each.format][2] for each in found.values() if each.error <= 1]
    return Verdict(kinds[worst], max(errors, default=0), mismatches[worst])


def _rerun(trial: Trial) -> None:
    stage, trial.reruns = trial.stage, trial.reruns + 1
    with suppress(DriverError, NotReplayed):  # unoptimised, it may need too many registers
        body = stage.unoptimised if trial.reruns == 2 and stage.has_atomics else stage.nvccs
        for buffer, new in trial.differences(body).items():
            old = trial.variations.setdefault(buffer, new)
            old.bytes, old.error = max(old.bytes, new.bytes), max(old.error, new.error)


def _kind(own: Difference, theirs: Difference | None) -> Kind:
    if own.error <= 1:
        return Kind.VARIES if theirs else Kind.WITHIN_ROUNDING
    is_alike = theirs and _LUCK * theirs.error > 1 and own.bytes <= _LUCK * theirs.bytes + 64
    return Kind.VARIES if is_alike else Kind.DIFFERENT


def describe(trial: Trial, buffer: Buffer, difference: Difference) -> Mismatch:
    """While the body's result is in memory."""
    known = difference.format or next((f for f in _FORMATS if buffer.formats == f), Format(0))
    widths = trial.stage.stores.widths
    width = next((widths[each] for each in (*buffer.owners, None) if each in widths), 1)
    size, code, _ = _FORMATS.get(known, (width, "", 0))
    back = difference.address % size

    def shown(address: int) -> str:
        data = trial.stage.gpu.driver.read(address - back, size)
        if not known:
            return str(int.from_bytes(data, "little", signed=size > 1))
        (number,) = struct.unpack(code, data.rjust(struct.calcsize(code), bytes(1)))
        return f"{number:.{2 * size + 1}g}"

    places = (each.argument + 1 for each in buffer.owners if isinstance(each, Place))
    where = " and ".join(_owners(trial, buffer)) or f"the allocation at {buffer.address:#x}"
    offset = difference.address - back - buffer.address
    values = shown(difference.address), shown(difference.expected)
    return Mismatch(next(places, None), where, offset, difference.bytes, *values)


def _owners(trial: Trial, buffer: Buffer) -> Iterator[str]:
    for each in buffer.owners:
        if isinstance(each, str):
            yield f"the variable {demangle(each)}"
        else:
            name = trial.stage.stores.names[each.argument]
            own = f"argument {each.argument + 1}" + f" ({name})" * name.isidentifier()
            is_whole = len(trial.launch.arguments[each.argument]) == 8
            yield own if is_whole else f"the pointer at byte {each.offset} of {own}"
