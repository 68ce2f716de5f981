"""What a Python expression can stand for while a kernel is compiled."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._dtypes import BY_NAME, DType, as_dtype
from . import limits
from .refusal import Refusal


class Kind(IntEnum):
    """Where two meet, the later wins."""

    BOOL = 0
    INT = 1
    UINT64 = 2
    FLOAT = 3


class Type(NamedTuple):
    """An int means the same at any width. Its bounds only let the MSL use 32 bits."""

    kind: Kind
    low: int = 0
    high: int = 0

    @property
    def msl(self) -> str:
        if self.kind is Kind.INT and self.within(INT32):
            return "int"
        return ("bool", "long", "ulong", "float")[self.kind]

    def within(self, other: Type) -> bool:
        return other.low <= self.low and self.high <= other.high

    def join(self, other: Type) -> Type:
        """The type that holds the values of both."""
        kind, low = max(self.kind, other.kind), min(self.low, other.low)
        if kind is Kind.UINT64 and low < 0:
            raise Refusal("a uint64 meets an int that may be negative: ts.cast one of them")
        return FLOAT if kind is Kind.FLOAT else Type(kind, low, max(self.high, other.high))

    def widened(self) -> Type:
        """With bounds from a short list, so that a loop's types settle in a few passes."""
        if self.kind is not Kind.INT:
            return self
        low = next(low for low in (1, 0, INT32.low, INT64.low) if low <= self.low)
        high = next(each.high for each in (INT32, UINT32, INT64) if each.high >= self.high)
        return Type(Kind.INT, low, high)


def integers(*bounds: int) -> Type:
    """The ints from the least of these to the greatest; or any, if those would wrap round."""
    hull = Type(Kind.INT, min(bounds), max(bounds))
    return hull if hull.within(INT64) else INT64


BOOL = Type(Kind.BOOL, 0, 1)
INT32 = Type(Kind.INT, -(2**31), 2**31 - 1)
UINT32 = Type(Kind.INT, 0, 2**32 - 1)
INT64 = Type(Kind.INT, -(2**63), 2**63 - 1)
UINT64 = Type(Kind.UINT64, 0, 2**64 - 1)
FLOAT = Type(Kind.FLOAT)


class Element(NamedTuple):
    """A dtype in memory."""

    dtype: DType
    msl: str
    loaded: Type


ELEMENTS = {
    name: Element(BY_NAME[name], msl, loaded)
    for name, msl, loaded in (
        ("bool", "bool", BOOL),
        ("int8", "int8_t", integers(-128, 127)),
        ("int16", "short", integers(-32768, 32767)),
        ("int32", "int", INT32),
        ("int64", "long", INT64),
        ("uint8", "uchar", integers(0, 255)),
        ("uint16", "ushort", integers(0, 65535)),
        ("uint32", "uint", UINT32),
        ("uint64", "ulong", UINT64),
        ("float16", "half", FLOAT),
        ("bfloat16", "bfloat", FLOAT),
        ("float32", "float", FLOAT),
    )
}


class Binds(IntEnum):
    """How tightly a piece of MSL holds together."""

    LOOSELY = 0
    CONJUNCTION = 1
    COMPARISON = 2
    SUM = 3
    PRODUCT = 4
    PREFIX = 5
    WHOLE = 6


@dataclass(frozen=True)
class Scalar:
    """A number known at run time: an expression with no side effect, of the type `type.msl`."""

    type: Type
    code: str
    binds: Binds = Binds.WHOLE
    is_name: bool = False
    """It is cheap to repeat, and no write to memory changes it."""

    def operand(self, least: Binds) -> str:
        return self.code if self.binds >= least else f"({self.code})"


@dataclass(frozen=True, eq=False)
class Constant:
    """A Python object known at compile time."""

    value: Any

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, (int, float))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> object:
        """Tells 1 from True and 1.0, and 0.0 from -0.0."""
        return repr(self.value) if isinstance(self.value, (int, float, str)) else id(self.value)


@dataclass(frozen=True)
class Tuple:
    items: tuple[Value, ...]
    array: str | None = None
    """An MSL array that already holds them."""

    def __post_init__(self) -> None:
        if sum(1 for _ in parts(self)) > limits.TUPLE_ITEMS + 1:
            raise Refusal(f"a tuple may hold at most {limits.TUPLE_ITEMS} items")


@dataclass(frozen=True)
class View:
    """A tensor argument."""

    name: str
    element: Element
    rank: int
    is_contiguous: bool
    is_aligned: bool
    """Its rows are contiguous, and start and end at multiples of 16 bytes."""
    offsets: Type


@dataclass(frozen=True)
class Array:
    """A local or threadgroup array, or a part of one, in row-major order."""

    name: str
    element: Element
    shape: tuple[int, ...]
    space: Literal["thread", "threadgroup"]
    start: Scalar | Constant
    tile: str = ""
    """The MSL type, if it is a lane's share of a sum of tile products."""


@dataclass(frozen=True)
class Team:
    """The threadgroup, as it multiplies tiles."""

    name: str
    element: Element
    msl: str


@dataclass(frozen=True)
class Stage:
    """A tile in threadgroup memory, or `slots` of them."""

    memory: str
    element: Element
    shape: tuple[int, int]
    slots: int | None = None
    is_turned: bool = False
    is_picked_at_run_time: bool = False


Number: TypeAlias = Scalar | Constant
Value: TypeAlias = Scalar | Constant | Tuple | View | Array | Team | Stage

NONE = Constant(None)
ZERO = Constant(0)


def parts(value: Value) -> Iterator[Value]:
    """The value, and all that its tuples hold."""
    yield value
    if isinstance(value, Tuple):
        for item in value.items:
            yield from parts(item)


def from_python(obj: object, depth: int = 0) -> Value:
    if isinstance(obj, tuple) and not hasattr(obj, "_fields"):
        if depth > limits.NESTING:
            raise Refusal(f"a tuple may be nested at most {limits.NESTING} deep")
        return Tuple(tuple(from_python(item, depth + 1) for item in obj[: limits.TUPLE_ITEMS + 1]))
    if isinstance(obj, np.generic):
        obj = obj.item()
    if isinstance(obj, int) and not isinstance(obj, bool):
        if obj.bit_length() > limits.CONSTANT_BITS:
            raise Refusal(f"a constant may have at most {limits.CONSTANT_BITS} bits")
        return Constant(int(obj))
    return Constant(obj)


def describe(value: Value) -> str:
    if isinstance(value, Scalar):
        return ("a bool", "an int", "a uint64", "a float")[value.type.kind]
    if isinstance(value, Constant):
        return "None" if value.value is None else f"a constant {type(value.value).__name__}"
    names = {
        Tuple: "a tuple",
        View: "a tensor",
        Array: "an array",
        Team: "a team",
        Stage: "a stage",
    }
    return names[type(value)]


def element_of(value: Value) -> Element:
    """Of a constant that names a dtype."""
    if not isinstance(value, Constant):
        raise Refusal(f"a dtype is needed here, not {describe(value)}")
    try:
        dtype = as_dtype(value.value)
    except TypeError as error:
        raise Refusal(str(error)) from None
    if dtype.name not in ELEMENTS:
        raise Refusal(f"a kernel can't use {dtype}")
    return ELEMENTS[dtype.name]


def constant_int(value: Value, what: str) -> int:
    if isinstance(value, Constant) and isinstance(value.value, int):
        return int(value.value)
    raise Refusal(
        f"{what} must be an int known at compile time, such as a ts.constexpr, "
        f"not {describe(value)}{' known at run time' * isinstance(value, Scalar)}"
    )


def scalar(value: Value) -> Scalar:
    """The value as MSL."""
    if isinstance(value, Scalar):
        return value
    if not isinstance(value, Constant) or not value.is_number:
        raise Refusal(f"a number is needed here, not {describe(value)}")
    number = value.value
    if isinstance(number, bool):
        type_, code = BOOL, str(number).lower()
    elif isinstance(number, float):
        type_, code = FLOAT, _float_literal(number)
    elif not INT64.low <= number <= UINT64.high:
        raise Refusal(f"{number} does not fit in 64 bits")
    elif number > INT64.high:
        type_, code = UINT64, f"{number}ul"
    else:
        type_ = integers(number)
        suffix = "L" * (type_.msl == "long")
        is_least = number in (INT32.low, INT64.low)
        code = f"({number + 1}{suffix} - 1)" if is_least else f"{number}{suffix}"
    return Scalar(type_, code, Binds.PREFIX if code[0] == "-" else Binds.WHOLE, is_name=True)


def integer(value: Value, what: str) -> Scalar:
    number = scalar(value)
    if number.type.kind is Kind.FLOAT:
        raise Refusal(f"{what} must be an int, not a float")
    return number


def _float_literal(number: float) -> str:
    with np.errstate(all="ignore"):
        single = np.float32(number)
    if math.isfinite(single):
        positional = single == 0 or 1e-4 <= abs(single) < 1e9
        write = np.format_float_positional if positional else np.format_float_scientific
        return f"{write(single, trim='0')}f"
    return "NAN" if math.isnan(single) else "-INFINITY" if single < 0 else "INFINITY"
