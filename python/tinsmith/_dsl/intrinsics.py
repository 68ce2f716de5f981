"""The Python functions that a kernel may call, other than its own helpers."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from .. import _core
from .. import _ops as ops
from . import language, limits, memory, threads, tiles
from .body import Body
from .conversions import bitcast, cast, convert, truth
from .operators import binary, call, compare, logical_not, negate, select
from .refusal import Refusal
from .values import (
    BOOL,
    ELEMENTS,
    FLOAT,
    INT64,
    UINT32,
    ZERO,
    Array,
    Constant,
    Kind,
    Scalar,
    Tuple,
    Type,
    Value,
    View,
    describe,
    element_of,
    from_python,
    integer,
    integers,
    scalar,
)


class Intrinsic(NamedTuple):
    translate: Callable[..., Value]
    """Takes the body, and then the arguments in order."""
    signature: inspect.Signature
    folds: Callable[..., Any] | None
    """What Python computes for constants."""


_BY_IDENTITY: dict[int, Intrinsic] = {}


def find(function: object) -> Intrinsic | None:
    return _BY_IDENTITY.get(id(function))


def apply(intrinsic: Intrinsic, body: Body, arguments: list[Value]) -> Value:
    constants = (each.value for each in arguments if isinstance(each, Constant))
    known = [each for each in constants if isinstance(each, int | float | str)]
    if intrinsic.folds is not None and len(known) == len(arguments):
        # Where Python raises, a kernel gives what it would at run time, such as NaN.
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):
            return from_python(intrinsic.folds(*known))
    return intrinsic.translate(body, *arguments)


def items_of(body: Body, value: Value) -> tuple[Value, ...]:
    if isinstance(value, Tuple):
        return value.items
    if not isinstance(value, Array) or len(value.shape) != 1:
        raise Refusal(f"a tuple or a 1-D array is needed here, not {describe(value)}")
    count = min(value.shape[0], limits.TUPLE_ITEMS + 1)
    cells = (memory.locate_cell(body, value, Constant(index)) for index in range(count))
    return Tuple(tuple(map(memory.load, cells))).items


def _add(function: Any, translate: Callable[..., Value], folds: Any = None) -> None:
    if getattr(function, "__module__", None) == "tinsmith":
        given = inspect.signature(function).parameters
        signature = inspect.Signature([each for name, each in given.items() if name != "out"])
    else:
        parameters = list(inspect.signature(translate).parameters.values())[1:]
        signature = inspect.Signature(parameters)
    _BY_IDENTITY[id(function)] = Intrinsic(translate, signature, folds)


def _on_floats(name: str, type_: Type, *values: Value) -> Scalar:
    function = f"precise::{name}" if type_ == FLOAT else name
    return call(type_, function, *(convert(value, FLOAT) for value in values))


def _of_one(name: str, type_: Type = FLOAT) -> Callable[..., Value]:
    return lambda body, x: _on_floats(name, type_, x)


def _of_two(name: str) -> Callable[..., Value]:
    return lambda body, x, y: _on_floats(name, FLOAT, x, y)


def _operator(apply: Callable[[Value, str, Value], Value], symbol: str) -> Callable[..., Value]:
    return lambda body, x, y: apply(x, symbol, y)


def _logical(symbol: str) -> Callable[..., Value]:
    return lambda body, x, y: binary(truth(x), symbol, truth(y))


def _log(body: Body, x: Value, *base: Value) -> Value:
    if len(base) > 1:
        raise Refusal("log takes a number and at most one base")
    natural = _on_floats("log", FLOAT, x)
    return binary(natural, "/", _log(body, *base)) if base else natural


def _to_int(rounding: str | None, body: Body, x: Value) -> Value:
    number = scalar(x)
    if number.type.kind is Kind.BOOL:
        return convert(number, integers(0, 1))
    if number.type != FLOAT:
        return number
    return cast(_on_floats(rounding, FLOAT, x) if rounding else x, ELEMENTS["int64"])


def _abs(body: Body, x: Value) -> Value:
    type_ = scalar(x).type
    if type_ == FLOAT:
        return _on_floats("fabs", FLOAT, x)
    if type_.low >= 0:
        return _to_int(None, body, x)
    x = body.settled(x)
    magnitude = select(scalar(compare(x, "<", ZERO)), negate(x), x)
    return convert(magnitude, integers(0, -type_.low, abs(type_.high)))


def _extreme(pick: Callable[[int, int], int], body: Body, *values: Value) -> Value:
    def of_two(a: Value, b: Value) -> Value:
        if isinstance(a, Constant) and isinstance(b, Constant) and a.is_number and b.is_number:
            return Constant(pick(a.value, b.value))
        left, right = scalar(a).type, scalar(b).type
        common = left.join(right)
        function = "lesser" if pick is min else "greater"
        result = call(common, function, convert(a, common), convert(b, common))
        if common.kind is Kind.INT:
            bounds = pick(left.low, right.low), pick(left.high, right.high)
            result = convert(result, integers(*bounds))
        return body.settled(result) if len(items) > 4 else result

    items = items_of(body, values[0]) if len(values) == 1 else values
    if not items:
        raise Refusal(f"{pick.__name__} needs at least one number")
    return reduce(of_two, items)


def _by_functor(op: str, body: Body, *values: Value) -> Value:
    functor, works_in_floats, gives_bool = _core.functors()[op]
    common = FLOAT if works_in_floats else reduce(Type.join, (scalar(x).type for x in values))
    if common.kind is Kind.INT:
        common = INT64
    elif op.endswith("_shift"):
        raise Refusal(f"{op} needs integers")
    arguments = (convert(value, common) for value in values)
    return call(BOOL if gives_bool else common, f"{functor}::apply", *arguments)


def _gelu(body: Body, x: Value, approximate: Value) -> Value:
    if approximate not in (Constant("none"), Constant("tanh")):
        raise Refusal("gelu needs approximate in ('none', 'tanh')")
    return _by_functor("gelu" if approximate == Constant("none") else "gelu_tanh", body, x)


def _bound(op: str, pick: Callable[[int, int], int], body: Body, x: Value, y: Value) -> Value:
    is_float = FLOAT in (scalar(x).type, scalar(y).type)
    return _by_functor(op, body, x, y) if is_float else _extreme(pick, body, x, y)


def _sum(body: Body, values: Value) -> Value:
    def add(total: Value, item: Value) -> Value:
        return body.settled(binary(total, "+", item), "total")

    return reduce(add, (ZERO, *items_of(body, values)))


def _len(body: Body, x: Value) -> Value:
    if isinstance(x, Tuple):
        return Constant(len(x.items))
    if not isinstance(x, View | Array) or not (shape := memory.per_axis(body, x, "shape")):
        raise Refusal(f"{describe(x)} without an axis has no len")
    return shape[0]


def _divmod(body: Body, a: Value, b: Value) -> Value:
    a, b = body.settled(a), body.settled(b)
    return Tuple((binary(a, "//", b), binary(a, "%", b)))


def _popcount(body: Body, value: Value) -> Value:
    number = integer(value, "popcount's value")
    unsigned = "uint" if number.type.within(UINT32) else "ulong"
    return Scalar(integers(0, 64), f"int(popcount({unsigned}({number.code})))")


def _add_python() -> None:
    for name in (
        *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "exp", "exp2", "fabs"),
        *("log2", "log10", "sin", "sinh", "sqrt", "tan", "tanh"),
    ):
        if function := getattr(math, name, None):
            _add(function, _of_one(name), function)
    translations: dict[Any, Callable[..., Value]] = {
        **{each: _of_two(each.__name__) for each in (math.atan2, math.copysign, math.fmod)},
        **{each: _of_one(each.__name__, BOOL) for each in (math.isfinite, math.isinf, math.isnan)},
        **{each: partial(_to_int, each.__name__) for each in (math.ceil, math.floor, math.trunc)},
        math.erf: lambda body, x: _by_functor("erf", body, x),
        math.log: _log,
        math.pow: _of_two("pow"),
        abs: _abs,
        bool: lambda body, x: truth(x),
        divmod: _divmod,
        float: lambda body, x: convert(x, FLOAT),
        int: partial(_to_int, None),
        len: _len,
        max: partial(_extreme, max),
        min: partial(_extreme, min),
        round: partial(_to_int, "rint"),
        sum: _sum,
        tuple: lambda body, x: Tuple(items_of(body, x)),
    }
    for function, translate in translations.items():
        _add(function, translate, function)
    _add(pow, _operator(binary, "**"))


def _add_ops() -> None:
    """An op is its functor, unless an operator knows more of an integer result's bounds."""
    for name in (_core.functors().keys() & vars(ops)) - {"clip", "relu"}:
        _add(getattr(ops, name), partial(_by_functor, name))
    _add(ops.gelu, _gelu)
    _add(ops.maximum, partial(_bound, "maximum", max))
    _add(ops.minimum, partial(_bound, "minimum", min))
    for name, symbol in {
        **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/"},
        **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    }.items():
        _add(getattr(ops, name), _operator(binary, symbol))
    for name, symbol in {
        **{"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="},
        **{"greater": ">", "greater_equal": ">="},
    }.items():
        _add(getattr(ops, name), _operator(compare, symbol))
    for name, symbol in {"and": "&", "or": "|", "xor": "^"}.items():
        _add(getattr(ops, f"logical_{name}"), _logical(symbol))
    _add(ops.logical_not, lambda body, x: logical_not(x))
    _add(ops.negative, lambda body, x: negate(x))
    _add(ops.abs, _abs)


def _add_language() -> None:
    for name in threads.POSITIONS.keys() & vars(language):
        _add(getattr(language, name), partial(threads.position, name))
    for op in ("Sum", "Max", "Min"):
        _add(getattr(language, f"simd_{op.lower()}"), partial(threads.simd_reduce, op))
        _add(
            getattr(language, f"threadgroup_{op.lower()}"), partial(threads.threadgroup_reduce, op)
        )
    _add(language.simd_shuffle, threads.simd_shuffle)
    _add(language.barrier, threads.barrier)
    _add(language.local_array, partial(memory.new_array, "thread"))
    _add(language.threadgroup_array, partial(memory.new_array, "threadgroup"))
    for op in ("add", "max", "min"):
        _add(getattr(language, f"atomic_{op}"), partial(memory.atomic, op))
    _add(language.simd_prefix_sum, threads.simd_prefix_sum)
    _add(language.bitcast, lambda body, value, dtype: bitcast(value, element_of(dtype)))
    _add(language.popcount, _popcount)
    _add(language.tile_team, tiles.new_team)
    _add(language.load_chunk, memory.load_chunk)
    _add(language.store_chunk, memory.store_chunk)
    _add(language.cast, lambda body, value, dtype: cast(value, element_of(dtype)))


_add_python()
_add_ops()
_add_language()
