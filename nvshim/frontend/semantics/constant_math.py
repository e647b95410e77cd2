"""Math functions of constants, which cicc works out with the host's library.

    call @powf(10.0, 2.0)    =>    100.0

libdevice may be a bit or two off, and the fast forms more, so that `(int)powf(10, 2)` would be 99.
cicc does this before it inlines, so the arguments must be constants in the calling function.
In some units it folds through the overload `std::pow` too, and nvshim does in all.
"""

import math

from nvshim.analysis.arguments import Arguments
from nvshim.analysis.constants import Constants, Rules
from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Module

_STANDARD_POW = "_ZSt3pow"
_INEXACT = "acos asin atan atan2 cos cosh exp exp2 fmod log log10 pow sin sinh sqrt tan tanh"
_FOLDED: Rules = {name + end: getattr(math, name) for name in _INEXACT.split() for end in ("", "f")}
_EXACT: Rules = {  # LLVM folds these itself, but they may give an argument
    **dict.fromkeys(("fabs", "fabsf"), math.fabs),
    **dict.fromkeys(("floor", "floorf"), lambda x: math.copysign(math.floor(x), x)),
    **dict.fromkeys(("ceil", "ceilf"), lambda x: math.copysign(math.ceil(x), x)),
}


def fold(module: Module, own: set[str], options: CodeOptions) -> None:
    """Takes IR whose locals are in registers, and whose builtins are still calls."""
    if not (names := (_FOLDED.keys() & module.functions.keys()) - own):
        return
    # The operator `/`. Under fast math it is an intrinsic from the start.
    divisions = ("fdivide",) if options.fast_math else ("fdivide", "fdividef")
    rules = {**_FOLDED, **_EXACT, **dict.fromkeys(divisions, lambda x, y: x / y)}
    rules = {name: rules[name] for name in rules.keys() - own}
    functions = (each for each in module.definitions if each.name in own)
    calls = [call for each in functions for call in each.calls(*names) if call.callee in names]
    results = Constants(rules).folded(calls)
    powers = [each for each in calls if each.function.name.startswith(_STANDARD_POW)]
    results |= Constants(rules, Arguments(module)).folded(powers) if powers else {}
    for call, result in results.items():
        call.function.replace_uses(call.name, result.text)
        call.erase()
