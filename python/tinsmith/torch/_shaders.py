"""Kernels that were written for `torch.mps.compile_shader`."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch

from .. import _core
from .._authors import Author
from .._core import Device, Tensor
from .._devices import DeviceLike
from .._dtypes import DType
from .._library import Kernel, Library, Parameter
from .._resources import argument_buffer
from ..grid import Plan
from ._scope import beside_pytorch

_CASTS: dict[str, Any] = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    **{name: np.dtype(name) for name in ("int32", "int16", "int8", "uint8")},
}
_SIMD_WIDTH = 32


def _sizes(given: int | Sequence[int], what: str) -> list[int]:
    sizes = [operator.index(each) for each in (given if isinstance(given, Sequence) else [given])]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{what} has {len(sizes)} axes, but must have 1 to 3")
    return sizes


def _memory_of(tensor: torch.Tensor, dtype: DType | None) -> Tensor:
    """As on MPS, a kernel gets the storage from the tensor's start on, whatever its strides."""
    size = dtype.itemsize if dtype else 1
    storage = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
    rest = storage[int(tensor.storage_offset()) * tensor.element_size() :]
    typed = rest[: len(rest) // size * size].view(getattr(torch, dtype.name if dtype else "uint8"))
    return _core.from_capsule(torch.utils.dlpack.to_dlpack(typed))


def _value_of(given: Any, cast: str | None, parameter: Parameter) -> np.ndarray[Any, Any]:
    """PyTorch passes an int in 64 bits and a float in 32, and the kernel reads what it declares."""
    values = np.asarray(given)
    if values.dtype.kind not in "biuf" or values.ndim > 1 or values.size == 0:
        raise TypeError(
            f"the argument for '{parameter.name}' must be a tensor, a number, or a list of either"
        )
    if cast is not None and cast not in _CASTS:
        raise ValueError(f"arg_casts has {cast!r}, but takes only {', '.join(_CASTS)}")
    is_float = values.dtype.kind == "f"
    suits = cast is not None and cast.startswith(("fp", "bf")) == is_float
    passed = values.astype(_CASTS[str(cast)] if suits else np.float32 if is_float else np.int64)
    raw = passed.reshape(-1).view(np.uint8)
    if parameter.dtype is None:
        return raw
    return raw[: raw.size // parameter.dtype.itemsize * parameter.dtype.itemsize].view(
        parameter.dtype
    )


class ShaderKernel:
    """One kernel of a `compile_shader` library."""

    thread_execution_width = _SIMD_WIDTH

    def __init__(self, kernel: Kernel, author: Author, device: Device) -> None:
        self._kernel, self._author, self._device = kernel, author, device

    @property
    def max_threads_per_threadgroup(self) -> int:
        return self._kernel.max_threads(self._device)

    def __call__(
        self,
        *args: Any,
        threads: int | Sequence[int] | None = None,
        group_size: int | Sequence[int] | None = None,
        arg_casts: str | Mapping[int, str] | None = None,
    ) -> None:
        """`args` fill the buffers by index. `threads` is by default the first tensor's size."""
        tensors = [each for each in args if isinstance(each, torch.Tensor)]
        if threads is None and not tensors:
            raise ValueError(f"{self._kernel.name}: without a tensor, threads must be given")
        size = _sizes(tensors[0].numel() if threads is None else threads, "threads")
        group = None if group_size is None else _sizes(group_size, "group_size")
        if group is not None and len(group) != len(size):
            raise ValueError("threads and group_size must have as many axes")

        def plan(most: int) -> Plan:
            x, y, z = [*size, 1, 1][:3]
            width, height, depth = [*(group or [max(min(x, most), 1)]), 1, 1][:3]
            return (x, y, z), (width, height, depth)

        listed = (each[0] for each in args if isinstance(each, (list, tuple)) and each)
        places = [each.device for each in (*tensors, *listed) if isinstance(each, torch.Tensor)]
        place = next((each for each in places if each.type != "cpu"), torch.device("cpu"))
        parameters = self._kernel.parameters
        lengths = [0 for each in parameters if each.kind == "threadgroup"]
        copies: list[tuple[Tensor, Tensor]] = []
        with beside_pytorch(place), self._author.blamed():
            device = self._device if place.type == "cpu" else _core.get_device(str(place))
            arguments = [
                self._argument(args, each, arg_casts, device, copies)
                for each in parameters
                if each.kind != "threadgroup"
            ]
            self._kernel._launch(arguments, plan, lengths, device)
            for original, copy in copies:
                original[...] = copy.to(original.device)

    def _argument(
        self,
        args: Sequence[Any],
        parameter: Parameter,
        casts: str | Mapping[int, str] | None,
        device: Device,
        copies: list[tuple[Tensor, Tensor]],
    ) -> Any:
        if parameter.slot >= len(args):
            raise TypeError(
                f"{self._kernel.name}: no argument for '{parameter.name}', buffer {parameter.slot}"
            )
        given = args[parameter.slot]
        if isinstance(given, torch.Tensor):
            memory = _memory_of(given, parameter.dtype)
            return memory if memory.device is device else _core.as_operand(memory)
        if isinstance(given, (list, tuple)) and given and isinstance(given[0], torch.Tensor):
            pairs = [(memory := _memory_of(each, None), memory.to(device)) for each in given]
            copies += [pair for pair in pairs if pair[0].device is not device]
            return argument_buffer(*(there for _, there in pairs))
        cast = casts.get(parameter.slot) if isinstance(casts, Mapping) else casts
        return _value_of(given, cast, parameter)


class ShaderLibrary:
    """What `compile_shader` returns. Each kernel is an attribute, and is compiled on first use."""

    def __init__(self, source: str, device: DeviceLike | None) -> None:
        self._author, self._device = Author({"<source>": source}), _core.get_device(device)
        with self._author.blamed():
            self._library = Library(source, [Path(torch.__file__).parent / "include"])

    def __dir__(self) -> list[str]:
        return [each.name for each in self._library.kernels if not each.is_template]

    def __getattr__(self, name: str) -> ShaderKernel:
        if name.startswith("__") or name not in dir(self):
            raise AttributeError(f"the source has no kernel {name!r}")
        with self._author.blamed():
            kernel = self._library.kernel(name, device=self._device)
        setattr(self, name, ShaderKernel(kernel, self._author, self._device))
        return vars(self)[name]  # type: ignore[no-any-return]


def compile_shader(source: str, *, device: DeviceLike | None = None) -> ShaderLibrary:
    """`torch.mps.compile_shader`, for PyTorch's tensors on the CPU and on CUDA.

    A kernel runs on CUDA tensors where they are, on the current stream. With CPU tensors it runs on
    `device`, or else on tinsmith's default one; "sim" checks each access. The source may include
    PyTorch's <c10/metal/...> headers.
    """
    return ShaderLibrary(source, device)
