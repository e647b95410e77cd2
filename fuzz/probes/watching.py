"""Reports the kernels whose IR or PTX a transform changes."""

import re
import sys
from typing import Any

from fuzz.probes import FIRED
from fuzz.probes.patching import Function, patch
from nvshim.ir import model
from nvshim.ir.calls import CallGraph
from nvshim.transforms.transform import Context, Remark

_Code = model.Function | model.Module | str
_DEFINITION = re.compile(
    r"^(?:define [^@]*@|(?:\.\w+ )?\.(?:entry|func) +(?:\([^)]*\) *)?)\"?([\w$.]+)[^;{]*\{$.*?^}",
    re.MULTILINE | re.DOTALL,
)


def watch_remarks() -> None:
    make, fired = Remark.__init__, Context.fired

    def watched(remark: Remark, *arguments: Any, **keywords: Any) -> None:
        make(remark, *arguments, **keywords)
        if remark.fired:
            _report(remark.transform, _kernel_names(remark.function))

    def in_callers(context: Context, place: model.Instruction | model.Function, text: str) -> None:
        """A change to a function of libdevice counts for the kernels that reach it."""
        fired(context, place, text)
        if not _kernel_names(name := context.remarks[-1].function):
            graph = context.get(CallGraph)
            callers = (k.name for k in context.module.kernels if name in graph.reach([k.name]))
            _report(context.name, _kernel_names(" ".join(callers)))

    Remark.__init__ = watched  # type: ignore[assignment, method-assign]
    Context.fired = in_callers  # type: ignore[assignment, method-assign]


def _report(name: str, kernels: set[str]) -> None:
    if kernels:
        sys.stderr.write(f"{FIRED}{name} {' '.join(kernels)}\n")


def watch(name: str) -> None:
    """The transform changes a function or a module in place, or returns new text for old."""

    def wrap(transform: Function) -> Function:
        def watched(*arguments: Any, **keywords: Any) -> Any:
            before = _definitions(arguments[0])
            result = transform(*arguments, **keywords)
            subject = result if isinstance(result, str) else arguments[0]
            _report(name, _affected(before, _definitions(subject)))
            return result

        return watched

    patch(name, wrap)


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
