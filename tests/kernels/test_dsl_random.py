"""Seeded random code: a kernel gives what Python gives, or else a CompileError."""

import inspect

import numpy as np
import pytest
from dsl_support import RandomCode, load, within_64_bits

import python_kernels as examples
import tinsmith as ts

pytestmark = pytest.mark.usefixtures("portable_python_kernels")

SEED, THREADS = 1, 96


def integer_inputs():
    """Small, extreme and arbitrary values of four dtypes, which compile to different widths."""
    generator, inputs = np.random.default_rng(SEED), []
    for dtype in (np.int8, np.int32, np.uint32, np.int64):
        limits = np.iinfo(dtype)
        small = generator.integers(max(limits.min, -9), 10, THREADS, dtype)
        extreme = generator.choice(np.array([limits.min, limits.max, 0], dtype), THREADS)
        arbitrary = generator.integers(limits.min, limits.max, THREADS, dtype)
        inputs.append(
            np.choose(generator.choice([0, 0, 0, 1, 2], THREADS), [small, extreme, arbitrary])
        )
    return inputs


@pytest.mark.devices("sim", "cuda")
@pytest.mark.parametrize(("make", "count"), [(RandomCode.formula, 200), (RandomCode.program, 16)])
def test_random_code_gives_pythons_result(device, tmp_path, make, count):
    code = RandomCode(SEED)
    functions = [make(code, f"f{index}") for index in range(count)]
    calls = [f"    out[{index}, i] = f{index}(a[i], b[i], c[i], d[i])\n" for index in range(count)]
    tensors = ", ".join(f"{name}: ts.Tensor" for name in ("out", *code.PARAMETERS))
    head = f"@ts.kernel\ndef every({tensors}):\n    i = ts.program_id(0)\n"
    every = load(tmp_path, "".join([*functions, head, *calls]))["every"]
    inputs, out = integer_inputs(), np.zeros((count, THREADS), np.int64)
    every(out, *inputs, grid=ts.grid.linear(THREADS))

    reference, compared = within_64_bits("".join(functions)), 0
    for index, thread in np.ndindex(out.shape):
        arguments = [int(each[thread]) for each in inputs]
        try:
            expected = reference[f"f{index}"](*arguments)
        except ArithmeticError:
            continue
        compared += 1
        assert out[index, thread] == expected, f"{functions[index]} of {arguments}"
    assert compared > out.size / 2


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_mutated_source_compiles_or_is_refused_with_its_line(tmp_path):
    code, x, compiled, refusals = RandomCode(SEED), ts.empty((4, 8), device="meta"), [], []
    originals = [
        (inspect.getsource(kernel.function), kernel.function.__name__, arguments)
        for kernel, arguments in (
            (examples.padded_copy, (x, x)),
            (examples.strided_copy, (x, x.T, 2)),
            (examples.softmax_rows, (x, x, 32, 8)),
            (examples.softmax_long_rows, (x, x)),
        )
    ]
    caller = "@ts.kernel\ndef k(x: ts.Tensor, n: int):\n    x[0] = f(n, 2, n > 0, int(x[1]))\n"
    for index in range(250):
        text, name, arguments = [*originals, (code.program("f") + caller, "k", (x, 1))][index % 5]
        try:
            compiled.append(load(tmp_path, code.mutated(text))[name].source(*arguments))
        except SyntaxError:
            continue
        except ts.CompileError as error:
            refusals.append(str(error))
    assert [message for message in refusals if not message.startswith(str(tmp_path))] == []
    assert len(refusals) > 100
    assert len(compiled) > 10
