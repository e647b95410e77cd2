"""Syntax colours, from Pygments. A row's are pairs of a class's number and a length."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, ClassVar

from pygments.lexer import Lexer, RegexLexer
from pygments.lexers.asm import LlvmLexer
from pygments.lexers.c_like import CudaLexer
from pygments.token import Comment, Keyword, Name, Number, String, Text

Spans = tuple[int, ...]

# page.css has a class for each number. A token takes the first that holds it.
_CLASSES = (
    *((Comment.Preproc, 6), (Comment, 1), (Keyword.Type, 3), (Keyword, 2), (Number, 4)),
    *((String, 5), (Name.Label, 6), (Name.Function, 6), (Name.Variable.Global, 6)),
    *((Name.Builtin, 3), (Name.Variable, 7)),
)
_DIGIT = re.compile(r"\d(?![xXfFdD])")


class _AssemblyLexer(RegexLexer):
    """Pygments has none for SASS, and its own for PTX finds keywords inside names."""

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"\s+|[{}]", Text),
            (r"//.*|/\*.*?\*/", Comment),
            (r"[\w$.]+:(?!:)", Name.Label),
            (r"@\S+", Name.Variable),
            (r"\.?[A-Za-z]\w*", Keyword, "operands"),
            (r"", Text, "operands"),
        ],
        "operands": [
            (r";", Text, "#pop"),
            (r"//.*", Comment),
            (r'"[^"]*"', String),
            (r"%[\w.]+|\b(?:U?[RP]|S?B)(?:\d+|[ZT])\b|SRZ|SR_[\w.]+", Name.Variable),
            (r"[.$]L_[\w$]+", Name.Label),
            (r"(?:\.|::)\w+", Keyword.Type),
            (r"\d[\w.]*(?:e[-+]\d+)?", Number),
            (r"[\w$]+|[\s\S]", Text),
        ],
    }


@cache
def _lexer(language: str) -> Lexer:
    kinds: dict[str, type[Lexer]] = {"ir": LlvmLexer, "cuda": CudaLexer}
    return kinds.get(language, _AssemblyLexer)()


@cache
def _class_of(token: Any) -> int:
    return next((number for kind, number in _CLASSES if token in kind), 0)


def of_row(text: str, language: str) -> Spans:
    """Most rows differ from others only in their digits, and so are lexed once."""
    return _of_masked(_DIGIT.sub("1", text), language)


@lru_cache(maxsize=2**16)
def _of_masked(text: str, language: str) -> Spans:
    return of_text(text, language)[0]


def of_text(text: str, language: str) -> list[Spans]:
    rows: list[list[tuple[int, int]]] = [[]]
    for _, token, value in _lexer(language).get_tokens_unprocessed(text + "\n"):
        first, *others = value.split("\n")
        rows[-1].append((_class_of(token), len(first)))
        rows += ([(_class_of(token), len(each))] for each in others)
    return list(map(_joined, rows[:-1]))


def _joined(pieces: Iterable[tuple[int, int]]) -> Spans:
    spans: list[int] = []
    for kind, length in pieces:
        if spans and spans[-2] == kind:
            spans[-1] += length
        elif length:
            spans += kind, length
    return tuple(spans)
