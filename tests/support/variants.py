"""A variant is a device under certain limits, or with a certain instruction set."""

import contextlib
import ctypes
from dataclasses import dataclass, field

import tinsmith as ts
from tinsmith import _core

APPLE_LIMITS = {
    name: getattr(_core.Limits(), name)
    for name in ("max_threads", "threadgroup_memory", "max_groups", "cores", "vendor_gemm")
} | {"matrix_unit": _core.MatrixUnit.simdgroup, "max_cluster": 1}

# What only huge tensors or register-hungry pipelines would bring out: plans made again with fewer
# threads, grids folded over two dimensions, and 64-bit indices.
TIGHT_LIMITS = APPLE_LIMITS | {"max_pipeline_threads": 64, "max_groups": 7, "narrow_index_limit": 0}


@dataclass
class Variant:
    device: str
    limits: dict = field(default_factory=dict)
    instruction_set: str | None = None


def find_variants():
    variants = {"cpu": Variant("cpu")}
    for name in _core.instruction_sets()[1:]:
        variants[f"cpu-{name}"] = Variant("cpu", {"vendor_gemm": False}, name)
    if hasattr(ctypes.CDLL(_core.__file__), "ts_kernels_run_under_qemu"):
        variants = {"cpu-neon": Variant("cpu", {"vendor_gemm": False})}
    for kind in dict.fromkeys(device.kind for device in ts.devices() if device.kind != "cpu"):
        variants[kind] = Variant(kind)
        variants[f"{kind}-tight"] = Variant(kind, TIGHT_LIMITS)
        if kind == "cuda":
            variants["cuda-apple"] = Variant(kind, APPLE_LIMITS)
            # The device's own unit, without the vendor's products; and the one before it.
            best = _core.get_limits(ts.Device(kind)).matrix_unit
            for unit in (_core.MatrixUnit.mma, _core.MatrixUnit.wgmma):
                if unit <= best:
                    limits = {"vendor_gemm": False, "matrix_unit": unit}
                    variants[f"cuda-{unit.name}"] = Variant(kind, limits)
    return variants


VARIANTS = find_variants()
CUDA_VARIANTS = ("cuda", "cuda-apple", "cuda-mma", "cuda-wgmma")
ON_DOUBLE = any("test double" in device.name for device in ts.devices())


def is_simulated(kind):
    """Whether shaders run on the CPU, where each new pipeline costs a run of the C++ compiler."""
    return kind == "sim" or (kind == "metal" and ON_DOUBLE)


@contextlib.contextmanager
def limited(device, **changes):
    original, limits = _core.get_limits(device), _core.get_limits(device)
    for name, value in changes.items():
        setattr(limits, name, value)
    _core.set_limits(device, limits)
    try:
        yield
    finally:
        _core.set_limits(device, original)


@contextlib.contextmanager
def applied(variant):
    device, previous = ts.Device(variant.device), ts.default_device()
    best = _core.instruction_sets()[0]
    _core.use_instruction_set(variant.instruction_set or best)
    ts.set_default_device(device)
    try:
        with limited(device, **variant.limits):
            yield device
    finally:
        ts.set_default_device(previous)
        _core.use_instruction_set(best)
