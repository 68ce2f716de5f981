"""The tensors of a GGUF file. The gguf package says what it holds, and where."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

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
MAX_LIST_LENGTH = 1 << 22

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

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        """Gives one part, which holds the value. Its own would be 2 KB for each token."""
        kind = int(raw_type)
        is_list = kind == gguf.GGUFValueType.ARRAY
        if is_list and self._get(orig_offs + 4, np.uint64)[0] > MAX_LIST_LENGTH:
            raise ValueError(f"a list in its header has over {MAX_LIST_LENGTH} items")
        size, parts, _, kinds = super()._get_field_parts(orig_offs, kind)
        value: Any = [item[0] for item in parts[2:]] if is_list else parts[0].item()
        if kind == gguf.GGUFValueType.STRING:
            value = parts[1].tobytes().decode(errors="replace")
        return size, [(value,)], [0], kinds

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        """Past the end it would give nothing, and go on for as long as a damaged count says."""
        # A memmap's slices are several times as slow.
        self.data = cast(Any, np.asarray(self.data))
        values = super()._get(offset, dtype, count, override_order)
        if len(values) < count:
            raise ValueError("it ends within its header")
        return values


def _index_of(path: Path) -> _Index:
    try:
        index = _Index(path)
    except (ValueError, KeyError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path}: it is damaged, cut short or no GGUF file ({error})") from None
    if index.endianess != gguf.GGUFEndian.LITTLE:
        raise ValueError(f"{path}: it is big-endian; gguf-convert-endian can turn it round")
    return index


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


def read_gguf(path: Path, device: DeviceLike | None) -> tuple[dict[str, Any], dict[str, Any]]:
    tensors = {}
    with path.open("rb") as file:
        index = _index_of(path)
        for entry in index.entries:
            try:
                if entry.name in tensors:
                    raise ValueError("two tensors have that name")
                tensors[entry.name] = _read(file, entry, path.stat().st_size, device)
            except ValueError as error:
                reason = str(error).removeprefix("pack_blocks: ")
                raise ValueError(f"{path}: {entry.name!r}: {reason}") from None
    fields = (each for each in index.fields.values() if not each.name.startswith("GGUF."))
    return tensors, {each.name: each.parts[-1][0] for each in fields}
