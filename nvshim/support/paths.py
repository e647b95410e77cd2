"""File names as compilers write them."""

import os


def unescaped(literal: str) -> str:
    """The absolute path that a line marker or a `.file` directive spells with C's escapes."""
    name = os.fsencode(literal).decode("unicode_escape").encode("latin-1")
    return os.path.abspath(os.fsdecode(name))  # noqa: PTH100
