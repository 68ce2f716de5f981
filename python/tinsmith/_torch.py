"""`torch_tensor += tensor`. Python alone would rebind the name to our `__radd__`'s result."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ._core import Tensor

_TAKE_TENSORS = ("__getitem__", "__setitem__", "__iand__", "__ior__", "__ixor__")


def apply_function(
    cls: type[Tensor],
    func: Callable[..., Any],
    types: Any,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """PyTorch's in-place methods and indexing read our tensors. A plain `+` stays our op."""
    torch, name = sys.modules["torch"], getattr(func, "__name__", "")
    is_in_place = name.endswith("_") and not name.endswith("__")
    if not ((is_in_place or name in _TAKE_TENSORS) and args and isinstance(args[0], torch.Tensor)):
        return NotImplemented
    device = args[0].device

    def converted(obj: Any) -> Any:
        if type(obj) in (tuple, list):
            return type(obj)(map(converted, obj))
        if not isinstance(obj, Tensor):
            return obj
        return torch.from_dlpack(obj.to("cpu") if device.type == "cpu" else obj).to(device)

    return func(*converted(args), **{key: converted(obj) for key, obj in (kwargs or {}).items()})
