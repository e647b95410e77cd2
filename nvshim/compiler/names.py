"""Instantiates the template kernels that a caller names, and finds each kernel's symbol."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from nvshim.compiler import inputs
from nvshim.support.demangle import full_name
from nvshim.support.errors import NvshimError
from nvshim.view.names import short_name

# Each name gets a variable of one byte, whose own symbol spells out the kernel that it means.
_MARKER = "template <int Number, class Type, Type &Kernel> __device__ char __nvshim_kernel;\n"
_INSTANCE = """\
#line 1 "kernels[{number}]"
void *__nvshim_kernel_{number} = &__nvshim_kernel<{number}, decltype({name}), {name}>;
"""
_SYMBOL = re.compile(r"[\w$]*15__nvshim_kernelILi(\d+)E[\w$]*")


def instantiating(file: Path, kernels: Sequence[str]) -> Path:
    """The file, or one that includes it."""
    if not kernels:
        return file
    if re.search('["\n]', str(file)):
        raise NvshimError(f"kernels cannot be named in {file}, whose path #include cannot spell")
    names = enumerate(each.strip().removeprefix("&") for each in kernels)
    instances = "".join(_INSTANCE.format(number=number, name=name) for number, name in names)
    text = f'#include "{file}"\n{_MARKER}{instances}'
    return inputs.stored(file.name, text.encode(errors="surrogateescape"))


def symbols(every: Sequence[str], asked: Sequence[str], ptx: str) -> dict[str, str]:
    """By name: as it was asked for, or else without parameters, unless it is overloaded."""
    names = {symbol: full_name(symbol) for symbol in every}
    found = {}
    for marker in _SYMBOL.finditer(ptx) if asked else ():
        name, meant = asked[int(marker[1])], full_name(marker[0]).removesuffix(">").rstrip()
        # The symbol of an extern "C" kernel lacks the parameters that the marker may have.
        twins = [s for s, full in names.items() if meant.endswith(f", {full}")]
        twins += [s for s in names if short_name(meant).endswith(f", {s}")]
        if not twins:
            raise NvshimError(f"kernels names {name}, which is not a kernel of this source")
        found[name] = twins[0]
    counts = Counter(map(short_name, names.values()))
    for symbol in (each for each in every if each not in set(found.values())):
        short = short_name(names[symbol])
        found[short if counts[short] == 1 else names[symbol]] = symbol
    return found
