"""A kernel's parameters: what a call passes for each, and what of that the code depends on."""

from __future__ import annotations

import ast
import functools
import math
import numbers
import struct
from collections.abc import Hashable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core import Tensor
from .._dlpack import from_dlpack, speaks_dlpack
from .._dtypes import DType, from_numpy
from . import limits, threads
from .conversions import cast, loaded
from .language import Compilable, constexpr
from .names import Names
from .source import Source
from .values import (
    ELEMENTS,
    FLOAT,
    INT64,
    Element,
    Kind,
    Scalar,
    Value,
    View,
    from_python,
    integers,
    scalar,
)

NARROW_LIMIT = 2**30
"""While every size, offset and int is below this, a kernel works them out in 32 bits."""

# An enum's attribute is slow to look up.
_INT, _FLOAT = Kind.INT, Kind.FLOAT
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_PACKING = {
    **{"bool": "?", "int8_t": "b", "short": "h", "int": "i", "long": "q", "float": "f"},
    **{"uchar": "B", "ushort": "H", "uint": "I", "ulong": "Q"},
}
_CONSTANT_TYPES = (str, type, np.dtype, FunctionType, Compilable, type(None))


class Parameter(NamedTuple):
    name: str
    role: Literal["tensor", "optional", "constant", "int", "scalar"]
    """An `int` is as wide as the offsets are; a `scalar` has an element type."""
    element: Element = ELEMENTS["int64"]


def parameters_of(source: Source) -> list[Parameter]:
    parameters = [_parameter(source, node) for node in source.parameters]
    if sum(each.role in ("tensor", "optional") for each in parameters) > limits.TENSORS:
        raise source.error(source.tree, f"a kernel may take at most {limits.TENSORS} tensors")
    return parameters


def _parameter(source: Source, node: ast.arg) -> Parameter:
    name, annotation = node.arg, source.annotation(node.arg)
    if name == "grid":
        raise source.error(node, "a parameter can't be named grid, which a call passes itself")
    if annotation is Tensor:
        return Parameter(name, "tensor")
    if annotation == Tensor | None:
        return Parameter(name, "optional")
    if annotation is constexpr:
        return Parameter(name, "constant")
    if annotation is int:
        return Parameter(name, "int")
    dtype = "float32" if annotation is float else "bool" if annotation is bool else None
    dtype = annotation.name if isinstance(annotation, DType) else dtype
    if dtype is None or dtype not in ELEMENTS:
        raise source.error(
            node,
            f"{name} must be annotated ts.Tensor, ts.Tensor | None, ts.constexpr, "
            "int, float, bool, or a dtype other than float64",
        )
    return Parameter(name, "scalar", ELEMENTS[dtype])


class Layout(NamedTuple):
    fields: tuple[int, ...]
    """Those of MSL's Layout."""
    is_contiguous: bool
    is_wide: bool


@functools.lru_cache(maxsize=4096)
def layout_of(shape: tuple[int, ...], strides: tuple[int, ...] | None) -> Layout:
    """No strides stand for contiguous ones."""
    dense = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    strides, size = strides or dense, math.prod(shape)
    reaches = [(count - 1) * stride for count, stride in zip(shape, strides, strict=True)]
    is_contiguous = size == 0 or all(
        count == 1 or stride == step
        for count, stride, step in zip(shape, strides, dense, strict=True)
    )
    origin = -sum(min(reach, 0) for reach in reaches) if size else 0
    most = max(size, sum(map(abs, reaches)), *shape, *map(abs, strides))
    fields = size, origin, *(shape or (1,)), *(strides or (1,))
    return Layout(fields, is_contiguous, most >= NARROW_LIMIT)


def constant_key(value: Any) -> Hashable:
    """Equal for values that compile alike."""
    kind: Any = type(value)
    if kind is int or kind is bool:
        return kind, value
    if isinstance(value, DType):
        return DType, value.name
    if isinstance(value, numbers.Real | np.generic):
        return kind, repr(value)
    if isinstance(value, tuple):
        return kind, *map(constant_key, value)
    if isinstance(value, _CONSTANT_TYPES) or (callable(value) and isinstance(value, Hashable)):
        return kind, value
    raise TypeError(
        f"is of type {kind.__name__}, but a ts.constexpr must be a number, a string, None, "
        "a dtype, a function, or a tuple of those"
    )


def number_for(element: Element, value: Any) -> float:
    """What is packed for a scalar parameter."""
    kind, low, high = element.loaded
    if type(value) is not (float if kind is _FLOAT else int if kind is _INT else None):
        value = _as_plain(kind, value)
    number: float = value
    if kind is _FLOAT:
        return number if abs(number) < _FLOAT32_OVERFLOW else number * math.inf
    if not low <= number <= high:
        raise OverflowError(f"is out of the range of {element.dtype}")
    return number


def _as_plain(kind: Kind, value: Any) -> float:
    number = value.item() if isinstance(value, np.generic) else value
    if kind is Kind.FLOAT and isinstance(number, numbers.Real):
        return float(number)
    if isinstance(number, bool if kind is Kind.BOOL else int):
        return int(number)
    wanted = ("a bool", "an int", "an int", "a float")[kind]
    raise TypeError(f"is of type {type(value).__name__}, but must be {wanted}")


def describe_array(obj: Any) -> tuple[str, tuple[int, ...]]:
    """The dtype and shape of another library's array, which a kernel sees contiguous."""
    if isinstance(obj, np.ndarray) and (dtype := from_numpy(obj.dtype)):
        return dtype.name, obj.shape
    if not speaks_dlpack(obj):
        held = (
            f"has dtype {obj.dtype}"
            if isinstance(obj, np.ndarray)
            else f"is of type {type(obj).__name__}"
        )
        raise TypeError(f"{held}, but must be a tensor or an array of booleans, integers or floats")
    tensor = from_dlpack(obj)
    return tensor.dtype.name, tensor.shape


class Interface:
    """The parameters of one variant, in MSL."""

    def __init__(
        self,
        source: Source,
        parameters: Sequence[Parameter],
        values: Sequence[Any],
        forms: Sequence[Any],
        is_wide: bool,
        aligned: Sequence[int],
    ) -> None:
        """`forms` has an entry for each constant, and each tensor's dtype, rank and contiguity."""
        self.names = Names([*threads.POSITIONS, *threads.SCRATCH])
        self.views: dict[str, View] = {}
        self.positions: dict[str, int] = {}
        self.values: list[Value] = []
        self._members: list[str] = []
        self._codes = ""
        self._offsets = INT64 if is_wide else integers(-NARROW_LIMIT, NARROW_LIMIT)
        unused_forms = iter(forms)
        for position, parameter in enumerate(parameters):
            is_absent = parameter.role == "optional" and values[position] is None
            if parameter.role == "constant" or is_absent:
                next(unused_forms)
                with source.blaming(source.parameters[position]):
                    self.values.append(from_python(values[position]))
            elif parameter.role in ("tensor", "optional"):
                dtype, rank, is_contiguous = next(unused_forms)
                if dtype not in ELEMENTS:
                    raise TypeError(
                        f"{source.name}: {parameter.name} is {dtype}, which is for storage only; "
                        "cast it with .astype(ts.float32)"
                    )
                name = self.names.new(parameter.name)
                self.positions[name] = position
                layout = is_contiguous, position in aligned, self._offsets
                self._add_tensor(View(name, ELEMENTS[dtype], rank, *layout))
            else:
                self._add_scalar(parameter)
        if not self._members:
            self._members, self._codes = ["bool unused"], "x"
        # MSL pads a struct to a multiple of its widest member.
        widest = max(self._codes, key=struct.calcsize)
        self.packing = struct.Struct(f"@{self._codes}0{widest}")

    def struct(self) -> str:
        return "struct Arguments {\n" + "".join(f"  {each};\n" for each in self._members) + "};"

    def _add_tensor(self, view: View) -> None:
        axes = max(view.rank, 1)
        self.views[view.name] = view
        self.values.append(view)
        self._members.append(f"Layout<{view.offsets.msl}, {axes}> {view.name}")
        self._codes += _PACKING[view.offsets.msl] * (2 + 2 * axes)

    def _add_scalar(self, parameter: Parameter) -> None:
        name, element = self.names.new(parameter.name), parameter.element
        field = f"args.{name}"
        if parameter.role == "int":
            msl, value = self._offsets.msl, Scalar(self._offsets, field)
        elif element.loaded == FLOAT:
            msl, value = "float", scalar(cast(Scalar(FLOAT, field), element))
        else:
            msl, value = element.msl, loaded(field, element)
        self.values.append(replace(value, is_name=True))
        self._members.append(f"{msl} {name}")
        self._codes += _PACKING[msl]
