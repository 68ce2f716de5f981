"""Users' own kernels, in Metal Shading Language."""

from __future__ import annotations

import ctypes
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._core import Device
from ._dtypes import DType
from ._numpy import is_shareable
from ._operands import Call, Operand
from .grid import FittedGrid, Grid, Plan

Path: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
Defines: TypeAlias = Mapping[str, str | int | float | bool | None]
Constants: TypeAlias = Mapping[str, Any] | Mapping[int, Any] | Mapping[str | int, Any]


class Parameter(NamedTuple):
    """A kernel's parameter that the host fills."""

    name: str
    kind: Literal["buffer", "texture", "sampler", "threadgroup"]
    slot: int
    type: str
    """As the source spells it."""
    dtype: DType | None
    """Of its elements. None if it takes any, as a struct or `char*` does."""
    writable: bool


class KernelInfo(NamedTuple):
    name: str
    is_template: bool
    """It must be asked for as "name<arguments>"."""
    file: str
    line: int


class FunctionConstant(NamedTuple):
    name: str
    slot: int
    type: str


class strided:
    """Passes a tensor or array to a kernel as it lies in memory, and not as a contiguous copy.

    The kernel's pointer is to the element at the lowest address, which is the first one unless a
    stride is negative.
    """

    __module__ = "tinsmith"

    def __new__(cls, operand: Operand) -> Any:
        if isinstance(operand, _core.Tensor):
            return _core.Strided(operand)
        return super().__new__(cls)

    def __init__(self, operand: Operand) -> None:
        self.operand = operand


class Kernel:
    """One kernel of a `Library`. It runs on any device, and is compiled for each on first use."""

    __module__ = "tinsmith"

    def __init__(self, native: _core.UserKernel, device: Device) -> None:
        self._native = native
        self.name = native.name
        self.parameters = tuple(Parameter(*row) for row in native.parameters(device))
        """Buffers, textures and samplers in the order of the arguments, then threadgroup memory."""

    def __repr__(self) -> str:
        listed = ", ".join(f"{each.type} {each.name}" for each in self.parameters)
        return f"<Kernel {self.name}({listed})>"

    def max_threads(self, device: Device | str | None = None) -> int:
        """The most threads that a threadgroup of this kernel may have."""
        return self._native.max_threads(_core.get_device(device))

    def __call__(
        self, *arguments: Any, grid: Grid | FittedGrid, threadgroup_memory: int | Sequence[int] = ()
    ) -> None:
        """Queues the kernel on its tensors' device, or, if it has none, on the default one.

        `arguments` are for the buffers in the order of their indices, then the textures, and then
        the samplers.
        `threadgroup_memory` has a length in bytes for each `[[threadgroup(n)]]` parameter.
        """
        if not isinstance(grid, (FittedGrid, Grid)):
            raise TypeError(
                f"{self.name}: grid is {grid!r}, but must be a ts.Grid, "
                "or come from ts.grid.linear, rows or tiles"
            )
        has_none = isinstance(threadgroup_memory, tuple) and not threadgroup_memory
        lengths = () if has_none else _lengths(threadgroup_memory)
        if not self._native.run(arguments, grid.plan, lengths, None):
            self._launch(arguments, grid.plan, lengths, None)

    def _launch(
        self,
        arguments: Sequence[Any],
        plan: Callable[[int], Plan],
        lengths: Sequence[int],
        device: Device | None,
    ) -> None:
        """Takes other libraries' arrays too. With no tensor among them, it runs on `device`."""
        call = Call(self.name)
        wrapped = tuple(self._wrap(call, *numbered) for numbered in enumerate(arguments))
        self._native.run(wrapped, plan, lengths, device)
        call.finish()

    def _wrap(self, call: Call, position: int, obj: Any) -> Any:
        if position >= len(self.parameters):
            return 0  # The count is refused next.
        if isinstance(obj, strided):
            if isinstance(obj.operand, np.ndarray) and not is_shareable(obj.operand):
                raise ValueError(
                    f"{self.name}: a strided array must be aligned and in this machine's byte "
                    "order; pass an .astype() copy, with that copy's strides"
                )
            return _core.Strided(self._wrap_array(call, position, obj.operand))
        if (
            isinstance(obj, (_core.ArgumentBuffer, _core.Strided, _core.Tensor, int))
            or type(obj) is float
        ):
            return obj
        if isinstance(obj, (bytes, bytearray, ctypes.Structure)):
            return bytes(obj)
        if isinstance(obj, (np.ndarray, np.void)) and obj.dtype.names is not None:
            return self._wrap_records(call, position, obj)
        return self._wrap_array(call, position, obj)

    def _wrap_array(self, call: Call, position: int, obj: Any) -> Any:
        parameter = self.parameters[position]
        what = f"the argument for '{parameter.name}'"
        if parameter.writable:
            return call.written(what, obj)
        return call.read(what, np.asarray(obj) if isinstance(obj, (np.generic, float)) else obj)

    def _wrap_records(self, call: Call, position: int, records: Any) -> Any:
        parameter = self.parameters[position]
        what = f"{self.name}: the argument for '{parameter.name}' ({parameter.type})"
        if parameter.dtype is not None:
            raise TypeError(f"{what} is a structured array, but must be {parameter.dtype}")
        if records.dtype.hasobject or not records.dtype.isnative:
            raise TypeError(f"{what} must hold plain numbers, in this machine's byte order")
        if not parameter.writable:
            return records.tobytes()
        if not isinstance(records, np.ndarray) or not records.flags.c_contiguous:
            raise ValueError(f"{what} must be a contiguous array, since the kernel may write to it")
        return self._wrap_array(call, position, records.reshape(-1).view(np.uint8))


def _lengths(given: int | Sequence[int]) -> list[int]:
    lengths = [operator.index(each) for each in (given if isinstance(given, Iterable) else [given])]
    if any(abs(length) >= 2**63 for length in lengths):
        raise ValueError(f"threadgroup_memory is {given}, which no device has")
    return lengths


def _folders(include_dirs: Iterable[Path]) -> list[bytes]:
    if isinstance(include_dirs, (str, bytes, os.PathLike)):
        include_dirs = [include_dirs]
    return [os.fsencode(folder) or b"." for folder in include_dirs]


def _macros(defines: Defines | None) -> dict[str, str]:
    macros = {}
    for name, value in (defines or {}).items():
        if value is None or isinstance(value, (bool, np.bool_)):
            value = int(value is None or value)
        macros[str(name)] = str(value)
    return macros


class Library:
    """Kernels in ordinary Metal Shading Language, for any device.

    `include_dirs` are searched for `#include`s, which are read at once. `defines` maps the names
    of macros to their values; None and True stand for 1.
    """

    __module__ = "tinsmith"

    def __init__(
        self, source: str | bytes, include_dirs: Iterable[Path] = (), defines: Defines | None = None
    ) -> None:
        if not isinstance(source, (str, bytes)):
            raise TypeError(
                f"Library: source is of type {type(source).__name__}, but must be MSL text; "
                "for a path, use Library.from_file"
            )
        text = source.encode(errors="replace") if isinstance(source, str) else source
        self._native = _core.Library.from_source(text, _folders(include_dirs), _macros(defines))

    @classmethod
    def from_file(
        cls, path: Path, include_dirs: Iterable[Path] = (), defines: Defines | None = None
    ) -> Library:
        """A file's quoted includes are looked for beside it first."""
        os.stat(path)  # For Python's own errors, such as FileNotFoundError.
        library = cls.__new__(cls)
        library._native = _core.Library.from_file(
            os.fsencode(path), _folders(include_dirs), _macros(defines)
        )
        return library

    @property
    def kernels(self) -> list[KernelInfo]:
        """Its kernels, templates, and their explicit instantiations."""
        return [KernelInfo(*row) for row in self._native.kernels()]

    @property
    def constants(self) -> list[FunctionConstant]:
        return [FunctionConstant(*row) for row in self._native.constants()]

    def kernel(
        self, name: str, constants: Constants | None = None, *, device: Device | str | None = None
    ) -> Kernel:
        """A kernel by its name, by its `host_name`, or as "name<float, 4>".

        `constants` gives function constants their values, by name or by index; a vector takes a
        sequence. The kernel is compiled now for `device`, by default the default one.
        """
        if not isinstance(name, str):
            raise TypeError(f"kernel: name is of type {type(name).__name__}, but must be a string")
        values = {
            key: list(value) if np.ndim(value) else [value]
            for key, value in (constants or {}).items()
        }
        return Kernel(self._native.kernel(name, values), _core.get_device(device))
