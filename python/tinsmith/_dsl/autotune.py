"""Picks a kernel's constants by timing them, and remembers the choice on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import json
import os
import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias, final

from .. import _core
from .._core import Device, Tensor
from .._creation import as_strided, asarray, zeros
from .._errors import CompileError
from .._profile import profile
from ..grid import FittedGrid, Grid
from .arguments import constant_key
from .kernel import PythonKernel

Choice: TypeAlias = Mapping[str, Any]
AnyGrid: TypeAlias = Grid | FittedGrid | Callable[..., Grid | FittedGrid]

_TIMED_RUNS = 7


def _grid_for(grid: AnyGrid, choice: Choice) -> Grid | FittedGrid:
    return grid if isinstance(grid, Grid | FittedGrid) else grid(**choice)


def _size_class(size: int) -> int:
    return abs(size).bit_length() if abs(size) < 2 else (abs(size) - 1).bit_length() + 1


def _stand_in(tensor: Tensor, has_values: bool) -> Tensor:
    """With the same strides, since they are part of what is timed."""
    reaches = [(size - 1) * step for size, step in zip(tensor.shape, tensor.strides, strict=True)]
    memory = zeros(sum(map(abs, reaches)) + 1, tensor.dtype, device=tensor.device)
    view = as_strided(
        memory,
        tensor.shape,
        tensor.strides,
        -sum(min(each, 0) for each in reaches) * bool(tensor.size),
    )
    if has_values:
        view[...] = tensor
    return view


@final
class TunedKernel:
    """What `@ts.autotune` makes of a kernel. A call leaves out the tuned constants."""

    __module__ = "tinsmith"

    def __init__(self, kernel: PythonKernel, choices: Sequence[Choice]) -> None:
        functools.update_wrapper(self, kernel.function)
        self.kernel, self.choices = kernel, [dict(each) for each in choices]
        self._signature = inspect.signature(kernel.function)
        self._known: dict[Hashable, Choice] = {}
        roles = {each.name: each.role for each in kernel._variants.parameters}
        if not self.choices or any(each.keys() != self.choices[0].keys() for each in self.choices):
            raise ValueError(
                "autotune: there must be at least one choice, and all must name the same constants"
            )
        for name in self.choices[0]:
            if roles.get(name) != "constant":
                raise TypeError(
                    f"autotune: {kernel.function.__name__} has no ts.constexpr named {name}"
                )
        self._roles = {name: role for name, role in roles.items() if name not in self.choices[0]}
        own = self._signature.parameters
        self._untuned = self._signature.replace(parameters=[own[name] for name in self._roles])

    def __call__(self, /, *args: Any, grid: AnyGrid, **kwargs: Any) -> None:
        """`grid` may be a function, which gets the tuned constants by name."""
        given = self._bind(args, kwargs)
        choice = self._choose(given, grid)
        self.kernel(**given, **choice, grid=_grid_for(grid, choice))

    def __getitem__(self, grid: AnyGrid) -> Callable[..., None]:
        return functools.partial(self, grid=grid)

    def choice(self, /, *args: Any, grid: AnyGrid, **kwargs: Any) -> dict[str, Any]:
        """The constants that a call with these arguments uses."""
        return dict(self._choose(self._bind(args, kwargs), grid))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self._untuned.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def _choose(self, given: dict[str, Any], grid: AnyGrid) -> Choice:
        tensors = (each for each in given.values() if isinstance(each, Tensor))
        device = next((each.device for each in tensors), None) or _core.get_device(None)
        if device.kind == "meta":
            return self.choices[0]
        sizes = tuple(self._sizes_of(name, value) for name, value in given.items())
        constants = (
            constant_key(given[name]) for name, role in self._roles.items() if role == "constant"
        )
        key = device, sizes, *constants
        if key not in self._known:
            self._known[key] = self.choices[self._recall_or_time(given, grid, device, sizes)]
        return self._known[key]

    def _sizes_of(self, name: str, value: Any) -> Hashable:
        if self._roles[name] == "int":
            return _size_class(int(value))
        if self._roles[name] in ("tensor", "optional") and hasattr(value, "shape"):
            return str(value.dtype), tuple(map(_size_class, value.shape))
        return None

    def _recall_or_time(
        self, given: dict[str, Any], grid: AnyGrid, device: Device, sizes: Hashable
    ) -> int:
        sources = []
        for choice in self.choices:
            try:
                sources.append(self.kernel.source(**given, **choice))
            except CompileError:
                sources.append("")
        recipe = json.dumps(
            [
                _core.__version__,
                device.kind,
                device.name,
                sizes,
                sources,
                list(map(repr, self.choices)),
            ]
        )
        folder = _core.cache_directory()
        file = Path(folder, "autotune-" + hashlib.sha256(recipe.encode()).hexdigest())
        with contextlib.suppress(OSError, ValueError):
            if folder and (remembered := int(file.read_text())) in range(len(self.choices)):
                return remembered
        if _core.is_capturing():
            # A capture holds only its own thread, and its tensors have no values yet.
            with ThreadPoolExecutor(1) as other_thread:
                best = other_thread.submit(self._time, given, grid, device, False).result()
        else:
            best = self._time(given, grid, device, True)
        if folder:
            _remember(file, best)
        return best

    def _time(self, given: dict[str, Any], grid: AnyGrid, device: Device, has_values: bool) -> int:
        """On copies of what the kernel writes. A choice that can't run is passed over."""
        seconds, errors = {}, []
        for number, choice in enumerate(self.choices):
            try:
                seconds[number] = min(
                    self._time_once(given, choice, grid, device, has_values)
                    for _ in range(_TIMED_RUNS)
                )
            except (CompileError, ValueError) as error:
                errors.append(error)
        if not seconds:
            raise errors[0]
        return min(seconds, key=seconds.__getitem__)

    def _time_once(
        self, given: dict[str, Any], choice: Choice, grid: AnyGrid, device: Device, has_values: bool
    ) -> float:
        written = self.kernel._variants.written_by({**given, **choice})
        copies = {
            name: _stand_in(asarray(value, device=device), has_values)
            for name, value in given.items()
            if name in written or (isinstance(value, Tensor) and not has_values)
        }
        with profile() as timed:
            self.kernel(**(given | copies), **choice, grid=_grid_for(grid, choice))
        return sum(run.seconds for run in timed.kernels)


def _remember(file: Path, choice: int) -> None:
    """A cache that can't be written only costs time."""
    with contextlib.suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as fresh:
            fresh.write(str(choice))
        os.replace(fresh.name, file)
