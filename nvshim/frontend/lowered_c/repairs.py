"""Turns the kept items of the lowered C into plain GNU C for clang."""

import re
from collections.abc import Iterator, Mapping

from nvshim.frontend.lowered_c import builtins
from nvshim.frontend.lowered_c.inline_ptx import repair_inline_ptx
from nvshim.frontend.lowered_c.reader import LITERAL, Item, Kind

_REGISTERS = {"threadIdx": "tid", "blockIdx": "ctaid", "blockDim": "ntid", "gridDim": "nctaid"}
BUILTIN_VARIABLES = frozenset({*_REGISTERS, "warpSize"})

# Linkage and kernel directives are taken from the reference PTX instead. nvcc ignores `section`.
_MARKER = re.compile(
    r"___device__\([^()]*\)|__launch_bounds__\([^()]*\)"
    r"|__(?:global|device|device_builtin|shared|constant|managed|var_used)__ |s(?<![\w$]s)tatic "
    r"|__attribute__\(\((?:nv_\w+_odr|__weak__|__used__|(?:visibility|__section__)\([^()]*\))\)\)"
)
_EXTERN = re.compile(r" extern(?= )")
_NOINLINE = "__attribute__((__noinline__)) "
_FULL_UNROLL = "\n#pragma unroll 2147483647"
# cicc puts a loop's pragma between the loop and its line marker, which would shift its line.
_MARKED_PRAGMA = re.compile(r"(\n# \d+ .*)\n+#pragma unroll.*")
_BUILTIN_USE = re.compile(
    rf"{LITERAL}|(?<![\w.$])(?<!->)({'|'.join(sorted(BUILTIN_VARIABLES))})(?![\w$])(?:\.([xyz])\b)?"
)
_C_KEYWORD = re.compile(rf"{LITERAL}|\b(restrict)\b")
_RESTRICTED_LOCAL = re.compile(r"^([\w *]+\*(?:const )?__restrict__ \w+);", re.MULTILINE)
_SYSTEM_FLAG = re.compile(r'" 3(?: 4)?\n')
_BUILTIN_TYPES_HEADER = re.compile(r"/(?:driver|vector|device|texture|surface)_types\.h$")
_RUNTIME_FUNCTION = re.compile(r"_Zn[wa]|_Zd[la]|__cxa_")
_WRAPPER_HEADER = re.compile(r"/(?:crt/\w+|sm_\d+_\w+|(?:device|vector)_\w*functions)\.h(?:pp)?$")


def plain_c(
    kept: list[Item], alignments: Mapping[str, int], relocatable: bool = False
) -> Iterator[str]:
    """The text of each item that clang should see, with `alignments` put back on their records."""
    defined = {item.name for item in kept if item.kind is Kind.FUNCTION}
    yield "#undef __noinline__"  # a macro in the headers of toolkit 12.9
    # Under -rdc a unit exports functions that no kernel calls, as Thrust's allocators, and cicc
    # takes their calls of host functions as unreachable.
    host_function = "#define {}(...) (__builtin_trap(), 0)" if relocatable else "int {}();"
    yield from map(host_function.format, sorted(_host_functions(kept)))
    for item in kept:
        if _is_supplied(item, defined):
            continue
        text = _repaired(item)
        if item.is_record and item.name in alignments:
            text = f"{text[:-1]} __attribute__((aligned({alignments[item.name]})));"
        # In a system header clang would keep quiet about the faults that guard this route.
        text = _SYSTEM_FLAG.sub('"\n', f'# {item.line} "{item.file}"\n{text}')
        yield f"{item.pack}\n{text}\n#pragma pack()" if item.pack else text


def _host_functions(kept: list[Item]) -> set[str]:
    """Functions that `__host__ __device__` code names, but that cicc never declares.

    Without -rdc, such a call must prove dead: the comparison with cicc's PTX refuses any left.
    """
    declared = {name for item in kept for name in (item.name, *item.enumerators)}
    return {
        word
        for item in kept
        if item.kind is Kind.FUNCTION
        for word in item.words - declared
        if word.startswith("_Z") and not _RUNTIME_FUNCTION.match(word) and f"{word}(" in item.code
    }


def _is_supplied(item: Item, defined: set[str]) -> bool:
    """Whether the toolkit's builtin_types.h or nvshim's builtins declare this item."""
    if item.kind is Kind.PROTOTYPE:
        is_builtin = "__device_builtin__" in item.words or _RUNTIME_FUNCTION.match(item.name)
        return bool(is_builtin) and item.name not in defined
    is_generated = item.name.startswith(("_Z", "__C", "__SO__"))
    return (
        item.kind is Kind.TAG and not is_generated and bool(_BUILTIN_TYPES_HEADER.search(item.file))
    )


def _repaired(item: Item) -> str:
    text = item.text
    if "restrict" in item.words:
        text = _C_KEYWORD.sub(lambda match: "__restrict_name" if match[1] else match[0], text)
    if item.kind in (Kind.TAG, Kind.TYPEDEF):
        return text
    # A function's markers come before its name, and a variable's on either side of it.
    split = text.find(" = " if item.kind is Kind.VARIABLE else f"{item.name}(")
    head, body = (text[:split], text[split:]) if split >= 0 else (text, "")
    head = _MARKER.sub("", head).replace("__noinline__ ", _NOINLINE)  # bare in toolkit 12.9
    if item.kind is not Kind.VARIABLE:
        head = _EXTERN.sub("", f" {head}")
    if item.kind is not Kind.FUNCTION:
        return head + body
    if _WRAPPER_HEADER.search(item.file) and "__noinline__" not in head:
        head = f"__attribute__((always_inline)) {head}"
    return head + _repaired_body(body, item.words)


def _repaired_body(body: str, words: frozenset[str]) -> str:
    body = body.replace(_FULL_UNROLL, "\n#pragma unroll")
    if "#pragma unroll" in body:
        body = _MARKED_PRAGMA.sub(r"\g<0>\1", body)
    if "__asm" in words:
        body = repair_inline_ptx(body)
    if "__restrict__" in words:  # of which clang's IR would show nothing
        body = _RESTRICTED_LOCAL.sub(r'\1 __attribute__((annotate("restrict")));', body)
    if words & BUILTIN_VARIABLES:
        body = _BUILTIN_USE.sub(_special_register, body)
    return builtins.rewrite(body)


def _special_register(match: re.Match[str]) -> str:
    variable, axis = match.groups()
    if not variable:
        return match[0]
    if variable == "warpSize":
        return "32"
    read = f"(unsigned)__nvvm_read_ptx_sreg_{_REGISTERS[variable]}_{{}}()".format
    if axis:
        return f"({read(axis)})"
    record = "dim3" if variable.endswith("Dim") else "uint3"
    return f"((struct {record}){{{read('x')}, {read('y')}, {read('z')}}})"
