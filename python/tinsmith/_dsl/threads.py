"""Where a thread is, and what it does together with others."""

from __future__ import annotations

from .body import Body
from .conversions import convert
from .refusal import Refusal
from .values import (
    FLOAT,
    INT32,
    INT64,
    NONE,
    UINT32,
    UINT64,
    Kind,
    Scalar,
    Type,
    Value,
    constant_int,
    integer,
    integers,
    scalar,
)

SIMD_WIDTH = 32
MOST_THREADS = 1024

# By the name of the function that asks: MSL's type and attribute, and the values that it may have.
POSITIONS = {
    "program_id": ("uint3", "thread_position_in_grid", UINT32),
    "grid_size": ("uint3", "threads_per_grid", integers(1, UINT32.high)),
    "thread_id": ("uint3", "thread_position_in_threadgroup", integers(0, MOST_THREADS - 1)),
    "threadgroup_size": ("uint3", "threads_per_threadgroup", integers(1, MOST_THREADS)),
    "threadgroup_id": ("uint3", "threadgroup_position_in_grid", UINT32),
    "threadgroup_count": ("uint3", "threadgroups_per_grid", integers(1, UINT32.high)),
    "simd_lane": ("uint", "thread_index_in_simdgroup", integers(0, SIMD_WIDTH - 1)),
    "simd_id": ("uint", "simdgroup_index_in_threadgroup", integers(0, SIMD_WIDTH - 1)),
    "simd_count": ("uint", "simdgroups_per_threadgroup", integers(1, SIMD_WIDTH)),
}
# The threadgroup memory for the reductions of each type.
SCRATCH = {f"scratch_{msl}": msl for msl in ("float", "int", "long", "ulong")}
SCRATCH_ITEMS = SIMD_WIDTH + 1


def position(name: str, body: Body, axis: Value | None = None) -> Value:
    body.inputs.add(name)
    type_ = POSITIONS[name][2]
    if isinstance(axis, Scalar) and axis.type.kind is Kind.INT and axis.type.within(integers(0, 2)):
        return Scalar(type_, f"{type_.msl}({name}[{axis.code}])")
    if axis is not None:
        if (number := constant_int(axis, "axis")) not in range(3):
            raise Refusal(f"axis is {number}, but must be 0, 1 or 2")
        name += "." + "xyz"[number]
    return Scalar(type_, f"{type_.msl}({name})", is_name=True)


def barrier(body: Body) -> Value:
    body.has_effects = True
    body.emit("threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup);")
    return NONE


def simd_shuffle(body: Body, value: Value, lane: Value) -> Value:
    type_ = scalar(value).type
    given = convert(value, _carrier(type_))
    function = "shuffle_long" if given.type in (INT64, UINT64) else "simd_shuffle"
    code = f"{function}({given.code}, ushort({integer(lane, 'lane').code}))"
    return _result(body, Scalar(given.type, code), type_, "shuffled")


def simd_reduce(op: str, body: Body, value: Value) -> Value:
    type_ = _reduced(op, scalar(value).type, SIMD_WIDTH)
    given = convert(value, _carrier(type_))
    return _result(body, Scalar(given.type, f"{op}::across({given.code})"), type_, op.lower())


def simd_prefix_sum(body: Body, value: Value, inclusive: Value) -> Value:
    type_ = _reduced("Sum", scalar(value).type, SIMD_WIDTH)
    given = convert(value, _carrier(type_))
    code = f"prefix_sum<{str(bool(constant_int(inclusive, 'inclusive'))).lower()}>({given.code})"
    return _result(body, Scalar(given.type, code), type_, "prefix")


def threadgroup_reduce(op: str, body: Body, value: Value) -> Value:
    type_ = _reduced(op, scalar(value).type, MOST_THREADS)
    given = convert(value, _carrier(type_))
    inputs = f"scratch_{given.type.msl}", "simd_lane", "simd_id", "simd_count"
    body.inputs.update(inputs)
    code = f"across_threadgroup<{op}>({given.code}, {', '.join(inputs)})"
    return _result(body, Scalar(given.type, code), type_, op.lower())


def _reduced(op: str, type_: Type, threads: int) -> Type:
    if op != "Sum" or type_ in (FLOAT, UINT64):
        return type_
    return integers(0, type_.low * threads, type_.high * threads)


def _carrier(type_: Type) -> Type:
    if type_ in (FLOAT, UINT64):
        return type_
    return INT32 if type_.within(INT32) else INT64


def _result(body: Body, result: Scalar, type_: Type, wish: str) -> Value:
    body.has_effects = True
    return body.temporary(type_, convert(result, type_).code, wish)
