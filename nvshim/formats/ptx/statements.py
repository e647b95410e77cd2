"""The statements of a function's body."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.formats.ptx.operands import Address, Group, Integer, Name, Negated, Operand, operand
from nvshim.formats.ptx.tokens import Excerpt, Tokens, is_name
from nvshim.formats.ptx.variables import SPACES, Variable, declaration, parameters

Directives = dict[str, tuple[int | str, ...]]

# Nearly every statement that a compiler writes is one of these, which are read in one step.
_NUMBER = r"-?(?:0|[1-9][0-9]{0,17})"
_OPERAND = rf"(?:%\w+|{_NUMBER}|\[%\w+(?:\+{_NUMBER})?\])"
_PLAIN_INSTRUCTION = re.compile(rf"([a-z]\w*(?:\.\w+)+)\s+({_OPERAND}(?:, {_OPERAND})*);", re.ASCII)
_PLAIN_POSITION = re.compile(r"(0|[1-9]\d{0,9}) (0|[1-9]\d{0,9}) (0|[1-9]\d{0,9})\b", re.ASCII)


@dataclass(frozen=True, slots=True)
class Instruction:
    opcode: str  # with its modifiers, as in "ld.global.f32"
    operands: tuple[Operand, ...]
    guard: Name | Negated | None
    line: int


@dataclass(frozen=True)
class Label:
    name: str
    line: int


@dataclass(frozen=True)
class Prototype:
    """`.callprototype`: the signature of an indirect call."""

    name: str
    line: int
    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    directives: Directives


@dataclass(frozen=True)
class Targets:
    """`.branchtargets` or `.calltargets`."""

    name: str
    line: int
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Pragma:
    texts: tuple[str, ...]
    line: int


@dataclass(frozen=True)
class Position:
    file: int
    line: int
    column: int


@dataclass(frozen=True)
class Location:
    """`.loc`. An inlined one names its function by a label in the .debug_str section."""

    position: Position
    function: Name | None = None
    inlined_at: Position | None = None


@dataclass(frozen=True)
class Scope:
    statements: tuple["Statement", ...]

    def flattened(self) -> Iterator["Statement"]:
        """Every statement in order, those of inner scopes too."""
        for statement in self.statements:
            if isinstance(statement, Scope):
                yield from statement.flattened()
            else:
                yield statement


Statement = Instruction | Label | Variable | Prototype | Targets | Pragma | Location | Scope


def parse_body(body: Excerpt) -> Scope:
    return _scope(Tokens(body), end="")


def directives(tokens: Tokens) -> Directives:
    """What follows a signature, such as `.maxntid 256, 1, 1`. Names lose their dot."""
    found: Directives = {}
    while tokens.current.startswith("."):
        name = tokens.take()[1:]
        if name == "pragma":
            found[name] = found.get(name, ()) + pragma(tokens).texts
        else:
            found[name] = tokens.separated(Tokens.integer) if tokens.current[:1].isdigit() else ()
    return found


def pragma(tokens: Tokens) -> Pragma:
    line = tokens.line
    texts = tokens.separated(Tokens.string)
    tokens.expect(";")
    return Pragma(texts, line)


def _scope(tokens: Tokens, end: str) -> Scope:
    statements: list[Statement] = []
    while (token := tokens.current) != end:
        if token == "@" or is_name(token):
            statements.append(_instruction_or_label(tokens))
        elif tokens.accept(".loc"):
            statements.append(_location(tokens))
        elif tokens.accept("{"):
            with tokens.nested():
                statements.append(_scope(tokens, end="}"))
            tokens.take()
        elif token in SPACES:
            statements += declaration(tokens)
        elif tokens.accept(".pragma"):
            statements.append(pragma(tokens))
        elif not tokens.accept(";"):
            raise tokens.expected("an instruction, a label or a declaration")
    return Scope(tuple(statements))


def _instruction_or_label(tokens: Tokens) -> Statement:
    line = tokens.line
    if plain := tokens.take_match(_PLAIN_INSTRUCTION):
        return Instruction(plain[1], tuple(map(_plain_operand, plain[2].split(", "))), None, line)
    guard: Name | Negated | None = None
    if tokens.accept("@"):
        guard = Negated("!", Name(tokens.name())) if tokens.accept("!") else Name(tokens.name())
    opcode = tokens.name()
    if guard is None and tokens.accept(":"):
        return _labelled(tokens, opcode, line)
    while tokens.current.startswith("."):
        opcode += tokens.take()
    reader = _call_operand if opcode.partition(".")[0] == "call" else operand
    operands = () if tokens.current == ";" else tokens.separated(reader)
    tokens.expect(";")
    return Instruction(opcode, operands, guard, line)


def _plain_operand(text: str) -> Operand:
    if text[0] == "[":
        base, _, offset = text[1:-1].partition("+")
        return Address(Name(base, int(offset or 0)))
    return Name(text) if text[0] == "%" else Integer(int(text))


def _call_operand(tokens: Tokens) -> Operand:
    if tokens.current == "(":
        return Group("()", tokens.enclosed("()", operand))
    return operand(tokens)


def _labelled(tokens: Tokens, name: str, line: int) -> Statement:
    statement: Statement
    if tokens.accept(".callprototype"):
        results = parameters(tokens)
        tokens.expect("_")
        statement = Prototype(name, line, results, parameters(tokens), directives(tokens))
    elif tokens.accept(".branchtargets") or tokens.accept(".calltargets"):
        groups = tokens.separated(_target_names)
        statement = Targets(name, line, tuple(target for group in groups for target in group))
    else:
        return Label(name, line)
    tokens.expect(";")
    return statement


def _target_names(tokens: Tokens) -> list[str]:
    name = tokens.name()
    if not tokens.accept("<"):
        return [name]
    count = tokens.integer()
    if count > 2**16:
        raise tokens.error("a range of more than 65536 labels")
    tokens.expect(">")
    return [f"{name}{index}" for index in range(count)]


def _location(tokens: Tokens) -> Location:
    position = _position(tokens)
    if not tokens.accept(","):
        return Location(position)
    tokens.expect("function_name")
    label = tokens.take() if tokens.current == ".debug_str" else tokens.name()
    function = Name(label, tokens.integer() if tokens.accept("+") else 0)
    tokens.expect(",")
    tokens.expect("inlined_at")
    return Location(position, function, _position(tokens))


def _position(tokens: Tokens) -> Position:
    if plain := tokens.take_match(_PLAIN_POSITION):
        return Position(*map(int, plain.groups()))
    return Position(tokens.integer(), tokens.integer(), tokens.integer())
