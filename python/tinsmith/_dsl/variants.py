"""The way of one call of a kernel, which is compiled for each kind of arguments that it meets."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any

from .. import _core
from .._core import Tensor
from .._library import Library, strided
from ..grid import FittedGrid, Grid
from .arguments import (
    NARROW_LIMIT,
    Interface,
    Parameter,
    constant_key,
    describe_array,
    layout_of,
    number_for,
    parameters_of,
)
from .source import Source
from .tiles import PAGE_BYTES
from .unit import Unit


class _Variant:
    """The kernel for one set of dtypes, ranks, layouts and constants."""

    def __init__(self, source: Source, interface: Interface, is_checked: bool) -> None:
        self.unit = Unit(source, interface, is_checked)
        self.pack = interface.packing.pack
        self.chunked = sorted(interface.positions[name] for name in self.unit.chunked)
        self.written = {interface.positions[name] for name in self.unit.written}
        self.launch: Callable[..., None] | None = None

    def is_stale(self) -> bool:
        for read, seen in self.unit.watched.values():
            now = read()
            # A property may make an equal value anew each time.
            if now is not seen and not (
                type(now) in (int, float, tuple) and repr(now) == repr(seen)
            ):
                return True
        return False


class Variants:
    def __init__(self, function: FunctionType) -> None:
        self._source = Source(function)
        self._known: dict[Hashable, _Variant] = {}
        self._launches: dict[str, Callable[..., None]] = {}
        parameters = self._source.signature.parameters.values()
        self._defaults = [(each.name, each.default) for each in parameters]
        self._most_positional = function.__code__.co_argcount

    def launch(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], grid: Grid | FittedGrid
    ) -> None:
        variant, buffers, fields, device = self._prepare(args, kwargs, to_run=True)
        if variant.launch is None:
            text = variant.unit.text(with_places=True)
            if text not in self._launches:
                self._launches[text] = Library(text).kernel(variant.unit.name, device=device)
            variant.launch = self._launches[text]
        unit = variant.unit
        if unit.team is None:
            return variant.launch(*buffers, variant.pack(*fields), grid=grid)
        if not isinstance(grid, Grid) or math.prod(grid.threads) != unit.team[0]:
            raise ValueError(
                f"{self._source.name}: its team needs a ts.Grid of {unit.team[0]} threads a group"
            )
        memory = max(unit.tile_bytes, PAGE_BYTES)
        variant.launch(*buffers, variant.pack(*fields), grid=grid, threadgroup_memory=memory)

    def text(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        return self._prepare(args, kwargs, to_run=False)[0].unit.text(with_places=False)

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        """Not checked until a call, since a kernel that only helps others needs no annotations."""
        return parameters_of(self._source)

    def written_by(self, arguments: dict[str, Any]) -> set[str]:
        """The tensors that a call with these arguments may write to."""
        variant = self._prepare((), arguments, to_run=False)[0]
        return {self.parameters[position].name for position in variant.written}

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        if not kwargs and len(args) == len(self._defaults) == self._most_positional:
            return args
        signature = self._source.signature
        values, used, is_complete = list(args), 0, len(args) <= self._most_positional
        for name, default in self._defaults[len(args) :]:
            used += name in kwargs
            values.append(kwargs.get(name, default))
            is_complete &= values[-1] is not signature.empty
        if not is_complete or used != len(kwargs):
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self._source.name}: {error}") from None
        return values

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], to_run: bool
    ) -> tuple[_Variant, list[Any], list[Any], _core.Device | None]:
        parameters, values = self.parameters, self._in_order(args, kwargs)
        forms: list[Hashable] = []
        buffers: list[object] = []
        fields: list[float] = []
        device, is_wide = None, False
        for (name, role, element), value in zip(parameters, values, strict=True):
            try:
                if role == "tensor" or (role == "optional" and value is not None):
                    if isinstance(value, Tensor):
                        dtype, shape, strides = value.dtype.name, value.shape, value.strides
                        device = value.device
                    else:
                        (dtype, shape), strides = describe_array(value), None
                    own_fields, is_contiguous, is_large = layout_of(shape, strides)
                    forms.append((dtype, len(shape), is_contiguous))
                    buffers.append(value if is_contiguous else strided(value))
                    fields += own_fields
                    is_wide |= is_large
                elif role in ("constant", "optional"):
                    forms.append(constant_key(value))
                else:
                    fields.append(number := number_for(element, value))
                    is_wide |= role == "int" and not -NARROW_LIMIT < number < NARROW_LIMIT
            except (TypeError, OverflowError) as error:
                raise type(error)(f"{self._source.name}: {name} {error}") from None
        is_checked = to_run and (device or _core.get_device(None)).kind == "sim"
        variant = self._variant(values, forms, is_wide, is_checked, ())
        if variant.chunked:
            aligned = tuple([at for at in variant.chunked if _has_aligned_rows(values[at])])
            variant = self._variant(values, forms, is_wide, is_checked, aligned)
        return variant, buffers, fields, device

    def _variant(
        self,
        values: Sequence[Any],
        forms: list[Any],
        is_wide: bool,
        is_checked: bool,
        aligned: tuple[int, ...],
    ) -> _Variant:
        key = *forms, is_wide, is_checked, aligned
        variant = self._known.get(key)
        if variant is None or variant.is_stale():
            interface = Interface(self._source, self.parameters, values, forms, is_wide, aligned)
            variant = self._known[key] = _Variant(self._source, interface, is_checked)
        return variant


def _has_aligned_rows(value: object) -> bool:
    return isinstance(value, Tensor) and _core.has_aligned_rows(value)
