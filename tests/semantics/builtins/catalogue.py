"""The builtins that a toolkit's headers declare or call, and programs that call them all."""

import re
from dataclasses import dataclass
from functools import cache

from nvshim.formats import ptx

HEADERS = (
    "assert.h",
    "cooperative_groups.h",
    "crt/device_fp128_functions.h",
    "cuda_awbarrier.h",
    "cuda_bf16.h",
    "cuda_fp16.h",
    "cuda_fp8.h",
    "cuda_pipeline.h",
    "mma.h",
)

_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_DECORATION = re.compile(
    rf'__attribute__\s*\({_PARENTHESES}\)|extern|"C"|(?:noexcept|throw)\s*(?:\(\w*\))?'
)
_PROTOTYPE = re.compile(r"([\w *]+?) ?\b(\w+) ?\(([^()]*)\)")
_TYPE_WORDS = {"unsigned", "int", "long", "short", "char", "float", "double", "size_t", "void"}


@dataclass(frozen=True)
class Builtin:
    name: str
    result: str
    parameters: tuple[str, ...]

    @property
    def precision(self):
        """The widest floating-point type that it takes or returns, if any."""
        types = " ".join((self.result, *self.parameters))
        return next((name for name in ("double", "float") if name in types), None)


def _type_of(parameter):
    words = re.findall(r"\w+|\*", parameter.replace("const", ""))
    named = len(words) > 1 and words[-1] not in {*_TYPE_WORDS, "*"}
    return " ".join(words[:-1] if named else words)


@cache
def declared(preprocessed):
    """The functions declared as builtins, or as the device's `_impl` of one, by name."""
    builtins = {}
    for statement in re.split(r"(?<=[;{}])", re.sub(r"(?m)^#.*", "", preprocessed)):
        if not statement.endswith(";") or "((device" not in statement:
            continue
        found = _PROTOTYPE.fullmatch(" ".join(_DECORATION.sub("", statement[:-1]).split()))
        if not found or re.search(r"\b(?:static|inline|__inline__)\b", found[1]):
            continue
        if "device_builtin" in statement or re.fullmatch(r"__nv\w+", found[2]):
            types = (_type_of(parameter) for parameter in found[3].split(","))
            parameters = tuple(each for each in types if each not in ("", "void"))
            builtins[found[2]] = Builtin(found[2], found[1].strip(), parameters)
    return builtins


def undeclared(preprocessed):
    """The builtins that the headers call and that only the compiler declares."""
    operations = re.findall(r'__nv_tex_surf_handler\("(\w+)"', preprocessed)
    calls = re.findall(r"\b(__[bdhi]?mma_\w+|__match\d\d_\w+|__nvvm_\w+) ?\(", preprocessed)
    return {*operations, *calls}


# The builtins that are not functions of their arguments, which the fixtures cover instead.
_NOT_ARITHMETIC = re.compile(
    r"Atomic|^__nv|_impl$|^__(?:pm\d|syncthreads|threadfence|prof|trap|brkpt|any$|all$|ballot)"
    r"|^(?:clock|mem|printf)"
)
# Where a builtin would read or loop without bound on arbitrary input.
_ORDER = {"jn": "n[0] % 12", "yn": "n[0] % 12", "norm": "1 + n[0] % 4", "rnorm": "1 + n[0] % 4"}


def _check(builtin):
    """A CHECK of check.h that gives the builtin the thread's inputs, and notes all it returns."""
    order = _ORDER.get(builtin.name.removesuffix("f"))
    arguments, outputs = [], []
    for position, kind in enumerate(builtin.parameters):
        inputs = "d" if "double" in kind else "f" if "float" in kind else "n"
        if kind == "char *":
            arguments.append('n[0] & 1 ? "" : "0x12"')
        elif kind.endswith("*") and order:
            arguments.append(inputs)
        elif kind.endswith("*"):
            outputs.append((kind[:-1], f"output{position}"))
            arguments.append(f"&output{position}")
        else:
            arguments.append(order if order and not position else f"{inputs}[{position}]")
    call = f"::{builtin.name}({', '.join(map('({})({})'.format, builtin.parameters, arguments))})"
    steps = [f"{kind} {name};" for kind, name in outputs]
    steps.append(f"{call};" if builtin.result == "void" else f"out << {call};")
    steps += [f"out << {name};" for _, name in outputs]
    return f"CHECK({builtin.name}) {{ {' '.join(steps)} }}"


def arithmetic(preprocessed):
    return [
        each for each in declared(preprocessed).values() if not _NOT_ARITHMETIC.search(each.name)
    ]


def write_checks(builtins, path):
    path.write_text("\n".join(['#include "check.h"', *map(_check, builtins), ""]))
    return path


_SPECIAL = re.compile(
    r"(?<![\w.%])(?:atom|bar|barrier|cp|fence|match|membar|redux|shfl|tex|tld4|vote|wmma"
    r"|(?:ld|st)(?=\S*\.(?:relaxed|acquire|release))"
    r"|(?:cos|div|ex2|lg2|rcp|rsqrt|sin|sqrt|tanh)(?=\S*\.f(?:32|64))"
    r"|(?:add|cvt|fma|mul|sub)(?=\S*\.r[zmp]\.))(?:\.[\w:]+)+"
)
# Defaults, which may be spelt or not, and what the optimisers are free to work out.
_IMMATERIAL = {"global", "shared", "shared::cluster", "relaxed", "gpu"}


def _reachable_text(module, name):
    pending, texts = [name], {}
    while pending:
        text = texts[pending[-1]] = module.functions[pending[-1]].text
        words = {*pending, *re.findall(r"[\w$]+", text)}
        pending = list(words & module.functions.keys() - texts.keys())
    return "\n".join(texts.values())


def _meaning(instruction):
    words = set(instruction.split(".")) - _IMMATERIAL
    if instruction.startswith("redux.sync.add"):
        words -= {"s32", "u32"}
    if instruction.startswith("wmma"):
        words -= {"rn"}
    return " ".join(sorted(words))


def special_instructions(text):
    """By kernel: the instructions whose scope, order, rounding or precision a builtin fixes."""
    module = ptx.parse(text)
    return {
        name: set(map(_meaning, _SPECIAL.findall(_reachable_text(module, name))))
        for name, function in module.functions.items()
        if function.is_kernel
    }
