"""The builtins of the `source` front end: C headers by family, and the choice among them."""

import re
from collections.abc import Set
from pathlib import Path

HEADER = Path(__file__).with_name("all.h")

# The families that are parsed only for a unit that names one of their members.
_FAMILIES = re.compile(
    r"""
    (?P<ROUNDING> __\w+_r[nzud](?:_impl)? )
  | (?P<ATOMICS> __\w{1,4}Atomic[A-Z]\w+ )
  | (?P<ORDERED_ATOMICS> __nv_atomic_\w+ )
  | (?P<SIMD> __v[a-z]+[24] | __nv_idp\w+ )
  | (?P<CLUSTERS> __nv_(?:cluster|isCluster|threadfence_cluster)\w+ )
  | (?P<READ_ONLY_LOADS> __nv_ldg_\w+ )
  | (?P<TEXTURES> __nv_tex_surf_handler )
    """,
    re.VERBOSE,
)
_REPLACEABLE = re.compile(r"(?<=#ifndef NVSHIM_REPLACES_)\w+")
_ALIGNED_CALL = re.compile(r'"(?:[^"\\\n]|\\.)*"|__gen_nvvm_(mem\w+)_aligned(\d+)\(')
_TEXTURE_CALL = re.compile(r'__nv_tex_surf_handler\([(const char*)]*"__i(\w+)"\)*, ')


def macros(used: Set[str], defined: Set[str]) -> list[str]:
    """The macros to define before HEADER, given the names that a unit uses and defines."""
    matches = (_FAMILIES.fullmatch(name) for name in used if name.startswith("__"))
    families = {f"NVSHIM_USES_{match.lastgroup}" for match in matches if match}
    texts = (HEADER.with_name(name).read_text() for name in ("language.h", "operators.h"))
    replaceable = {name for text in texts for name in _REPLACEABLE.findall(text)}
    replaced = {f"NVSHIM_REPLACES_{name}" for name in replaceable & defined}
    return sorted(families | replaced)


def rewrite(function: str) -> str:
    """Turns the calls that C's preprocessor cannot take apart into ones that it can."""
    if "__gen_nvvm_" in function:
        function = _ALIGNED_CALL.sub(_with_alignment_argument, function)
    return _TEXTURE_CALL.sub(r"__nvshim_\1(", function)


def _with_alignment_argument(call_or_string: re.Match[str]) -> str:
    operation, alignment = call_or_string.groups()
    return f"__nvshim_{operation}({alignment}, " if operation else call_or_string[0]
