import numpy as np
import pytest

import tinsmith as ts
from support import assert_close, assert_same, each
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import FLOATS
from tinsmith.random import default_rng


def test_the_stream_is_philox(device):
    """Random123's known answer, for a counter and a key of zeros."""
    assert default_rng(0).integers(2**64, dtype=ts.uint64).item() == 0xE169C58D6627E8D5
    words = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
    assert_same(default_rng(0).random(4), ((words >> 8) / 2**24).astype(np.float32))


def test_a_seed_gives_the_same_on_every_device(device):
    def draws(on):
        rng = default_rng(2**63 + 5, on)
        alike = [rng.random((3, 701)), rng.random(2049, ts.bfloat16), rng.integers(-7, 9, 1001)]
        return [*alike, rng.integers(2**50, size=300)], rng.standard_normal(1001)

    (got, normal), (expected, wanted) = draws(device), draws("cpu")
    for each_got, each_expected in zip(got, expected, strict=True):
        assert_same(each_got, each_expected.numpy())
    assert_close(normal, exact(wanted), scale=8)


@pytest.mark.devices("cpu", "cuda")
class TestDistributions:
    COUNT = 400_000

    def assert_follows(self, values, quantile_of):
        """By the Kolmogorov-Smirnov distance, at a level of about 1e-6."""
        shares = np.sort(quantile_of(exact(values).ravel()))
        assert abs(shares - np.linspace(0, 1, shares.size)).max() < 2.7 / shares.size**0.5

    @each("dtype", FLOATS)
    def test_uniform(self, device, dtype):
        values = default_rng(1).random(self.COUNT, dtype)
        assert 0 <= values.min().item() < values.max().item() <= 1 - ts.finfo(dtype).eps / 2
        values = exact(default_rng(1).uniform(-0.1, 0.3, self.COUNT, dtype))
        assert -0.1 <= values.min() < -0.099
        assert 0.297 < values.max() < 0.3
        self.assert_follows(default_rng(2).uniform([2.0], 5, self.COUNT), lambda x: (x - 2) / 3)

    def test_normal(self, device):
        values = default_rng(3).normal(1, 2, self.COUNT)
        self.assert_follows(
            values, lambda x: (1 + exact(ts.erf(((x - 1) / 8**0.5).astype("f4")))) / 2
        )
        assert abs(np.corrcoef(exact(values[1:]), exact(values[:-1]))[0, 1]) < 0.008

    def test_integers(self, device):
        rng = default_rng(4)
        counts = ts.bincount(rng.integers(-2, 2, self.COUNT, ts.int8, endpoint=True) + 2).numpy()
        assert abs(counts - self.COUNT / 5).max() < 1300
        wide = rng.integers(3 << 62, size=self.COUNT, dtype=ts.uint64)
        self.assert_follows(wide, lambda x: x / float(3 << 62))
        assert abs((wide % 3 == 0).mean().item() - 1 / 3) < 0.004

    def test_permutation(self, device):
        order = default_rng(5).permutation(self.COUNT)
        assert_same(ts.sort(order), np.arange(self.COUNT))
        assert abs(np.corrcoef(order.numpy(), np.arange(self.COUNT))[0, 1]) < 0.008
        rows = default_rng(5).permutation(ts.eye(9), axis=1)
        assert rows.sum(0).tolist() == rows.sum(1).tolist() == [1] * 9


def test_a_replay_draws_anew(device):
    called, replayed = default_rng(6), default_rng(6)
    step = ts.capture(lambda: replayed.random(9) + replayed.random(9))
    draws = [step().tolist() for _ in range(2)]
    assert draws[0] != draws[1]
    assert draws == [(called.random(9) + called.random(9)).tolist() for _ in range(2)]


@pytest.mark.devices("cpu")
def test_refusals(device):
    rng = default_rng()
    for call, message in [
        (lambda: rng.integers(3, 3), "no integer from 3 to 2"),
        (lambda: rng.integers(300, dtype=ts.uint8), "299 is out of range for uint8"),
        (lambda: rng.normal(0, -1), "spread of 0 or more"),
        (lambda: rng.uniform(0, np.inf), "finite"),
        (lambda: rng.normal([1, 2], 1, 1), "don't broadcast to the size"),
        (lambda: default_rng(-1), "seed is -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert rng.state[1].item() == 0
