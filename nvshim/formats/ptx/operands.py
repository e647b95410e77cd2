"""Operands of instructions, and the constant expressions in them."""

import operator
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

from nvshim.formats.ptx.tokens import Tokens, integer_value, is_name


@dataclass(frozen=True, slots=True)
class Name:
    """A register, variable, function or label, with any selector, as in `%tid.x`."""

    text: str
    offset: int = 0  # name+offset, in bytes
    index: int = 0  # name[index], in elements


@dataclass(frozen=True, slots=True)
class Integer:
    value: int
    unsigned: bool = False


@dataclass(frozen=True, slots=True)
class Real:
    bits: int
    width: int  # 32 for a 0f literal, otherwise 64

    @staticmethod
    def of(value: float) -> "Real":
        return Real(int.from_bytes(struct.pack("<d", value), "little"), 64)

    @property
    def value(self) -> float:
        data = self.bits.to_bytes(self.width // 8, "little")
        return float(struct.unpack("<f" if self.width == 32 else "<d", data)[0])


@dataclass(frozen=True, slots=True)
class Negated:
    sign: str  # "!" or "-"
    name: Name


@dataclass(frozen=True, slots=True)
class Address:
    """`[base]`, or `[base, rest...]` for textures and tensors."""

    base: Name | Integer
    rest: tuple["Operand", ...] = ()


@dataclass(frozen=True, slots=True)
class Group:
    """`{a, b}` is a vector, `(a, b)` a call's list and `a|b` a pair of results."""

    kind: str  # "{}", "()" or "|"
    items: tuple["Operand", ...]


Constant = Integer | Real
Operand = Name | Integer | Real | Negated | Address | Group

_HEX_REAL = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_DECIMAL_REAL = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
_REAL_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_INTEGER_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "%": lambda a, b: (a % 2**64) % (b % 2**64),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << min(b % 2**32, 64),
    ">>": lambda a, b: a >> min(b % 2**32, 64),
}


def operand(tokens: Tokens) -> Operand:
    token = tokens.current
    result: Operand
    if is_name(token) and token != "WARP_SZ":
        result = reference(tokens)
    elif token == "{":
        result = Group("{}", tokens.enclosed("{}", operand))
    elif token == "[":
        return _address(tokens)
    elif token in ("!", "-"):
        tokens.take()
        if is_name(tokens.current) and tokens.current != "WARP_SZ":
            return Negated(token, Name(tokens.take()))
        return _expression(tokens, _signed(tokens, token, _unary(tokens)))
    else:
        return constant(tokens)
    if tokens.current == "|":
        tokens.take()
        return Group("|", (result, Name(tokens.name())))
    return result


def reference(tokens: Tokens) -> Name:
    text = tokens.name()
    if tokens.current in ("+", "-"):
        return Name(text, integer_constant(tokens))
    if tokens.accept("["):
        index = integer_constant(tokens)
        tokens.expect("]")
        return Name(text, index=index)
    return Name(text)


def _address(tokens: Tokens) -> Address:
    items = tokens.enclosed("[]", operand)
    if not items or not isinstance(items[0], Name | Integer):
        raise tokens.error("an address starts with a register, a variable or an integer")
    return Address(items[0], items[1:])


def integer_constant(tokens: Tokens) -> int:
    value = constant(tokens)
    if not isinstance(value, Integer):
        raise tokens.error("expected an integer, found a floating-point constant")
    return value.value


def constant(tokens: Tokens) -> Constant:
    return _expression(tokens, _unary(tokens))


def _expression(tokens: Tokens, first: Constant) -> Constant:
    value = _binary(tokens, first, 1)
    if not tokens.accept("?"):
        return value
    with tokens.nested():
        chosen = constant(tokens)
        tokens.expect(":")
        other = constant(tokens)
    return chosen if value.value else other


def _binary(tokens: Tokens, left: Constant, lowest: int) -> Constant:
    while (level := _PRECEDENCE.get(tokens.current, 0)) >= lowest:
        sign = tokens.take()
        right = _binary(tokens, _unary(tokens), level + 1)
        if sign in ("/", "%") and not right.value:
            raise tokens.error("division by zero in a constant")
        left = _apply(tokens, sign, left, right)
    return left


def _apply(tokens: Tokens, sign: str, left: Constant, right: Constant) -> Constant:
    if isinstance(left, Integer) and isinstance(right, Integer):
        unsigned = left.unsigned or (right.unsigned and sign not in ("<<", ">>"))
        left, right = _wrapped(left.value, unsigned), _wrapped(right.value, unsigned)
        if sign in _INTEGER_OPERATORS:
            value = _INTEGER_OPERATORS[sign](left.value, right.value)
            return _wrapped(value, unsigned or sign in ("&", "|", "^"))
    if sign in _COMPARISONS:
        return Integer(int(_COMPARISONS[sign](left.value, right.value)))
    if sign not in _REAL_OPERATORS:
        raise tokens.error(f"'{sign}' needs integers")
    return Real.of(_REAL_OPERATORS[sign](left.value, right.value))


def _wrapped(value: int, unsigned: bool) -> Integer:
    return Integer(value % 2**64 if unsigned else (value + 2**63) % 2**64 - 2**63, unsigned)


def _unary(tokens: Tokens) -> Constant:
    if tokens.current not in ("(", "+", "-", "!", "~"):
        return _literal(tokens)
    with tokens.nested():
        sign = tokens.take()
        if sign != "(":
            return _signed(tokens, sign, _unary(tokens))
        if tokens.current in (".s64", ".u64"):
            cast = tokens.take()
            tokens.expect(")")
            return _signed(tokens, cast, _unary(tokens))
        value = constant(tokens)
        tokens.expect(")")
        return value


def _signed(tokens: Tokens, sign: str, value: Constant) -> Constant:
    if sign == "+":
        return value
    if isinstance(value, Real):
        if sign != "-":
            raise tokens.error(f"'{sign}' needs an integer")
        return Real(value.bits ^ 1 << value.width - 1, value.width)
    if sign == "!":
        return Integer(int(not value.value))
    if sign == "-":
        return _wrapped(-value.value, value.unsigned)
    return _wrapped(~value.value if sign == "~" else value.value, sign != ".s64")


def _literal(tokens: Tokens) -> Constant:
    token = tokens.current
    value: Constant
    if (number := 32 if token == "WARP_SZ" else integer_value(token)) is not None:
        value = _wrapped(number, token.endswith("U") or number >= 2**63)
    elif match := _HEX_REAL.fullmatch(token):
        value = Real(int(token[2:], 16), 32 if match[1] else 64)
    elif _DECIMAL_REAL.fullmatch(token) and not token.isdigit():
        value = Real.of(float(token))
    else:
        raise tokens.expected("an operand")
    tokens.take()
    return value
