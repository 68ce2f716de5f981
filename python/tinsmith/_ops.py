"""The ops. `make generate` writes this from csrc/op_table.h."""

# fmt: off
# ruff: noqa: E501, I001, RUF022
from __future__ import annotations
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple
from ._core import Tensor
from ._dtypes import DTypeLike
from ._operands import Operand, Out, op, op_giving, run
if TYPE_CHECKING:
    from ._quantized import QuantizedTensor

__all__ = ['copy', 'copy_nd', 'concat', 'take', 'put', 'take_along_axis', 'put_along_axis', 'scatter_add', 'bincount', 'stack', 'tile', 'repeat', 'roll', 'tril', 'triu', 'negative', 'abs', 'positive', 'sign', 'square', 'reciprocal', 'floor', 'ceil', 'trunc', 'round', 'isnan', 'isinf', 'isfinite', 'signbit', 'relu', 'exp', 'log', 'expm1', 'log1p', 'log2', 'log10', 'sqrt', 'rsqrt', 'sin', 'cos', 'tan', 'asin', 'acos', 'atan', 'sinh', 'cosh', 'asinh', 'acosh', 'atanh', 'tanh', 'erf', 'sigmoid', 'silu', 'gelu', 'swiglu', 'add', 'subtract', 'multiply', 'divide', 'floor_divide', 'remainder', 'pow', 'atan2', 'hypot', 'logaddexp', 'copysign', 'nextafter', 'bitwise_and', 'bitwise_or', 'bitwise_xor', 'bitwise_invert', 'bitwise_left_shift', 'bitwise_right_shift', 'maximum', 'minimum', 'clip', 'equal', 'not_equal', 'less', 'less_equal', 'greater', 'greater_equal', 'logical_not', 'logical_and', 'logical_or', 'logical_xor', 'where', 'sum', 'prod', 'mean', 'min', 'max', 'argmin', 'argmax', 'var', 'std', 'logsumexp', 'all', 'any', 'count_nonzero', 'cumulative_sum', 'cumulative_prod', 'cumsum', 'cumprod', 'diff', 'sort', 'argsort', 'topk', 'searchsorted', 'isin', 'unique_values', 'unique_counts', 'unique_inverse', 'unique_all', 'softmax', 'log_softmax', 'rms_norm', 'layer_norm', 'group_norm', 'rope', 'matmul', 'addmm', 'linear', 'expert_linear', 'vecdot', 'conv_transpose1d', 'conv_transpose2d', 'max_pool1d', 'max_pool2d', 'avg_pool1d', 'avg_pool2d']

@op
def copy(src: Operand, *, out: Out | None=None) -> Tensor:
    """A contiguous copy of `src`; or `src`, broadcast and cast into `out`."""
    return run("copy", locals())

@op
def copy_nd(src: Operand, dst: Out, shape: int | Sequence[int], *, src_strides: int | Sequence[int], dst_strides: int | Sequence[int], src_offset: int=0, dst_offset: int=0) -> None:
    """Copies a block of `shape` between two buffers, casting it to `dst`'s dtype. Strides and
    offsets count elements, from each operand's first, as in `as_strided`."""
    run("copy_nd", locals())

@op
def concat(tensors: Iterable[Operand], axis: int | None=0, *, out: Out | None=None) -> Tensor:
    """The tensors joined along an axis. They must match on all the others."""
    return run("concat", locals())

@op
def take(x: Operand | QuantizedTensor, indices: Operand, axis: int | None=0, *, out: Out | None=None) -> Tensor:
    """`x[..., indices, ...]`, with the axes of `indices` in place of `axis`."""
    return run("take", locals())

@op
def put(dst: Out, indices: Operand, src: Operand, axis: int=0) -> None:
    """`dst[..., indices, ...] = src`, which broadcasts. Of duplicate indices, one slice wins
    whole."""
    run("put", locals())

@op
def take_along_axis(x: Operand, indices: Operand, axis: int | None=-1, *, out: Out | None=None) -> Tensor:
    """Picks from each line along `axis` by its own indices, which have the rank of `x`."""
    return run("take_along_axis", locals())

@op
def put_along_axis(dst: Out, indices: Operand, src: Operand, axis: int) -> None:
    """Writes `src`, which broadcasts, to the places that `take_along_axis` would read."""
    run("put_along_axis", locals())

@op
def scatter_add(dst: Out, indices: Operand, src: Operand, axis: int=0) -> None:
    """As `put`, but it adds to `dst`, and duplicate indices add up."""
    run("scatter_add", locals())

@op
def bincount(x: Operand, weights: Operand | None=None, *, minlength: int=0, out: Out | None=None) -> Tensor:
    """How often each number from 0 up is in the vector x, or the sum of its `weights`. It waits
    for the largest; in a capture, `minlength` is the length."""
    return run("bincount", locals())

@op
def stack(tensors: Iterable[Operand], axis: int=0, *, out: Out | None=None) -> Tensor:
    """The tensors, all of one shape, along a new axis."""
    return run("stack", locals())

@op
def tile(x: Operand, repetitions: int | Sequence[int], *, out: Out | None=None) -> Tensor:
    """x, laid end to end this many times along each of the last axes."""
    return run("tile", locals())

@op
def repeat(x: Operand, repeats: Operand, axis: int | None=None, *, out: Out | None=None) -> Tensor:
    """Each element along an axis, as often as a number says. For a vector of numbers it waits."""
    return run("repeat", locals())

@op
def roll(x: Operand, shift: int | Sequence[int], axis: int | Sequence[int] | None=None, *, out: Out | None=None) -> Tensor:
    """Moves elements on by `shift`, and brings those that pass the end round to the start. With
    no axis, it rolls the flat elements."""
    return run("roll", locals())

@op
def tril(x: Operand, k: int=0, *, out: Out | None=None) -> Tensor:
    """Each matrix, with zeros above its kth diagonal."""
    return run("tril", locals())

@op
def triu(x: Operand, k: int=0, *, out: Out | None=None) -> Tensor:
    """Each matrix, with zeros below its kth diagonal."""
    return run("triu", locals())

@op
def pad(x: Operand, before: int | Sequence[int], after: int | Sequence[int], mode: str, constant_values: float, *, out: Out | None=None) -> Tensor:
    """x with a border, of a width before and after each axis. Python takes NumPy's `pad_width`.
    `mode` is 'constant', 'edge' or 'reflect'."""
    return run("pad", locals())

@op
def negative(x: Operand, *, out: Out | None=None) -> Tensor:
    """`-x`."""
    return run("negative", locals())

@op
def abs(x: Operand, *, out: Out | None=None) -> Tensor:
    """The absolute value."""
    return run("abs", locals())

@op
def positive(x: Operand, *, out: Out | None=None) -> Tensor:
    """`+x`."""
    return run("positive", locals())

@op
def sign(x: Operand, *, out: Out | None=None) -> Tensor:
    """-1, 0 or 1. NaN stays NaN."""
    return run("sign", locals())

@op
def square(x: Operand, *, out: Out | None=None) -> Tensor:
    """`x * x`."""
    return run("square", locals())

@op
def reciprocal(x: Operand, *, out: Out | None=None) -> Tensor:
    """`1 / x`."""
    return run("reciprocal", locals())

@op
def floor(x: Operand, *, out: Out | None=None) -> Tensor:
    """Rounds down."""
    return run("floor", locals())

@op
def ceil(x: Operand, *, out: Out | None=None) -> Tensor:
    """Rounds up."""
    return run("ceil", locals())

@op
def trunc(x: Operand, *, out: Out | None=None) -> Tensor:
    """Rounds towards zero."""
    return run("trunc", locals())

@op
def round(x: Operand, *, out: Out | None=None) -> Tensor:
    """Rounds to the nearest, and a tie to the even one."""
    return run("round", locals())

@op
def isnan(x: Operand, *, out: Out | None=None) -> Tensor:
    """Whether it is NaN."""
    return run("isnan", locals())

@op
def isinf(x: Operand, *, out: Out | None=None) -> Tensor:
    """Whether it is infinite."""
    return run("isinf", locals())

@op
def isfinite(x: Operand, *, out: Out | None=None) -> Tensor:
    """Whether it is neither."""
    return run("isfinite", locals())

@op
def signbit(x: Operand, *, out: Out | None=None) -> Tensor:
    """Whether it is negative, or -0."""
    return run("signbit", locals())

@op
def relu(x: Operand, *, out: Out | None=None) -> Tensor:
    """`max(x, 0)`. NaN stays NaN."""
    return run("relu", locals())

@op
def exp(x: Operand, *, out: Out | None=None) -> Tensor:
    """e to the power of x."""
    return run("exp", locals())

@op
def log(x: Operand, *, out: Out | None=None) -> Tensor:
    """The natural logarithm."""
    return run("log", locals())

@op
def expm1(x: Operand, *, out: Out | None=None) -> Tensor:
    """`exp(x) - 1`, precise near 0."""
    return run("expm1", locals())

@op
def log1p(x: Operand, *, out: Out | None=None) -> Tensor:
    """`log(1 + x)`, precise near 0."""
    return run("log1p", locals())

@op
def log2(x: Operand, *, out: Out | None=None) -> Tensor:
    """The logarithm to base 2."""
    return run("log2", locals())

@op
def log10(x: Operand, *, out: Out | None=None) -> Tensor:
    """The logarithm to base 10."""
    return run("log10", locals())

@op
def sqrt(x: Operand, *, out: Out | None=None) -> Tensor:
    """The square root."""
    return run("sqrt", locals())

@op
def rsqrt(x: Operand, *, out: Out | None=None) -> Tensor:
    """`1 / sqrt(x)`."""
    return run("rsqrt", locals())

@op
def sin(x: Operand, *, out: Out | None=None) -> Tensor:
    """The sine, of radians."""
    return run("sin", locals())

@op
def cos(x: Operand, *, out: Out | None=None) -> Tensor:
    """The cosine, of radians."""
    return run("cos", locals())

@op
def tan(x: Operand, *, out: Out | None=None) -> Tensor:
    """The tangent, of radians."""
    return run("tan", locals())

@op
def asin(x: Operand, *, out: Out | None=None) -> Tensor:
    """The inverse sine."""
    return run("asin", locals())

@op
def acos(x: Operand, *, out: Out | None=None) -> Tensor:
    """The inverse cosine."""
    return run("acos", locals())

@op
def atan(x: Operand, *, out: Out | None=None) -> Tensor:
    """The inverse tangent."""
    return run("atan", locals())

@op
def sinh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The hyperbolic sine."""
    return run("sinh", locals())

@op
def cosh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The hyperbolic cosine."""
    return run("cosh", locals())

@op
def asinh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The inverse hyperbolic sine."""
    return run("asinh", locals())

@op
def acosh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The inverse hyperbolic cosine."""
    return run("acosh", locals())

@op
def atanh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The inverse hyperbolic tangent."""
    return run("atanh", locals())

@op
def tanh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The hyperbolic tangent."""
    return run("tanh", locals())

@op
def erf(x: Operand, *, out: Out | None=None) -> Tensor:
    """The error function."""
    return run("erf", locals())

@op
def sigmoid(x: Operand, *, out: Out | None=None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return run("sigmoid", locals())

@op
def silu(x: Operand, *, out: Out | None=None) -> Tensor:
    """`x * sigmoid(x)`."""
    return run("silu", locals())

@op
def gelu(x: Operand, *, approximate: Literal["none", "tanh"]="none", out: Out | None=None) -> Tensor:
    """`x / 2 * (1 + erf(x / sqrt(2)))`. The tanh approximation has `tanh(sqrt(2 / pi) * (x +
    0.044715 * x^3))` in place of the `erf`."""
    return run("gelu", locals())

@op
def swiglu(gate: Operand, up: Operand, *, out: Out | None=None) -> Tensor:
    """`silu(gate) * up`."""
    return run("swiglu", locals())

@op
def add(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x + y`."""
    return run("add", locals())

@op
def subtract(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x - y`."""
    return run("subtract", locals())

@op
def multiply(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x * y`."""
    return run("multiply", locals())

@op
def divide(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x / y`."""
    return run("divide", locals())

@op
def floor_divide(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x // y`, rounded down. An integer over 0 gives 0."""
    return run("floor_divide", locals())

@op
def remainder(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x % y`, with the sign of y. An integer over 0 gives 0."""
    return run("remainder", locals())

@op
def pow(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x ** y`. For integers, a negative scalar y is an error, and one in a tensor gives the
    fraction's whole part."""
    return run("pow", locals())

@op
def atan2(y: Operand, x: Operand, *, out: Out | None=None) -> Tensor:
    """The angle of the point (x, y)."""
    return run("atan2", locals())

@op
def hypot(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`sqrt(x * x + y * y)`, with no overflow on the way."""
    return run("hypot", locals())

@op
def logaddexp(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`log(exp(x) + exp(y))`."""
    return run("logaddexp", locals())

@op
def copysign(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """The size of x, with the sign of y."""
    return run("copysign", locals())

@op
def nextafter(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """The next value of the dtype after x, towards y."""
    return run("nextafter", locals())

@op
def bitwise_and(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x & y`."""
    return run("bitwise_and", locals())

@op
def bitwise_or(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x | y`."""
    return run("bitwise_or", locals())

@op
def bitwise_xor(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x ^ y`."""
    return run("bitwise_xor", locals())

@op
def bitwise_invert(x: Operand, *, out: Out | None=None) -> Tensor:
    """`~x`."""
    return run("bitwise_invert", locals())

@op
def bitwise_left_shift(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x << y`. A y that is negative or past the width shifts all bits out."""
    return run("bitwise_left_shift", locals())

@op
def bitwise_right_shift(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x >> y`, which keeps the sign. A y that is negative or past the width shifts all bits
    out."""
    return run("bitwise_right_shift", locals())

@op
def maximum(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """The larger, or NaN if either is."""
    return run("maximum", locals())

@op
def minimum(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """The smaller, or NaN if either is."""
    return run("minimum", locals())

@op
def clip(x: Operand, min: Operand | None=None, max: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """`minimum(maximum(x, min), max)`. A missing bound is no bound."""
    return run("clip", locals())

@op
def equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x == y`."""
    return run("equal", locals())

@op
def not_equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x != y`."""
    return run("not_equal", locals())

@op
def less(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x < y`."""
    return run("less", locals())

@op
def less_equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x <= y`."""
    return run("less_equal", locals())

@op
def greater(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x > y`."""
    return run("greater", locals())

@op
def greater_equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x >= y`."""
    return run("greater_equal", locals())

@op
def logical_not(x: Operand, *, out: Out | None=None) -> Tensor:
    """`not x`."""
    return run("logical_not", locals())

@op
def logical_and(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x and y`."""
    return run("logical_and", locals())

@op
def logical_or(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x or y`."""
    return run("logical_or", locals())

@op
def logical_xor(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x != y`."""
    return run("logical_xor", locals())

@op
def where(cond: Operand, x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x` where `cond` is not zero, and `y` elsewhere."""
    return run("where", locals())

@op
def sum(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None, out: Out | None=None) -> Tensor:
    """The sum. Integers and booleans give a 64-bit integer."""
    return run("sum", locals())

@op
def prod(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None, out: Out | None=None) -> Tensor:
    """The product. Integers and booleans give a 64-bit integer. A partial product never
    overflows."""
    return run("prod", locals())

@op
def mean(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The mean. Integers and booleans give float32."""
    return run("mean", locals())

@op
def min(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The smallest value. An empty axis is an error."""
    return run("min", locals())

@op
def max(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The largest value. An empty axis is an error."""
    return run("max", locals())

@op
def argmin(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The int64 index of the first smallest value or NaN. Several axes count as one."""
    return run("argmin", locals())

@op
def argmax(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The int64 index of the first largest value or NaN. Several axes count as one."""
    return run("argmax", locals())

@op
def var(x: Operand, axis: int | Sequence[int] | None=None, *, correction: float=0.0, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The sum of squared distances from the mean, over their number less `correction`."""
    return run("var", locals())

@op
def std(x: Operand, axis: int | Sequence[int] | None=None, *, correction: float=0.0, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The square root of `var`."""
    return run("std", locals())

@op
def logsumexp(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """`log(sum(exp(x)))`, with no overflow on the way."""
    return run("logsumexp", locals())

@op
def all(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """Whether none is zero."""
    return run("all", locals())

@op
def any(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """Whether any is not zero."""
    return run("any", locals())

@op
def count_nonzero(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """How many are not zero, as int64."""
    return run("count_nonzero", locals())

@op
def cumulative_sum(x: Operand, axis: int | None=None, *, include_initial: bool=False, dtype: DTypeLike | None=None, out: Out | None=None) -> Tensor:
    """The sum up to each element. `include_initial` puts a 0 first."""
    return run("cumulative_sum", locals())

@op
def cumulative_prod(x: Operand, axis: int | None=None, *, include_initial: bool=False, dtype: DTypeLike | None=None, out: Out | None=None) -> Tensor:
    """The product up to each element. `include_initial` puts a 1 first."""
    return run("cumulative_prod", locals())

@op
def cumsum(x: Operand, axis: int | None=None, *, dtype: DTypeLike | None=None, out: Out | None=None) -> Tensor:
    """`cumulative_sum`."""
    return run("cumsum", locals())

@op
def cumprod(x: Operand, axis: int | None=None, *, dtype: DTypeLike | None=None, out: Out | None=None) -> Tensor:
    """`cumulative_prod`."""
    return run("cumprod", locals())

@op
def diff(x: Operand, n: int=1, axis: int=-1, prepend: Operand | None=None, append: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """Each element less the one before, n times over, after `prepend` and `append` have been
    joined on. For booleans, whether they differ."""
    return run("diff", locals())

@op
def sort(x: Operand, axis: int | None=-1, *, descending: bool=False, stable: bool=True, out: Out | None=None) -> Tensor:
    """The values in order along an axis."""
    return run("sort", locals())

@op
def argsort(x: Operand, axis: int | None=-1, *, descending: bool=False, stable: bool=True, out: Out | None=None) -> Tensor:
    """The indices that sort x along an axis."""
    return run("argsort", locals())

class Topk(NamedTuple):
    values: Tensor
    indices: Tensor

@op_giving(Topk)
def topk(x: Operand, k: int, axis: int=-1, *, largest: bool=True, out: tuple[Out, ...] | None=None) -> Topk:
    """The k largest or smallest, best first. Ties go to the lower index, and NaN counts as the
    largest."""
    return Topk(*run("topk", locals()))

@op
def searchsorted(x: Operand, values: Operand, side: Literal["left", "right"]="left", sorter: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """Where each of `values` would go in the vector x, which is sorted, or which `sorter` sorts:
    before its equals, or after them."""
    return run("searchsorted", locals())

@op
def isin(x: Operand, values: Operand, *, invert: bool=False, out: Out | None=None) -> Tensor:
    """Whether each of x equals any of `values`, or with `invert` none."""
    return run("isin", locals())

@op
def nonzero(x: Operand, *, out: Out | None=None) -> Tensor:
    """For each axis, the indices of the elements that are not zero. In C they are one tensor's
    rows."""
    return run("nonzero", locals())

@op
def unique_values(x: Operand, *, out: Out | None=None) -> Tensor:
    """The distinct values, sorted."""
    return run("unique_values", locals())

class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor

@op_giving(UniqueCounts)
def unique_counts(x: Operand, *, out: tuple[Out, ...] | None=None) -> UniqueCounts:
    """With how often each occurs."""
    return UniqueCounts(*run("unique_counts", locals()))

class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor

@op_giving(UniqueInverse)
def unique_inverse(x: Operand, *, out: tuple[Out, ...] | None=None) -> UniqueInverse:
    """With each element's index among them."""
    return UniqueInverse(*run("unique_inverse", locals()))

class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor

@op_giving(UniqueAll)
def unique_all(x: Operand, *, out: tuple[Out, ...] | None=None) -> UniqueAll:
    """With both, and the flat index of each one's first."""
    return UniqueAll(*run("unique_all", locals()))

@op
def fill_range(dst: Out, start: int, step: int) -> None:
    """Fills `dst` with the integers from `start` on, `step` apart, in the order of its elements."""
    run("fill_range", locals())

@op
def fill_uniform(dst: Out, state: Out, low: float, high: float) -> None:
    """Fills `dst` with random numbers from `low` up to, but not including, `high`."""
    run("fill_uniform", locals())

@op
def fill_normal(dst: Out, state: Out, mean: float, deviation: float) -> None:
    """Fills `dst` with normal random numbers."""
    run("fill_normal", locals())

@op
def fill_integers(dst: Out, state: Out, lowest: float, highest: float) -> None:
    """Fills `dst` with random integers from `lowest` to `highest`, both included."""
    run("fill_integers", locals())

@op
def softmax(x: Operand, axis: int=-1, *, out: Out | None=None) -> Tensor:
    """`exp(x) / sum(exp(x))` along an axis. A row of all -inf gives NaN."""
    return run("softmax", locals())

@op
def log_softmax(x: Operand, axis: int=-1, *, out: Out | None=None) -> Tensor:
    """`x - log(sum(exp(x)))` along an axis. A row of all -inf gives NaN."""
    return run("log_softmax", locals())

@op
def rms_norm(x: Operand, weight: Operand | None=None, *, eps: float=1e-5, out: Out | None=None) -> Tensor:
    """`x / sqrt(mean(x^2) + eps) * weight`, along the last axis."""
    return run("rms_norm", locals())

@op
def layer_norm(x: Operand, weight: Operand | None=None, bias: Operand | None=None, *, eps: float=1e-5, out: Out | None=None) -> Tensor:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis. The variance is
    the biased one."""
    return run("layer_norm", locals())

@op
def group_norm(input: Operand, num_groups: int, weight: Operand | None=None, bias: Operand | None=None, eps: float=1e-5, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """`layer_norm` over each group of channels and all their pixels, with a weight and a bias
    for each channel. The channels are on axis 1, or with `channels_last` on the last."""
    return run("group_norm", locals())

@op
def rope(x: Operand, cos: Operand, sin: Operand, *, interleaved: bool=False, layout: Literal["bhtd", "bthd"]="bhtd", positions: Operand | None=None, out: Out | None=None) -> Tensor:
    """Turns each pair (a, b) into `(a * cos - b * sin, a * sin + b * cos)`.

    `layout` names x's axes: batch, head, token and feature. The tables are [T', R/2] or [B,
    T', R/2], and may be float32. Pairs are (j, j + R/2), or (2j, 2j + 1) if `interleaved`;
    features past R pass through. Token t uses row t, or else `positions[t]` or `positions[b,
    t]`."""
    return run("rope", locals())

@op
def matmul(a: Operand, b: Operand, *, out: Out | None=None) -> Tensor:
    """`a @ b`."""
    return run("matmul", locals())

@op
def addmm(c: Operand, a: Operand, b: Operand, *, alpha: float=1.0, beta: float=1.0, out: Out | None=None) -> Tensor:
    """`beta * c + alpha * (a @ b)`. `c` broadcasts, and is not read if `beta` is 0; `a` and `b`
    always are. For integers, `alpha` and `beta` must be whole."""
    return run("addmm", locals())

@op
def linear(x: Operand, w: Operand | QuantizedTensor, bias: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """`x @ w.T + bias`, for x [..., K] and w [N, K], rounded once."""
    return run("linear", locals())

@op
def expert_linear(x: Operand, w: Operand | QuantizedTensor, experts: Operand, *, out: Out | None=None) -> Tensor:
    """`linear` with the weights that each token picks: w is [E, N, K], `experts` is [T, A], and
    x is [T, K] or [T, A, K]. The result is [T, A, N]."""
    return run("expert_linear", locals())

@op
def vecdot(a: Operand, b: Operand, *, axis: int=-1, out: Out | None=None) -> Tensor:
    """The dot products along an axis, which each operand counts on its own. The others
    broadcast."""
    return run("vecdot", locals())

@op
def tensordot(a: Operand, b: Operand, a_axes: int | Sequence[int], b_axes: int | Sequence[int], *, out: Out | None=None) -> Tensor:
    """Sums the products over pairs of axes, one of a and one of b."""
    return run("tensordot", locals())

@op
def einsum(subscripts: str, operands: Iterable[Operand], *, out: Out | None=None) -> Tensor:
    """Sums of products, in NumPy's notation. Python picks a cheap order for three operands or
    more; C goes from left to right."""
    return run("einsum", locals())

@op
def pack_blocks(blocks: Operand, format: str, *, out: Out | None=None) -> Tensor:
    """Packs GGUF's blocks: uint8 [..., rows, bytes of a row]. It waits for the device."""
    return run("pack_blocks", locals())

@op
def pack_affine(codes: Operand, scales: Operand, biases: Operand, bits: int, group_size: int, *, out: Out | None=None) -> Tensor:
    """Packs what `mx.quantize` gives. It waits for the device."""
    return run("pack_affine", locals())

@op
def quantize(x: Operand, format: str, *, out: Out | None=None) -> Tensor:
    """Rounds x [..., N, K] to q8_0, q4_0, or affine codes of 4 or 8 bits."""
    return run("quantize", locals())

@op
def dequantize(w: Operand, format: str, rows: int, indices: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """The weights, or some rows of a matrix, in float32 or the float dtype of `out`."""
    return run("dequantize", locals())

@op
def quantized_linear(x: Operand, w: Operand, format: str, rows: int, bias: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """`linear` with packed weights."""
    return run("quantized_linear", locals())

@op
def quantized_expert_linear(x: Operand, w: Operand, format: str, rows: int, experts: Operand, *, out: Out | None=None) -> Tensor:
    """`expert_linear` with packed weights."""
    return run("quantized_expert_linear", locals())

@op
def conv1d(input: Operand, weight: Operand, bias: Operand | None=None, stride: int | Sequence[int]=1, padding: int | Sequence[int]=0, dilation: int | Sequence[int]=1, groups: int=1, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """Input [N, C, L] with weight [O, C / groups, K]. `padding` may be a pair, before and after."""
    return run("conv1d", locals())

@op
def conv2d(input: Operand, weight: Operand, bias: Operand | None=None, stride: int | Sequence[int]=1, padding: int | Sequence[int]=0, dilation: int | Sequence[int]=1, groups: int=1, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """Input [N, C, H, W] with weight [O, C / groups, KH, KW]. `padding` may be four numbers:
    above, below, left and right."""
    return run("conv2d", locals())

@op
def conv_transpose1d(input: Operand, weight: Operand, bias: Operand | None=None, stride: int | Sequence[int]=1, padding: int | Sequence[int]=0, output_padding: int | Sequence[int]=0, groups: int=1, dilation: int | Sequence[int]=1, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """The transpose of `conv1d`, with weight [C, O / groups, K]."""
    return run("conv_transpose1d", locals())

@op
def conv_transpose2d(input: Operand, weight: Operand, bias: Operand | None=None, stride: int | Sequence[int]=1, padding: int | Sequence[int]=0, output_padding: int | Sequence[int]=0, groups: int=1, dilation: int | Sequence[int]=1, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """The transpose of `conv2d`, with weight [C, O / groups, KH, KW]."""
    return run("conv_transpose2d", locals())

@op
def max_pool1d(input: Operand, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None=None, padding: int | Sequence[int]=0, dilation: int | Sequence[int]=1, ceil_mode: bool=False, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """The largest in each window of [N, C, L], or NaN."""
    return run("max_pool1d", locals())

@op
def max_pool2d(input: Operand, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None=None, padding: int | Sequence[int]=0, dilation: int | Sequence[int]=1, ceil_mode: bool=False, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """The largest in each window of [N, C, H, W], or NaN."""
    return run("max_pool2d", locals())

@op
def avg_pool1d(input: Operand, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None=None, padding: int | Sequence[int]=0, ceil_mode: bool=False, count_include_pad: bool=True, divisor_override: int | Sequence[int] | None=None, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """The mean of each window of [N, C, L]."""
    return run("avg_pool1d", locals())

@op
def avg_pool2d(input: Operand, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None=None, padding: int | Sequence[int]=0, ceil_mode: bool=False, count_include_pad: bool=True, divisor_override: int | Sequence[int] | None=None, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """The mean of each window of [N, C, H, W]."""
    return run("avg_pool2d", locals())

@op
def interpolate(input: Operand, size: int | Sequence[int], mode: Literal["nearest", "bilinear"]="nearest", align_corners: bool=False, down_scale: float=0.0, across_scale: float=0.0, *, channels_last: bool=False, out: Out | None=None) -> Tensor:
    """Resizes, to the nearest pixel or bilinearly. In C, a scale of 0 is the ratio of the sizes."""
    return run("interpolate", locals())

@op
def attention(q: Operand, k: Operand, v: Operand, *, mask: Operand | None=None, causal: bool=False, scale: float | None=None, kv_length: Operand | None=None, q_length: Operand | None=None, window: int | None=None, softcap: float | None=None, sinks: Operand | None=None, block_table: Operand | None=None, q_starts: Operand | None=None, out: Out | None=None) -> Tensor:
    """`softmax(scale * q @ k.mT + mask) @ v`, without ever holding all the scores.

    q is [B, H, Tq, D], k is [B, Hkv, Tk, D] and v is [B, Hkv, Tk, Dv], with H a multiple of
    Hkv, and D and Dv at most 1024. `scale` is `1 / sqrt(D)` by default.

    `mask` broadcasts to [B, H, Tq, Tk], and is boolean (True attends) or added; an integer
    one could mean either, and is refused. `kv_length`, of shape [] or [B], is the number of
    keys in use; the rest are never read. `q_length` is the same for a q that is padded on the
    right. `causal` aligns the last query in use with the last key in use, and needs
    `q_length` if a `kv_length` is from 1 to Tq - 1. A query that sees no key, or is padding,
    gives zeros. What a hidden key or its value holds does not matter, even NaN.

    [Attention](ops.md#attention) has `window`, `softcap`, `sinks`, `block_table`, `q_starts`
    and `return_lse`."""
    return run("attention", locals())

class AttentionWithLse(NamedTuple):
    values: Tensor
    lse: Tensor

@op_giving(AttentionWithLse)
def attention_with_lse(q: Operand, k: Operand, v: Operand, *, mask: Operand | None=None, causal: bool=False, scale: float | None=None, kv_length: Operand | None=None, q_length: Operand | None=None, window: int | None=None, softcap: float | None=None, sinks: Operand | None=None, block_table: Operand | None=None, q_starts: Operand | None=None, out: tuple[Out, ...] | None=None) -> AttentionWithLse:
    """The same, and the float32 log-sum-exp of each query's scores, [B, H, Tq]."""
    return AttentionWithLse(*run("attention_with_lse", locals()))

@op
def sample(logits: Operand, state: Operand, temperature: Operand, top_k: Operand | None=None, top_p: Operand | None=None, min_p: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """Draws an int64 index from each row of logits. [Sampling](ops.md#sampling) has the
    settings."""
    return run("sample", locals())
