"""A function of tinsmith tensors as a PyTorch operator."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from typing import Any

import torch

from .. import _core
from .._core import Tensor
from .._creation import empty
from .._dtypes import BY_NAME
from ._scope import beside_pytorch

_SCHEMA_TYPES: dict[Any, str] = {
    inspect.Parameter.empty: "Tensor",
    Tensor: "Tensor",
    int: "int",
    float: "float",
    bool: "bool",
    str: "str",
}
_SCHEMA_TYPES |= {kind | None: f"{name}?" for kind, name in list(_SCHEMA_TYPES.items())[1:]}
_SCHEMA_TYPES |= {list[Tensor]: "Tensor[]", list[int]: "int[]", list[float]: "float[]"}


def _schema_of(name: str, function: Callable[..., Any]) -> str:
    def spelled(annotation: Any, what: str) -> str:
        if annotation not in _SCHEMA_TYPES:
            raise TypeError(
                f"custom_op: {what} of {name} is annotated {annotation}, but must be a ts.Tensor, "
                "int, float, bool or str, one of those or None, or a list of the first three"
            )
        return _SCHEMA_TYPES[annotation]

    signature = inspect.signature(function, eval_str=True)
    parameters: list[str] = []
    for each in signature.parameters.values():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise TypeError(f"custom_op: {name} can't take *args or **kwargs")
        if each.kind is each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        default = "" if each.default is each.empty else f"={each.default!r}"
        parameters.append(f"{spelled(each.annotation, each.name)} {each.name}{default}")
    returned = signature.return_annotation
    results = typing.get_args(returned) if typing.get_origin(returned) is tuple else (returned,)
    if any(each not in (Tensor, signature.empty) for each in results):
        raise TypeError(f"custom_op: {name} must return a ts.Tensor, or a tuple[...] of them")
    return f"({', '.join(parameters)}) -> ({', '.join(['Tensor'] * len(results))})"


def _converted(obj: Any, ours: Callable[[torch.Tensor], Tensor]) -> Any:
    if isinstance(obj, list):
        return [_converted(each, ours) for each in obj]
    return ours(obj) if isinstance(obj, torch.Tensor) else obj


def _call(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    ours: Callable[[torch.Tensor], Tensor],
    theirs: Callable[[Tensor], torch.Tensor],
) -> Any:
    result = function(
        *(_converted(obj, ours) for obj in args),
        **{key: _converted(obj, ours) for key, obj in kwargs.items()},
    )
    results = result if isinstance(result, tuple) else (result,)
    if not all(isinstance(each, Tensor) for each in results):
        raise TypeError("the function of a custom_op must return tinsmith tensors")
    return tuple(map(theirs, results)) if len(results) > 1 else theirs(results[0])


def _device_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.device:
    for obj in (*args, *kwargs.values()):
        first = obj[0] if isinstance(obj, list) and obj else obj
        if isinstance(first, torch.Tensor):
            return first.device
    raise TypeError("a custom_op needs a tensor among its arguments, which tells its device")


def _on_meta(tensor: torch.Tensor) -> Tensor:
    dtype = BY_NAME[str(tensor.dtype).removeprefix("torch.")]
    return empty([int(size) for size in tensor.shape], dtype, device="meta")


def custom_op(name: str, fn: Callable[..., Any]) -> Any:
    """Registers `fn`, a function of tinsmith tensors, as the PyTorch operator `"space::name"`.

    The operator takes and returns PyTorch tensors on the CPU or on CUDA, with no copy. It runs on
    PyTorch's current stream, or on its threads, and works under `torch.compile` and in the capture
    of a CUDA graph. Its shapes come from a call of `fn` on the `meta` device.

    `fn`'s annotations give the schema, and a parameter without one is a tensor. It must not write
    to its arguments. The result has PyTorch's `register_autograd`.
    """
    if "::" not in name:
        raise ValueError(f"custom_op: name is {name!r}, but must be like 'my_package::my_op'")

    def run(*args: Any, **kwargs: Any) -> Any:
        device = _device_among(args, kwargs)
        taken: list[Tensor] = []

        def ours(tensor: torch.Tensor) -> Tensor:
            taken.append(_core.from_capsule(torch.utils.dlpack.to_dlpack(tensor.resolve_neg())))
            return taken[-1]

        # PyTorch counts on a result that is contiguous, as its shape said, and is nobody else's.
        def theirs(tensor: Tensor) -> torch.Tensor:
            tensor = tensor.to(str(device))
            if not _core.is_fresh(tensor, taken):
                tensor = _core.ops.copy(tensor)
            taken.append(tensor)
            stream = _core.stream_number(tensor.device) or 1
            return torch.utils.dlpack.from_dlpack(_core.to_capsule(tensor, stream, False, False))

        with beside_pytorch(device):
            return _call(fn, args, kwargs, ours, theirs)

    def shapes(*args: Any, **kwargs: Any) -> Any:
        device = _device_among(args, kwargs)

        def theirs(tensor: Tensor) -> torch.Tensor:
            return torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype.name), device=device)

        return _call(fn, args, kwargs, _on_meta, theirs)

    operator = torch.library.custom_op(name, run, mutates_args=(), schema=_schema_of(name, fn))
    operator.register_fake(shapes)
    return operator
