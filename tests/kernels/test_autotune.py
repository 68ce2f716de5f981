"""@ts.autotune."""

import pytest

import tinsmith as ts
from tinsmith._dsl.autotune import TunedKernel

pytestmark = pytest.mark.devices("cpu", "cuda")

CHOICES = [
    {"detour": 100_000, "width": 32},
    {"detour": -1, "width": 32},
    {"detour": 0, "width": 64},
]


@ts.kernel
def add_one(x: ts.Tensor, seed: float, detour: ts.constexpr, width: ts.constexpr):
    assert detour >= 0
    for _ in range(detour):
        seed = seed * 0.5 + 0.25
    x[ts.program_id(0)] += 1 if seed < 9 else 0


def grid_of(x):
    return lambda width, **_: ts.grid.linear(x.size, threads=width)


@pytest.fixture
def timings(monkeypatch):
    """Counts the times that choices are timed."""
    calls, time = [], TunedKernel._time
    monkeypatch.setattr(TunedKernel, "_time", lambda *given: calls.append(1) or time(*given))
    return calls


def test_the_fastest_is_chosen_once_and_remembered(device, tmp_path, monkeypatch, timings):
    monkeypatch.setenv("TINSMITH_CACHE_DIR", str(tmp_path))
    x, tuned = ts.zeros((5, 6)).T, ts.autotune(CHOICES)(add_one)
    tuned(x, 0.0, grid=grid_of(x))
    assert x.tolist() == [[1] * 5] * 6
    assert tuned.choice(x, 0.0, grid=grid_of(x)) == CHOICES[2]
    again = ts.autotune(CHOICES)(add_one)
    again[grid_of(x)](x, seed=0.0)
    assert len(timings) == 1

    (file,) = tmp_path.glob("autotune*")
    file.write_bytes(b"\xff7")
    assert ts.autotune(CHOICES)(add_one).choice(x, 0.0, grid=grid_of(x)) == CHOICES[2]
    assert len(timings) == 2

    @ts.compile
    def step(y):
        y = (y + 1).T
        tuned(y, 0.0, grid=grid_of(y))
        return y

    assert step(ts.zeros((2, 3))).tolist() == [[2, 2]] * 3
    assert len(timings) == 3


@pytest.mark.devices("cpu")
def test_bad_choices(device):
    x = ts.zeros(4)
    with pytest.raises(ts.CompileError, match="the assertion fails"):
        ts.autotune(CHOICES[1:2])(add_one)(x, 0.0, grid=grid_of(x))
    with pytest.raises(TypeError, match=r"no ts\.constexpr named seed"):
        ts.autotune([{"seed": 1}])(add_one)
    with pytest.raises(ValueError, match="at least one choice"):
        ts.autotune([])(add_one)
