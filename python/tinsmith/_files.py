"""Tensors in safetensors, npz and GGUF files. Those formats' own packages read and write them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._creation import asarray
from ._devices import DeviceLike
from ._numpy import Array
from ._operands import Operand

Named = Iterator[tuple[str, Array]]


def _read_safetensors(path: Path) -> Named:
    import ml_dtypes  # noqa: F401  It gives NumPy bfloat16.
    import safetensors

    try:
        with safetensors.safe_open(path, "np") as file:
            for name in file.offset_keys():
                try:
                    yield name, file.get_tensor(name)
                except (TypeError, AttributeError):
                    dtype = file.get_slice(name).get_dtype()
                    raise ValueError(f"{name!r} is {dtype}, a dtype that tinsmith lacks") from None
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is damaged, cut short or no safetensors file ({error})") from None


def _read_shards(path: Path) -> Named:
    import json

    index = json.loads(path.read_bytes())
    shards = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(shards, dict):
        raise ValueError("it has no weight_map, as the index of a model's shards does")
    missing = set(shards)
    for shard in dict.fromkeys(map(str, shards.values())):
        if Path(shard).name != shard:
            raise ValueError(f"its shard {shard!r} is outside its folder")
        for name, array in _named_in(path.with_name(shard), _read_safetensors):
            if shards.get(name) == shard:
                missing.discard(name)
                yield name, array
    if missing:
        raise ValueError(f"{min(missing)!r} is not in the shard that it names")


def _read_npz(path: Path) -> Named:
    import zipfile
    import zlib

    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            for name, array in archive.items():
                if not isinstance(array, np.ndarray):
                    raise ValueError(f"{name!r} is no array")
                yield name, array
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is damaged, cut short or no npz file ({error})") from None


def _named_in(path: Path, read: Callable[[Path], Named]) -> Named:
    path.open("rb").close()  # For the system's own error, with the path.
    try:
        yield from read(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _file_in(folder: Path) -> Path:
    for pattern in ("*.safetensors.index.json", "*.safetensors"):
        if len(found := sorted(folder.glob(pattern))) == 1:
            return found[0]
    raise ValueError(f"load: {folder} must have one safetensors file, or one index of shards")


def load_gguf(
    path: str | os.PathLike[str], *, device: DeviceLike | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A GGUF file's tensors, as `load` gives them, and its metadata, such as the vocabulary."""
    from ._gguf import read_gguf

    return read_gguf(Path(path), device)


def load(path: str | os.PathLike[str], *, device: DeviceLike | None = None) -> dict[str, Any]:
    """The tensors of a .safetensors, .npz or .gguf file, by name.

    GGUF's quantised ones come as QuantizedTensor.
    For shards, give their .safetensors.index.json, or their folder. A damaged file is a ValueError.
    """
    file = _file_in(Path(path)) if Path(path).is_dir() else Path(path)
    if file.suffix.lower() == ".gguf":
        return load_gguf(file, device=device)[0]
    readers = {".safetensors": _read_safetensors, ".json": _read_shards, ".npz": _read_npz}
    if file.suffix.lower() not in readers:
        raise ValueError(f"load: {file} must end in .safetensors, .index.json, .npz or .gguf")
    tensors = {}
    for name, array in _named_in(file, readers[file.suffix.lower()]):
        try:
            tensors[name] = asarray(array, device=device)
        except TypeError as error:
            raise ValueError(f"{file}: {name!r}: {error}") from None
    return tensors


def _write_safetensors(path: Path, arrays: dict[str, Array]) -> None:
    import safetensors.numpy

    if "__metadata__" in arrays:
        raise ValueError("save: safetensors keeps the name '__metadata__' for itself")
    try:
        safetensors.numpy.save_file(arrays, path)
    except safetensors.SafetensorError as error:
        raise OSError(f"save: {error}") from None


def _write_npz(path: Path, arrays: dict[str, Array]) -> None:
    import zipfile

    # np.savez would take the names "file" and "allow_pickle" for its own arguments.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            if array.dtype.name == "bfloat16":
                raise TypeError(f"save: {name!r} is bfloat16, which npz lacks; use .safetensors")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def save(path: str | os.PathLike[str], tensors: Mapping[str, Operand]) -> None:
    """Writes a .safetensors or .npz file. If that fails, a file that was there stays as it was."""
    import ml_dtypes  # noqa: F401  It gives NumPy bfloat16.

    write = {".safetensors": _write_safetensors, ".npz": _write_npz}.get(Path(path).suffix.lower())
    if write is None:
        raise ValueError(f"save: {path} must end in .safetensors or .npz")
    if not isinstance(tensors, Mapping) or not all(isinstance(name, str) for name in tensors):
        raise TypeError("save: tensors must be a dict whose keys are strings")
    arrays = {
        name: asarray(each, device="cpu").contiguous().numpy() for name, each in tensors.items()
    }
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    draft.touch(exist_ok=False)
    try:
        mode = (target if target.exists() else draft).stat().st_mode
        draft.chmod(0o600)
        write(draft, arrays)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
