"""Finds the Python functions that `pass=...` names."""

import importlib
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from nvshim.instrument import arguments
from nvshim.instrument.watching import watched
from nvshim.support import blame, reads
from nvshim.support.errors import NvshimError

POINT_ATTRIBUTE = "__nvshim_point__"
ENTRY_POINTS = "nvshim.passes"
TOOLS = ("count", "fpcheck", "memcheck", "memprofile", "racecheck")
_BUILT_IN = {name: f"nvshim.instrument.tools.{name}" for name in TOOLS}
_PACKAGE = str(Path(__file__).parent.parent) + "/"


@dataclass(frozen=True)
class Pass:
    name: str
    point: str
    function: Callable[[Any], None]


def load(value: str) -> list[Pass]:
    """The passes of `NAME`, `FILE.py` or `FILE.py:FUNCTION`, in the order of their definition."""
    value, pairs = arguments.split(value)
    file, name = _split(value)
    if file is None:
        target, name = _installed(name)
        with blaming(value):
            module = importlib.import_module(target)
    else:
        module = _run_file(file)
    if name:
        function = getattr(module, name, None)
        if not hasattr(function, POINT_ATTRIBUTE):
            raise NvshimError(f"pass {value}: no function {name} with @nvshim.device_pass")
        functions: dict[str, Any] = {name: function}
    else:
        functions = {
            name: item
            for name, item in vars(module).items()
            if isinstance(item, types.FunctionType) and hasattr(item, POINT_ATTRIBUTE)
        }
    if not functions:
        raise NvshimError(f"pass {value}: no function has @nvshim.device_pass")
    arguments.check(pairs, functions)
    return [
        Pass(
            name, getattr(f, POINT_ATTRIBUTE), partial(f, **arguments.for_function(pairs, name, f))
        )
        for name, f in functions.items()
    ]


def _split(value: str) -> tuple[Path | None, str]:
    file, _, function = value.rpartition(":")
    if file.endswith(".py"):
        return Path(file).absolute(), function
    return (Path(value).absolute(), "") if value.endswith(".py") else (None, value)


def _installed(name: str) -> tuple[str, str]:
    """The module that holds a named pass, and the function if it names only one."""
    if name in _BUILT_IN:
        return _BUILT_IN[name], ""
    from importlib.metadata import entry_points

    installed = {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        known = ", ".join(sorted({*_BUILT_IN, *installed}))
        raise NvshimError(f"no pass is called {name}; give a .py file or one of {known}")
    return installed[name].module, installed[name].attr or ""


def _run_file(path: Path) -> types.ModuleType:
    reads.record(path)
    try:
        source = path.read_bytes()
    except OSError as error:
        raise NvshimError(f"cannot read the pass {path}: {error.strerror}") from error
    module = types.ModuleType(f"nvshim_pass_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    with blaming(str(path)):  # run from the source, as a cached copy may miss a quick edit
        exec(compile(source, path, "exec"), vars(module))
    return module


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Watches the user's code, and reports its failure with its own part of the traceback."""
    try:
        with watched(), blame.running(f"pass {name}"):
            yield
    except NvshimError as error:
        raise NvshimError(f"pass {name} failed: {error}") from error
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        details = traceback.TracebackException.from_exception(error)
        frames = details.stack[1:]  # the first is this function's
        own = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
        if own or isinstance(error, SyntaxError):
            details.stack = traceback.StackSummary.from_list(own)
        raise NvshimError(f"pass {name} failed:\n{''.join(details.format()).rstrip()}") from error
