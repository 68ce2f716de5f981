"""Compares a result with float64 NumPy: all of a small one, and a sample of a large one."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

import tinsmith as ts

from .._numpy import Array, readable_values
from .case import Case

# While an operand's sample has more elements than the first figure, its axes are thinned, but to
# no fewer indices than the second.
THINNING = [(1 << 18, 8), (1 << 22, 2)]
# Where the reference does much arithmetic for each element.
COSTLY_THINNING = [(1 << 18, 2)]


class WrongResult(Exception):
    pass


def _parse_axes(case: Case, tensors: Sequence[ts.Tensor]) -> tuple[list[str], str | None]:
    if case.axes is None:
        return ["." * tensor.ndim for tensor in tensors], None
    left, arrow, result = case.axes.partition("->")
    inputs = left.split(",")
    ranks = [tensor.ndim for tensor in tensors]
    if not arrow or list(map(len, inputs)) != ranks or set(left) - {","} | {"."} != {*result, "."}:
        raise ValueError(
            f"{case.name}: axes is '{case.axes}', but must be like 'r.,.->r.', with the same "
            f"letters on both sides, for inputs of ranks {ranks}"
        )
    return inputs, result


def spread(size: int, count: int) -> Array:
    """One index at random from each of `count` equal stretches, with the first and the last."""
    edges = np.arange(count + 1) * size // count
    indices = np.random.default_rng(size).integers(edges[:-1], edges[1:])
    indices[[0, -1]] = 0, size - 1
    return indices


class Expectation:
    """What a case should give for these operands."""

    def __init__(self, case: Case, tensors: Sequence[ts.Tensor]) -> None:
        if case.stage is not None and tensors[0].size > THINNING[-1][0]:
            tensors = [self._checked_stage(case.stage, tensors)]
            case = dataclasses.replace(case, axes=None)
        inputs, self._result_axes = _parse_axes(case, tensors)
        self._sizes: dict[str, int] = {}
        for axes, tensor in zip(inputs, tensors, strict=True):
            for letter, size in zip(axes, tensor.shape, strict=True):
                if letter != ".":
                    self._sizes[letter] = min(size, self._sizes.get(letter, size))
        self._picks = self._choose(inputs, tensors, COSTLY_THINNING if case.flops else THINNING)
        samples = map(self._sample, tensors, inputs)
        self._values = np.asarray(case.reference(*samples))

    @staticmethod
    def _checked_stage(stage: Case, tensors: Sequence[ts.Tensor]) -> ts.Tensor:
        parts = stage.op(*tensors)
        error = Expectation(stage, tensors).error_of(parts)
        if not error <= stage.tolerance_for(parts.dtype.name):
            raise WrongResult(f"{stage.name}, which its reference needs, is off by {error:.1e}")
        return parts

    def _choose(
        self, inputs: list[str], tensors: Sequence[ts.Tensor], thinning: list[tuple[int, int]]
    ) -> dict[str, Array]:
        counts = dict(self._sizes)

        def too_large(budget: int) -> str:
            """The letters of the samples that are."""
            shares = {letter: counts[letter] / size for letter, size in self._sizes.items()}
            result = self._result_axes or ""
            sizes = [(result, float(math.prod(counts.get(letter, 1) for letter in result)))]
            for axes, tensor in zip(inputs, tensors, strict=True):
                sizes.append((axes, tensor.size * math.prod(shares.get(each, 1) for each in axes)))
            return "".join(axes for axes, size in sizes if size > budget)

        for budget, fewest in thinning:
            while letters := [each for each in too_large(budget) if counts.get(each, 0) > fewest]:
                longest = max(letters, key=counts.__getitem__)
                counts[longest] = max(counts[longest] // 2, fewest)
        return {
            letter: spread(size, counts[letter])
            for letter, size in self._sizes.items()
            if counts[letter] < size
        }

    def _sample(self, tensor: ts.Tensor, axes: str) -> Array:
        for axis, letter in enumerate(axes):
            if letter in self._picks:
                # A longer axis has a run for each index, as query heads do for a key head.
                run = tensor.shape[axis] // self._sizes[letter]
                indices = (self._picks[letter][:, None] * run + np.arange(run)).ravel()
                tensor = ts.take(tensor, ts.asarray(indices, device=tensor.device), axis)
        values = readable_values(tensor)
        return values.astype(np.float64 if values.dtype.kind == "f" else values.dtype)

    def error_of(self, result: ts.Tensor) -> float:
        """The largest |result - reference| / (|reference| + its RMS). NaN passes no tolerance."""
        axes = "." * self._values.ndim if self._result_axes is None else self._result_axes
        wanted = tuple(
            size // len(self._picks[letter]) * self._sizes[letter]
            if letter in self._picks
            else size
            for letter, size in zip(axes, self._values.shape, strict=True)
        )
        if result.shape != wanted:
            raise WrongResult(f"the result's shape is {result.shape}, but should be {wanted}")
        got = self._sample(result, axes)
        differs = got != self._values
        if np.isinf(got).any():  # That is right where the reference overflows the result's dtype.
            with np.errstate(over="ignore"):
                differs &= ~(np.isinf(got) & (got == self._values.astype(result.dtype)))
        if not differs.any():
            return 0.0
        if self._values.dtype.kind != "f":
            return math.inf
        finite = self._values[np.isfinite(self._values)]
        rms = math.sqrt(np.square(finite).sum() / max(finite.size, 1))
        got, expected = np.asarray(got)[differs], self._values[differs]
        with np.errstate(divide="ignore", invalid="ignore"):
            return float((np.abs(got - expected) / (np.abs(expected) + rms)).max())
