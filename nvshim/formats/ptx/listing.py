"""Finds statements of PTX by opcode and replaces them, leaving every other byte as it is.

This is for a compiler's output, where a full parse of each body would cost too much.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from nvshim.support.paths import unescaped

_INSTRUCTION = r"((?:{})[\w.:]*+)(\s*+)([^;]*+)"
_PLAIN = rf"(\n)\t()(){_INSTRUCTION}"
_ANYWHERE = rf"([\n{{{{;])[ \t]*+(?:([$\w]++):|(@\S+\s+)?{_INSTRUCTION})"
_FUNCTION = re.compile(r"\n(?:\.\w+ )?\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_FILE = re.compile(r'\n\t\.file\s+(\d+) "([^"\n]*)"')
_LINE_TABLE = re.compile(r"(?:\n\t\.loc\t.*)+")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_ADDRESS = re.compile(r"\[([%$\w]+)([^\]]*)\]")
_REGISTER = re.compile(r"%[a-z]+(?:\d+|\.[xyz])")
_WORD = re.compile(r"[%$\w]+")


class Site(NamedTuple):
    """A label or an instruction, as it is spelt and where it stands."""

    start: int  # of the character before it and its indent
    end: int  # of an instruction's semicolon
    before: str  # that character
    label: str
    guard: str
    opcode: str  # with its modifiers
    gap: str
    arguments: str

    @property
    def is_generated(self) -> bool:
        """A compiler's own instruction, by the way that LLVM spaces it, and not inline PTX."""
        return self.gap == " \t"

    @property
    def opens_line(self) -> bool:
        """An unguarded instruction with nothing before it."""
        return self.before == "\n" and not (self.label or self.guard)

    @property
    def operands(self) -> list[str]:
        return _OPERAND.findall(self.arguments)

    @property
    def address(self) -> tuple[str, str]:
        """The base and the rest: `("%rd1", "+8")`. Both are empty if it has none."""
        found = _ADDRESS.search(self.arguments)
        return (found[1], found[2]) if found else ("", "")


class Span(NamedTuple):
    """A function, up to the next one."""

    start: int
    end: int
    name: str
    is_kernel: bool


Edit = tuple[Site, str]  # the text takes the place of the statement, with its `;` or `:`


class Listing:
    def __init__(self, text: str) -> None:
        self.text = "\n" + text  # so that the first line starts as the others do

    def find(self, *prefixes: str, within: Span | None = None) -> Iterator[Site]:
        """The unguarded instructions that start a line, with one tab, and whose opcode starts so.

        Without prefixes, those of any opcode. A name, string or `//` comment is never mistaken.
        """
        return self._sites(_pattern(_PLAIN, prefixes), within)

    def scan(self, *prefixes: str, within: Span | None = None) -> Iterator[Site]:
        """As `find`, but also guarded ones, those that inline PTX packs in a line, and labels."""
        return self._sites(_pattern(_ANYWHERE, prefixes), within)

    def _sites(self, pattern: re.Pattern[str], within: Span | None) -> Iterator[Site]:
        return map(_site, pattern.finditer(self.text, *(within[:2] if within else ())))

    def following(self, site: Site, *prefixes: str) -> Site | None:
        """What `find` would give for the next line that is no `.loc`."""
        lines = _LINE_TABLE.match(self.text, site.end + 1)
        found = _pattern(_PLAIN, prefixes).match(self.text, lines.end() if lines else site.end + 1)
        return _site(found) if found else None

    @cached_property
    def functions(self) -> list[Span]:
        heads = list(_FUNCTION.finditer(self.text))
        ends = [*(each.start() for each in heads), len(self.text)][1:]
        return [Span(h.start(), e, h[2], h[1] == "entry") for h, e in zip(heads, ends, strict=True)]

    def function_of(self, site: Site) -> Span:
        return self.functions[bisect(self.functions, (site.start,)) - 1]

    @cached_property
    def _files(self) -> dict[str, str]:
        return dict(_FILE.findall(self.text))

    def source_line(self, site: Site) -> tuple[str, int] | None:
        """The file and the line of the `.loc` in force."""
        if not self._files:
            return None
        at = self.text.rfind("\n\t.loc\t", self.function_of(site).start, site.start)
        if at < 0:
            return None
        _, file, line, _ = self.text[at : site.end].split(maxsplit=3)
        is_known = file in self._files and line != "0"
        return (unescaped(self._files[file]), int(line)) if is_known else None

    def edited(self, edits: Iterable[Edit]) -> str:
        """The edits come in order. Each statement keeps its indent."""
        pieces, done = list[str](), 1
        for site, new in edits:
            first = site.label or site.guard or site.opcode
            pieces += self.text[done : self.text.index(first, site.start)], new
            done = site.end + (not site.label)
        return "".join([*pieces, self.text[done:]])


@cache
def _pattern(form: str, prefixes: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(form.format("|".join(map(re.escape, prefixes)) or "[a-z]"))


def _site(found: re.Match[str]) -> Site:
    return Site._make(found.span() + found.groups(""))


def registers(operands: str) -> list[str]:
    """The numbered ones that a compiler declares, and such as `%tid.x`."""
    return _REGISTER.findall(operands)


def register_class(operand: str) -> str:
    """`%rd` for `%rd12`, and nothing for what is no numbered register."""
    name = operand.rstrip("0123456789")
    return name if name != operand and name[:1] == "%" and name[1:].isalpha() else ""


def substituted(operands: str, replace: Callable[[str], str]) -> str:
    """With each name and literal put through a function."""
    return _WORD.sub(lambda word: replace(word[0]), operands)
