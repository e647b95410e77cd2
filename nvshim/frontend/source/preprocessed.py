"""The preprocessed C++ that cicc read, for what its lowered C no longer shows."""

import re
from functools import cached_property
from pathlib import Path

_MARKER = re.compile(r'\n# (\d+) "(.*)"([ \d]*)(?=\n)')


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

    def lines_matching(self, pattern: re.Pattern[str]) -> set[tuple[str, int]]:
        found = set()
        for file, runs in self._runs.items():
            for number, text in runs:
                position = 0
                for match in pattern.finditer(text):
                    number += text.count("\n", position, match.start())
                    position = match.start()
                    found.add((file, number))
        return found

    def user_mentions(self, word: str) -> bool:
        """Whether a word occurs outside the libraries' headers."""
        place = len(self.text)
        while (place := self.text.rfind(word, 0, place)) > 0:
            place = max(self.text.rfind("\n# ", 0, place), 0)
            if not ((marker := _MARKER.match(self.text, place)) and self.is_library(marker[2])):
                return True
        return False

    def is_library(self, file: str) -> bool:
        """Whether a file is the toolkit's, the C++ library's or the C library's."""
        standard = re.search(r"/include/(?:[\w-]+/)?(?:c\+\+|bits|sys|linux)/|/lib/gcc/", file)
        return bool(standard) or Path(file).resolve().is_relative_to(self._toolkit_include)
