"""Compiles repaired C to unoptimised IR with clang."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from nvshim.backend import target
from nvshim.config.unit import CodeOptions
from nvshim.frontend.lowered_c.reader import Item
from nvshim.frontend.semantics.unset import ZEROED
from nvshim.ir.model import Module
from nvshim.support import process
from nvshim.support.errors import Unsupported
from nvshim.toolkit.toolchain import Toolchain

# Where C lets clang assume more than nvcc does. docs/semantics.md gives the case for each.
_FIDELITY = (
    "-fno-strict-aliasing",
    "-fconvergent-functions",
    "-fwrapv-pointer",
    "-fno-delete-null-pointer-checks",
    "-fno-finite-loops",
    "-fno-strict-float-cast-overflow",
    "-ftrivial-auto-var-init=zero",
    f"-ftrivial-auto-var-init-max-size={ZEROED}",
    *("-Xclang", "-no-enable-noundef-analysis"),
)
_DIALECT = ("-x", "c", "-std=gnu11", "-fgnu89-inline", "-fno-builtin", "-fdollars-in-identifiers")
# cicc marks a parameter that the function changes, which in C is a copy anyway.
_MARKERS = ("-D__val_param(name)=name", "-D__copy_param(...)=", "-D__var_used__=")
_DIAGNOSTICS = (
    "-Wno-everything",
    "-Werror=implicit-function-declaration",
    "-Werror=implicit-int",
    "-Werror=int-conversion",
    "-Werror=excess-initializers",
    "-Werror=pointer-arith",
    "-Wno-gnu-pointer-arith",
    "-ferror-limit=1",
    "-fno-caret-diagnostics",
    "-fbracket-depth=2048",
)
_ALIGNMENT_PREFIX = "__nvshim_alignment_"
# The lowered C uses the vector types but leaves their definitions to builtin_types.h.
_VECTOR_TYPE = re.compile(
    r"\bstruct ((?:u?(?:char|short|int|long|longlong)|float|double)[24](?:_16a|_32a)?)\b"
)


def compile_c(
    texts: Iterable[str],
    flags: Sequence[str],
    options: CodeOptions,
    toolchain: Toolchain,
    file: Path,
) -> Module:
    file.write_text("\n".join(texts) + "\n", "utf-8", "surrogateescape")
    # clang has no family targets. None of its builtins that nvshim uses needs a suffix.
    arch = target.nearest_architecture(options).rstrip("af")
    result = process.capture(
        [
            *toolchain.clang,
            *("-target", target.TRIPLE, f"-march={arch}"),
            *("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names"),
            *("-fno-ident", "-fomit-frame-pointer", "-nogpulib"),
            *_DIALECT,
            *_MARKERS,
            *_FIDELITY,
            *_DIAGNOSTICS,
            *("-I", toolchain.include, "-include", "builtin_types.h"),
            *flags,
            *(file, "-o", "-"),
        ]
    )
    if result.returncode:
        raise Unsupported(_first_error(result.stderr.decode(errors="replace")))
    return Module.parse(result.stdout.decode(errors="surrogateescape"))


def _first_error(messages: str) -> str:
    if missing := re.search(r"undeclared (?:library )?function '(\w+)'", messages):
        return f"there is no builtin or device function {missing[1]}"
    error = re.search(r"^.*error: .*", messages, re.MULTILINE)
    return f"clang rejects the lowered C: {(error[0] if error else 'no message')[:300]}"


def alignment_queries(items: Sequence[Item]) -> list[str]:
    """C whose IR tells `take_alignments` how each record among the items is aligned."""
    keywords = {name: "struct" for item in items for name in _VECTOR_TYPE.findall(item.code)}
    keywords |= {item.name: item.text.split()[0] for item in items if item.is_record}
    return [
        f"const int {_ALIGNMENT_PREFIX}{name} = _Alignof({keyword} {name});"
        for name, keyword in keywords.items()
    ]


def take_alignments(module: Module) -> dict[str, int]:
    answers = [name for name in module.globals if name.startswith(_ALIGNMENT_PREFIX)]
    return {
        name.removeprefix(_ALIGNMENT_PREFIX): int(module.globals.pop(name).initializer or 0)
        for name in answers
    }
