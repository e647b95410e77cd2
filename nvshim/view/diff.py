"""Matches the rows of two listings, whatever their registers, values and labels are called."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache

from rapidfuzz.distance import Indel, Levenshtein

Run = tuple[int, int, int]  # where it starts in each, and its length

_NAMES = {
    "ir": re.compile(r'(?<=c)"[^"]*"|(%(?:[-\w$.]+|"[^"]*")|^[-\w$.]+(?=:)|[!#]\d+)'),
    "ptx": re.compile(r"(%[a-z]{1,2}\d+\b|(?<=%[a-z]<)\d+|(?<=%[a-z]{2}<)\d+|\$L_[\w$]+)"),
    "sass": re.compile(r"(^\s*/\*\w+\*/|\b(?:U?[RP]|S?B)\d+\b(?:\.reuse)?|\.L_x_\d+|_\d+_\$)"),
}
# LLVM moves bits where nvcc names a type, and so has fewer classes of registers.
_TYPED_MOVE = re.compile(r"\b((?:ld|st|mov|selp)\b[\w.:]*)\.[fsu](16|32|64)\b")
_PLAIN_NUMBER = re.compile(r"\d+")
_LARGEST_TABLE = 2**31  # bits, which finding the longest common subsequence needs at once


def untyped(text: str) -> str:
    return _TYPED_MOVE.sub(r"\1.b\2", text)


@lru_cache(maxsize=2**16)
def shape(text: str, language: str) -> str:
    masked = _NAMES[language].sub(lambda found: _mask(found, language), text)
    return " ".join((untyped(masked) if language == "ptx" else masked).split())


def _mask(found: re.Match[str], language: str) -> str:
    if language == "sass" and "/*" not in found[0]:  # the class of a register counts
        return _PLAIN_NUMBER.sub("", found[0].removesuffix(".reuse"))
    return "%" if found[1] else found[0]


def common_runs(first: Sequence[Hashable], second: Sequence[Hashable]) -> list[Run]:
    numbers: dict[Hashable, int] = {}
    left, right = ([numbers.setdefault(e, len(numbers)) for e in side] for side in (first, second))
    method = Indel if len(left) * len(right) <= _LARGEST_TABLE else Levenshtein
    return [(e.a, e.b, e.size) for e in method.editops(left, right).as_matching_blocks() if e.size]


def unchanged(first: Sequence[str], second: Sequence[str], language: str) -> list[Run]:
    left, right = ([shape(text, language) for text in side] for side in (first, second))
    if left != right or language == "sass":  # whose registers are each used for many values
        return common_runs(left, right)
    rewired = _rewired(first, second, language)
    return common_runs(
        [at in rewired or at + 2 for at in range(len(left))], range(2, len(left) + 2)
    )


def _rewired(first: Sequence[str], second: Sequence[str], language: str) -> set[int]:
    """Of listings that differ only in names: the rows that no renaming accounts for."""
    pattern, found = _NAMES[language], set()
    forth: dict[str, str] = {}
    back: dict[str, str] = {}
    for at, rows in enumerate(zip(first, second, strict=True)):
        if rows[0].strip() == "}" and not rows[0].startswith(" "):
            forth, back = {}, {}
        for old, new in zip(*map(pattern.findall, rows), strict=False):
            is_value = old.startswith(("%", "$"))
            if is_value and (forth.setdefault(old, new), back.setdefault(new, old)) != (new, old):
                found.add(at)
    return found
