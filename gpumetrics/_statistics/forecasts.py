"""Totals of the terms of forecasts, which read y_pred in the shape in which it was passed."""

import abc
import dataclasses
import math
from typing import Any, ClassVar

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, is_sparse, namespace, to_numpy
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.scales import ONLY_SCALE, SCALES
from gpumetrics._inputs.shapes import without_ones
from gpumetrics._runtime.threads import even_slices, map_parts
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import chunk_elements, zero_unless
from gpumetrics._statistics.base import Resampling, Statistic, Takes
from gpumetrics._statistics.ranking_totals import WeightedTotal


@dataclasses.dataclass(eq=False)
class ForecastTotals(Record):
    totals: Array = stored("totals")  # float64: the weighted sum of each term, then the weight


class _Forecasts(Statistic[WeightedTotal]):
    """Each true value has a forecast of several numbers, along the last axis of y_pred."""

    state_type = ForecastTotals
    takes = Takes(any_shape=True, whole_rows=True)
    resampling = Resampling(sum_axis=0)
    numbers: ClassVar[str]  # what lies along that axis

    @property
    def width(self) -> int | None:
        """The length of that axis, if it is fixed."""
        return None

    @abc.abstractmethod
    def terms(self, true: Array, pred: Array) -> Array:
        """(values, terms), of (values, 1) and (values, width), both float64."""

    def screen_forecasts(self, pred: Array, faults: Faults, keep: Array) -> Array:
        return faults.screen_finite(Fault.PRED_NOT_FINITE, pred.mT, keep)

    def check(self, batch: Batch) -> None:
        batch.true.require_numbers()
        batch.pred.require_numbers()

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return self._screened(batch, faults)[1]

    def collect(self, batch: Batch, faults: Faults) -> ForecastTotals:
        samples, (pred, keep) = batch.samples, self._screened(batch, faults)
        xp, width = namespace(pred), pred.shape[2]
        true, pred = xp.reshape(samples.true, (-1, 1)), xp.reshape(pred, (-1, width))

        @np.errstate(invalid="ignore")  # what is masked may be infinite
        def of_part(part: slice) -> Array:
            return self.terms(*(xp.astype(each[part, :], xp.float64) for each in (true, pred)))

        parts = even_slices(true.shape[0], chunk_elements(pred) // width) or [slice(0, 0)]
        terms = xp.concat(map_parts(pred, of_part, parts))
        return _sums(terms, keep, samples.weights, samples.groups, samples.n_groups)

    def _screened(self, batch: Batch, faults: Faults) -> tuple[Array, Array]:
        """The (N, S, width) forecasts, and the (N, S) entries that count."""
        pred = self._forecasts(batch)
        keep = self.screen_forecasts(pred, faults, batch.samples.kept())
        keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, batch.samples.true, keep)
        return pred, batch.samples.screen_weights(faults, keep)

    def _forecasts(self, batch: Batch) -> Array:
        samples = batch.samples
        pred, (n, entries) = _placed(samples.given[1], batch.pred.name, batch), samples.true.shape
        if batch.options.class_axis == 1 and pred.ndim > 2:
            pred = namespace(pred).moveaxis(pred, 1, -1)
        shape = tuple(pred.shape)
        wanted = batch.true_shape if samples.span == 1 else tuple(np.shape(samples.given[0]))
        if self.width == 1 and without_ones(shape) == without_ones(wanted):
            shape = (*wanted, 1)
        is_aligned = without_ones(shape[:-1]) == without_ones(wanted)
        if not (is_aligned and shape[-1] and self.width in (None, shape[-1])):
            raise ValueError(
                f"{batch.pred.name} has shape {shape}, but needs that of y_true, {wanted}, and "
                f"then a last axis for {self.numbers}."
            )
        return namespace(pred).reshape(pred, (n, entries, shape[-1]))

    def finish(self, state: ForecastTotals, layout: Layout, options: InputOptions) -> WeightedTotal:
        totals = to_numpy(state.totals)
        return WeightedTotal(totals[..., :-1], totals[..., -1:])


def _placed(given: Any, name: str, batch: Batch) -> Array:
    operand = as_operand(given, name)
    operand.require_numbers()
    values = operand.values
    return batch.samples.given[3].take(values.toarray() if is_sparse(values) else values)


def _sums(
    terms: Array, keep: Array, weights: Array, groups: Array, n_groups: int
) -> ForecastTotals:
    """Of (values, terms). The other arrays have an element for each value, or are None."""
    xp = namespace(terms)
    keep, weights, groups = (
        None if each is None else xp.reshape(each, (-1,)) for each in (keep, weights, groups)
    )
    weights = xp.ones_like(terms[:, 0]) if weights is None else xp.astype(weights, xp.float64)
    weights = zero_unless(keep, weights)
    columns = [zero_unless(keep, terms[:, at]) * weights for at in range(terms.shape[1])]
    sums = [
        xp.sum(each) if groups is None else scatter_add(groups, each, n_groups)
        for each in (*columns, weights)
    ]
    return ForecastTotals(xp.stack(sums, axis=-1))


def _pinball(errors: Array, levels: Array) -> Array:
    """For errors that are the forecast less the truth."""
    return errors * (namespace(errors).astype(errors > 0, errors.dtype) - levels)


@dataclasses.dataclass(frozen=True)
class EnsembleLosses(_Forecasts):
    name = "ensemble_losses"
    takes_groups = True
    numbers = "the members"

    def terms(self, true: Array, pred: Array) -> Array:
        """The CRPS is twice the mean pinball loss of the sorted members, so nothing cancels."""
        xp, members = namespace(pred), pred.shape[1]
        levels = (xp.arange(members, dtype=xp.float64, device=device_of(pred)) + 0.5) / members
        errors = xp.sort(pred - true, axis=1, stable=False)
        return xp.sum(_pinball(errors, levels), axis=1, keepdims=True) * (2 / members)


@dataclasses.dataclass(frozen=True)
class QuantileLosses(_Forecasts):
    name = "quantile_losses"
    takes_groups = True
    key_options = ("levels",)
    numbers = "the quantiles that alpha lists"

    levels: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.levels)

    def terms(self, true: Array, pred: Array) -> Array:
        errors = pred - true
        losses = [_pinball(errors[:, at], level) for at, level in enumerate(self.levels)]
        return namespace(pred).stack(losses, axis=1)


@dataclasses.dataclass(frozen=True)
class CoveredValues(_Forecasts):
    name = "covered_values"
    takes_groups = True
    resampling = Resampling(sum_axis=0, is_mean_of_scores=True)
    numbers = "the lower and the upper bound"
    width = 2

    def screen_forecasts(self, pred: Array, faults: Faults, keep: Array) -> Array:
        """An interval may be open at either end."""
        is_missing = pred != pred
        return faults.screen(Fault.PRED_NOT_FINITE, is_missing[..., 0] | is_missing[..., 1], keep)

    def terms(self, true: Array, pred: Array) -> Array:
        return namespace(pred).astype((pred[:, :1] <= true) & (true <= pred[:, 1:]), pred.dtype)


@dataclasses.dataclass(frozen=True)
class ScaledErrors(_Forecasts):
    """Per series: its scaled error, whether it has one, and whether it lacks one."""

    name = "scaled_errors"
    takes_groups = True
    key_options = ("of",)
    takes = Takes(any_shape=True, whole_rows=True, values=True)
    numbers = "nothing more"
    width = 1

    of: str  # a key of SCALES

    @property
    def value_names(self) -> tuple[str, ...]:
        return (SCALES[self.of],)

    def check(self, batch: Batch) -> None:
        super().check(batch)
        steps = batch.true_shape[1:]
        if batch.samples.span > 1 or not steps or len(without_ones(steps)) > 1:
            raise ValueError("y_true needs a row per series, and a column per step of the horizon.")
        if not batch.has_row_groups:
            raise ValueError("groups needs one label for each series. For some steps, pass a mask.")
        if batch.samples.weights is not None and not batch.has_row_weights:
            raise ValueError("sample_weight needs one weight for each series.")

    def terms(self, true: Array, pred: Array) -> Array:
        return namespace(pred).abs(pred - true)

    def _forecasts(self, batch: Batch) -> Array:
        pred, true = _placed(batch.samples.given[1], "y_pred", batch), batch.samples.true
        if without_ones(tuple(pred.shape)) != without_ones(tuple(true.shape)):
            raise ValueError(
                f"y_pred has shape {tuple(pred.shape)}, but y_true {batch.true_shape}."
            )
        return namespace(pred).reshape(pred, (*true.shape, 1))

    def _scales(self, batch: Batch) -> Array:
        n, values = batch.true_shape[0], batch.samples.given[2]
        scales = _placed(values.get(SCALES[self.of], values.get(ONLY_SCALE)), "scale", batch)
        if tuple(scales.shape) not in ((n,), (n, 1)):
            raise ValueError(f"scale has shape {tuple(scales.shape)}, but there are {n} series.")
        xp = namespace(scales)
        return xp.reshape(xp.astype(scales, xp.float64), (n, 1))

    def _screened(self, batch: Batch, faults: Faults) -> tuple[Array, Array]:
        (pred, keep), scales = super()._screened(batch, faults), self._scales(batch)
        faults.true_allowed = "usable, since the scale of its series is negative or not finite"
        is_bad = namespace(pred).broadcast_to(
            ~((scales >= 0) & (scales < math.inf)), pred.shape[:2]
        )
        return pred, faults.screen(Fault.TRUE_NOT_ALLOWED, is_bad, keep)

    @np.errstate(invalid="ignore")
    def collect(self, batch: Batch, faults: Faults) -> ForecastTotals:
        samples, (pred, keep), scales = (
            batch.samples,
            self._screened(batch, faults),
            self._scales(batch),
        )
        xp, varies = namespace(pred), scales > 0
        errors = self.terms(
            *(xp.astype(each, xp.float64) for each in (samples.true, pred[:, :, 0]))
        )
        errors = errors / xp.where(varies, scales, xp.ones_like(scales))
        means, has_steps = mean_size(errors, keep, self.of)
        flags = xp.astype(varies, xp.float64)
        terms = xp.concat([means[:, None] * flags, flags, 1 - flags], axis=1)
        weights = None if samples.weights is None else samples.weights[:, 0]
        groups = None if samples.groups is None else samples.groups[:, 0]
        return _sums(terms, has_steps, weights, groups, samples.n_groups)


def mean_size(errors: Array, keep: Array, of: str) -> tuple[Array, Array]:
    """Per row, the MAE or for "rmsse" the RMSE of the kept entries, and whether there are any."""
    xp, sizes = namespace(errors), zero_unless(keep, namespace(errors).abs(errors))
    ones = xp.ones(errors.shape[0], dtype=xp.float64, device=device_of(errors))
    steps = ones * errors.shape[1] if keep is None else xp.sum(xp.astype(keep, xp.float64), axis=1)
    if of == "mase":
        return xp.sum(sizes, axis=1) / xp.maximum(steps, ones), steps > 0
    units = xp.max(sizes, axis=1)  # so that no square overflows or vanishes
    sizes = sizes / xp.where(units > 0, units, ones)[:, None]
    return units * xp.sqrt(xp.sum(sizes * sizes, axis=1) / xp.maximum(steps, ones)), steps > 0
