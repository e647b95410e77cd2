"""A parser for PTX. Function bodies and initialisers are parsed only when they are asked for."""

from nvshim.formats.ptx.module import Function, Module, parse
from nvshim.formats.ptx.statements import Prototype
from nvshim.formats.ptx.tokens import PtxError
from nvshim.formats.ptx.variables import Variable

__all__ = ["Function", "Module", "Prototype", "PtxError", "Variable", "parse"]
