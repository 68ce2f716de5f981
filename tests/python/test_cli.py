import functools
import os
import re
import subprocess
import sys

import pytest

import tinsmith as ts
from support import run_python
from tinsmith import _core, cli, selftest


def test_info(capsys):
    assert cli.main(["info"]) == 0
    text = capsys.readouterr().out
    for expected in [_core.cache_directory(), "instruction set: ", "threadgroup memory: 32 KiB"]:
        assert expected in text
    for kind in ("metal", "cuda", "cpu", "sim"):
        assert f"\n{kind}: " in text


@pytest.mark.parametrize("command", ["info", "config --libs", "bench --list"])
def test_a_closed_pipe_ends_it_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-m", "tinsmith", *command.split()]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_selftest_sees_a_fault_in_any_op(capsys, monkeypatch):
    assert cli.main(["selftest", "--device", "cpu"]) == 0
    assert " 0 wrong" in capsys.readouterr().out
    monkeypatch.setattr(selftest, "DTYPES", ["float32"])
    called = []
    for name in (ops := {name for name in ts.__all__ if hasattr(_core.ops, name)}):
        right = getattr(ts, name)

        @functools.wraps(right)
        def faulty(*arguments, right=right, **options):
            called.append(right.__name__)
            if right.__name__.startswith(("put", "copy_nd", "scatter")):
                return None
            found = right(*arguments, **options)
            if right.__name__ == "quantize":
                return right(arguments[0] + 1, *arguments[1:])
            return (found[0] if isinstance(found, tuple) else found) + 1

        monkeypatch.setattr(ts, name, faulty)
    assert cli.main(["selftest", "--device", "cpu"]) == 1
    # Only what uses methods and operators may still pass; and each op is what some case runs.
    cases = [case.name for case in selftest.all_cases() if not re.match("cast|fused", case.name)]
    assert re.findall(r"FAILED (?!fused)([\w-]+),", capsys.readouterr().out) == cases
    assert set(called) == ops


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="CUDA is for Linux")
def test_an_unusable_gpu_warns_once_and_raises_by_name(tmp_path):
    """The driver here is a stand-in that is too old to have any function."""
    (tmp_path / "empty.cpp").touch()
    subprocess.run(["c++", "-shared", "empty.cpp", "-o", "libcuda.so.1"], cwd=tmp_path, check=True)
    done = run_python(
        """
        import warnings
        warnings.simplefilter("always")
        print(ts.zeros(1).device, *ts.devices())
        ts.zeros(1, device="cuda")
        """,
        check=False,
        LD_LIBRARY_PATH=tmp_path,
        TINSMITH_DEVICE="",
    )
    assert done.stdout.split() == ["cpu", "cpu", "sim"]
    assert done.stderr.count("RuntimeWarning") == 1
    assert "DeviceError: cuda can't be used" in done.stderr
    assert "update" in done.stderr
