"""The bootstrap: a metric's values on resamples of the rows, and what follows from them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, HostArray, size_of
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._metrics.undefined import AS_NAN, Undefined
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import parallel_map, single_threaded_blas
from gpumetrics._state.rows import Rows
from gpumetrics._statistics.base import Holds

FAR = 8.0  # standard deviations; no resample lies further out
_MAX_BLOCK = 1 << 12  # replicates; far below the height of a CUDA grid
_MAX_RESAMPLES = 5 * 10**8  # an interval of so many takes about 20 GB
_MAX_EMPTY_SUMS = 1 << 26  # of all the resamples


def check_resamples(count: int) -> None:
    if count > _MAX_RESAMPLES:
        raise InvalidArgumentError(
            f"n_resamples={count:,} is over the limit of {_MAX_RESAMPLES:,}. Pass fewer."
        )


def check_empty_sums(count: int, model: Model) -> None:
    """Each resample has room for every bin or class, even for those that no row fills."""
    statistic = model.statistic
    is_binned = statistic.holds is Holds.TOTALS and statistic.resampling.sum_axis is not None
    size = state_size(model) if is_binned else model.batch.options.num_classes or 0
    if size > 32 * size_of(model.batch.samples.pred) and size * count > _MAX_EMPTY_SUMS:
        raise InvalidArgumentError(
            f"{count:,} resamples of {size:,} sums, nearly all empty, are over the limit of "
            f"{_MAX_EMPTY_SUMS:,} in all. Pass fewer bins, classes or resamples."
        )


def state_size(model: Model) -> int:
    """The number of elements in the state's arrays of fixed size."""
    sizes = (size_of(each) for each in model.state.arrays().values() if not isinstance(each, Rows))
    return sum(sizes)


def without_spare_classes(model: Model) -> Model:
    """Declared classes that no row has would cost each resample time, and change no value."""
    options = model.batch.options
    are_many = (options.num_classes or 0) > size_of(model.batch.samples.pred)
    is_on_scale = model.request.options.get("weights") is not None  # kappa's span all the classes
    is_table = model.statistic.holds is Holds.LABEL_PAIRS
    if not (is_table and are_many) or options.predictions or is_on_scale:
        return model
    model.metric.result(model.summary, undefined=AS_NAN)  # raises for a label out of range
    batch = model.batch._replace(options=options._replace(num_classes=None))
    return dataclasses.replace(model, batch=batch)


class _AsInTheEstimate(Undefined):
    """In an average, a class or row with 0/0 has its conventional value, without a warning.

    With many small classes, nearly every resample has one.
    """

    def fill(self, values: Any, where: Any, fill: Any, *warning: Any, **how: Any) -> Any:
        return np.where(where, fill, values)


def _undefined_in_resamples(model: Model) -> Undefined:
    options = {**model.request.declaration.defaults, **model.request.options}
    is_average = options.get("average") in ("macro", "weighted", "samples")
    if is_average and "zero_division" in options and not model.metric.trials:
        return _AsInTheEstimate(is_nan=True)
    return AS_NAN


class Resampler(NamedTuple):
    """Turns draws into one model's summary. A block of several replicates has a leading axis."""

    summarize: Callable[[Array], Any]
    block: int  # how many replicates to take at a time, to bound the scratch memory


class Bootstrap(NamedTuple):
    """Models that share their draws."""

    models: Sequence[Model]
    estimates: Sequence[float]
    draw: Callable[[int, range], Array]  # from a seed, for these replicates
    resamplers: Sequence[Resampler]
    on_host: bool

    def replicates(self, count: int, seed: int, advance: Advance = lambda share: None) -> HostArray:
        """(models, count) values, NaN where undefined."""
        values = np.full((len(self.models), count), np.nan)

        def fill(block: range) -> None:
            drawn = self.draw(seed, block)
            for row, model, resampler in zip(values, self.models, self.resamplers, strict=True):
                row[block.start : block.stop] = _values(model, resampler.summarize(drawn))
            advance(len(block) / count)

        blocks = _even_blocks(count, min(_MAX_BLOCK, *(each.block for each in self.resamplers)))
        if self.on_host:
            with single_threaded_blas():
                parallel_map(fill, blocks)
        else:
            for block in blocks:
                fill(block)
        return values


def _values(model: Model, summary: Any) -> Any:
    try:
        return model.metric.result(summary, undefined=_undefined_in_resamples(model))
    except ValueError:  # the data as a whole was accepted, so these resamples all lack a class
        return math.nan


def _even_blocks(count: int, at_most: int) -> list[range]:
    """The blocks do not depend on the number of threads, and so neither does any result."""
    parts = -(-count // max(at_most, 1))
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def percentile_interval(values: HostArray, tails: tuple[float, float]) -> tuple[float, float]:
    """Order statistics with these shares beyond them; interpolation would fail beside infinity."""
    low, high = (math.floor(round((len(values) + 1) * tail, 9)) for tail in tails)
    ends = np.sort(values).take([low - 1, len(values) - high], mode="clip")
    return float(ends[0]), float(ends[1])


def tails_at_zero(differences: HostArray) -> tuple[float, float]:
    """The least lower, and upper, tail with which `percentile_interval` would leave zero out."""
    below, above = (
        (int(np.count_nonzero(side)) + 1) / (len(differences) + 1)
        for side in (differences <= 0, differences >= 0)
    )
    return below, above


def normal_below(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def normal_quantile(share: float) -> float:
    import statistics

    return (
        statistics.NormalDist().inv_cdf(share) if 0 < share < 1 else math.copysign(FAR, share - 0.5)
    )
