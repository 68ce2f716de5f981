"""Random programs give the same bits replayed as called."""

import numpy as np
import pytest
from fusing import assert_replays_as_called, tensor

import tinsmith as ts
from support.variants import VARIANTS, is_simulated

UNARY = [
    ts.negative,
    ts.abs,
    ts.relu,
    ts.tanh,
    ts.sigmoid,
    ts.silu,
    ts.gelu,
    ts.erf,
    ts.cos,
    ts.exp,
]
BINARY = [ts.add, ts.subtract, ts.multiply, ts.multiply, ts.divide, ts.maximum, ts.swiglu]
REDUCTIONS = [ts.sum, ts.mean, ts.max, ts.min, ts.prod]
DTYPES = ["float32", "bfloat16", "float16"]


class Program:
    """Each step takes recent tensors, so that chains form, and may write to any of its own."""

    def __init__(self, seed, arguments):
        self.random = np.random.default_rng(seed)
        self.arguments, self.live = arguments, list(arguments)

    def choose(self, items):
        return items[self.random.integers(len(items))]

    def recent(self):
        return self.live[-min(self.random.geometric(0.5), len(self.live))]

    def beside(self, x):
        """A scalar, or a tensor that broadcasts with x."""
        fitting = [
            each
            for each in self.live[::-1]
            if all(a == b or 1 in (a, b) for a, b in zip(each.shape, x.shape, strict=True))
        ]
        if self.random.random() < 0.25:
            return float(self.random.normal())
        return fitting[min(self.random.geometric(0.4), len(fitting)) - 1].astype(x.dtype)

    def unary(self, x):
        return self.choose(UNARY)(x)

    def binary(self, x):
        return self.choose(BINARY)(x, self.beside(x))

    def pick(self, x):
        return ts.where(x > self.beside(x), x, self.choose([0.0, x * 2]))

    def cast(self, x):
        if self.random.random() < 0.3:
            return (x.astype(self.choose(["int32", "uint8", "int64"])) + 1).astype(x.dtype)
        return x.astype(self.choose(DTYPES))

    def view(self, x):
        half = (x.shape[1] + 1) // 2
        views = [x.T, x[::-1], x[:, :half], x[:, -half:], x[:, ::2], x[:1], x.T.reshape(x.shape)]
        return self.choose(views)

    def update(self, x):
        if self.random.random() < 0.5:
            value = self.binary(x)
            x[...] = value if value.shape == x.shape else 1.5
        else:
            ts.multiply(x, 0.75, out=x)
        return x

    def store(self, x):
        for target in self.live:
            if target.shape == x.shape and target is not x and self.random.random() < 0.5:
                return ts.copy(x, out=target)
        return ts.copy(x)

    def reduce(self, x):
        return self.choose(REDUCTIONS)(x, self.choose([1, 1, 1, 0, None]), keepdims=True)

    def centre(self, x):
        return self.choose(BINARY)(x, self.choose(REDUCTIONS[:4])(x, 1, keepdims=True))

    def normalize(self, x):
        if self.random.random() < 0.5:
            return self.choose([ts.softmax, ts.log_softmax])(x, self.choose([1, 1, 0]))
        return self.choose([ts.rms_norm, ts.layer_norm])(x, self.choose([None, x[0]]))

    def product(self, x):
        weights = self.arguments[1].astype(x.dtype)
        if x.shape[1] != weights.shape[1]:
            return x
        return ts.linear(self.choose([x, x[:1], ts.rms_norm(x[:1])]), weights)

    def join(self, x):
        return ts.concat([x[1:], x[:1] * 2])

    def run(self, length):
        steps = [self.unary, self.binary] * 4 + [self.pick, self.cast, self.view, self.view]
        steps += [self.update, self.store, self.reduce, self.centre, self.normalize]
        steps += [self.product, self.join]
        for _ in range(length):
            self.live.append(self.choose(steps)(self.recent()))
        return [each for each in self.live[:-1] if self.random.random() < 0.2], self.live[-1]


def check(seed, length):
    random = np.random.default_rng(seed)
    rows = int(random.choice([1, 6, 16, 48, 130]))
    columns = int(random.choice([7, 16, 48, 100, 257, 1024]))
    dtype = DTYPES[seed % 3]
    shapes = [
        (rows, columns),
        (min(columns, 48), columns),
        (1, columns),
        (rows, 1),
        (rows, columns),
    ]
    arguments = [tensor(*shape, dtype=dtype, seed=seed + at) for at, shape in enumerate(shapes)]
    return assert_replays_as_called(lambda *given: Program(seed, given).run(length), *arguments)


@pytest.mark.devices(*VARIANTS)
@pytest.mark.simulated(batch=[0])
@pytest.mark.parametrize("batch", range(4))
def test_a_replay_has_the_bits_of_the_call(device, request, check_generated, batch):
    """Where each program needs a compiler there are fewer. --examples sets their number."""
    usual = 300 if device.kind == "cpu" else 1 if is_simulated(device.kind) else 3
    name = request.node.callspec.params["device"]
    is_sampled = request.config.getoption("sample") or name == "cpu-sse2"
    count = request.config.getoption("examples") or (min(usual, 40) if is_sampled else usual)
    # The double then finds the simulator's programs compiled.
    variant = name.endswith("-tight") if is_simulated(device.kind) else list(VARIANTS).index(name)
    first = (4 * variant + batch) * count
    for seed in range(first, first + count):
        check_generated(check(seed, 24 if device.kind == "cpu" else 10))
