"""Replaces one of nvshim's functions for everyone who holds it, by name or in a table."""

import pkgutil
from collections.abc import Callable
from types import FunctionType
from typing import Any

Function = Callable[..., Any]


def find(name: str) -> FunctionType:
    """Takes `backend.reducible.join_entries`."""
    function = pkgutil.resolve_name(f"nvshim.{name}")
    if not isinstance(function, FunctionType):
        raise TypeError(f"nvshim.{name} is not a function")
    return function


def patch(name: str, wrap: Callable[[Function], Function]) -> None:
    function = find(name)
    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    function.__code__, function.__defaults__ = _forward.__code__, None
    function.__kwdefaults__ = {"_to": wrap(original)}


def _forward(*arguments: object, _to: Function, **keywords: object) -> object:
    return _to(*arguments, **keywords)
