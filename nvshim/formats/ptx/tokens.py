"""PTX as a stream of tokens that knows its file and line."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from nvshim.support.errors import NvshimError

T = TypeVar("T")

MAX_NESTING = 64

_STRING = r'"[^"\n]*"'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_BRACE = re.compile(rf"{_STRING}|[{{}}]")
_TOKEN = re.compile(
    rf"""\s*(
        (?:[A-Za-z_][\w$]*|[%$][\w$]+)(?:(?:\.|::)\w+)*
      | \.[A-Za-z_]\w*(?:::\w+)*
      | (?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)? | \d+[eE][-+]?\d+ | \d\w*
      | {_STRING} | << | >> | [<>=!]= | && | \|\| | \S |
    )""",
    re.VERBOSE | re.ASCII,
)
_INTEGER = re.compile(
    r"(?:0[xX]0*([0-9a-fA-F]{1,16})|0[bB]([01]{1,64})|(0[0-7]{0,22})|([1-9][0-9]{0,19}))U?"
)
_NAME_START = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_%$")


class PtxError(NvshimError):
    """Malformed PTX. The message gives the file, the line and the cause."""

    def __init__(self, filename: str, line: int, cause: str) -> None:
        super().__init__(f"{filename}:{line}: {cause}")
        self.filename, self.line, self.cause = filename, line, cause

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return PtxError, (self.filename, self.line, self.cause)


@dataclass(frozen=True)
class Excerpt:
    """Text without comments, and where it starts."""

    text: str
    filename: str
    line: int = 1


def without_comments(text: str, filename: str) -> Excerpt:
    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found[2:].endswith("*/"):
            line = text.count("\n", 0, match.start()) + 1
            raise PtxError(filename, line, "this comment is never closed")
        return found if found[0] == '"' else " " + "\n" * found.count("\n")

    return Excerpt(_COMMENT.sub(blank, text), filename)


def is_name(token: str) -> bool:
    return token[:1] in _NAME_START and token not in ("%", "$")


def integer_value(token: str) -> int | None:
    match = _INTEGER.fullmatch(token)
    if not match or not match.lastindex:
        return None
    return int(match[match.lastindex], (16, 2, 8, 10)[match.lastindex - 1])


class Tokens:
    """A cursor. `current` is the token not yet taken, and is empty at the end."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.filename = excerpt.filename
        self.current = ""
        self._text = excerpt.text
        self._line, self._counted = excerpt.line, 0
        self._depth = 0
        self._seek(0)

    def _seek(self, position: int) -> None:
        self._matches = _TOKEN.finditer(self._text, position)
        self.take()

    def take(self) -> str:
        taken = self.current
        if match := next(self._matches, None):
            self._match, self.current = match, match[1]
        return taken

    @property
    def line(self) -> int:
        start = self._match.start(1)
        self._line += self._text.count("\n", self._counted, start)
        self._counted = start
        return self._line

    def error(self, cause: str) -> PtxError:
        return PtxError(self.filename, self.line, cause)

    def expected(self, what: str) -> PtxError:
        found = ascii(self.current[:40]) if self.current else "nothing more"
        return self.error(f"expected {what}, found {found}")

    def accept(self, token: str) -> bool:
        if self.current != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(f"'{token}'")

    def name(self) -> str:
        if not is_name(self.current):
            raise self.expected("a name")
        return self.take()

    def integer(self) -> int:
        value = integer_value(self.current)
        if value is None:
            raise self.expected("an integer")
        self.take()
        return value

    def string(self) -> str:
        if len(self.current) < 2 or self.current[0] != '"':
            raise self.expected("a string")
        return self.take()[1:-1]

    def separated(self, item: Callable[["Tokens"], T]) -> tuple[T, ...]:
        items = [item(self)]
        while self.current == ",":
            self.take()
            items.append(item(self))
        return tuple(items)

    def enclosed(self, brackets: str, item: Callable[["Tokens"], T]) -> tuple[T, ...]:
        """A list, perhaps empty, between the two characters of `brackets`."""
        self.expect(brackets[0])
        with self.nested():
            items = () if self.current == brackets[1] else self.separated(item)
        self.expect(brackets[1])
        return items

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.error(f"nested more than {MAX_NESTING} deep")
        yield
        self._depth -= 1

    def take_match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Takes several tokens at once, if the text goes on with this pattern."""
        if match := pattern.match(self._text, self._match.start(1)):
            self._seek(match.end())
        return match

    def skip_braces(self) -> Excerpt:
        """What lies between the current `{` and its partner."""
        if self.current != "{":
            raise self.expected("'{'")
        text, start = self._text, self._match.end()
        end = text.find("}", start)
        if end >= 0 and text.find("{", start, end) == text.find('"', start, end) == -1:
            return self._skip(start, end, end + 1)  # as for most, and far quicker than a search
        depth = 0
        for brace in _BRACE.finditer(text, start - 1):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                return self._skip(start, brace.start(), brace.end())
        raise self.error("this '{' is never closed")

    def _skip(self, start: int, end: int, resume: int) -> Excerpt:
        excerpt = Excerpt(self._text[start:end], self.filename, self.line)
        self._seek(resume)
        return excerpt
