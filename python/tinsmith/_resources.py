"""Arguments for a kernel's samplers and argument buffers."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from . import _core
from ._core import Tensor

_ADDRESS_BYTES = 8
# In the order of MSL's enums as csrc/msl/prelude/sampler.h has them.
_MODES = ("clamp_to_edge", "clamp_to_zero", "clamp_to_border", "repeat", "mirrored_repeat")
_CHOICES = {
    "coord": ("normalized", "pixel"),
    "address": _MODES,
    "filter": ("nearest", "linear"),
    "border_color": ("transparent_black", "opaque_black", "opaque_white"),
}


def sampler(
    *,
    coord: str = "normalized",
    address: str = "clamp_to_edge",
    filter: str = "nearest",
    border_color: str = "transparent_black",
) -> bytes:
    """The argument for a kernel's `sampler` parameter. The options take MSL's names."""
    numbers = []
    for (name, choices), given in zip(
        _CHOICES.items(), (coord, address, filter, border_color), strict=True
    ):
        if given not in choices:
            raise ValueError(
                f"sampler: {name} is {given!r}, but must be one of {', '.join(choices)}"
            )
        numbers.append(choices.index(given))
    return struct.pack("5B3x", *numbers[:2], *numbers[1:])


def argument_buffer(*members: Tensor | np.generic | bytes) -> Any:
    """The argument for a struct that holds pointers, with these members in order.

    A tensor stands for a pointer to it, and a NumPy scalar for itself; each is aligned as in C.
    `bytes` go in as they are, for padding, a vector or a sampler. The kernel may write to any of
    the tensors.
    """
    data, tensors, widest = b"", [], 1
    for place, member in enumerate(members):
        if isinstance(member, Tensor):
            content, alignment = bytes(_ADDRESS_BYTES), _ADDRESS_BYTES
        elif isinstance(member, np.generic):
            content, alignment = member.tobytes(), member.dtype.alignment
        elif isinstance(member, bytes):
            content, alignment = member, 1
        else:
            raise TypeError(
                f"argument_buffer: member {place} is of type {type(member).__name__}, "
                "but must be a tensor, a NumPy scalar or bytes"
            )
        data += bytes(-len(data) % alignment)
        if isinstance(member, Tensor):
            tensors.append((len(data), member))
        data, widest = data + content, max(widest, alignment)
    return _core.ArgumentBuffer(data + bytes(-len(data) % widest), tensors)
