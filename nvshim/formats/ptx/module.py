"""A PTX file: its header, variables and functions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from nvshim.formats.ptx.statements import (
    Directives,
    Prototype,
    Scope,
    Statement,
    directives,
    parse_body,
    pragma,
)
from nvshim.formats.ptx.tokens import Excerpt, PtxError, Tokens, without_comments
from nvshim.formats.ptx.variables import SPACES, Variable, declaration, parameters

_LINKAGES = (".visible", ".extern", ".weak", ".common")


@dataclass(frozen=True)
class Function:
    name: str
    line: int
    is_kernel: bool
    linkage: str  # "visible", "extern", "weak", or empty for internal
    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    directives: Directives
    source: Excerpt | None = field(repr=False)  # of the body; None for a declaration

    @property
    def is_defined(self) -> bool:
        return self.source is not None

    @property
    def text(self) -> str:
        """The body between its braces, without comments."""
        return self.source.text if self.source else ""

    @cached_property
    def body(self) -> Scope:
        return parse_body(self.source) if self.source else Scope(())

    def statements(self) -> Iterator[Statement]:
        return self.body.flattened()

    @property
    def prototypes(self) -> list[Prototype]:
        if ".callprototype" not in self.text:
            return []
        return [each for each in self.statements() if isinstance(each, Prototype)]


@dataclass(frozen=True)
class Module:
    filename: str
    version: tuple[int, int]
    target: str  # such as "sm_90a"
    target_options: tuple[str, ...]  # such as "debug"
    address_size: int
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
    pragmas: list[str] = field(default_factory=list)
    sections: list[tuple[str, Excerpt]] = field(default_factory=list, repr=False)

    @property
    def kernels(self) -> list[Function]:
        """The kernels that this module defines."""
        return [each for each in self.functions.values() if each.is_kernel and each.is_defined]

    def with_only(self, kernels: set[str]) -> "Module":
        """The same symbols, but every other kernel does nothing."""
        empty = Excerpt("ret;", self.filename)
        others = {k.name: replace(k, source=empty) for k in self.kernels if k.name not in kernels}
        return replace(self, functions=self.functions | others)


def parse(text: str, filename: str = "<ptx>") -> Module:
    """A definition replaces the declarations of its name. Raises PtxError."""
    tokens = Tokens(without_comments(text.removeprefix("\ufeff").rstrip("\0"), filename))
    module = _header(tokens)
    while tokens.current:
        if tokens.accept(".file"):
            _file(tokens, module)
        elif tokens.accept(".section"):
            module.sections.append((tokens.take(), tokens.skip_braces()))
        elif tokens.accept(".pragma"):
            module.pragmas.extend(pragma(tokens).texts)
        elif tokens.accept(".alias"):
            _alias(tokens, module)
        elif not tokens.accept(";"):
            _symbol(tokens, module)
    return module


def _header(tokens: Tokens) -> Module:
    tokens.expect(".version")
    version = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", tokens.current)
    if not version:
        raise tokens.expected("a version such as 9.0")
    tokens.take()
    tokens.expect(".target")
    if not re.fullmatch(r"(sm|compute)_[0-9]{2,4}[a-z]?", tokens.current):
        raise tokens.expected("an architecture such as sm_90")
    target, *options = tokens.separated(Tokens.name)
    address_size = tokens.integer() if tokens.accept(".address_size") else 32
    return Module(
        tokens.filename,
        (int(version[1]), int(version[2])),
        target.replace("compute_", "sm_"),
        tuple(options),
        address_size,
    )


def _file(tokens: Tokens, module: Module) -> None:
    index = tokens.integer()
    module.files[index] = tokens.string()
    while tokens.accept(","):  # its time and size
        tokens.integer()


def _alias(tokens: Tokens, module: Module) -> None:
    alias = tokens.name()
    tokens.expect(",")
    module.aliases[alias] = tokens.name()
    tokens.expect(";")


def _symbol(tokens: Tokens, module: Module) -> None:
    linkage = tokens.take()[1:] if tokens.current in _LINKAGES else ""
    if tokens.current in (".entry", ".func"):
        _add_function(module, _function(tokens, linkage))
    elif tokens.current in SPACES:
        for variable in declaration(tokens, linkage):
            _add_variable(module, variable)
    else:
        raise tokens.expected("a function, a variable or a directive")


def _add_function(module: Module, function: Function) -> None:
    earlier = module.functions.get(function.name)
    defined = earlier is not None and earlier.is_defined
    if function.name in module.variables or (defined and function.is_defined):
        raise PtxError(module.filename, function.line, f"{function.name} is defined twice")
    if not defined:
        module.functions[function.name] = function


def _add_variable(module: Module, variable: Variable) -> None:
    earlier = module.variables.get(variable.name)
    defined = earlier is not None and earlier.linkage != "extern"
    if variable.name in module.functions or (defined and variable.linkage != "extern"):
        raise PtxError(module.filename, variable.line, f"{variable.name} is defined twice")
    if not defined:
        module.variables[variable.name] = variable


def _function(tokens: Tokens, linkage: str) -> Function:
    line = tokens.line
    is_kernel = tokens.take() == ".entry"
    results = () if is_kernel else parameters(tokens)
    name = tokens.name()
    inputs, found = parameters(tokens), directives(tokens)
    body = None if tokens.accept(";") else tokens.skip_braces()
    return Function(name, line, is_kernel, linkage, results, inputs, found, body)
