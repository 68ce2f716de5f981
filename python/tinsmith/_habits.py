"""Errors that give our spelling to someone who wrote PyTorch's. No call that works comes here."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

from ._core import Tensor
from ._dtypes import BY_NAME, DType

# PyTorch's keywords, each with those of ours that may stand for it.
_KEYWORDS = {
    "dim": ("axis",),
    "keepdim": ("keepdims",),
    "input": ("x", "c", "a", "src"),
    "other": ("y", "b"),
    "condition": ("cond",),
    "index": ("indices",),
    "mat1": ("a",),
    "mat2": ("b",),
    "query": ("q",),
    "key": ("k",),
    "value": ("v",),
    "attn_mask": ("mask",),
    "is_causal": ("causal",),
}

_REDUCTIONS = ("sum", "prod", "mean", "min", "max", "argmin", "argmax")

_CASTS = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "long": "int64",
    "int": "int32",
    "bool": "bool",
}

MISSING_METHODS = {
    **{name: f"t.astype(ts.{dtype})" for name, dtype in _CASTS.items()},
    **{name: f"t.to({name!r})" for name in ("cpu", "cuda")},
    **{name: f"ts.{name}(t)" for name in ("abs", "exp", "log", "sqrt", "tanh", "sigmoid", "relu")},
    **{name: f"ts.{name}(t, axis)" for name in ("softmax", "log_softmax")},
    "type_as": "t.astype(other.dtype)",
    "numel": "t.size",
    "dim": "t.ndim",
    "stride": "t.strides",
    "element_size": "t.itemsize",
    "t": "t.T",
    "transpose": "t.permute(*axes), or t.mT for the last two",
    "flatten": "t.reshape(-1)",
    "expand": "ts.broadcast_to(t, shape)",
    "clone": "ts.copy(t)",
    "detach": "t itself, since there is no autograd",
    "clamp": "ts.clip(t, min, max)",
    "masked_fill": "ts.where(mask, value, t)",
    "gather": "ts.take_along_axis(t, indices, axis)",
    "index_select": "ts.take(t, indices, axis)",
    "copy_": "t[...] = source",
    "fill_": "t[...] = value",
    "zero_": "t[...] = 0",
    "add_": "t += other",
    "mul_": "t *= other",
}


class MissingMethod:
    """Stands in a class for a name that it lacks. A `__getattr__` would slow every method call."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        spelling = MISSING_METHODS[self._name]
        raise AttributeError(f"a Tensor has no attribute {self._name!r}; use {spelling}")


def explain(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> str | None:
    """A message for a call that was refused, if it was written as for PyTorch."""
    name = function.__name__
    cure = _keyword_cure(function, kwargs) or _form_cure(name, args[1:], kwargs)
    return cure and f"{name}: {cure}"


def _keyword_cure(function: Callable[..., Any], kwargs: dict[str, Any]) -> str | None:
    try:
        parameters = list(inspect.signature(function).parameters)
    except ValueError:  # A native method has no signature.
        parameters = ["axis"] if function.__name__ in ("squeeze", "unsqueeze") else []
    renamed = [
        f"{ours}= for {theirs}="
        for theirs in kwargs
        for ours in _KEYWORDS.get(theirs, ())
        if ours in parameters
    ]
    return f"write {' and '.join(renamed)}" if renamed else None


def _form_cure(name: str, args: list[Any], kwargs: dict[str, Any]) -> str | None:
    """`args` are those after the first."""
    if name == "view" and any(map(_is_shape, [*args, *kwargs.values()])):
        return "it takes a dtype; for another shape, use t.reshape(...)"
    if name == "to" and any(map(_is_dtype, [*args, *kwargs.values()])):
        return "it takes only a device; for another dtype, use t.astype(dtype)"
    if name == "to" and "non_blocking" in kwargs:
        return "it takes only a device; leave out non_blocking="
    if name in ("reshape", "permute") and kwargs:
        return f"it takes no keywords; write t.{name}({next(iter(kwargs.values()))!r})"
    if name in ("min", "max") and args and isinstance(args[0], Tensor) and args[0].ndim > 0:
        return f"it reduces one tensor along an axis; for two tensors, use ts.{name}imum"
    if name in _REDUCTIONS and len(args) == 2 and isinstance(args[1], bool):
        return f"keepdims is given by name: write keepdims={args[1]}"
    if name in ("rms_norm", "layer_norm") and (
        "normalized_shape" in kwargs
        or (len(args) > 1 + (name == "layer_norm") and _is_shape(args[0]))
    ):
        return "it works on the last axis, and takes no normalized_shape; the weight comes second"
    if name in (*_REDUCTIONS[2:], "softmax", "log_softmax") and kwargs.get("dtype") is not None:
        return "it takes no dtype=; cast first, with x.astype(dtype)"
    return None


def _is_shape(obj: object) -> bool:
    return all(type(size) is int for size in (obj if isinstance(obj, (tuple, list)) else [obj]))


def _is_dtype(obj: object) -> bool:
    return isinstance(obj, (DType, type)) or str(obj).removeprefix("torch.") in BY_NAME
