"""Evaluates many MSL expressions in one kernel, since compiling takes most of a test's time."""

import numpy as np

import tinsmith as ts
from support import numpy_dtype

MSL_TYPES = {
    **{name: f"{name}_t" for name in ("int8", "int16", "int32", "int64")},
    **{name: f"{name}_t" for name in ("uint8", "uint16", "uint32", "uint64")},
    **{"bool": "bool", "float16": "half", "bfloat16": "bfloat", "float32": "float"},
}

SOURCE = """{declarations}
template <typename T> void put(device {result}* to, T value) {{ *to = {result}(value); }}
template <typename T, int N> void put(device {result}* to, vec<T, N> value) {{
  for (int c = 0; c < N; ++c) to[c] = {result}(value[c]);
}}
kernel void evaluate(device {result}* results, {parameters},
                     uint thread_id [[thread_position_in_grid]],
                     uint lane [[thread_index_in_simdgroup]]) {{
  {loads}
  {setup}
  if ({condition}) {{
    {stores}
  }}
}}
"""


def msl_type(array):
    """An array of shape (threads, N) gives each thread a packed vector."""
    scalar = MSL_TYPES[array.dtype.name]
    return scalar if array.ndim == 1 else f"packed_vec<{scalar}, {array.shape[1]}>"


def source_of(expressions, inputs, result, declarations="", setup="", condition="true"):
    def load(name, array):
        return f"{msl_type(array).removeprefix('packed_')} {name} = all_{name}[thread_id];"

    return SOURCE.format(
        declarations=declarations,
        result=MSL_TYPES[result],
        parameters=", ".join(
            f"device const {msl_type(array)}* all_{name}" for name, array in inputs.items()
        ),
        loads="\n  ".join(load(name, array) for name, array in inputs.items()),
        setup=setup,
        condition=condition,
        stores="\n    ".join(
            f"put(results + 4 * (thread_id * {len(expressions)} + {index}), ({expression}));"
            for index, expression in enumerate(expressions)
        ),
    )


def evaluate(build, expressions, inputs, *, result="float32", grid=None, **parts):
    """Each expression's value in each thread, with four components of which unused ones are zero.

    A thread has its own element of each input under the input's name, and its `lane`.
    """
    threads = len(next(iter(inputs.values())))
    source = source_of(expressions, inputs, result, **parts)
    results = ts.zeros((threads, len(expressions), 4), result)
    arrays = [ts.asarray(np.ascontiguousarray(array)) for array in inputs.values()]
    build(source, "evaluate")(results, *arrays, grid=grid or ts.grid.linear(threads))
    return dict(zip(expressions, results.numpy().swapaxes(0, 1), strict=True))


def like(expected, found):
    """The components of `found` that `expected` has."""
    return found[:, 0] if np.ndim(expected) < 2 else found[:, : np.shape(expected)[1]]


def assert_exact(build, expected, inputs, **options):
    """`expected` maps expressions to their values."""
    found = evaluate(build, list(expected), inputs, **options)
    for expression, values in expected.items():
        wanted = np.asarray(values).astype(found[expression].dtype)
        np.testing.assert_array_equal(like(wanted, found[expression]), wanted, err_msg=expression)


def rounded(values, dtype):
    """For float64 values that float32 holds exactly, or results of one 16-bit operation."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values).astype(np.float32).astype(numpy_dtype(dtype)).astype(np.float64)
