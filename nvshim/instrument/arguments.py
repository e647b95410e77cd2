"""Gives a pass the `key=value` pairs of `pass=NAME:key=value,...`."""

import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nvshim.config.setting_table import split_pass
from nvshim.support.errors import NvshimError

_NEXT = re.compile(r",(?=[A-Za-z_][\w-]*=)")  # so that a value may hold commas
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_READERS: dict[object, Callable[[str], object]] = {
    bool: lambda text: _TRUTH[text.lower()],
    int: lambda text: int(text, 0),
    float: float,
    Path: Path,
}


def split(value: str) -> tuple[str, dict[str, str]]:
    """The pass's name or file, and its pairs."""
    name, rest = split_pass(value)
    pairs = (each.partition("=") for each in _NEXT.split(rest) if each)
    return name, {key.replace("-", "_"): text for key, _, text in pairs}


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError:  # an annotation that only a type checker can read
        signature = inspect.signature(function)
    return list(signature.parameters.values())[1:]


def check(pairs: Mapping[str, str], functions: Mapping[str, Callable[..., object]]) -> None:
    """Each key must be a parameter of some function that the setting names."""
    parameters = [each for function in functions.values() for each in _parameters(function)]
    known = sorted({each.name for each in parameters})
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    for key in () if takes_any else sorted(pairs.keys() - {*known}):
        hint = f"it takes {', '.join(known)}" if known else "it takes none"
        raise NvshimError(f"pass {', '.join(functions)} has no argument {key}; {hint}")


def for_function(
    pairs: Mapping[str, str], name: str, function: Callable[..., object]
) -> dict[str, Any]:
    """Each value has the type of its parameter's annotation or default, or else stays a string."""
    values: dict[str, Any] = {}
    for each in _parameters(function):
        if each.kind is each.VAR_KEYWORD:
            values = {**pairs, **values}
        elif each.name in pairs:
            kind = _kind(each)
            is_choice = typing.get_origin(kind) is typing.Literal
            choices = {str(one): one for one in typing.get_args(kind) if is_choice}
            read = choices.__getitem__ if choices else _READERS.get(kind, str)
            try:
                values[each.name] = read(pairs[each.name])
            except (KeyError, ValueError):
                what = " or ".join(choices) or f"{getattr(kind, '__name__', kind)} values"
                wanted = f"{each.name} takes {what}"
                raise NvshimError(f"pass {name}: {wanted}, not '{pairs[each.name]}'") from None
        elif each.default is each.empty and each.kind is not each.VAR_POSITIONAL:
            raise NvshimError(f"pass {name} needs an argument: add :{each.name}=VALUE")
    return values


def _kind(parameter: inspect.Parameter) -> object:
    if (given := parameter.annotation) is parameter.empty:
        return Path if isinstance(parameter.default, Path) else type(parameter.default)
    is_optional = typing.get_origin(given) in (typing.Union, types.UnionType)
    return typing.get_args(given)[0] if is_optional else given
