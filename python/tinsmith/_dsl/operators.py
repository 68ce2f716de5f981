"""Python's operators on numbers, with the bounds of each integer result."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from .._dtypes import DType
from . import limits
from .conversions import convert, spelled_as, truth
from .refusal import Refusal
from .values import (
    BOOL,
    FLOAT,
    INT64,
    UINT32,
    UINT64,
    ZERO,
    Binds,
    Constant,
    Number,
    Scalar,
    Type,
    Value,
    from_python,
    integer,
    integers,
    scalar,
)

_OPERATORS: list[tuple[str, type[ast.AST], Callable[[Any, Any], Any]]] = [
    ("+", ast.Add, operator.add),
    ("-", ast.Sub, operator.sub),
    ("*", ast.Mult, operator.mul),
    ("/", ast.Div, operator.truediv),
    ("//", ast.FloorDiv, operator.floordiv),
    ("%", ast.Mod, operator.mod),
    ("**", ast.Pow, operator.pow),
    ("<<", ast.LShift, operator.lshift),
    (">>", ast.RShift, operator.rshift),
    ("&", ast.BitAnd, operator.and_),
    ("|", ast.BitOr, operator.or_),
    ("^", ast.BitXor, operator.xor),
    ("==", ast.Eq, operator.eq),
    ("!=", ast.NotEq, operator.ne),
    ("<", ast.Lt, operator.lt),
    ("<=", ast.LtE, operator.le),
    (">", ast.Gt, operator.gt),
    (">=", ast.GtE, operator.ge),
]
SYMBOLS = {node: symbol for symbol, node, _ in _OPERATORS}
_IN_PYTHON = {symbol: function for symbol, _, function in _OPERATORS}
_BINDS = {
    "&&": Binds.CONJUNCTION,
    **dict.fromkeys(("+", "-"), Binds.SUM),
    **dict.fromkeys(("*", "/", "%"), Binds.PRODUCT),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), Binds.COMPARISON),
}
_WRAPPING = {"+": "wrapping_add", "-": "wrapping_subtract", "*": "wrapping_multiply"}
_DIVISIONS = {"//": "floor_divide", "%": "floor_modulo"}


def call(type_: Type, function: str, *arguments: Scalar) -> Scalar:
    return Scalar(type_, f"{function}({', '.join(each.code for each in arguments)})")


def infix(type_: Type, left: Scalar, symbol: str, right: Scalar) -> Scalar:
    binds = _BINDS.get(symbol, Binds.LOOSELY)
    if binds >= Binds.SUM:
        least = binds, Binds(binds + 1)
    elif binds is Binds.COMPARISON:
        least = Binds.SUM, Binds.SUM
    elif symbol in ("&&", "||"):
        least = (binds, binds) if symbol == "&&" else (Binds.COMPARISON, Binds.COMPARISON)
    else:
        least = Binds.PREFIX, Binds.PREFIX
    return Scalar(type_, f"{left.operand(least[0])} {symbol} {right.operand(least[1])}", binds)


def select(condition: Scalar, chosen: Value, other: Value) -> Scalar:
    type_ = scalar(chosen).type.join(scalar(other).type)
    operands = condition, convert(chosen, type_), convert(other, type_)
    code = "{} ? {} : {}".format(*(each.operand(Binds.COMPARISON) for each in operands))
    return Scalar(type_, code, Binds.LOOSELY)


def binary(left: Value, symbol: str, right: Value) -> Number:
    if _is_constant_number(left) and _is_constant_number(right):
        return _fold(left, symbol, right)
    a, b = scalar(left), scalar(right)
    if symbol in ("&", "|", "^", "<<", ">>"):
        a, b = (integer(each, f"an operand of {symbol}") for each in (a, b))
        return _shift(a, symbol, b) if symbol in ("<<", ">>") else _bitwise(a, symbol, b)
    if symbol == "/" or FLOAT in (a.type, b.type):
        return _on_floats(convert(left, FLOAT), symbol, convert(right, FLOAT))
    if symbol == "**":
        return _power(a, b)
    if symbol in _DIVISIONS:
        if right == ZERO:
            raise Refusal("integer division or modulo by zero")
        return _divide(a, symbol, b)
    return _add_or_multiply(a, symbol, b)


def compare(left: Value, symbol: str, right: Value) -> Number:
    if isinstance(left, Constant) and isinstance(right, Constant):
        kinds = int | float | str | type | DType | np.dtype | None
        if isinstance(left.value, kinds) and isinstance(right.value, kinds):
            return _fold(left, symbol, right)
    a, b = scalar(left), scalar(right)
    if FLOAT in (a.type, b.type):
        return infix(BOOL, convert(left, FLOAT), symbol, convert(right, FLOAT))
    if UINT64 not in (a.type, b.type):
        return infix(BOOL, a, symbol, b)
    if a.type.low >= 0 and b.type.low >= 0:
        return infix(BOOL, convert(a, UINT64), symbol, convert(b, UINT64))
    if a.type == UINT64:
        return infix(BOOL, scalar(ZERO), symbol, call(INT64, "compare_with_unsigned", b, a))
    return infix(BOOL, call(INT64, "compare_with_unsigned", a, b), symbol, scalar(ZERO))


def negate(value: Value) -> Number:
    if isinstance(value, Constant) and value.is_number:
        return Constant(-value.value)
    number = scalar(value)
    if number.type == UINT64:
        raise Refusal("a uint64 can't be negated: ts.cast it to int64 first")
    if number.type.low == INT64.low:
        return binary(ZERO, "-", number)
    type_ = FLOAT if number.type == FLOAT else integers(-number.type.low, -number.type.high)
    wide = convert(number, type_.join(number.type))
    return convert(Scalar(wide.type, f"-{wide.operand(Binds.WHOLE)}", Binds.PREFIX), type_)


def invert(value: Value) -> Number:
    if isinstance(value, Constant) and type(value.value) is int:
        return Constant(~value.value)
    number = integer(value, "the operand of ~")
    if number.type == BOOL:
        raise Refusal("~ of a bool is -1 or -2 in Python, and so always true: write `not`")
    type_ = UINT64 if number.type == UINT64 else integers(~number.type.low, ~number.type.high)
    return Scalar(type_, f"~{convert(number, type_).operand(Binds.WHOLE)}", Binds.PREFIX)


def logical_not(value: Value) -> Number:
    condition = truth(value)
    if isinstance(condition, Constant):
        return Constant(not condition.value)
    return Scalar(BOOL, f"!{condition.operand(Binds.WHOLE)}", Binds.PREFIX)


def _is_constant_number(value: Value) -> bool:
    return isinstance(value, Constant) and value.is_number


def _fold(left: Any, symbol: str, right: Any) -> Number:
    a, b = left.value, right.value
    grows = symbol == "<<" or (symbol == "**" and abs(a) > 1)
    if grows and isinstance(a, int) and isinstance(b, int) and b > limits.CONSTANT_BITS:
        raise Refusal(f"a constant may have at most {limits.CONSTANT_BITS} bits")
    try:
        result = from_python(_IN_PYTHON[symbol](a, b))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise Refusal(str(error)) from None
    if not isinstance(result, Constant) or not result.is_number:
        raise Refusal(f"{a!r} {symbol} {b!r} is not a real number")
    return result


def _on_floats(a: Scalar, symbol: str, b: Scalar) -> Scalar:
    if symbol in _DIVISIONS:
        return call(FLOAT, f"float_{_DIVISIONS[symbol]}", a, b)
    if symbol != "**":
        return infix(FLOAT, a, symbol, b)
    if a.code == "2.0f":
        return call(FLOAT, "precise::exp2", b)
    return call(FLOAT, "square", a) if b.code == "2.0f" else call(FLOAT, "precise::pow", a, b)


def _common(a: Scalar, b: Scalar, result: Type) -> Type:
    """The type to compute in, which holds the operands and the result."""
    if UINT64 in (a.type, b.type):
        return a.type.join(b.type)
    return result.join(a.type).join(b.type)


def _integer_infix(result: Type, a: Scalar, symbol: str, b: Scalar) -> Scalar:
    common = _common(a, b, result)
    if common == UINT64:
        return infix(UINT64, convert(a, UINT64), symbol, convert(b, UINT64))
    if common.msl == "long" and "long" not in (a.type.msl, b.type.msl):
        a = convert(a, common)
    return convert(infix(common, a, symbol, b), result)


def _corners(a: Type, symbol: str, b: Type) -> list[int]:
    return [_IN_PYTHON[symbol](*pair) for pair in product((a.low, a.high), (b.low, b.high))]


def _add_or_multiply(a: Scalar, symbol: str, b: Scalar) -> Scalar:
    corners = _corners(a.type, symbol, b.type)
    clamped = [min(max(corner, INT64.low), INT64.high) for corner in corners]
    # A counter would take 2^31 such steps to overflow, and keeps its sign if that is left out.
    is_small_step = symbol != "*" and any(max(-t.low, t.high) <= 2**32 for t in (a.type, b.type))
    if corners == clamped or is_small_step or UINT64 in (a.type, b.type):
        return _integer_infix(integers(*clamped), a, symbol, b)
    return call(INT64, _WRAPPING[symbol], a, b)


def _divide(a: Scalar, symbol: str, b: Scalar) -> Scalar:
    top, bottom = a.type, b.type
    if symbol == "%":
        result = integers(min(bottom.low + 1, 0), max(bottom.high - 1, 0))
    elif bottom.low >= 0:
        result = integers(0, top.low // max(bottom.low, 1), top.high // max(bottom.low, 1))
    else:
        result = integers(top.low, top.high, -top.low, -top.high)
    common = _common(a, b, result)
    # A GPU divides 64-bit numbers many times more slowly.
    msl = "uint" if common.msl == "long" and common.within(UINT32) else common.msl
    if top.low >= 0 and bottom.low > 0:
        if msl != "uint":
            return _integer_infix(result, a, symbol[0], b)
        code = f"{spelled_as(a, msl)} {symbol[0]} {spelled_as(b, msl)}"
    else:
        code = call(common, f"{_DIVISIONS[symbol]}<{msl}>", a, b).code
    result = UINT64 if common == UINT64 else result
    return Scalar(result, code if msl == result.msl else f"{result.msl}({code})")


def _power(base: Scalar, exponent: Scalar) -> Scalar:
    if exponent.type.low < 0:
        raise Refusal(
            "an int to a power that may be negative could be an int or a float: "
            "write float(a) ** b, or a ** max(b, 0)"
        )
    power = call(UINT64, "integer_power", base, exponent)
    if base.type == UINT64:
        return power
    most = max(-base.type.low, base.type.high, 1) ** min(exponent.type.high, 64)
    return convert(power, integers(-most if base.type.low < 0 else 0, most))


def _bitwise(a: Scalar, symbol: str, b: Scalar) -> Scalar:
    types = a.type, b.type
    if types == (BOOL, BOOL):
        return convert(infix(integers(0, 1), a, symbol, b), BOOL)
    if symbol == "&" and UINT64 in types:
        return infix(UINT64, convert(a, UINT64), symbol, convert(b, UINT64))
    masks = [each.high for each in types if each.low >= 0]
    if symbol == "&" and masks:
        return _integer_infix(integers(0, min(masks)), a, symbol, b)
    span = 1 << max(max(each.high, ~each.low).bit_length() for each in types)
    return _integer_infix(integers(0 if len(masks) == 2 else -span, span - 1), a, symbol, b)


def _shift(a: Scalar, symbol: str, count: Scalar) -> Scalar:
    if count.type.high < 0:
        raise Refusal("negative shift count")
    is_bounded = count.type.within(integers(0, 63))
    corners = _corners(a.type, symbol, count.type if is_bounded else integers(0, 64))
    result = UINT64 if a.type == UINT64 else integers(*corners)
    common = result.join(a.type if count.type.high < 32 else a.type.join(integers(2**32)))
    if is_bounded and (symbol == ">>" or result.low >= 0):
        return convert(infix(common, convert(a, common), symbol, count), result)
    wide = UINT64 if a.type == UINT64 else INT64
    function = "shift_left" if symbol == "<<" else "shift_right"
    return convert(call(wide, function, convert(a, wide), count), result)
