"""Makes files of a caller's text and functions, for the compiler's process to read."""

import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from keyword import iskeyword
from pathlib import Path
from typing import Any

from nvshim.config.digests import digest
from nvshim.config.setting_table import user_cache
from nvshim.plan.arguments import scan, take_settings
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError

Pass = Callable[[Any], None] | str | os.PathLike[str]

_KEPT_FILES = 4096
_CHOSEN = {
    "gpu-architecture": "give the architecture as `arch`",
    "gpu-code": "give the architecture as `arch`",
    "generate-code": "give the architecture as `arch`",
    "output-file": "the output is the result's `cubin`",
}
_PASS_FILE = """\
import pickle
import sys

import nvshim

sys.path[:0] = {path!a}
_function = pickle.loads({pickled!r})
if hasattr(_function, "__code__"):  # for tracebacks, since pickling may drop the file's name
    _function.__code__ = _function.__code__.replace(co_filename={file!a})


@nvshim.device_pass(at={point!a})
def {name}(module):
    _function(module)
"""


def check_options(words: Sequence[str]) -> None:
    settings, rest = take_settings(words, short=True)
    arguments = scan(rest, {})
    for name in filter(arguments.has, _CHOSEN):
        raise NvshimError(f"options has --{name}, but {_CHOSEN[name]}")
    if "dump-ir" in dict(settings):
        raise NvshimError("options has --dump-ir, but the dump is the result's `stages`")


def _folder() -> Path:
    return user_cache() / "inputs"


def stored(name: str, data: bytes) -> Path:
    """Its path follows from its contents, and outlasts the compile for reports and debuggers."""
    path = _folder() / digest([name, data])[:32] / name
    with suppress(OSError):
        if path.read_bytes() == data:
            os.utime(path.parent)
            return path
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data)
    with suppress(OSError):  # another process trims too
        if len(folders := list(_folder().iterdir())) > _KEPT_FILES:
            for old in sorted(folders, key=lambda each: each.stat().st_mtime)[: _KEPT_FILES // 4]:
                shutil.rmtree(old)
    return path


def with_short_paths(messages: str) -> str:
    return re.sub(rf"{re.escape(str(_folder()))}/\w+/", "", messages)


def source_file(source: str | os.PathLike[str], name: str) -> Path:
    if not isinstance(source, str):
        (path := Path(source).absolute()).open("rb").close()
        return path
    if re.fullmatch(r"[^\n;{}#]*\.cu", source):
        raise NvshimError(f"a string is CUDA text; for a file, pass Path({source!r})")
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise NvshimError(f"name must be a file's name without a folder, not {name!r}")
    return stored(name, source.encode(errors="replace"))


def pass_setting(given: Pass) -> str:
    """A function travels by value if it is a script's or a notebook's, and otherwise by name."""
    if not callable(given):
        return os.fspath(given)
    import cloudpickle

    inner = given.func if isinstance(given, partial) else given
    title = getattr(inner, "__name__", type(inner).__name__)
    try:
        pickled = cloudpickle.dumps(given)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise NvshimError(
            f"pass {title} cannot be sent to the compiler's process: {error}"
        ) from None
    name = re.sub(r"\W", "", title, flags=re.ASCII).strip("_")
    if not name.isidentifier() or iskeyword(name) or name in ("pickle", "sys", "nvshim"):
        name = f"{name}_" if name[:1].isalpha() else "function"
    point = getattr(inner, "__nvshim_point__", "optimized")
    path = [str(Path(each).absolute()) for each in sys.path]
    file = given.__code__.co_filename if hasattr(given, "__code__") else ""
    text = _PASS_FILE.format(file=file, path=path, pickled=pickled, point=point, name=name)
    return f"{stored('passes.py', text.encode())}:{name}"
