"""Tensors and arrays: their attributes, their elements, and chunks of them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from . import limits
from .body import Body
from .conversions import convert, loaded, stored
from .operators import binary, call, compare, infix, select
from .refusal import Refusal
from .values import (
    INT64,
    NONE,
    UINT64,
    ZERO,
    Array,
    Binds,
    Constant,
    Kind,
    Number,
    Scalar,
    Tuple,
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

CHUNK_BYTES = 16


class Cell(NamedTuple):
    """One element in memory."""

    owner: View | Array
    offset: Value

    @property
    def code(self) -> str:
        offset = scalar(self.offset)
        if isinstance(self.owner, Array) and self.owner.tile:
            flat, columns = offset.operand(Binds.PREFIX), self.owner.shape[-1]
            return f"{self.owner.name}.at(int({flat} / {columns}), int({flat} % {columns}))"
        return f"{self.owner.name}[{offset.code}]"


def attribute(body: Body, owner: View | Array, name: str) -> Value:
    rank = owner.rank if isinstance(owner, View) else len(owner.shape)
    known = {"dtype": owner.element.dtype, "itemsize": owner.element.dtype.itemsize, "ndim": rank}
    if isinstance(owner, Array):
        known |= {"shape": owner.shape, "size": math.prod(owner.shape)}
    if name in known:
        return from_python(known[name])
    if isinstance(owner, Array) or name not in ("size", "shape", "strides"):
        raise Refusal(f"{describe(owner)} has no attribute {name} in a kernel")
    body.inputs.add("args")
    field = f"args.{owner.name}.{name}"
    type_ = owner.offsets if name == "strides" else integers(0, owner.offsets.high)
    if name == "size":
        return Scalar(type_, field, is_name=True)
    items = (Scalar(type_, f"{field}[{axis}]", is_name=True) for axis in range(rank))
    return Tuple(tuple(items), field)


def per_axis(body: Body, owner: View | Array, name: str) -> tuple[Value, ...]:
    values = attribute(body, owner, name)
    assert isinstance(values, Tuple)
    return values.items


def item_of(body: Body, items: Tuple, index: Value) -> Value:
    count = len(items.items)
    if isinstance(index, Constant) or count == 0:
        return items.items[constant_int(_within(index, count), "an index")]
    position = _index(body.settled(index, "index"))
    if position.type.low < 0:
        is_negative = scalar(compare(position, "<", ZERO))
        position = select(is_negative, binary(position, "+", Constant(count)), position)
    type_, name = scalar(items.items[0]).type, items.array
    if name is None:
        for item in items.items:
            type_ = type_.join(scalar(item).type)
        name = body.names.new("items")
        listed = ", ".join(convert(item, type_).code for item in items.items)
        body.emit(f"const {type_.msl} {name}[] = {{{listed}}};")
    position = _checked(body, position, Constant(count), "a tuple")
    return Scalar(type_, f"{name}[{position.code}]")


def new_array(
    space: Literal["thread", "threadgroup"], body: Body, shape: Value, dtype: Value
) -> Array:
    sizes = tuple(constant_int(size, "an array's size") for size in _listed(shape))
    element, count = element_of(dtype), math.prod(sizes)
    if min(sizes, default=-1) < 0:
        raise Refusal(f"an array's shape is {sizes}, but must have axes, none of them negative")
    if space == "threadgroup" and not body.is_kernel:
        raise Refusal("only the kernel itself can make a threadgroup array: pass it to the helper")
    most = limits.LOCAL_BYTES if space == "thread" else limits.THREADGROUP_BYTES
    body.array_bytes[space] += count * element.dtype.itemsize
    if body.array_bytes[space] > most:
        raise Refusal(f"a function's arrays in {space} memory may take at most {most} bytes")
    name = body.names.new(body.target, is_function_wide=True)
    body.declare(
        f"{'threadgroup ' * (space == 'threadgroup')}{element.msl} {name}[{max(count, 1)}];"
    )
    if space == "thread":
        with body.counting("at", count) as at:
            body.emit(f"{name}[{at}] = {stored(ZERO, element)};")
    return Array(name, element, sizes, space, ZERO)


def locate(body: Body, owner: Value, index: Value) -> Cell | Array:
    """Fewer indices than axes give a part of an array."""
    indices = _listed(index)
    if isinstance(owner, View):
        body.inputs.add(owner.name)
        is_flat = not isinstance(index, Tuple) or len(indices) == owner.rank == 1
        offset = _flat_offset(body, owner, indices[0]) if is_flat else _offset(body, owner, indices)
        return Cell(owner, offset)
    if not isinstance(owner, Array):
        raise Refusal(f"{describe(owner)} can't be indexed here: pass a tensor as an argument")
    if len(indices) > len(owner.shape):
        raise Refusal(f"the array has {len(owner.shape)} axes, but gets {len(indices)} indices")
    start: Number = owner.start
    for axis, each in enumerate(indices):
        step = math.prod(owner.shape[axis + 1 :])
        term = along_axis(body, each, owner.shape[axis], f"an axis of '{owner.name}'")
        term = term if step == 1 else binary(term, "*", Constant(step))
        start = _plus(start, term)
    rest = owner.shape[len(indices) :]
    if rest and owner.tile:
        raise Refusal("an element of a sum takes a row and a column")
    return replace(owner, shape=rest, start=start) if rest else Cell(owner, start)


def along_axis(body: Body, index: Value, size: int, what: str) -> Number:
    position = _within(index, size)
    return (
        _checked(body, position, Constant(size), what) if isinstance(position, Scalar) else position
    )


def locate_cell(body: Body, owner: Value, index: Value) -> Cell:
    cell = locate(body, owner, index)
    if not isinstance(cell, Cell):
        raise Refusal("only single elements can be written: give an index for each axis")
    return cell


def load(cell: Cell) -> Scalar:
    return loaded(cell.code, cell.owner.element)


def store(body: Body, cell: Cell, value: Value) -> None:
    note_write(body, cell.owner)
    body.emit(f"{cell.code} = {stored(value, cell.owner.element)};")


def atomic(op: str, body: Body, target: Value, index: Value, value: Value) -> Value:
    cell = locate_cell(body, target, index)
    element = cell.owner.element
    space = cell.owner.space if isinstance(cell.owner, Array) else "device"
    if element.msl not in ("int", "uint", "float") or space == "thread":
        raise Refusal(
            f"atomic_{op} needs a tensor or threadgroup array of int32, uint32 or float32"
        )
    note_write(body, cell.owner)
    is_float = element.msl == "float"
    term = stored(value if is_float else integer(value, f"atomic_{op}'s value"), element)
    # Of float atomics, Metal has only the sum in device memory.
    if is_float and (op, space) != ("add", "device"):
        functor = {"add": "Add", "max": "Maximum", "min": "Minimum"}[op]
        address = f"reinterpret_cast<{space} atomic_uint*>(&{cell.code})"
        code = f"update_atomically<{functor}>({address}, {term})"
    else:
        address = f"reinterpret_cast<{space} atomic_{element.msl}*>(&{cell.code})"
        code = f"atomic_fetch_{op}_explicit({address}, {term}, memory_order_relaxed)"
    old = loaded(code, element)
    return body.temporary(old.type, old.code, "old")


def corner(body: Body, view: View, index: Value) -> tuple[Value, Scalar, Scalar]:
    """Of a matrix in the last two axes: the offset of its first element, and the row and column."""
    indices = _listed(body.settled(index, "corner"))
    if view.rank < 2 or len(indices) != view.rank:
        raise Refusal("a tile's corner takes an index for each axis, of a tensor with at least two")
    body.inputs.add(view.name)
    row, column = (convert(_index(each), view.offsets) for each in indices[-2:])
    return _offset(body, view, (*indices[:-2], ZERO, ZERO)), row, column


def load_chunk(body: Body, values: Value, tensor: Value, index: Value, fill: Value) -> Value:
    move = _ChunkMove(body, values, tensor, index)
    element, chunk = move.view.element, body.names.new("chunk")
    filler = stored(body.settled(fill, "fill"), element)
    with move.chunks() as (place, at):
        function = f"load_chunk<{move.length}, {move.is_aligned}>"
        body.emit(f"const {move.type} {chunk} = {function}({place}, {filler});")
        with body.counting("at", move.length) as item:
            store(body, at(item), loaded(f"{chunk}.get({item})", element))
    return NONE


def store_chunk(body: Body, tensor: Value, index: Value, values: Value) -> Value:
    move = _ChunkMove(body, values, tensor, index)
    chunk = body.names.new("chunk")
    note_write(body, move.view)
    with move.chunks() as (place, at):
        body.emit(f"{move.type} {chunk};")
        with body.counting("at", move.length) as item:
            body.emit(f"{chunk}.set({item}, {stored(load(at(item)), move.view.element)});")
        body.emit(f"store_chunk<{move.is_aligned}>({place}, {chunk});")
    return NONE


class _ChunkMove:
    """What a load and a store have in common."""

    def __init__(self, body: Body, values: Value, tensor: Value, index: Value) -> None:
        if not isinstance(tensor, View) or tensor.rank == 0:
            raise Refusal("a chunk comes from or goes to a tensor with at least one axis")
        if not isinstance(values, Array) or len(values.shape) != 1 or values.shape == (0,):
            raise Refusal("a chunk's values must be a 1-D array that is not empty")
        indices = _listed(body.settled(index, "first"))
        row = _offset(body, tensor, (*indices[:-1], ZERO) if indices else ())
        self._body, self._values, self.view = body, values, tensor
        self._row, self._first = scalar(row), _index(indices[-1])
        self.length = math.gcd(values.shape[0], CHUNK_BYTES // tensor.element.dtype.itemsize)
        self.type = f"Chunk<{tensor.element.msl}, {self.length}>"
        self.is_aligned = str(tensor.is_aligned).lower()
        body.inputs |= {tensor.name, "args"}
        body.chunked.add(tensor.name)
        body.nodes += 4 * values.shape[0]

    @contextlib.contextmanager
    def chunks(self) -> Iterator[tuple[str, Callable[[str], Cell]]]:
        """For each chunk: the arguments that place it in the tensor, and its cells in the array."""
        body, count = self._body, self._values.shape[0]
        with contextlib.ExitStack() as loop:
            done: Number = ZERO
            if count > self.length:
                counter = loop.enter_context(body.counting("done", count, self.length))
                done = Scalar(integers(0, count), counter, is_name=True)
            reach = scalar(binary(self._first, "+", Constant(count))).type.join(self._first.type)
            first = convert(_plus(self._first, done), reach)
            stride = convert(_strides(body, self.view)[-1], self.view.offsets)
            width = scalar(per_axis(body, self.view, "shape")[-1])
            row = f"{self.view.name} + {self._row.operand(Binds.PRODUCT)}"

            def cell(item: str) -> Cell:
                index = _plus(done, Scalar(integers(0, self.length), item))
                return locate_cell(body, self._values, index)

            yield f"{row}, {stride.code}, {width.code}, {first.code}", cell


def note_write(body: Body, owner: View | Array) -> None:
    body.has_effects = True
    if isinstance(owner, View):
        body.written.add(owner.name)


def _listed(value: Value) -> tuple[Value, ...]:
    return value.items if isinstance(value, Tuple) else (value,)


def _plus(a: Number, b: Number) -> Number:
    return b if a == ZERO else a if b == ZERO else binary(a, "+", b)


def _index(value: Value) -> Scalar:
    index = integer(value, "an index")
    if index.type.kind is Kind.BOOL:
        raise Refusal("an index must be an int, not a bool")
    return convert(index, INT64) if index.type == UINT64 else index


def _within(index: Value, size: int) -> Number:
    position = _index(index)
    if not isinstance(index, Constant):
        return position
    if not -size <= index.value < size:
        raise Refusal(f"index {index.value} is out of range for a size of {size}")
    return Constant(index.value % size)


def _checked(body: Body, index: Scalar, size: Value, what: str) -> Scalar:
    """An index past one axis may stay inside the memory, where the simulator would not see it."""
    if not body.is_checked:
        return index
    return Scalar(index.type, f'msl_detail::within({index.code}, {scalar(size).code}, "{what}")')


def _position(body: Body, view: View, index: Value, axis: int | None) -> Scalar:
    """Along an axis, or with None among all the elements."""
    position = _index(index)
    is_from_end = isinstance(index, Constant) and index.value < 0
    # The memory's own bounds are those of a flat index into a contiguous tensor.
    is_checked = body.is_checked and index != ZERO and not (axis is None and view.is_contiguous)
    if not (is_from_end or is_checked):
        return position
    size = attribute(body, view, "size") if axis is None else per_axis(body, view, "shape")[axis]
    if isinstance(index, Constant) and is_from_end:
        position = scalar(binary(size, "-", Constant(-index.value)))
    what = f"'{view.name}'" if axis is None else f"axis {axis} of '{view.name}'"
    return _checked(body, position, size, what)


def _strides(body: Body, view: View) -> tuple[Value, ...]:
    strides = per_axis(body, view, "strides")
    return (*strides[:-1], Constant(1)) if view.is_contiguous or view.is_aligned else strides


def _narrowed(view: View, index: Scalar) -> Scalar:
    """An index that is in range fits the type of the tensor's offsets."""
    return index if index.type.msl == "int" else convert(index, view.offsets)


def _flat_offset(body: Body, view: View, index: Value) -> Value:
    if view.rank == 1 and not view.is_contiguous:
        return _offset(body, view, (index,))
    position = _position(body, view, index, None)
    if view.is_contiguous:
        return position
    body.inputs.add("args")
    layout = Scalar(view.offsets, f"args.{view.name}")
    return call(view.offsets, "flat_offset", layout, convert(position, view.offsets))


def _offset(body: Body, view: View, indices: tuple[Value, ...]) -> Value:
    if len(indices) != view.rank:
        raise Refusal(f"the tensor has {view.rank} axes, but gets {len(indices)} indices")
    offset: Value = ZERO
    for axis, (index, stride) in enumerate(zip(indices, _strides(body, view), strict=False)):
        term = _narrowed(view, _position(body, view, index, axis))
        if isinstance(stride, Scalar):
            term = infix(view.offsets, term, "*", stride)
        if index != ZERO:
            offset = infix(view.offsets, offset, "+", term) if isinstance(offset, Scalar) else term
    return offset
