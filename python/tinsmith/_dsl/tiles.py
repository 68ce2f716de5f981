"""The tile primitives of <tinsmith/tiles.h>, as methods of a team, a stage and a sum."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from . import memory, threads
from .body import Body
from .conversions import convert
from .refusal import Refusal
from .values import (
    ELEMENTS,
    FLOAT,
    NONE,
    ZERO,
    Array,
    Binds,
    Constant,
    Scalar,
    Stage,
    Team,
    Value,
    View,
    constant_int,
    describe,
    element_of,
    from_python,
    integer,
    integers,
    scalar,
)

SPACE = "tinsmith::tiles::"
MEMORY = "tile_pages"
PAGE_BYTES = 1024
_SIDE = 16
_PLACE = integers(0, 2**16)


class Method(NamedTuple):
    translate: Callable[..., Value]
    """Takes the body, the owner, and then the arguments in order."""
    owner: Value

    @property
    def signature(self) -> inspect.Signature:
        return inspect.Signature(list(inspect.signature(self.translate).parameters.values())[2:])


def is_tile(value: Value) -> bool:
    return isinstance(value, Team | Stage) or (isinstance(value, Array) and bool(value.tile))


def new_team(body: Body, dtype: Value, down: Value, across: Value, resident: Value) -> Team:
    element = element_of(dtype)
    sizes = [constant_int(each, "a team's size") for each in (down, across, resident)]
    count = sizes[0] * sizes[1]
    if not body.is_kernel or body.team is not None:
        raise Refusal("only the kernel itself can make a team, and only one")
    if element.loaded != FLOAT:
        raise Refusal(f"a team multiplies float16, bfloat16 or float32, not {element.dtype}")
    if (
        min(sizes[:2]) < 1
        or sizes[2] < 0
        or count > threads.SIMD_WIDTH
        or (count > 1 and count % 2)
    ):
        raise Refusal("a team has one SIMD-group, or an even number up to 32")
    body.team = count * threads.SIMD_WIDTH, sizes[2]
    body.inputs |= {"simd_id", "simd_lane"}
    name = body.names.new(body.target, is_function_wide=True)
    msl = f"{SPACE}Team<{element.msl}, {sizes[0]}, {sizes[1]}>"
    body.declare(f"auto {name} = {msl}::of(simd_id, simd_lane);")
    return Team(name, element, msl)


def _sides(rows: Value, columns: Value) -> tuple[int, int]:
    sides = constant_int(rows, "a tile's side"), constant_int(columns, "a tile's side")
    if any(side % _SIDE != 0 or not 0 < side <= 1024 for side in sides):
        raise Refusal(
            f"a tile has shape {sides}, but its sides must be multiples of 16, up to 1024"
        )
    return sides


def _pages(stage: Stage) -> int:
    """As `stage_pages` in shaders/args/tiles.h."""
    row = stage.shape[1] * stage.element.dtype.itemsize
    panel = 128 if row > 64 else 64 if row > 32 else 32
    return -(-stage.shape[0] * -(-row // panel) * panel // PAGE_BYTES)


def _new_stage(body: Body, team: Team, rows: Value, columns: Value, slots: Value = NONE) -> Stage:
    count = None if slots == NONE else constant_int(slots, "slots")
    if count is not None and count < 1:
        raise Refusal(f"slots is {count}, but must be at least 1")
    stage = Stage(f"{MEMORY} + {body.tile_pages}", team.element, _sides(rows, columns), count)
    body.tile_pages += _pages(stage) * (count or 1)
    return stage


def slot_of(body: Body, stages: Stage, index: Value) -> Stage:
    if stages.slots is None:
        raise Refusal("only a stage with slots can be indexed")
    slot = scalar(memory.along_axis(body, index, stages.slots, "the slots of a stage"))
    place = f"{stages.memory} + {slot.operand(Binds.PRODUCT)} * {_pages(stages)}"
    return replace(
        stages, memory=place, slots=None, is_picked_at_run_time=isinstance(index, Scalar)
    )


def _new_sum(body: Body, team: Team, rows: Value, columns: Value) -> Array:
    height, width = _sides(rows, columns)
    name = body.names.new(body.target, is_function_wide=True)
    msl = f"{SPACE}Sum<{team.msl}, {height}, {width}>"
    body.declare(f"{msl} {name};")
    body.emit(f"{name} = {msl}::zeros({team.name});")
    return Array(name, ELEMENTS["float32"], (height // 8, width // 4), "thread", ZERO, msl)


def _spelled(stage: Value) -> str:
    if not isinstance(stage, Stage) or stage.slots is not None:
        raise Refusal(f"one stage is needed here, not {describe(stage)}")
    plain = (
        f"{SPACE}Stage<{stage.element.msl}, {stage.shape[0]}, {stage.shape[1]}>{{{stage.memory}}}"
    )
    return f"{SPACE}transposed({plain})" if stage.is_turned else plain


def _sum_name(value: Value) -> str:
    if not isinstance(value, Array) or not value.tile:
        raise Refusal(f"a team's sum is needed here, not {describe(value)}")
    return value.name


def _act(body: Body, statement: str) -> Value:
    body.has_effects = True
    body.emit(statement)
    return NONE


class _Matrix:
    """The last two axes of a tensor, from a corner on."""

    def __init__(self, body: Body, tensor: Value, index: Value) -> None:
        if not isinstance(tensor, View) or tensor.element.loaded != FLOAT:
            raise Refusal(
                f"a tile comes from or goes to a tensor of floats, not {describe(tensor)}"
            )
        offset, row, column = memory.corner(body, tensor, index)
        rows, columns = (scalar(each).code for each in memory.per_axis(body, tensor, "shape")[-2:])
        self.strides = [scalar(each).code for each in memory.per_axis(body, tensor, "strides")[-2:]]
        self.strides[1] = "1" if tensor.is_aligned or tensor.is_contiguous else self.strides[1]
        down, along = row.operand(Binds.PREFIX), column.operand(Binds.PREFIX)
        self.view = tensor
        step = f"{down} * {self.strides[0]} + {along} * {self.strides[1]}"
        self.start = f"{tensor.name} + ({scalar(offset).code} + {step})"
        self.rows, self.columns = f"{rows} - {down}", f"{columns} - {along}"
        pack = memory.CHUNK_BYTES // tensor.element.dtype.itemsize
        self.is_packed = f"{along} % {pack} == 0" if tensor.is_aligned else "false"
        body.chunked.add(tensor.name)


def _fetch(body: Body, team: Team, stage: Value, tensor: Value, corner: Value) -> Value:
    matrix, target = _Matrix(body, tensor, corner), _spelled(stage)
    view = matrix.view
    if view.element != team.element or (isinstance(stage, Stage) and stage.is_turned):
        raise Refusal(
            "fetch takes a stage that is not transposed, and a tensor of the team's dtype"
        )

    def call(is_packed: str) -> str:
        window = f"{SPACE}Window<{view.element.msl}, {is_packed}, {view.offsets.msl}>"
        members = ", ".join([matrix.start, matrix.rows, matrix.columns, *matrix.strides])
        return f"{team.name}.fetch({target}, {window}{{{members}}});"

    if not view.is_aligned:
        return _act(body, call("false"))
    for line in (f"if ({matrix.is_packed}) {{", call("true"), "} else {", call("false")):
        body.emit(line)
    return _act(body, "}")


def _wait(body: Body, team: Team, later: Value = ZERO) -> Value:
    return _act(body, f"{team.name}.wait({constant_int(later, 'later')});")


def _product(name: str) -> Callable[..., Value]:
    def start(body: Body, team: Team, total: Value, a: Value, b: Value) -> Value:
        left = f"{SPACE}rounded({_sum_name(a)})" if isinstance(a, Array) else _spelled(a)
        return _act(body, f"{team.name}.{name}({_sum_name(total)}, {left}, {_spelled(b)});")

    return start


def _finish(body: Body, team: Team, total: Value, later: Value = ZERO) -> Value:
    return _act(body, f"{team.name}.finish({_sum_name(total)}, {constant_int(later, 'later')});")


def _place(name: str) -> Callable[..., Value]:
    return lambda body, total, at: Scalar(
        _PLACE, f"{total.name}.{name}(int({integer(at, name).code}))"
    )


def _own_row(body: Body, total: Array, r: Value) -> str:
    return f"int({scalar(memory.along_axis(body, r, total.shape[0], 'the rows of a sum')).code})"


def _along_row(name: str) -> Callable[..., Value]:
    def reduce(body: Body, total: Array, r: Value) -> Value:
        body.has_effects = True
        return body.temporary(FLOAT, f"{total.name}.{name}({_own_row(body, total, r)})", name)

    return reduce


def _scale_row(body: Body, total: Array, r: Value, factor: Value) -> Value:
    return _act(
        body, f"{total.name}.scale_row({_own_row(body, total, r)}, {convert(factor, FLOAT).code});"
    )


def _store(body: Body, total: Array, tensor: Value, corner: Value) -> Value:
    matrix = _Matrix(body, tensor, corner)
    memory.note_write(body, matrix.view)
    offsets = matrix.view.offsets.msl
    with body.counting("at", total.shape[0]) as at:
        row = f"{total.name}.row({at})"
        count = f"{offsets}({row} < {matrix.rows} ? {matrix.columns} : 0)"
        target = f"{matrix.start} + {row} * {matrix.strides[0]}"
        layout = f"{offsets}({matrix.strides[1]}), {matrix.is_packed}"
        body.emit(f"{total.name}.store_row({at}, {target}, {count}, {layout});")
    return NONE


_METHODS: dict[type, dict[str, Any]] = {
    Team: {
        "stage": _new_stage,
        "sum": _new_sum,
        "fetch": _fetch,
        "wait": _wait,
        "finish": _finish,
        "multiply": _product("multiply"),
        "multiply_add": _product("multiply_add"),
    },
    Array: {
        "scale_row": _scale_row,
        "store": _store,
        "row": _place("row"),
        "column": _place("column"),
        "row_max": _along_row("row_max"),
        "row_sum": _along_row("row_sum"),
    },
}


def attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, Stage) and name == "T":
        return replace(owner, is_turned=not owner.is_turned)
    if isinstance(owner, Array) and name in ("rows", "columns"):
        return from_python(owner.shape[name == "columns"])
    if name not in _METHODS.get(type(owner), {}):
        raise Refusal(
            f"{'a sum' if isinstance(owner, Array) else describe(owner)} has no attribute {name}"
        )
    return Constant(Method(_METHODS[type(owner)][name], owner))
