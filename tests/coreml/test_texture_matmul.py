"""The shader of the Core ML layer, run as a user's kernel. Only Metal launches it as a built-in."""

import numpy as np
import pytest

import tinsmith as ts
from support import each, random
from support.lint import lint_pipelines
from support.textures import assert_texels_hold_product, to_texels
from tinsmith import _core

FILE = "texture_matmul.metal"
TYPES = {"float16": "half", "float32": "float"}
ENTRIES = [f"texture_matmul_{kind}<{name}>" for kind in ("array", "2d") for name in TYPES.values()]


@pytest.mark.devices("sim", "cuda")
@each("dtype", TYPES)
@each("case", [("array", 2, 5), ("2d", 1, 3)])
def test_against_numpy(device, dtype, case):
    kind, images, channels = case
    a, b = random((images, channels, 3, 7), dtype), random((images, channels, 7, 37), dtype)
    texels = to_texels(np.full((images, channels, 3, 37), np.nan, dtype))
    layers = slice(None) if kind == "array" else 0
    out, left, right = (ts.asarray(each[layers]) for each in (texels, to_texels(a), to_texels(b)))
    kernel = ts.Library(_core.shader_source(FILE)).kernel(f"texture_matmul_{kind}<{TYPES[dtype]}>")
    grid = ts.Grid((3, 2, 2), (16, 2, 3)) if kind == "array" else ts.Grid((3, 2), (16, 2))
    kernel(np.uint32(channels).tobytes(), out, left, right, grid=grid)
    assert_texels_hold_product(out.numpy().reshape(texels.shape), a, b)


@pytest.mark.devices("sim")
def test_it_passes_the_lint(device):
    assert lint_pipelines((FILE, entry) for entry in ENTRIES) == []


@pytest.mark.devices("sim")
def test_it_compiles_for_cuda(device, request):
    if not request.config.getoption("nvrtc"):
        pytest.skip("needs --nvrtc")
    code = _core.compile_for_cuda(_core.shader_source(FILE), ENTRIES[0], 75, is_built_in=False)
    assert code.startswith(b"\x7fELF")
