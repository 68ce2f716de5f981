"""A call of each kind of kernel on one matrix, for faults that any op could have."""

import tinsmith as ts


def updated(update, x, *arguments):
    target = ts.zeros(x.shape, x.dtype, device=x.device)
    update(target, *arguments)
    return target


def rotated(x):
    table = x[:, : x.shape[1] // 2]
    return ts.rope(x[None, None], table, table)


def attended(queries, x):
    return ts.attention(queries[None, None], x[None, None], x[None, None])


MATRIX_CALLS = {
    "copy": ts.copy,
    "transpose": lambda x: ts.copy(x.T),
    "concat": lambda x: ts.concat([x, x], 1),
    "unary": ts.exp,
    "binary": lambda x: x + x,
    "where": lambda x: ts.where(x > 0, x, 0),
    "take": lambda x: x[[1, 0]],
    "take_along_axis": lambda x: ts.take_along_axis(x, [[1, 0]], 1),
    "put": lambda x: updated(ts.put, x, [1, 0], x[:2]),
    "columns": lambda x: x.sum(0),
    "rows": lambda x: x.max(1),
    "all": lambda x: x.argmax(),
    "softmax": ts.softmax,
    "softmax down": lambda x: ts.softmax(x, 0),
    "rms_norm": ts.rms_norm,
    "layer_norm": lambda x: ts.layer_norm(x, x[0], x[1]),
    "rope": rotated,
    "gemm": lambda x: x @ x.T,
    "matvec": lambda x: x @ x[0],
    "prefill": lambda x: attended(x, x),
    "decode": lambda x: attended(x[:1], x),
}
