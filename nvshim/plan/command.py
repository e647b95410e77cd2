"""A line of nvcc's plan. nvcc hands each to the shell, so a word keeps its spelling too."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from nvshim.support.process import SHELL

_DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*"'
_WORD = re.compile(rf"""(?:\\.|{_DOUBLE_QUOTED}|'[^']*'|`[^`]*`|[^\s\\"'`])+""", re.DOTALL)
_VARIABLE = r"\$(?P<name>[A-Za-z_]\w*)|\$\{(?P<braced>\w+)\}"
_QUOTING = re.compile(
    rf"(?P<double>{_DOUBLE_QUOTED})|'(?P<single>[^']*)'|\\(?P<escaped>.)|{_VARIABLE}", re.DOTALL
)
_INSIDE_QUOTES = re.compile(rf"""\\(?P<escaped>[$`"\\])|{_VARIABLE}""")


@dataclass(frozen=True)
class Word:
    raw: str  # what the shell reads
    value: str  # what the program receives

    @staticmethod
    def of(value: str) -> "Word":
        return Word(shlex.quote(value), value)


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    text: str  # as nvcc printed it, unless it was edited; CMake matches parts of it verbatim

    @staticmethod
    def parse(text: str, variables: Mapping[str, str]) -> "Command":
        words = (Word(raw, _unquote(raw, variables)) for raw in _WORD.findall(text))
        return Command(tuple(words), text)

    @staticmethod
    def of(*words: Word | str) -> "Command":
        typed = tuple(Word.of(word) if isinstance(word, str) else word for word in words)
        return Command(typed, " ".join(word.raw for word in typed))

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(word.value for word in self.words)

    @property
    def program(self) -> str:
        return self.words[0].value.rpartition("/")[2] if self.words else ""

    def for_shell(self) -> tuple[str, ...]:
        """The words that run it. With `exec`, a signal that kills the tool shows as one."""
        is_simple = not re.search(r"[;&|(]|^\w+=", _QUOTING.sub("", self.text))
        return SHELL, "-c", f"exec {self.text}" if is_simple else self.text

    def has(self, option: str) -> bool:
        return self._find(option) is not None

    def value(self, option: str) -> str | None:
        """The last value given as `option value` or `option=value`."""
        index = self._find(option)
        if index is None:
            return None
        _, equals, attached = self.words[index].value.partition("=")
        return attached if equals else "".join(self.values[index + 1 : index + 2])

    def adding(self, *words: str) -> "Command":
        return Command.of(*self.words, *words)

    def without(self, switch: str) -> "Command":
        return Command.of(*(word for word in self.words if word.value != switch))

    def without_option(self, option: str) -> "Command":
        """The command without an option and its value."""
        index = self._find(option)
        if index is None:
            return self
        length = 2 if self.words[index].value == option else 1
        return Command.of(*self.words[:index], *self.words[index + length :])

    def setting(self, option: str, value: str) -> "Command":
        return self.without_option(option).adding(option, value)

    def replacing(self, old: str, new: str) -> "Command":
        return Command.of(*(new if word.value == old else word for word in self.words))

    def _find(self, option: str) -> int | None:
        for index in range(len(self.words) - 1, 0, -1):
            if self.words[index].value.partition("=")[0] == option:
                return index
        return None


def is_complete(text: str) -> bool:
    """False if a quote is left open."""
    return not _WORD.sub("", text).strip()


def _unquote(raw: str, variables: Mapping[str, str]) -> str:
    def expand(match: re.Match[str]) -> str:
        text = match[match.lastgroup or 0]
        if match.lastgroup == "double":
            return _INSIDE_QUOTES.sub(expand, text[1:-1])
        return variables.get(text, "") if match.lastgroup in ("name", "braced") else text

    return _QUOTING.sub(expand, raw)
