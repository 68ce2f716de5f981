"""The tensors of a GGUF file. The gguf package says what it holds, and where."""

from __future__ import annotations

import gc
import math
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import gguf
import ml_dtypes
import numpy as np

from . import _core, _ops
from ._core import Tensor
from ._creation import asarray, empty
from ._devices import DeviceLike
from ._quantized import PANEL_ROWS, QuantizedTensor

# Blocks are read and packed so many bytes at a time, so that they are never in memory twice.
PIECE_BYTES = 1 << 20

_DTYPES: dict[str, Any] = {
    **{f"f{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
}


class _Entry(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: int
    offset: int


class _Index(gguf.GGUFReader):
    """The package's own last step would fail on a bad tensor without naming it."""

    def _build_tensors(self, start_offs: int, fields: list[gguf.ReaderField]) -> None:
        self.entries = [
            _Entry(
                field.name, tuple(sizes.tolist()[::-1]), kind.item(), int(start_offs) + at.item()
            )
            for field in fields
            for sizes, kind, at in [field.parts[3:]]
        ]

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        """Past the end it would give nothing, and go on for as long as a damaged count says."""
        self.data = np.asarray(self.data)  # A memmap's slices are several times as slow and large.
        values = super()._get(offset, dtype, count, override_order)
        if len(values) < count:
            raise ValueError("it ends within its header")
        return values


def _entries_of(path: Path) -> list[_Entry]:
    try:
        index = _Index(path)
    except (ValueError, KeyError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path}: it is damaged, cut short or no GGUF file ({error})") from None
    if index.endianess != gguf.GGUFEndian.LITTLE:
        raise ValueError(f"{path}: it is big-endian; gguf-convert-endian can turn it round")
    return index.entries


def _read_blocks(file: BinaryIO, shape: tuple[int, ...], format: str, row_bytes: int) -> Tensor:
    *matrices, rows, _ = shape
    no_rows = _ops.pack_blocks(empty((0, row_bytes), "uint8", device="cpu"), format)
    packed = empty((*matrices, -(-rows // PANEL_ROWS), no_rows.shape[-1]), "uint8", device="cpu")
    together = PIECE_BYTES // (PANEL_ROWS * row_bytes + 1) + 1
    for matrix in np.ndindex(*matrices) if packed.size else ():
        for first in range(0, packed.shape[-2], together):
            count = min(together * PANEL_ROWS, rows - first * PANEL_ROWS)
            blocks = np.frombuffer(file.read(count * row_bytes), np.uint8).reshape(count, row_bytes)
            _ops.pack_blocks(blocks, format, out=packed[matrix][first : first + together])
    return packed


def _read(file: BinaryIO, entry: _Entry, size: int, device: DeviceLike | None) -> Any:
    kind = gguf.GGMLQuantizationType(entry.kind)
    format, (span, block_bytes) = kind.name.lower(), gguf.GGML_QUANT_SIZES[kind]
    if format not in _DTYPES:
        _core.quantized_block(format)
    if math.prod(entry.shape[-1:]) % span:
        raise ValueError(f"its shape {entry.shape} has no whole blocks of {format}'s {span}")
    count = math.prod(entry.shape)
    if entry.offset + count // span * block_bytes > size:
        raise ValueError("the file ends before its last value")
    file.seek(entry.offset)
    if format in _DTYPES:
        values = np.fromfile(file, _DTYPES[format], count).reshape(entry.shape)
        return asarray(values, device=device)
    matrices = entry.shape if len(entry.shape) > 1 else (1, *entry.shape)
    packed = _read_blocks(file, matrices, format, entry.shape[-1] // span * block_bytes)
    return QuantizedTensor._of(packed.to(_core.get_device(device)), format, entry.shape)


def read_gguf(path: Path, device: DeviceLike | None) -> dict[str, Any]:
    tensors = {}
    with path.open("rb") as file:
        entries = _entries_of(path)
        gc.collect()  # The header is an array for each token of the vocabulary.
        for entry in entries:
            try:
                if entry.name in tensors:
                    raise ValueError("two tensors have that name")
                tensors[entry.name] = _read(file, entry, path.stat().st_size, device)
            except ValueError as error:
                reason = str(error).removeprefix("pack_blocks: ")
                raise ValueError(f"{path}: {entry.name!r}: {reason}") from None
    return tensors
