"""Kernels' names as people say them."""

import re

from nvshim.support.demangle import split_parameters

_LONGEST_SHOWN = 200


def short_name(name: str) -> str:
    """`a::k<int>` for `void a::k<int>(int*)`."""
    return split_parameters(name)[0].removeprefix("void ")


def abridged(name: str) -> str:
    """Without as many of the innermost templates' arguments as it takes to fit in a line or two."""
    pieces, depth = [], 0
    for piece in re.split("([<>])", name):
        depth -= piece == ">"
        pieces.append((depth, piece))
        depth += piece == "<"
    for most in reversed(range(max(depth for depth, _ in pieces) + 1)):
        kept = ((at, piece) for at, piece in pieces if at <= most)
        name = "".join("<..." if (at, piece) == (most, "<") else piece for at, piece in kept)
        if len(name) <= _LONGEST_SHOWN:
            break
    return name
