"""Runs kernels that were written for `mx.fast.metal_kernel`, on any of tinsmith's devices."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np

from . import _core
from ._authors import Author
from ._creation import empty, full
from ._devices import DeviceLike
from ._dtypes import BY_NAME
from ._library import Kernel, Library, strided

__all__ = ["install", "metal_kernel"]

_PRELUDE = "mlx/backend/metal/kernels/utils.h"
_MAX_CONSTANT_SIZE = 7
_TYPES = {
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "float16_t",
    "bfloat16": "bfloat16_t",
    "float32": "float",
    "complex64": "complex64_t",
}
_TRIPLES = """
    dispatch_threads_per_threadgroup grid_origin grid_size thread_position_in_grid
    thread_position_in_threadgroup threadgroup_position_in_grid threadgroups_per_grid
    threads_per_grid threads_per_threadgroup
"""
_SCALARS = """
    dispatch_quadgroups_per_threadgroup dispatch_simdgroups_per_threadgroup
    quadgroup_index_in_threadgroup quadgroups_per_threadgroup simdgroup_index_in_threadgroup
    simdgroups_per_threadgroup thread_execution_width thread_index_in_quadgroup
    thread_index_in_simdgroup thread_index_in_threadgroup threads_per_simdgroup
"""
_ATTRIBUTES = dict.fromkeys(_TRIPLES.split(), "uint3") | dict.fromkeys(_SCALARS.split(), "uint")
_LAYOUT_TYPES = {"shape": "int*", "strides": "int64_t*", "ndim": "int&"}


def _dtype_name(dtype: mx.Dtype) -> str:
    name = str(dtype).rpartition(".")[2]
    if name not in _TYPES:
        raise TypeError(f"metal_kernel: Metal has no {name}")
    return name


def _checked_name(name: str, pattern: str = r"[A-Za-z_]\w*") -> str:
    if not re.fullmatch(pattern, name, re.ASCII):
        raise ValueError(f"metal_kernel: {name!r} is no name in MSL")
    return name


def _template_parameter(name: str, value: Any) -> tuple[str, str]:
    """Its declaration, and its argument."""
    if isinstance(value, mx.Dtype):
        return f"typename {_checked_name(name)}", _TYPES[_dtype_name(value)]
    if not isinstance(value, int):
        raise ValueError(f"metal_kernel: the template's {name} must be a Dtype, an int or a bool")
    return f"{'bool' if isinstance(value, bool) else 'int'} {_checked_name(name)}", str(int(value))


def _stored_name(dtype: mx.Dtype) -> str:
    """tinsmith has no complex dtype, so those travel as bits."""
    return _dtype_name(dtype).replace("complex64", "uint64")


def _host_view(array: mx.array, keeps_strides: bool) -> np.ndarray[Any, Any]:
    stored = BY_NAME[_stored_name(array.dtype)]
    bits = array.view(mx.uint16) if array.dtype == mx.bfloat16 else array
    view = np.asarray(memoryview(bits)).view(stored)
    # A kernel's pointer is to the lowest element, which must be the first.
    return (
        view if keeps_strides and min(view.strides, default=0) >= 0 else np.asarray(view, order="C")
    )


def _to_mlx(tensor: _core.Tensor, dtype: mx.Dtype) -> mx.array:
    values = tensor.numpy()
    if dtype == mx.bfloat16:
        return mx.array(values.view(np.uint16)).view(dtype)
    return mx.array(values.view(np.complex64) if dtype == mx.complex64 else values)


class metal_kernel:
    """`mx.fast.metal_kernel`, with its arguments, on `device` or else the default one.

    A call takes and returns MLX arrays, and has finished when it returns. The source gets the
    helpers of MLX's own prelude, which is read from the installed package. Fast math stays off,
    whatever `compile_options` says.
    """

    def __init__(
        self,
        name: str,
        input_names: Sequence[str],
        output_names: Sequence[str],
        source: str,
        header: str = "",
        ensure_row_contiguous: bool = True,
        atomic_outputs: bool = False,
        compile_options: Any = None,
        *,
        device: DeviceLike | None = None,
    ) -> None:
        if not output_names:
            raise ValueError("metal_kernel: a kernel needs at least one output")
        self._name = "custom_kernel_" + _checked_name(name, r"\w*")
        self._inputs = [_checked_name(each) for each in input_names]
        self._outputs = [_checked_name(each) for each in output_names]
        self._source, self._header = source, header
        self._keeps_strides, self._has_atomic_outputs = not ensure_row_contiguous, atomic_outputs
        self._device = device
        self._author = Author({"<source>": source, "<header>": header})
        self._kernels: dict[tuple[str, str], Kernel] = {}

    def __call__(
        self,
        *,
        inputs: Sequence[Any],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[mx.Dtype],
        grid: Sequence[int],
        threadgroup: Sequence[int],
        template: Sequence[tuple[str, Any]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: Any = None,
    ) -> list[mx.array]:
        for what, given, names in (
            ("inputs", inputs, self._inputs),
            ("output_shapes", output_shapes, self._outputs),
            ("output_dtypes", output_dtypes, self._outputs),
        ):
            if len(given) != len(names):
                raise ValueError(
                    f"metal_kernel: {what} has {len(given)} items, but must have {len(names)}"
                )
        size, threads = (tuple(map(operator.index, each)) for each in (grid, threadgroup))
        if len(size) != 3 or len(threads) != 3:
            raise TypeError("metal_kernel: grid and threadgroup must each have three sizes")
        device = _core.get_device(self._device)
        arrays = [each if isinstance(each, mx.array) else mx.array(each) for each in inputs]
        declared = [
            pair for each in zip(self._inputs, arrays, strict=True) for pair in self._input(*each)
        ]
        results = []
        for name, shape, dtype in zip(self._outputs, output_shapes, output_dtypes, strict=True):
            element = _TYPES[_dtype_name(dtype)]
            element = f"atomic<{element}>" if self._has_atomic_outputs else element
            results.append(_new_output(shape, dtype, init_value, device))
            declared.append((f"device {element}* {name}", results[-1]))
        text, entry = self._generate([declaration for declaration, _ in declared], template or ())
        if verbose:
            print(f"Generated source code for `{self._name}`:\n```\n{text}\n```")
        fitted = tuple(
            max(min(pair), 1) if pair[0] > 0 else pair[0]
            for pair in zip(threads, size, strict=True)
        )
        with self._author.blamed():
            if (text, entry) not in self._kernels:
                self._kernels[text, entry] = Library(text, [_include_folder()]).kernel(
                    entry, device=device
                )
            arguments = [argument for _, argument in declared]
            self._kernels[text, entry]._launch(arguments, lambda _: (size, fitted), (), device)  # type: ignore[arg-type, return-value]
            return list(map(_to_mlx, results, output_dtypes))

    def _input(self, name: str, array: mx.array) -> list[tuple[str, Any]]:
        """The parameters that an input gives the kernel, each with its argument."""
        view = _host_view(array, self._keeps_strides)
        space = "constant" if array.size <= _MAX_CONSTANT_SIZE else "device"
        own = f"const {space} {_TYPES[_dtype_name(array.dtype)]}{'*' if array.ndim else '&'} {name}"
        layout = {
            "shape": np.array(view.shape, np.int32),
            "strides": np.array(view.strides, np.int64) // view.itemsize,
            "ndim": array.ndim,
        }
        return [(own, view if view.flags.c_contiguous else strided(view))] + [
            (f"const constant {_LAYOUT_TYPES[part]} {name}_{part}", value)
            for part, value in layout.items()
            if array.ndim > 0 and f"{name}_{part}" in self._source
        ]

    def _generate(self, buffers: list[str], template: Sequence[tuple[str, Any]]) -> tuple[str, str]:
        """The whole source, and the kernel's name in it."""
        parameters = [f"{each} [[buffer({slot})]]" for slot, each in enumerate(buffers)]
        parameters += [
            f"{type_} {name} [[{name}]]"
            for name, type_ in _ATTRIBUTES.items()
            if name in self._source
        ]
        generic = [_template_parameter(*each) for each in template]
        lines = [
            f'#include "{_PRELUDE}"',
            '#line 1 "<header>"',
            self._header,
            '#line 1 "<signature>"',
            f"template <{', '.join(each[0] for each in generic)}>" * bool(generic),
            f"[[kernel]] void {self._name}(\n  " + ",\n  ".join(parameters) + ") {",
            '#line 1 "<source>"',
            self._source,
            "}",
        ]
        return "\n".join(lines), self._name + f"<{', '.join(each[1] for each in generic)}>" * bool(
            generic
        )


def _include_folder() -> Path:
    return Path(mx.__file__).parent / "include"


def _new_output(
    shape: Sequence[int], dtype: mx.Dtype, value: float | None, device: _core.Device
) -> _core.Tensor:
    stored = BY_NAME[_stored_name(dtype)]
    if value is None:
        return empty(shape, stored, device=device)
    return full(
        shape, _host_view(mx.array(float(value)).astype(dtype), False).item(), stored, device=device
    )


def install(device: DeviceLike = "sim") -> None:
    """Makes `mx.fast.metal_kernel` run on `device`. Call it before importing a package of kernels.

    So that such a package takes its Metal path, MLX then reports a GPU, and its own ops run on the
    CPU in that one's place. `mx.compile` is switched off, since a kernel needs its inputs' values.
    """
    chosen = _core.get_device(device)
    info = mx.device_info(mx.cpu)
    memory = int(info.get("memory_size", 16 << 30))
    facts = {
        "device_name": f"tinsmith {chosen}",
        "architecture": "tinsmith",
        "memory_size": memory,
        "max_buffer_length": memory // 2,
        "max_recommended_working_set_size": memory * 3 // 4,
        "resource_limit": 499_000,
    }
    replacements = [
        (mx.fast, "metal_kernel", functools.partial(metal_kernel, device=chosen)),
        (mx.metal, "is_available", lambda: True),
        (mx.metal, "device_info", lambda: dict(facts)),
        (mx, "device_info", lambda device=None: dict(facts)),
        (mx, "gpu", mx.cpu),
    ]
    mx.set_default_device(mx.Device(mx.cpu))
    mx.disable_compile()
    for module, name, replacement in replacements:
        setattr(module, name, replacement)
