"""The lexical layer of LLVM's text: nesting, names and strings."""

import re
from collections.abc import Mapping
from functools import lru_cache

BARE_NAME = r"[-$.0-9A-Z_a-z]++"  # spelt out, since `\w` is several times slower
NAME = rf'(?:{BARE_NAME}|"[^"]*")'  # after "%" or "@"
SCALAR_TYPE = r"(?:i\d+|half|b?float|double|fp128|ptr)\b(?: addrspace\(\d+\))?"
_NESTING = re.compile(r'"[^"]*"|[][(){}<>]')
_GROUP = re.compile(r'["[{<]|\((?!\d+\))')  # addrspace(1) holds neither a space nor a comma
_WORD = re.compile(r"[^\s,]+|,")
_PLAIN_NAME = re.compile(r"[-a-zA-Z._][-\w.]*|\d+", re.ASCII)  # LLVM quotes any other, "$" too
_SPELLINGS = [chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in range(256)]
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_NAME_OR_STRING = re.compile(rf'([%@]{NAME}|"[^"]*")')
_BARE_REFERENCE = re.compile(f"([%@]{BARE_NAME})")
_INCIDENTAL = re.compile(r"[!#]\d+|\s*;[^\"\n]*$", re.MULTILINE)


def _mask(text: str) -> str:
    """`text` with every string and bracketed group blanked out, at the same length."""
    pieces: list[str] = []
    depth = start = done = 0
    for match in _NESTING.finditer(text):
        token = match[0]
        if depth == 0:
            start = match.start()
        if token[0] != '"':
            depth += 1 if token in "([{<" else -1
        if depth == 0:
            pieces += (text[done:start], "_" * (match.end() - start))
            done = match.end()
    return "".join(pieces) + text[done:] if pieces else text


def closing(text: str, inside: int) -> int:
    """The index after the bracket that closes the group in which this one lies."""
    depth = 1
    for match in _NESTING.finditer(text, inside):
        depth += (match[0] in "([{<") - (match[0] in ")]}>")
        if not depth:
            return match.end()
    return len(text)


def words(text: str) -> list[str]:
    """Split at the spaces outside brackets and strings. A comma there is a word of its own."""
    if not _GROUP.search(text):
        return text.replace(",", " , ").split()
    return [text[match.start() : match.end()] for match in _WORD.finditer(_mask(text))]


def join_words(parts: list[str]) -> str:
    return "".join(part if part == "," else " " + part for part in parts)[1:]


def split_list(text: str) -> list[str]:
    """Split at the commas outside brackets and strings."""
    if not _GROUP.search(text):
        return [item.strip() for item in text.split(",")] if text.strip() else []
    items = []
    start = 0
    for piece in _mask(text).split(","):
        items.append(text[start : start + len(piece)].strip())
        start += len(piece) + 1
    return items


def split_call(word: str) -> tuple[str, list[str]]:
    """`name(a, b)` as its name and its list. The name may be quoted or in brackets."""
    depth = opening = 0
    for match in _NESTING.finditer(word):
        if match[0] == "(":
            opening = opening if depth else match.start()
            depth += 1
        elif match[0] == ")":
            depth -= 1
    return word[:opening], split_list(word[opening + 1 : -1])


def quote(text: str | bytes) -> str:
    """Any text as an LLVM string literal."""
    data = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return '"' + data.decode("latin-1").translate(_SPELLINGS) + '"'


def unquote(literal: str) -> str:
    """The text of a string literal. An unquoted word is returned as it is."""
    if not literal.startswith('"'):
        return literal
    data = _ESCAPE.sub(
        lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]),
        literal[1:-1].encode(errors="surrogateescape"),
    )
    return data.decode(errors="surrogateescape")


@lru_cache(maxsize=2**14)
def identifier(sigil: str, name: str) -> str:
    """A name as it is written after `@` or `%`, quoted if need be."""
    return sigil + (name if _PLAIN_NAME.fullmatch(name) else quote(name))


def references(text: str) -> list[str]:
    """Every `%name` and `@name` outside strings, as written."""
    if '"' not in text:
        return _BARE_REFERENCE.findall(text)
    return [token for token in _NAME_OR_STRING.findall(text) if token[0] != '"']


def keywords(text: str) -> str:
    """`text` without its names and strings, which may spell anything."""
    return _NAME_OR_STRING.sub("", text)


def essence(text: str) -> str:
    """`text` without what printing it again may change: comments, and the numbers of nodes."""
    return _INCIDENTAL.sub("", text)


def substitute(text: str, replacements: Mapping[str, str]) -> str:
    """Replace whole `%name` and `@name` tokens outside strings."""
    parts = (_NAME_OR_STRING if '"' in text else _BARE_REFERENCE).split(text)
    names = parts[1::2]
    parts[1::2] = map(replacements.get, names, names)
    return "".join(parts)
