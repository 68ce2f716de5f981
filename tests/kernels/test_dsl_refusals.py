"""What @ts.kernel refuses, and where it says that the fault is."""

import functools
import re
import textwrap

import numpy as np
import pytest
from dsl_support import load

import tinsmith as ts

X = ts.empty((4, 8), device="meta")
U = ts.empty(4, ts.uint64, device="meta")


def source_of(folder, body, helpers=""):
    head = "@ts.kernel\ndef k(x: ts.Tensor, u: ts.Tensor, n: int):\n"
    text = f"{helpers}\n{head}{textwrap.indent(body, '    ')}\n"
    return load(folder, text)["k"].source(X, U, 1)


def assert_blames_the_mark(caught):
    file, line = re.match(r"(.*?):(\d+): ", str(caught.value)).groups()
    with open(file, encoding="utf-8") as lines:
        assert lines.readlines()[int(line) - 1].endswith("# !\n")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = [1, 2]  # !", "a list"),
        ("y = sum(i for i in range(3))  # !", "a comprehension"),
        ("x[0] = ~(n > 1)  # !", "write `not`"),
        (
            "for j in range(n):\n    a = ts.local_array(2, ts.int32)\nx[0] = a[0]  # !",
            "if a is an array or a tuple, make it before",
        ),
        ("print(n)  # !", "print can't be called"),
        ("x[0] = ts.softmax(x)  # !", "softmax can't be called"),
        ("x[0] = np.exp(n)  # !", "exp can't be called"),
        ("try:  # !\n    pass\nfinally:\n    pass", "`try`"),
        ("def inner():  # !\n    pass", "nested function"),
        ("x[0] = (1 +\n    missing)  # !", "missing is not defined"),
        ("x[0] = y  # !\ny = 1", "y is read before"),
        ("for i in range(n):\n    y += 1  # !", "y is read before"),
        ("x[0] = x + 1  # !", "not a tensor"),
        ("x[1:] = 0  # !", "a slice"),
        ("x[0, 0, 0] = 1  # !", "has 2 axes, but gets 3"),
        ("x[0,] = 1  # !", "has 2 axes, but gets 1"),
        ("x[n / 2] = 1  # !", "must be an int, not a float"),
        ("x[n > 0] = 1  # !", "not a bool"),
        ("x[0] = x.shape[2]  # !", "index 2 is out of range"),
        ("x[0] = x.T[0]  # !", "no attribute T"),
        ("x[0] = x[0] & 1  # !", "must be an int"),
        ("x[0] = n // 0  # !", "by zero"),
        ("x[0] = n << -1  # !", "negative shift"),
        ("x[0] = 2**n  # !", "may be negative"),
        ("x[0] = u[0] + n  # !", "uint64 meets"),
        ("x[0] = n + 2**64  # !", "does not fit in 64 bits"),
        ("x[0] = 9**9**9  # !", "at most 256 bits"),
        ("x[0] = ts.cast(n, ts.float64)  # !", "can't use float64"),
        ("x[0] = ts.program_id(n)  # !", "known at compile time"),
        ("x[0] = ts.program_id(3)  # !", "must be 0, 1 or 2"),
        ("x[0] = ts.exp(n, out=x)  # !", "unexpected keyword"),
        ("a = ts.local_array(n, float)  # !", "known at compile time"),
        ("a = ts.local_array(4, float)\na[4] = 1  # !", "index 4 is out of range"),
        ("a = ts.threadgroup_array(8193, float)  # !", "at most 32768 bytes"),
        ("x[0] = ts.gelu(n, approximate='erf')  # !", "approximate in"),
        ("ts.atomic_add(ts.local_array(1, ts.int32), 0, 1)  # !", "tensor or threadgroup array"),
        ("y = x\nif n:\n    y = u\ny[0] = 1  # !", "depends on the path"),
        ("for y in x:  # !\n    pass", "only over a range"),
        ("for i in range(0.5):  # !\n    pass", "must be an int"),
        ("for i in range(0, n, 0):  # !\n    pass", "can't be zero"),
        ("while n:  # !\n    pass\nelse:\n    pass", "`else`"),
        ("a, b, c = x.shape  # !", "2 values can't be unpacked into 3"),
        ("assert n > 0  # !", "known at compile time"),
        ("assert x.ndim == 3  # !", "assertion fails"),
        ("return n  # !", "returns nothing"),
    ],
)
def test_a_refusal_names_the_line(tmp_path, body, message):
    with pytest.raises(ts.CompileError, match=re.escape(message)) as caught:
        source_of(tmp_path, body)
    assert_blames_the_mark(caught)


@pytest.mark.parametrize(
    ("helpers", "message"),
    [
        ("def f(n):\n    return g(n)\ndef g(n):\n    return f(n)  # !", "can't recurse"),
        ("def f(n):\n    if n:  # !\n        return 1", "may end without"),
        ("def f(n):\n    if n:\n        return 1\n    return 1, 2  # !", "as many numbers"),
        ("def f(n):\n    return ts.threadgroup_array(4, int)[0]  # !", "only the kernel itself"),
    ],
)
def test_a_refusal_in_a_helper_names_its_line_and_the_call(tmp_path, helpers, message):
    with pytest.raises(ts.CompileError, match=f"(?s){message}.*called from") as caught:
        source_of(tmp_path, "x[0] = f(n)", helpers)
    assert_blames_the_mark(caught)


def chain(calls, length):
    links = (f"def f{i}(n):\n    return {calls.format(i + 1)}\n" for i in range(length))
    return f"{''.join(links)}def f{length}(n):\n    return n"


TOO_MUCH = {
    "long sum": ("x[0] = " + "+".join(["n"] * 500), "", "nested at most 64"),
    "long and": ("x[0] = " + " and ".join(["n"] * 2000), "", "nested at most 64"),
    "long comparison": ("x[0] = " + "<".join(["n"] * 2000), "", "nested at most 64"),
    "deep ifs": ("".join(" " * i + "if n:\n" for i in range(90)) + " " * 90 + "pass", "", "nested"),
    "long function": ("x[0] = n\n" * 5000, "", "at most 20000 syntax nodes"),
    "deep calls": ("x[0] = f0(n)", chain("f{0}(n)", 100), "nested at most 64"),
    "doubling calls": ("x[0] = f0(n)", chain("f{0}(n) ^ f{0}(n)", 19), "calls inlined"),
    "doubling tuple": ("t = n\n" + "t = t, t\n" * 50, "", "at most 256 items"),
    "slow types": (
        "".join(f"v{i} = 0\n" for i in range(300))
        + "while n:\n"
        + "".join(f"    v{i} = v{i + 1}\n" for i in range(299))
        + "    v299 = x[0]",
        "",
        "steps to compile",
    ),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much_code_is_refused(tmp_path, case):
    body, helpers, message = TOO_MUCH[case]
    with pytest.raises(ts.CompileError, match=message):
        source_of(tmp_path, body, helpers)


def test_a_dead_branch_is_not_checked(tmp_path):
    assert "print" not in source_of(
        tmp_path, "if x.dtype != ts.float32 or x.ndim > 2:\n    print(x)"
    )


def test_functions_that_cannot_be_read():
    names = {}
    exec("def hidden(): pass", names)
    with pytest.raises(ts.CompileError, match="source of hidden can't be read"):
        ts.kernel(names["hidden"])
    with pytest.raises(ts.CompileError, match="lambda"):
        ts.kernel(lambda: None)
    with pytest.raises(TypeError, match="must be a def"):
        ts.kernel(print)


def test_a_wrapper_is_not_mistaken_for_what_it_wraps():
    def one():
        return 1

    @functools.wraps(one)
    def two():
        return one() + 1

    @ts.kernel
    def k(x: ts.Tensor):
        x[0] = two()

    assert "x[0] = 2.0f;" in k.source(X)


def test_parameters_need_annotations():
    @ts.kernel
    def k(x):  # !
        pass

    with pytest.raises(ts.CompileError, match="x must be annotated") as caught:
        k.source(X)
    assert_blames_the_mark(caught)


@ts.kernel
def takes_all(x: ts.Tensor, n: int = 0, byte: ts.uint8 = 0, y: float = 0, c: ts.constexpr = 0):
    pass


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, TypeError, "missing a required argument: 'x'"),
        ({"x": X, "z": 1}, TypeError, "unexpected keyword argument 'z'"),
        ({"x": [1.0]}, TypeError, "x is of type list"),
        ({"x": np.zeros(2)}, TypeError, "x is float64"),
        ({"x": np.zeros(2, complex)}, TypeError, "x has dtype complex128"),
        ({"x": X, "n": 1.0}, TypeError, "n is of type float, but must be an int"),
        ({"x": X, "n": 2**63}, OverflowError, "n is out of the range of int64"),
        ({"x": X, "byte": -1}, OverflowError, "byte is out of the range of uint8"),
        ({"x": X, "y": "1"}, TypeError, "y is of type str"),
        ({"x": X, "c": [1]}, TypeError, "c is of type list"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=f"takes_all: .*{message}"):
        takes_all.source(**arguments)


def test_the_language_is_for_kernels_only():
    with pytest.raises(RuntimeError, match=r"ts\.program_id can be called only in a @ts\.kernel"):
        ts.program_id(0)
