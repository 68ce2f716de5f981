"""Tensor kernels, written once in Metal Shading Language, for GPUs and CPUs.

>>> import tinsmith as ts
>>> ts.softmax(ts.asarray([0.0, 0.0])).tolist()
[0.5, 0.5]

Rules for all ops:

- An operand is a tensor, or anything that `asarray` takes, with any strides.
- An op runs on its tensors' device, or, if it has none, on the default device. On a GPU it is
  queued, and returns at once.
- The result is a new contiguous tensor, or `out`: a tensor or NumPy array of the result's shape
  and dtype, which may overlap the inputs.
- Float operands share a dtype, and so do integer ones. Scalars and lists adapt.
- 16-bit floats are computed in float32 and rounded once. float64 is for storage only.
"""

import os as _os
import sys as _sys

from . import _core, _dtypes, _errors, _methods, grid
from ._core import Device, Graph, Tensor
from ._core import __version__ as __version__
from ._creation import arange, as_strided, asarray, broadcast_to, empty, full, ones, zeros
from ._devices import (
    MemoryStats,
    clear_cache,
    cuda_stream,
    default_device,
    devices,
    get_num_threads,
    memory_stats,
    set_default_device,
    set_num_threads,
    synchronize,
)
from ._dlpack import from_dlpack
from ._dsl.kernel import PythonKernel, kernel
from ._dsl.language import (
    atomic_add,
    barrier,
    cast,
    constexpr,
    grid_size,
    load_chunk,
    local_array,
    program_id,
    simd_id,
    simd_lane,
    simd_max,
    simd_min,
    simd_shuffle,
    simd_sum,
    store_chunk,
    thread_id,
    threadgroup_array,
    threadgroup_count,
    threadgroup_id,
    threadgroup_max,
    threadgroup_min,
    threadgroup_size,
    threadgroup_sum,
)
from ._dtypes import DType
from ._errors import CompileError, DeviceError, KernelFault
from ._graph import capture
from ._library import Kernel, Library, strided
from ._ops import *
from ._profile import KernelRun, Profile, profile
from .grid import Grid

_core.configure(
    tuple(_dtypes.BY_NAME.values()),
    _dtypes.as_dtype,
    _errors.BY_KIND,
    # isdir also passes over what fsencode would refuse.
    [_os.fsencode(str(path)) for path in _sys.path if _os.path.isdir(str(path))],
)
_methods.install()

bool = _dtypes.BY_NAME["bool"]
int8 = _dtypes.BY_NAME["int8"]
int16 = _dtypes.BY_NAME["int16"]
int32 = _dtypes.BY_NAME["int32"]
int64 = _dtypes.BY_NAME["int64"]
uint8 = _dtypes.BY_NAME["uint8"]
uint16 = _dtypes.BY_NAME["uint16"]
uint32 = _dtypes.BY_NAME["uint32"]
uint64 = _dtypes.BY_NAME["uint64"]
float16 = _dtypes.BY_NAME["float16"]
bfloat16 = _dtypes.BY_NAME["bfloat16"]
float32 = _dtypes.BY_NAME["float32"]
float64 = _dtypes.BY_NAME["float64"]

__all__ = [
    "CompileError",
    "DType",
    "Device",
    "DeviceError",
    "Graph",
    "Grid",
    "Kernel",
    "KernelFault",
    "KernelRun",
    "Library",
    "MemoryStats",
    "Profile",
    "PythonKernel",
    "Tensor",
    "arange",
    "as_strided",
    "asarray",
    "atomic_add",
    "barrier",
    "bfloat16",
    "bool",
    "broadcast_to",
    "capture",
    "cast",
    "clear_cache",
    "constexpr",
    "cuda_stream",
    "default_device",
    "devices",
    "empty",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "get_num_threads",
    "grid",
    "grid_size",
    "int8",
    "int16",
    "int32",
    "int64",
    "kernel",
    "load_chunk",
    "local_array",
    "memory_stats",
    "ones",
    "profile",
    "program_id",
    "set_default_device",
    "set_num_threads",
    "simd_id",
    "simd_lane",
    "simd_max",
    "simd_min",
    "simd_shuffle",
    "simd_sum",
    "store_chunk",
    "strided",
    "synchronize",
    "thread_id",
    "threadgroup_array",
    "threadgroup_count",
    "threadgroup_id",
    "threadgroup_max",
    "threadgroup_min",
    "threadgroup_size",
    "threadgroup_sum",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "zeros",
]
# `make generate` writes from here.
__all__ += [
    "abs", "add", "addmm", "argmax", "argmin", "attention", "clip", "concat", "copy", "copy_nd",
    "cos", "divide", "equal", "erf", "exp", "gelu", "greater", "greater_equal", "layer_norm",
    "less", "less_equal", "log", "log_softmax", "logical_and", "logical_not", "logical_or",
    "logical_xor", "matmul", "max", "maximum", "mean", "min", "minimum", "multiply", "negative",
    "not_equal", "prod", "put", "put_along_axis", "relu", "rms_norm", "rope", "rsqrt", "sigmoid",
    "silu", "sin", "softmax", "sqrt", "subtract", "sum", "swiglu", "take", "take_along_axis",
    "tanh", "where",
]  # fmt: skip
# It stops here.
