import numpy as np
import pytest

import tinsmith as ts
from support import LAYOUTS, assert_same, each, place, random
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import FLOATS


def chances(logits, temperature=1.0, top_k=None, top_p=None, min_p=None):
    weights = np.exp((exact(logits) - exact(logits).max()) / temperature)
    if top_k:
        weights[weights < np.sort(weights)[-top_k]] = 0
    if top_p:
        falling = np.sort(weights)[::-1]
        weights[weights < falling[np.searchsorted(falling.cumsum(), top_p * weights.sum())]] = 0
    weights[weights < (min_p or 0)] = 0
    return weights / weights.sum()


@pytest.mark.large
@each("dtype", ["float32", "bfloat16"])
@each("length", [40, 9000])
@each(
    "settings",
    [
        {},
        {"temperature": 0.4},
        {"top_k": 5},
        {"top_p": 0.7},
        {"min_p": 0.2},
        {"temperature": 1.7, "top_k": 12, "top_p": 0.9, "min_p": 0.15},
    ],
)
def test_draws_have_the_right_chances(device, settings, length, dtype):
    # A simulated thread is slow.
    draws = {40: 200, 9000: 12}[length] * (1 if device.kind == "sim" else 40)
    logits = random(length, dtype) - np.array(40, dtype="float32").astype(random(1, dtype).dtype)
    logits[:: length // 20] = random(20, dtype, scale=1.5)
    rows = ts.broadcast_to(ts.asarray(logits), (draws, length))
    counts = np.bincount(
        ts.sample(rows, ts.random.default_rng(3), **settings).numpy(), None, length
    )
    wanted = chances(logits, **settings) * draws
    assert not counts[wanted < 1e-6].any()
    assert (abs(counts - wanted) <= 4.5 * wanted**0.5 + 1).all()


@pytest.mark.large
@each("dtype", FLOATS)
def test_an_impossible_token_is_never_drawn(device, dtype):
    logits = ts.full((3 if device.kind == "sim" else 30, 50_000), -np.inf, dtype)
    logits[:, 17] = -5
    rng = ts.random.default_rng(0)
    for settings in {}, {"top_k": 40, "top_p": 0.99}:
        assert (ts.sample(logits, rng, **settings).numpy() == 17).all()


@each("layout", LAYOUTS)
def test_the_narrowest_settings_give_the_likeliest(device, layout):
    logits, rng = random((2, 3, 333)), ts.random.default_rng(0)
    for settings in {"temperature": 0}, {"top_k": 1}, {"top_p": 0.0}, {"min_p": 1.0}:
        assert_same(ts.sample(place(logits, layout), rng, **settings), logits.argmax(-1))


def test_each_row_has_its_own_settings(device):
    logits = ts.broadcast_to(ts.asarray([0.0, 0.2, 0.1, -0.1]), (40, 4, 4))
    settings = {"temperature": ts.asarray([0.0, 1, 1, 1]), "top_k": ts.asarray([4, 2, 3, 0])}
    drawn = ts.sample(logits, ts.random.default_rng(0), **settings).numpy()
    assert [set(column) for column in drawn.T] == [{1}, {1, 2}, {0, 1, 2}, {0, 1, 2, 3}]


def test_what_is_not_finite_gives_what_argmax_does(device):
    logits = np.array([[0, np.inf, 1], [0, 1, np.nan], [-np.inf] * 3, [-3e38, 3e38, 0]], np.float32)
    assert_same(ts.sample(ts.asarray(logits), ts.random.default_rng(0)), [1, 2, 0, 1])


def test_a_seed_gives_the_same_draws_on_every_device_and_in_a_replay(device):
    logits, settings = np.zeros((2, 9000), np.float32), {"top_p": 0.9}
    on_host, rng = ts.random.default_rng(5, device="cpu"), ts.random.default_rng(5)
    expected = [ts.sample(logits, on_host, **settings).tolist() for _ in range(3)]
    given = ts.asarray(logits)
    step = ts.capture(lambda x: ts.sample(x, rng, **settings), given)
    assert [step(given).tolist() for _ in range(3)] == expected
    assert expected[0] != expected[1]


def test_a_large_vocabulary_takes_three_launches_at_most(device):
    logits, rng = ts.asarray(random(150_000, "bfloat16")), ts.random.default_rng(0)
    with ts.profile() as profile:
        token = ts.sample(logits, rng, temperature=0.7, top_k=50, top_p=0.9, min_p=0.01)
    assert 1 <= len(profile.kernels) <= 3
    assert chances(logits.numpy(), 0.7, 50, 0.9, 0.01)[token.item()] > 0


@each(
    "setting",
    [
        ("temperature", -1),
        ("temperature", np.nan),
        ("top_k", -1),
        ("top_k", 1.5),
        ("top_p", 1.1),
        ("min_p", -0.1),
        ("top_p", np.ones(3, "f4")),
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises((ValueError, TypeError), match=setting[0]):
        ts.sample(ts.ones((2, 4)), ts.random.default_rng(0), **dict([setting]))


def test_bad_operands_are_named():
    with pytest.raises(ValueError, match="logits"):
        ts.sample(ts.ones((2, 0)), ts.random.default_rng(0))
    with pytest.raises(TypeError, match="default_rng"):
        ts.sample(ts.ones(2), np.random.default_rng(0))
