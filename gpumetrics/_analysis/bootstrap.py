"""The bootstrap: a metric's values on resamples of the rows, and what follows from them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._kernels.core.threads import parallel_map, single_threaded_blas
from gpumetrics._metrics.undefined import AS_NAN

FAR = 8.0  # standard deviations; no resample lies further out
_MAX_BLOCK = 1 << 12  # replicates; far below the height of a CUDA grid
_MAX_RESAMPLES = 5 * 10**8  # an interval of so many takes about 20 GB


def check_resamples(count: int) -> None:
    if count > _MAX_RESAMPLES:
        raise InvalidArgumentError(
            f"n_resamples={count:,} is over the limit of {_MAX_RESAMPLES:,}. Pass fewer."
        )


class Resampler(NamedTuple):
    """One model's way from draws to a summary with a leading axis of replicates."""

    summarize: Callable[[Array], Any]
    block: int  # how many replicates to take at a time, to bound the scratch memory


class Bootstrap(NamedTuple):
    """Models that share their draws."""

    models: Sequence[Model]
    estimates: Sequence[float]
    draw: Callable[[int, range], Array]  # from a seed, for these replicates
    resamplers: Sequence[Resampler]
    on_host: bool
    class_sizes: HostArray | None = None  # the rows of each true class, if they were counted

    def replicates(self, count: int, seed: int) -> HostArray:
        """(models, count) values, NaN where undefined."""
        values = np.full((len(self.models), count), np.nan)

        def fill(block: range) -> None:
            drawn = self.draw(seed, block)
            for row, model, resampler in zip(values, self.models, self.resamplers, strict=True):
                row[block.start : block.stop] = _values(model, resampler.summarize(drawn))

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
        return model.metric.result(summary, undefined=AS_NAN)
    except ValueError:  # the data as a whole was accepted, so these resamples all lack a class
        return math.nan


def _even_blocks(count: int, at_most: int) -> list[range]:
    """They do not depend on the number of threads, and so neither does any result."""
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
