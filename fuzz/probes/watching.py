"""Reports the kernels whose IR or PTX a transform changes."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from fuzz.probes import FIRED
from fuzz.probes.patching import Function, patch
from nvshim.ir import model
from nvshim.transforms.loops import Loop

_Code = model.Function | model.Module | str
_DEFINITION = re.compile(
    r"^(?:define [^@]*@|(?:\.\w+ )?\.(?:entry|func) +(?:\([^)]*\) *)?)\"?([\w$.]+)[^;{]*\{$.*?^}",
    re.MULTILINE | re.DOTALL,
)


def watch(name: str) -> None:
    """The transform changes a function or a module in place, or returns new text for old."""

    def wrap(transform: Function) -> Function:
        def watched(*arguments: Any, **keywords: Any) -> Any:
            before = _definitions(_code(arguments))
            result = transform(*arguments, **keywords)
            subject = result if isinstance(result, str) else _code(arguments)
            kernels = _affected(before, _definitions(subject))
            if result is True and isinstance(subject, model.Function):  # chosen for a later pass
                kernels |= _kernel_names(subject.name)
            if kernels:
                sys.stderr.write(f"{FIRED}{name} {' '.join(kernels)}\n")
            return result

        return watched

    patch(name, wrap)


def _code(arguments: Sequence[Any]) -> _Code:
    """What a transform works on."""
    first = arguments[0]
    if isinstance(first, Loop):
        return first.header.function
    return first if isinstance(first, _Code) else str(first.text)  # a tuner has its PTX there


def _definitions(code: _Code) -> dict[str, str]:
    if isinstance(code, str):
        return {each[1]: each[0] for each in _DEFINITION.finditer(code)}
    functions = code.definitions if isinstance(code, model.Module) else [code]
    # A body's blank lines and comments go when it is first split into instructions.
    return {each.name: re.sub(r" *; preds.*|\n(?=\n)", "", str(each)) for each in functions}


def _affected(before: dict[str, str], after: dict[str, str]) -> set[str]:
    """A change to a function of libdevice counts for the kernels that reach it."""
    changed = added = {name for name, text in after.items() if before.get(name, text) != text}
    while calls := [f"@{name}(" for name in added if not _kernel_names(name)]:
        added = {name for name in after.keys() - changed if any(c in after[name] for c in calls)}
        changed = changed | added
    return _kernel_names(" ".join(changed))


def _kernel_names(text: str) -> set[str]:
    """Those mentioned, also as part of the mangled name of one of their device functions."""
    return set(re.findall(r"(?<![a-z_])k\d+", text))
