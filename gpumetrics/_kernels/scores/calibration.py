"""Forecasts and their outcomes, summed in equal bins of the forecast.

A sample's forecast is the probability of one class, and its outcome is 1 if that is the true one.
The class is the one `judged`: a code, or TOP. A single score is that of code 1.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace, size_of
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.scores.terms import is_outside_unit
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._kernels.shared.tables import Sums, add_in_runs, add_table, adding_step
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._state.steps import Step

# Tied logits give 1/2, 1/3 and so on, which are edges. However those round, they go below.
BELOW_TIES = 1 - 1e-12
TOP = -1  # each sample's likeliest class, and the first of equals


@dataclasses.dataclass(eq=False)
class BinSums(Record):
    """float64 (bins, 2 outcomes, 2), after any groups: the weighted forecasts, and 1 minus them.

    The two add up to the weight. Keeping both leaves no subtraction to cancel near 0 or near 1.
    """

    sums: Array = stored("sums")


class Forecasts(NamedTuple):
    chance: Array
    doubt: Array  # 1 minus that, with digits of its own
    outcome: Array


@primitive(
    numba="calibration_numba", cuda="calibration_cuda", gain=Gain(nanoseconds=10, compile_seconds=2)
)
def bin_adder(samples: Samples, faults: Faults, bins: BinSums, logits: bool, judged: int) -> Step:
    """Adds the kept samples, whose true values are class codes. Over two classes need TOP."""
    add = functools.partial(_add, faults, logits, judged)
    return adding_step(bins, functools.partial(reduce_chunks, add))


def reduce_chunks(add: Callable[[Samples, Sums], None], samples: Samples, sums: Sums) -> None:
    """Calls `add(chunk, sums)`. A chunk is no smaller than the table, which each adds to."""

    @np.errstate(all="ignore")  # samples that are not kept may hold anything
    def add_each(chunks: Sequence[Samples], own: Sums) -> None:
        for part in chunks:
            add(part, own)

    if samples.pred.shape[0]:
        elements = max(chunk_elements(samples.pred), size_of(sums["sums"]))
        add_in_runs(list(samples.chunks(split_rows=True, elements=elements)), sums, add_each)


def _add(faults: Faults, logits: bool, judged: int, part: Samples, sums: Sums) -> None:
    xp, table, scores = namespace(part.pred), sums["sums"], as_float64(part.pred)
    codes, keep = checked_codes(part.true, max(scores.shape[1], 2), part.kept(), faults)
    if logits:
        keep = faults.screen_logits(scores, keep)
    else:
        keep = faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
        keep = faults.screen(Fault.PRED_NOT_ALLOWED, xp.any(is_outside_unit(scores), axis=1), keep)
    keep = part.screen_weights(faults, keep)
    chance, doubt, outcome = forecasts(scores, codes, logits, judged)
    n_bins, nudge = table.shape[-3], BELOW_TIES if logits and judged == TOP else 1
    cells = bin_of(zero_unless(keep, chance * nudge), n_bins)
    if part.groups is not None:
        cells = cells + n_bins * xp.astype(part.groups, xp.int64, copy=False)
    weights = None if part.weights is None else part.kept_weights(keep)
    halves = (
        zero_unless(keep, each if weights is None else each * weights) for each in (chance, doubt)
    )
    totals = [scatter_add(2 * cells + outcome, each, size_of(table) // 2) for each in halves]
    add_table(sums, "sums", xp.stack(totals, axis=1))


def forecasts(scores: Array, codes: Array, logits: bool, judged: int) -> Forecasts:
    """Of float64 (N, C, S) scores."""
    xp = namespace(scores)
    if scores.shape[1] == 1:
        chance, doubt = chance_and_doubt(scores[:, 0, :], logits)
        if judged != TOP:
            return Forecasts(chance, doubt, codes)
        best = xp.astype(scores[:, 0, :] > (0 if logits else 0.5), codes.dtype)
        outcome = xp.astype(best == codes, xp.int64)
        return Forecasts(xp.maximum(chance, doubt), xp.minimum(chance, doubt), outcome)
    if judged != TOP:
        own = scores[:, judged, :] - scores[:, 1 - judged, :] if logits else scores[:, judged, :]
        return Forecasts(*chance_and_doubt(own, logits), xp.astype(codes == judged, xp.int64))
    best, top = xp.argmax(scores, axis=1), xp.max(scores, axis=1)
    outcome = xp.astype(best == codes, xp.int64)
    if not logits:
        return Forecasts(top, 1 - top, outcome)
    columns = xp.arange(scores.shape[1], dtype=best.dtype, device=device_of(scores))
    odds = zero_unless(columns[None, :, None] != best[:, None, :], xp.exp(scores - top[:, None, :]))
    against = xp.sum(odds, axis=1)
    return Forecasts(1 / (1 + against), against / (1 + against), outcome)


@np.errstate(over="ignore")
def chance_and_doubt(scores: Array, logits: bool) -> tuple[Array, Array]:
    exp = namespace(scores).exp
    return (1 / (1 + exp(-scores)), 1 / (1 + exp(scores))) if logits else (scores, 1 - scores)


def bin_of(chance: Array, n_bins: int) -> Array:
    """The edges are `np.linspace`'s, and each belongs to the bin below, as in scikit-learn."""
    xp = namespace(chance)
    edge = xp.floor(chance * n_bins + 0.5)
    is_below = ((chance <= edge * (1 / n_bins)) & (edge > 0)) | (edge == n_bins)
    return xp.astype(edge, xp.int64) - xp.astype(is_below, xp.int64)
