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
- Dtypes promote as in the array API standard. Scalars and lists adapt.
- 16-bit floats are computed in float32 and rounded once. float64 is for storage only.
"""

import math as _math
import os as _os
import sys as _sys
import typing as _typing

from . import _core, _dtypes, _errors, _inspection, _methods
from . import grid as grid
from . import random as random
from ._compile import compile as compile
from ._core import Device as Device
from ._core import Graph as Graph
from ._core import Tensor as Tensor
from ._core import __version__ as __version__
from ._creation import arange as arange
from ._creation import as_strided as as_strided
from ._creation import asarray as asarray
from ._creation import broadcast_to as broadcast_to
from ._creation import empty as empty
from ._creation import empty_like as empty_like
from ._creation import eye as eye
from ._creation import full as full
from ._creation import full_like as full_like
from ._creation import linspace as linspace
from ._creation import ones as ones
from ._creation import ones_like as ones_like
from ._creation import zeros as zeros
from ._creation import zeros_like as zeros_like
from ._devices import MemoryStats as MemoryStats
from ._devices import clear_cache as clear_cache
from ._devices import cuda_stream as cuda_stream
from ._devices import default_device as default_device
from ._devices import devices as devices
from ._devices import get_num_threads as get_num_threads
from ._devices import memory_stats as memory_stats
from ._devices import set_default_device as set_default_device
from ._devices import set_num_threads as set_num_threads
from ._devices import synchronize as synchronize
from ._dlpack import from_dlpack as from_dlpack
from ._dsl.kernel import PythonKernel as PythonKernel
from ._dsl.kernel import autotune as autotune
from ._dsl.kernel import kernel as kernel
from ._dsl.language import atomic_add as atomic_add
from ._dsl.language import atomic_max as atomic_max
from ._dsl.language import atomic_min as atomic_min
from ._dsl.language import barrier as barrier
from ._dsl.language import bitcast as bitcast
from ._dsl.language import cast as cast
from ._dsl.language import constexpr as constexpr
from ._dsl.language import grid_size as grid_size
from ._dsl.language import load_chunk as load_chunk
from ._dsl.language import local_array as local_array
from ._dsl.language import popcount as popcount
from ._dsl.language import program_id as program_id
from ._dsl.language import simd_id as simd_id
from ._dsl.language import simd_lane as simd_lane
from ._dsl.language import simd_max as simd_max
from ._dsl.language import simd_min as simd_min
from ._dsl.language import simd_prefix_sum as simd_prefix_sum
from ._dsl.language import simd_shuffle as simd_shuffle
from ._dsl.language import simd_sum as simd_sum
from ._dsl.language import store_chunk as store_chunk
from ._dsl.language import thread_id as thread_id
from ._dsl.language import threadgroup_array as threadgroup_array
from ._dsl.language import threadgroup_count as threadgroup_count
from ._dsl.language import threadgroup_id as threadgroup_id
from ._dsl.language import threadgroup_max as threadgroup_max
from ._dsl.language import threadgroup_min as threadgroup_min
from ._dsl.language import threadgroup_size as threadgroup_size
from ._dsl.language import threadgroup_sum as threadgroup_sum
from ._dsl.language import tile_team as tile_team
from ._dtypes import DType as DType
from ._errors import CompileError as CompileError
from ._errors import DeviceError as DeviceError
from ._errors import KernelFault as KernelFault
from ._files import load as load
from ._files import load_gguf as load_gguf
from ._files import save as save
from ._graph import capture as capture
from ._inspection import *
from ._library import Kernel as Kernel
from ._library import Library as Library
from ._library import strided as strided
from ._ops import *
from ._profile import Counts as Counts
from ._profile import KernelRun as KernelRun
from ._profile import Profile as Profile
from ._profile import profile as profile
from ._quantized import QuantizedTensor as QuantizedTensor
from ._quantized import quantize as quantize
from ._resources import argument_buffer as argument_buffer
from ._resources import sampler as sampler
from ._views import *
from ._wrapped import *
from .grid import Grid as Grid

_core.configure(
    tuple(_dtypes.BY_NAME.values()),
    _dtypes.as_dtype,
    _errors.BY_KIND,
    # isdir also passes over what fsencode would refuse.
    [_os.fsencode(str(path)) for path in _sys.path if _os.path.isdir(str(path))],
)
_methods.install()

__array_api_version__ = _inspection.API_VERSIONS[-1]
__array_namespace_info__ = _inspection.NamespaceInfo
e, inf, nan, newaxis, pi = _math.e, _math.inf, _math.nan, None, _math.pi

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

# A type checker can't evaluate this. It knows a public name by its `import name as name`.
if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_")]
