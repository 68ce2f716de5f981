"""Random programs give the same bits eagerly and replayed, in their results and in their memory."""

from dataclasses import dataclass

from calls import assert_same_bits
from hypothesis import note
from laws import for_all
from layouts import Memory, draw_layout

import tinsmith as ts
from support import random
from tinsmith.bench.references import FLOATS, INTEGERS

MOST = 400


def cropped(*matrices):
    rows, columns = (min(matrix.shape[axis] for matrix in matrices) for axis in (0, 1))
    return [matrix[:rows, :columns] for matrix in matrices]


def best_rows(a, b):
    """Indices of a's rows, which depend on b's values."""
    return ts.argmax(b[: a.shape[0]], 0)


def put_row(a, b):
    a, b = cropped(a, b)
    ts.put(a, best_rows(a, b)[:1], b[-1])
    return a


def rope(a, b):
    a, b = cropped(a, b)
    pairs = a.shape[1] // 2
    return ts.rope(a[None, None], b[:, :pairs], b[::-1, :pairs])[0, 0]


def attention(a, b):
    a, b = (matrix[None, None] for matrix in cropped(a, b))
    return ts.attention(a, b, b, causal=True)[0, 0]


def on_pair(op):
    return lambda a, b, **out: op(*cropped(a, b), **out)


def with_inner_axis(a, b):
    inner = min(a.shape[1], b.shape[0])
    return a[:, :inner], b[:inner]


# Each takes two matrices and gives one. Those in UPDATES also take `out`.
UPDATES = {
    "subtract": on_pair(ts.subtract),
    "multiply": on_pair(ts.multiply),
    "copy": lambda a, b, **out: ts.copy(a, **out),
    "add a scalar": lambda a, b, **out: ts.add(a, 3, **out),
    "add an array": lambda a, b, **out: ts.add(a, random(a.shape[1], a.dtype.name), **out),
    "where": on_pair(lambda a, b, **out: ts.where(a < b, a, b[::-1], **out)),
}
ON_INTEGERS = UPDATES | {
    "transpose": lambda a, b: a.T,
    "slice": lambda a, b: a[::-2, a.shape[1] // 3 :],
    "concat": lambda a, b: ts.concat(cropped(a, b))[:MOST],
    "take": lambda a, b: a[best_rows(a, b)],
    "put": put_row,
    "max": lambda a, b: a.max(0, keepdims=True),
    "matmul": lambda a, b: ts.matmul(*with_inner_axis(a, b)),
    "cast": lambda a, b: a.astype("uint8").astype(a.dtype),
}
FLOAT_UPDATES = {
    "tanh": lambda a, b, **out: ts.tanh(a, **out),
    "softmax": lambda a, b, **out: ts.softmax(a, **out),
    "log_softmax": lambda a, b, **out: ts.log_softmax(a, 0, **out),
    "layer_norm": on_pair(lambda a, b, **out: ts.layer_norm(a, b[0], b[-1], **out)),
}
STEPS = (
    ON_INTEGERS
    | FLOAT_UPDATES
    | {
        "mean": lambda a, b: a - a.mean(1, keepdims=True),
        "sum": lambda a, b: a.sum(0, keepdims=True),
        "reshape": lambda a, b: a.reshape(a.shape[::-1]),
        "rope": rope,
        "attention": attention,
    }
)


@dataclass
class Step:
    name: str
    operands: tuple
    out: int | None

    def run(self, live):
        operands = [live[place] for place in self.operands]
        if self.out is None:
            return STEPS[self.name](*operands)
        *operands, out = cropped(*operands, live[self.out])
        return STEPS[self.name](*operands, out=out)


def draw_program(draw, names, inputs):
    """A function of `inputs` matrices, which may write to any, and returns some that it has."""
    steps = []
    for count in range(inputs, inputs + draw.integer(1, 3 if draw.is_frugal else 12)):
        name = draw.choice(names)
        a, b, out = (count - 1 - draw.integer(0, count - 1) for _ in range(3))
        has_out = name in UPDATES | FLOAT_UPDATES and draw.one_in(2)
        steps.append(Step(name, (a, b), out if has_out else None))
    returned = [-1, *(draw.axis(inputs + len(steps)) for _ in range(draw.integer(0, 2)))]
    note(f"{steps}, returning {returned}")

    def program(*matrices):
        live = list(matrices)
        for step in steps:
            live.append(step.run(live))
        return tuple(live[place] for place in returned)

    return program


class Matrices:
    """Each in a buffer of its own, or all in one."""

    def __init__(self, contents, share):
        groups = [contents] if share else [[pair] for pair in contents]
        self.memories = [Memory(group) for group in groups]
        self.tensors = [
            memory.view(layout)
            for memory, group in zip(self.memories, groups, strict=True)
            for layout, _ in group
        ]


def replaying(draw, dtypes, moves_arguments):
    dtype = draw.dtype(dtypes)
    shapes = [[max(draw.length(MOST // 2), 1) for _ in range(2)] for _ in range(3)]
    layouts = [draw_layout(draw, shape, dtype) for shape in shapes]
    program = draw_program(draw, list(ON_INTEGERS if moves_arguments else STEPS), len(layouts))
    examples = [Memory([(layout, 0)]).view(layout) for layout in layouts[1:]]
    if moves_arguments:
        layouts[1:] = [
            draw_layout(draw, shape, dtype) if draw.one_in(2) else layout
            for shape, layout in zip(shapes[1:], layouts[1:], strict=True)
        ]
    contents = [(layout, draw.values(layout.shape, dtype, is_summed=True)) for layout in layouts]
    share = moves_arguments and draw.one_in(2)
    note(f"{layouts}, share={share}")
    draw.skip_if_idle(contents[0][1].size)

    eager, replayed = Matrices(contents, share), Matrices(contents, share)
    closed_over, *arguments = replayed.tensors
    graph = ts.capture(lambda *arguments: program(closed_over, *arguments), *examples)
    for _ in range(2):
        for got, expected in zip(graph(*arguments), program(*eager.tensors), strict=True):
            assert_same_bits(got, expected)
        for got, expected in zip(replayed.memories, eager.memories, strict=True):
            assert_same_bits(got.now(), expected.now())


test_a_replay_gives_the_eager_bits = for_all(replaying, FLOATS, False)

# In integers, since the order of a float sum may follow the layout.
test_arguments_may_overlap_and_change_their_layouts = for_all(replaying, INTEGERS, True)
