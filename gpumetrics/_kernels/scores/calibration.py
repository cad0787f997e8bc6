"""Forecasts and their outcomes, summed in equal bins of the forecast.

A sample's forecast is the probability of one class, and its outcome is 1 if that is the true one.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.scores.probabilities import screen_row_sums, screen_single_scores
from gpumetrics._kernels.scores.reduction import (
    Need,
    RowRequest,
    odds_against_top,
    read_rows,
    row_chunks,
    sum_chunks,
)
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step

# Tied logits give 1/2, 1/3 and so on, which are edges. This puts them below, however they round.
_BELOW_TIES = 1 - 1e-12
TOP = -1  # each sample's likeliest class, and the first of equals
_CHUNK = 1 << 18  # samples; threads that take fewer spend their time waiting for the GIL


class Binning(NamedTuple):
    n_bins: int
    logits: bool
    # The class that is forecast: TOP, or one of two codes. A single score is that of code 1.
    judged: int

    @property
    def request(self) -> RowRequest:
        needs = Need.LABEL | Need.OWN
        if not self.logits:
            return RowRequest(needs | Need.SUM, probabilities=True)
        if self.judged != TOP:
            return RowRequest(needs, rules_out=True)
        # A rounded forecast can change bins, which moves the error by far more than the rounding.
        return RowRequest(needs | Need.SUM | Need.EXPONENTIALS, rules_out=True, in_float64=True)


@dataclasses.dataclass(eq=False)
class ForecastSums(Record):
    """float64 (bins, 2 outcomes, 2), after any groups: the weighted forecasts, and 1 minus them.

    The two add up to the weight. Keeping both leaves no subtraction to cancel near 0 or near 1.
    """

    sums: Array = stored("sums")


class Forecasts(NamedTuple):
    chance: Array
    complement: Array  # 1 minus that, computed without cancellation
    outcome: Array


def zero_sums(samples: Samples, n_bins: int) -> Array:
    xp, shape = namespace(samples.pred), _shape(samples, n_bins)
    return xp.zeros(shape, dtype=xp.float64, device=device_of(samples.pred))


def _shape(samples: Samples, n_bins: int) -> tuple[int, ...]:
    return (n_bins, 2, 2) if samples.groups is None else (samples.n_groups, n_bins, 2, 2)


@primitive(cuda="calibration_cuda")
def sum_forecasts(samples: Samples, binning: Binning, faults: Faults) -> ForecastSums:
    """Of the kept samples, whose true values are class codes."""
    if not samples.pred.shape[0]:
        return ForecastSums(zero_sums(samples, binning.n_bins))
    # Each chunk makes a table of its own, so it is no smaller than that.
    chunks = row_chunks(samples, max(_CHUNK, 4 * binning.n_bins * max(samples.n_groups, 1)))
    return sum_chunks(functools.partial(_sum_chunk, binning, faults), chunks)


@primitive(cuda="calibration_cuda")
def forecast_adder(samples: Samples, binning: Binning, faults: Faults, sums: ForecastSums) -> Step:
    """Adds `sum_forecasts` of each batch in place."""
    return sums.adder(lambda batch: sum_forecasts(batch, binning, faults))


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _sum_chunk(binning: Binning, faults: Faults, part: Samples) -> ForecastSums:
    read = _of_rows if part.pred.shape[1] > 1 else _of_single
    (chance, complement, outcome), keep = read(part, binning, faults)
    keep = part.screen_weights(faults, keep)
    weights = None if part.weights is None else part.kept_weights(keep)
    nudge = _BELOW_TIES if binning.logits and binning.judged == TOP else 1.0
    kept = zero_unless(keep, chance), zero_unless(keep, complement)
    shape = _shape(part, binning.n_bins)
    return ForecastSums(sum_in_bins(*kept, outcome, weights, part.groups, shape, nudge))


@np.errstate(all="ignore")  # a dropped sample may hold anything
def screen_forecasts(samples: Samples, binning: Binning, faults: Faults) -> Array:
    """The entries that `sum_forecasts` counts; None for all."""
    read = _of_rows if samples.pred.shape[1] > 1 else _of_single
    return samples.screen_weights(faults, read(samples, binning, faults)[1])


def _of_single(part: Samples, binning: Binning, faults: Faults) -> tuple[Forecasts, Array]:
    """With the samples that are kept."""
    xp, scores = namespace(part.true), as_float64(part.in_floats().pred[:, 0, :])
    codes, keep = checked_codes(part.true, 2, part.kept(), faults)
    keep = screen_single_scores(scores, faults, keep, probabilities=not binning.logits)
    chance, complement = with_complement(scores, binning.logits)
    if binning.judged != TOP:
        return Forecasts(chance, complement, codes), keep
    outcome = (scores > (0 if binning.logits else 0.5)) == (codes == 1)
    return Forecasts(xp.maximum(chance, complement), xp.minimum(chance, complement), outcome), keep


def _of_rows(part: Samples, binning: Binning, faults: Faults) -> tuple[Forecasts, Array]:
    """With the samples that are kept."""
    codes, keep, rows = read_rows(part, faults, binning.request)
    xp = namespace(codes)
    outcome = codes == (rows.label if binning.judged == TOP else binning.judged)
    if binning.logits and binning.judged == TOP:
        odds = odds_against_top(rows, codes)[1]
        return Forecasts(1 / (1 + odds), odds / (1 + odds), outcome), keep
    if binning.logits:
        scores = xp.where(outcome, rows.own - rows.other, rows.other - rows.own)
    else:
        scores = xp.where(outcome, rows.own, rows.other)
        keep = screen_row_sums(part.pred, rows.sum + rows.own, faults, keep)
    return Forecasts(*with_complement(scores, binning.logits), outcome), keep


@np.errstate(over="ignore")
def with_complement(scores: Array, logits: bool) -> tuple[Array, Array]:
    """The probabilities of single scores, and 1 minus them."""
    exp = namespace(scores).exp
    return (1 / (1 + exp(-scores)), 1 / (1 + exp(scores))) if logits else (scores, 1 - scores)


@primitive(
    numpy="calibration_numpy",
    numba="calibration_numba",
    gain=Gain(nanoseconds=4, compile_seconds=0.7),
)
def sum_in_bins(
    chance: Array,
    complement: Array,
    outcome: Array,
    weights: Array,
    groups: Array,
    shape: tuple[int, ...],
    nudge: float,
) -> Array:
    """`ForecastSums.sums`, from (N, S) arrays. A sample's bin is that of its chance times `nudge`.

    The edges are `np.linspace`'s, and each belongs to the bin below, as in scikit-learn.
    """
    xp, n_bins, nudged = namespace(chance), shape[-3], chance * nudge
    edge = xp.floor(nudged * n_bins + 0.5)
    is_below = ((nudged <= edge * (1 / n_bins)) & (edge > 0)) | (edge == n_bins)
    bins = xp.astype(edge, xp.int64) - xp.astype(is_below, xp.int64)
    if groups is not None:
        bins = bins + n_bins * xp.astype(groups, xp.int64, copy=False)
    cells, size = 2 * bins + xp.astype(outcome, xp.int64, copy=False), math.prod(shape[:-1])
    halves = (each if weights is None else each * weights for each in (chance, complement))
    return xp.reshape(xp.stack([scatter_add(cells, each, size) for each in halves], axis=1), shape)


@primitive(numpy="calibration_numpy")
def sum_between(rising: Array, edges: HostArray, amounts: Iterable[Array]) -> list[Array]:
    """Each of the amounts, summed by the bins of `rising`. An edge belongs to the bin below it."""
    bins = namespace(rising).searchsorted(copy_beside(edges, rising), rising)
    return [scatter_add(bins, each, len(edges) + 1) for each in amounts]
