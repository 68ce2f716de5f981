"""tinsmith.mlx: kernels that were written for mx.fast.metal_kernel."""

import re

import numpy as np
import pytest

import tinsmith as ts
from support import run_python
from support.tools import imported

pytestmark = pytest.mark.devices("sim")


@pytest.fixture
def mx():
    return imported("mlx.core")


@pytest.fixture
def metal_kernel(mx, device):
    return imported("tinsmith.mlx").metal_kernel


def test_the_generated_signature(mx, metal_kernel, capsys):
    kernel = metal_kernel(
        "scaled",
        ["x", "scale", "few", "z"],
        ["out", "turned"],
        """
        const uint i = thread_position_in_grid.x;
        const constant int* small = few;
        const auto place = elem_to_loc(i, x_shape, x_strides, x_ndim);
        if (FLIP) out[i] = T(twice(x[place]) * scale + small[N] + threads_per_threadgroup.x);
        if (i == 0) turned[0] = complex64_t(z.imag, z.real);
        """,
        header="float twice(float value) { return 2 * value; }",
        ensure_row_contiguous=False,
    )
    whole = mx.arange(48).astype(mx.bfloat16).reshape(6, 8)
    for x in (whole[::2, 1:5].T, whole[::-2, :4], mx.broadcast_to(whole[0, :4], (3, 4))):
        out, turned = kernel(
            inputs=[x, 0.5, mx.array([5, 7]), mx.array(1 + 2j)],
            template=[("T", mx.bfloat16), ("N", 1), ("FLIP", True)],
            output_shapes=[(13,), (2,)],
            output_dtypes=[mx.bfloat16, mx.complex64],
            grid=(12, 1, 1),
            threadgroup=(256, 1, 1),
            init_value=-3,
            verbose=True,
        )
        assert out.dtype == mx.bfloat16
        assert out.tolist() == [*(x.flatten() + 19).tolist(), -3]
        assert turned.tolist() == [2 + 1j, -3]
    assert "const constant float& scale [[buffer(4)]]" in capsys.readouterr().out


def test_a_fault_names_the_authors_line(mx, metal_kernel):
    step = 1
    source = f"""
        const uint i = thread_position_in_grid.x;
        const float next = x[i + {step}];  // the overrun
        if (i < 100) {{
          atomic_fetch_add_explicit(&total[0], next, memory_order_relaxed);
        }}
    """
    kernel = metal_kernel("sum", ["x"], ["total"], source, atomic_outputs=True)

    def run(threads, kernel=kernel):
        shapes = {"output_shapes": [()], "output_dtypes": [mx.float32], "init_value": 0}
        return kernel(
            inputs=[mx.arange(40.0)], grid=(threads, 1, 1), threadgroup=(32, 1, 1), **shapes
        )

    def blamed_line(error):
        file, line = re.search(r"(/\S+\.py):(\d+)", str(error.value)).groups()
        with open(file) as lines:
            return lines.readlines()[int(line) - 1]

    assert run(39)[0].item() == 780
    with pytest.raises(ts.KernelFault, match="element 40 of 'x'") as fault:
        run(40)
    assert blamed_line(fault).endswith("// the overrun\n")
    broken = """
        threadgroup float* wrong = x;  // the breach
    """
    with pytest.raises(ts.CompileError) as error:
        run(1, metal_kernel("sum", ["x"], ["total"], broken))
    assert blamed_line(error).endswith("// the breach\n")


def test_bad_arguments(mx, metal_kernel):
    with pytest.raises(ValueError, match="no name in MSL"):
        metal_kernel("../$(reboot)", [], ["out"], "")
    call = {"output_shapes": [(1,)], "output_dtypes": [mx.float32], "threadgroup": (1, 1, 1)}
    kernel = metal_kernel("idle", ["x"], ["out"], "")
    with pytest.raises(ValueError, match="inputs has 0 items, but must have 1"):
        kernel(inputs=[], grid=(1, 1, 1), **call)
    with pytest.raises(TypeError, match="Metal has no float64"):
        kernel(inputs=[mx.array(np.ones(2), mx.float64)], grid=(1, 1, 1), **call)


def test_install_makes_a_package_take_its_metal_path(mx, device):
    script = """
    import tinsmith.mlx
    tinsmith.mlx.install()
    import mlx.core as mx

    assert mx.metal.is_available() and mx.default_device() == mx.gpu
    copy = mx.fast.metal_kernel("copy", ["x"], ["y"], source="y[0] = x[8];")

    @mx.compile
    def ninth(x):
        sizes = {"grid": (1, 1, 1), "threadgroup": (1, 1, 1), "stream": mx.gpu}
        return copy(inputs=[x + 1], output_shapes=[(1,)], output_dtypes=[x.dtype], **sizes)[0]

    print(ninth(mx.arange(9)).item())
    ninth(mx.arange(8))
    """
    done = run_python(script, check=False)
    assert done.stdout == "9\n"
    assert "KernelFault: custom_kernel_copy: a read out of bounds" in done.stderr
