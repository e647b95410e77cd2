"""The preprocessed C++ that cicc read, for what its lowered C no longer shows."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from nvshim.frontend.lowered_c.reader import LITERAL

_MARKER = re.compile(r'\n# (\d+) "(.*)"([ \d]*)(?=\n)')
_TOKEN = re.compile(rf"{LITERAL}|[\w$]+")


class Preprocessed:
    def __init__(self, path: Path, toolkit_include: Path) -> None:
        self._path = path
        self._toolkit_include = toolkit_include.resolve()

    @cached_property
    def text(self) -> str:
        return "\n" + self._path.read_text("utf-8", "surrogateescape")

    @cached_property
    def _runs(self) -> dict[str, list[tuple[int, str]]]:
        """For each file, its stretches of text and the line on which each starts."""
        runs: dict[str, list[tuple[int, str]]] = {}
        parts = _MARKER.split(self.text)
        for line, file, text in zip(parts[1::4], parts[2::4], parts[4::4], strict=True):
            runs.setdefault(file, []).append((int(line), text[1:]))
        return runs

    def line(self, file: str, number: int) -> str:
        """A source line after macro expansion, which may have split it over several stretches."""
        return " ".join(
            text.split("\n")[number - first]
            for first, text in self._runs.get(file, ())
            if first <= number <= first + text.count("\n")
        )

    def lines_matching(self, *patterns: re.Pattern[str]) -> set[tuple[str, int]]:
        """A pattern that starts with plain text is found many times faster than a choice."""
        return self._lines(m.start() for each in patterns for m in each.finditer(self.text))

    def lines_holding(self, *texts: str) -> set[tuple[str, int]]:
        """Faster still."""
        return self._lines(self._places(texts))

    def _places(self, texts: Iterable[str]) -> Iterator[int]:
        for each in texts:
            place = -1
            while (place := self.text.find(each, place + 1)) >= 0:
                yield place

    def _lines(self, places: Iterable[int]) -> set[tuple[str, int]]:
        found, file, number, position = set(), "", 0, 0
        for place in sorted(places):
            if marker := self._marker_before(place, position):
                file, number, position = marker[2], int(marker[1]) - 1, marker.end()
            if position <= place and file:  # otherwise within the marker, or before any
                number += self.text.count("\n", position, place)
                position = place
                found.add((file, number))
        return found

    def _marker_before(self, place: int, earliest: int = 0) -> re.Match[str] | None:
        while (place := self.text.rfind("\n# ", earliest, place)) >= 0:
            if marker := _MARKER.match(self.text, place):
                return marker
        return None

    def lines_naming(self, *names: str) -> set[tuple[str, int]]:
        """Where any of these is an identifier: not a part of one, or of a string."""
        text = self.text

        def is_named(place: int) -> bool:
            end = text.find("\n", place)
            words = _TOKEN.findall(text, text.rfind("\n", 0, place), len(text) if end < 0 else end)
            return not set(words).isdisjoint(names)

        return self._lines(filter(is_named, self._places(names)))

    def user_names(self, *names: str) -> bool:
        """Whether any of these identifiers occurs outside the libraries' headers."""
        return not all(map(self.is_library, {file for file, _ in self.lines_naming(*names)}))

    def is_library(self, file: str) -> bool:
        """Whether a file is the toolkit's, the C++ library's or the C library's."""
        standard = re.search(r"/include/(?:[\w-]+/)?(?:c\+\+|bits|sys|linux)/|/lib/gcc/", file)
        return bool(standard) or Path(file).resolve().is_relative_to(self._toolkit_include)
