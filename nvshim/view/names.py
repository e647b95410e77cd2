"""Kernels' names as people say them."""


def short_name(name: str) -> str:
    """`a::k<int>` for `void a::k<int>(int*)`."""
    depth = 0
    for at in reversed(range(len(name)) if name.endswith(")") else ()):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            return name[:at].removeprefix("void ")
    return name
