"""The weighted total of a term that the user computes."""

import dataclasses
import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.context import Converter, DeviceContext
from gpumetrics._arrays.libraries import (
    Array,
    Namespace,
    device_of,
    is_foreign,
    is_host_array,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.containers import as_objects
from gpumetrics._inputs.operands import as_array, as_operand
from gpumetrics._inputs.shapes import without_ones
from gpumetrics._kernels.regression.value_sums import ValueSums, value_adder, value_totals
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write
from gpumetrics._statistics.base import Bound, Resampling, Statistic, Takes
from gpumetrics._statistics.ranking_totals import WeightedTotal


@dataclasses.dataclass(frozen=True)
class OwnTotals(Statistic[WeightedTotal]):
    name = "own_totals"
    takes_groups = True
    state_type = ValueSums
    key_options = ("of",)
    takes = Takes(any_shape=True, whole_rows=True)
    resampling = Resampling(sum_axis=0)

    of: str  # stands for the term, which no checkpoint holds
    term: Any = dataclasses.field(default=None, compare=False)  # of y_true and y_pred

    def check(self, batch: Batch) -> None:
        """Any data passes: the term checks its own."""

    def collect(self, batch: Batch, faults: Faults) -> ValueSums:
        return value_totals(self._evaluator(batch, faults)(batch.samples), faults)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        samples = self._evaluator(batch, None)(batch.samples)
        return samples.screen_weights(faults, _screen_values(samples, faults))

    def bind(self, batch: Batch, faults: Faults, state: ValueSums | None) -> Bound:
        true, with_values = batch.samples.true, self._evaluator(batch, faults)
        xp = namespace(true)
        sums = state or ValueSums(xp.zeros(2, dtype=xp.float64, device=device_of(true)))
        adders: dict[int, Step] = {}  # by the number of values in a row

        def step(samples: Samples) -> list[Write]:
            samples = with_values(samples)
            if (width := samples.pred.shape[2]) not in adders:
                adders[width] = value_adder(samples, faults, sums)
            return adders[width](samples)

        vars(step)["only_launches"] = True  # as the adder that it wraps
        return Bound(sums, step)

    def _evaluator(self, batch: Batch, faults: Faults | None) -> Callable[[Samples], Samples]:
        """For samples like the batch's: the same, with the term's values as `pred`.

        NaN is a value like any other, unless bad samples are skipped. The host then reports it.
        """
        xp, row_shape = namespace(batch.samples.true), batch.true_shape[1:]
        class_axis, values_of = batch.class_axis, self._source(batch)
        faults = faults if batch.options.invalid and is_host_array(batch.samples.true) else None
        converters: dict[Any, Converter] = {}

        def with_values(samples: Samples) -> Samples:
            values, context = values_of(samples), samples.given[3]
            dtype, device = getattr(values, "dtype", None), str(getattr(values, "device", ""))
            if (key := (context, type(values), dtype, device)) not in converters:
                converters[key] = self._converter(values, context)
            values = self._arranged(xp, values, converters[key], samples, row_shape, class_axis)
            samples = samples._replace(pred=values)
            if faults:
                _screen_values(samples, faults)
            return samples

        return with_values

    def _source(self, batch: Batch) -> Callable[[Samples], Any]:
        detach_true, detach_pred = map(_detacher, batch.samples.given[:2])
        return lambda later: self.term(detach_true(later.given[0]), detach_pred(later.given[1]))

    def _wrong_shape(self, found: tuple[int, ...], wanted: str) -> str:
        return (
            f"The term {self.of} gave shape {found}, but must give one value per sample: {wanted}. "
            "For a torch loss, pass reduction='none'."
        )

    def _arranged(
        self,
        xp: Namespace,
        values: Any,
        take: Converter,
        samples: Samples,
        row_shape: tuple[int, ...],
        class_axis: int | None,
    ) -> Array:
        """(N, 1, 1) or (N, 1, S), beside the samples."""
        n, entries = samples.true.shape
        found = tuple(values.shape if hasattr(values, "shape") else np.shape(values))
        rows, size = n // samples.span, math.prod(found)
        if samples.span > 1:
            row_shape = tuple(np.shape(samples.given[0]))[1:]
        is_per_sample = size in (rows, n) or without_ones(found[1:]) == without_ones(row_shape)
        if found not in ((n,), (n * entries,)) and not (found[:1] == (rows,) and is_per_sample):
            either = f" or {(rows, *row_shape)}" if n * entries > rows else ""
            raise ValueError(self._wrong_shape(found, f"{(rows,)}{either}"))
        values = take(values)
        if size < n:
            values = xp.broadcast_to(xp.reshape(values, (rows, 1)), (rows, samples.span))
        elif size > n and samples.span > 1 and class_axis == 1:
            values = xp.permute_dims(xp.reshape(values, (rows, entries, samples.span)), (0, 2, 1))
        return xp.reshape(values, (n, 1, entries if size > n else 1))

    def _converter(self, example: Any, context: DeviceContext) -> Converter:
        def as_numbers(values: Any) -> Array:
            operand = as_operand(values, self.of)
            operand.require_numbers()
            return operand.values

        if is_foreign(example) and example.ndim and is_foreign(as_numbers(example)):
            return context.converter(example)
        return lambda values: context.take(as_numbers(values))

    def finish(self, state: ValueSums, layout: Layout, options: InputOptions) -> WeightedTotal:
        totals = to_numpy(state.totals)
        return WeightedTotal(totals[..., 0], totals[..., 1])


@dataclasses.dataclass(frozen=True)
class GivenTotals(OwnTotals):
    """Of the caller's `values[of]`, in the place of a term's."""

    name = "given_totals"
    takes_groups = True
    key_options = ("of",)
    takes = Takes(any_shape=True, whole_rows=True, values=True, bfloat16_bits=True)

    @property
    def value_names(self) -> tuple[str, ...]:
        return (self.of,)

    def _source(self, batch: Batch) -> Callable[[Samples], Any]:
        def values_of(samples: Samples) -> Any:
            values, rows = samples.given[2][self.of], samples.true.shape[0] // samples.span
            values = np.asarray(values) if isinstance(values, numbers.Real) else values
            values = _detacher(values)(values)
            if getattr(values, "ndim", 1):
                return values
            return namespace(values).broadcast_to(values, (rows,))

        return values_of

    def _wrong_shape(self, found: tuple[int, ...], wanted: str) -> str:
        return f"values[{self.of!r}] has shape {found}, but must be one number, or {wanted}."


def _screen_values(samples: Samples, faults: Faults) -> Array:
    values, xp = samples.pred, namespace(samples.pred)
    values = xp.broadcast_to(values[:, 0, :], samples.true.shape)
    return faults.screen_finite(Fault.PRED_NOT_FINITE, values, samples.kept())


def _detacher(given: Any) -> Callable[[Any], Any]:
    """From an argument as it was passed to what the term gets, which has no gradient."""
    return operator.methodcaller("detach") if hasattr(type(given), "detach") else _array_if_listed


def _array_if_listed(given: Any) -> Any:
    if not isinstance(given, list | tuple | range):
        return given
    try:
        return as_array(given, "The batch")
    except ValueError:  # what is masked may be missing
        return as_objects(given, "The batch")
