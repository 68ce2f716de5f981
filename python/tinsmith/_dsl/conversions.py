"""Between the types of numbers, and to and from the dtypes in memory."""

from __future__ import annotations

from .refusal import Refusal
from .values import (
    BOOL,
    ELEMENTS,
    FLOAT,
    Binds,
    Constant,
    Element,
    Kind,
    Number,
    Scalar,
    Type,
    Value,
    scalar,
)


def spelled_as(value: Scalar, msl: str) -> str:
    return value.code if value.type.msl == msl else f"{msl}({value.code})"


def convert(value: Value, type_: Type) -> Scalar:
    """To a type that holds the value, or else, between integers, by wrapping round."""
    number = scalar(value)
    if isinstance(value, Constant) and type_ == FLOAT:
        return scalar(Constant(float(value.value)))
    if number.type.msl == type_.msl:
        return Scalar(type_, number.code, number.binds, number.is_name)
    return Scalar(type_, f"{type_.msl}({number.code})", is_name=number.is_name)


def truth(value: Value) -> Number:
    if isinstance(value, Constant) and isinstance(value.value, int | float | str | None):
        return Constant(bool(value.value))
    number = scalar(value)
    if number.type.kind is Kind.BOOL:
        return number
    return Scalar(BOOL, f"{number.operand(Binds.SUM)} != 0", Binds.COMPARISON)


def loaded(code: str, element: Element) -> Scalar:
    msl = element.loaded.msl
    return Scalar(element.loaded, code if msl == element.msl else f"{msl}({code})")


def stored(value: Value, element: Element) -> str:
    """As `astype` does it: an int wraps round, and a float truncates and saturates."""
    number = scalar(value)
    if element.loaded.kind is Kind.BOOL:
        return scalar(truth(value)).code
    if element.loaded.kind is Kind.FLOAT:
        number = convert(value, FLOAT)
    elif number.type.kind is Kind.FLOAT:
        return f"to_integer<{element.msl}>({number.code})"
    return spelled_as(number, element.msl)


def cast(value: Value, element: Element) -> Number:
    """The value that would be read back after a store."""
    number, target = scalar(value), element.loaded
    if target.kind is Kind.BOOL:
        return truth(value)
    if target.kind is number.type.kind is Kind.INT and number.type.within(target):
        return value if isinstance(value, Constant) else number
    if element.msl in ("float", number.type.msl):
        return convert(value, target)
    return loaded(stored(value, element), element)


def bitcast(value: Value, element: Element) -> Number:
    size, is_from_float = element.dtype.itemsize, scalar(value).type == FLOAT
    if not is_from_float and element.loaded.kind in (Kind.INT, Kind.UINT64):
        return cast(value, element)
    if size not in (2, 4) or is_from_float == (element.loaded == FLOAT):
        raise Refusal("bitcast goes between a float and an int of 16 or 32 bits, or between ints")
    source = ELEMENTS[f"{'float' if is_from_float else 'uint'}{8 * size}"]
    return loaded(f"as_type<{element.msl}>({stored(value, source)})", element)
