"""Finds 128-bit integers, which the lowered C prints as `long long`.

A second run of cicc with their signs swapped shows where they are. A member of a class gets its
type back; anywhere else the unit is refused.
"""

import re
from dataclasses import replace
from pathlib import Path

from nvshim.config.unit import CiccRun
from nvshim.formats import ptx
from nvshim.frontend.lowered_c import probe
from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import Item, Kind
from nvshim.support.demangle import demangle
from nvshim.support.errors import Unsupported

_REASON = "it uses 128-bit integers, which the lowered C prints as 64-bit"
# The type itself, and the libraries' names that lead to it.
_SPELLINGS = (
    "int128",
    "_TI__",
    "(TI)",
    "iota_view",
    "views::iota",
    "__make_nbit_",
    "__max_diff_type",
)
_SURVIVORS = ("__int128_t", "__uint128_t")
_MACHINE_MODE = re.compile(r"mode_*\s*\(\s*_*TI")
_WIDE_PTX = re.compile(r"mul\.hi\.[su]64|\.cc\.[su]64|\.b128|ti3\b")
# The preprocessor may put a line marker between the two words of the type.
_TYPE = re.compile(
    r"\b(?:(unsigned|signed)(\s+(?:#.*\s+)*))?__int128\b(?: +(unsigned|signed)\b)?"
    r"|\b__(u?)int128_t\b"
)
# Swapping moves columns, and the names of locals and of pack members hold theirs.
_COLUMN = re.compile(r"__(?:cuda_local_var|\d+)_\d+_\d+")


def restore_wide_integers(
    kept: list[Item], source: Preprocessed, reference: ptx.Module, cicc: CiccRun, scratch: Path
) -> list[Item]:
    if any(not item.words.isdisjoint(_SURVIVORS) for item in kept):
        raise Unsupported(_REASON)
    suspects = [item for item in kept if "long long" in item.code]
    if not suspects or not _may_reach(suspects, source, reference):
        return kept
    if _MACHINE_MODE.search(source.text):  # a spelling that cannot be swapped
        raise Unsupported(_REASON)
    swapped = _TYPE.sub(_other_sign, source.text)
    # libcu++'s byteswap halves a width that is odd once its 128-bit overload is signed.
    swapped = swapped.replace("numeric_limits<_Full>::digits / 2", "sizeof(_Full) * 4")
    twins: dict[tuple[Kind, str], list[Item]] = {}
    for item in probe.lower_again(cicc, swapped, scratch / "int128", "128-bit integers"):
        twins.setdefault((item.kind, item.name), []).append(item)
    restored = {item: _restored(item, twins.get((item.kind, item.name), [])) for item in suspects}
    return [restored[item] if "long long" in item.code else item for item in kept]


def _restored(item: Item, twins: list[Item]) -> Item:
    if _shape(item) in map(_shape, twins):
        return item
    if not item.is_record or not twins or item.text.count(";") != twins[-1].text.count(";"):
        raise Unsupported(_REASON)
    members = [
        member if member == twin else _widened(member)
        for member, twin in zip(item.text.split(";"), twins[-1].text.split(";"), strict=True)
    ]
    return replace(item, text=";".join(members))


def _widened(member: str) -> str:
    if "long long" not in member or ": " in member:
        raise Unsupported(_REASON)
    return member.replace("long long", "__int128")


def _may_reach(suspects: list[Item], source: Preprocessed, reference: ptx.Module) -> bool:
    """The cheap test before the second run. The standard headers spell the type in every unit."""
    spelt = source.lines_holding(*_SPELLINGS)
    return (
        not all(map(source.is_library, {file for file, _ in spelt}))
        or any((file, line) in spelt for item in suspects for file, line, _ in item.lines())
        or any("__int128" in demangle(item.name) for item in suspects)
        or any(_WIDE_PTX.search(function.text) for function in reference.functions.values())
    )


def _other_sign(match: re.Match[str]) -> str:
    is_unsigned = "unsigned" in (match[1], match[3]) or match[4] == "u"
    # Some names hold their line number, so every line must stay where it is.
    return ("__int128_t" if is_unsigned else "__uint128_t") + (match[2] or "")


def _shape(item: Item) -> str:
    return _COLUMN.sub("", item.code)
