"""The bootstrap of rows or subjects.

Any statistic can be collected anew from the drawn rows. One that declares a sum over the rows, or
scores to rank, gets the same values from the same draws by a shortcut.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpumetrics._analysis.bootstrap import Bootstrap, Resampler, state_size
from gpumetrics._analysis.resampled_rankings import sorted_once
from gpumetrics._analysis.scoring import Model
from gpumetrics._analysis.subjects import Subjects, callers_rows
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    is_host_array,
    is_sparse,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.resampling.draws import draw_rows
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import chunk_elements
from gpumetrics._statistics.base import Holds, State
from gpumetrics._statistics.groups import grouped, take_rows, with_found_classes
from gpumetrics._statistics.many_groups import read_sparse_rows

_MAX_ROW_STATES = 1 << 24  # numbers, unless the data itself has more
_AS_MANY_CALLS = 16  # a bootstrap counts as this many calls, in the choice of kernels


def row_bootstrap(models: Sequence[Model]) -> Bootstrap:
    estimates = [model.estimate() for model in models]
    data, work = models[0].rows.true, _AS_MANY_CALLS * models[0].n_rows
    subjects = models[0].subjects or callers_rows(models[0].rows)
    resamplers = [_resampler(model, subjects, work) for model in models]

    def draw(seed: int, replicates: range) -> Array:
        return draw_rows.for_work(work)(data[: subjects.number, ...], seed, replicates)

    return Bootstrap(models, estimates, draw, resamplers, is_host_array(data))


def _resampler(model: Model, subjects: Subjects, work: int) -> Resampler:
    """Its draws say how often each subject is drawn."""
    if not is_sparse(model.batch.samples.true) and (summed := _summed(model, subjects)):
        return summed
    of_rows = _sparse_counts(model) or sorted_once(model, work) or _gathered(model)
    if subjects.number == model.n_rows:  # numbered in order, so each row is its own
        return of_rows
    take = namespace(subjects.of_rows).take
    return of_rows._replace(
        summarize=lambda times: of_rows.summarize(take(times, subjects.of_rows, axis=1))
    )


def _summed(model: Model, subjects: Subjects) -> Resampler | None:
    """For a state that is a sum over the rows: the draws times the subjects' own states."""
    axis, samples, n = model.statistic.resampling.sum_axis, model.batch.samples, subjects.number
    if axis is None or not model.statistic.takes_groups:
        return None
    size = state_size(model)
    is_large = size * n > max(_MAX_ROW_STATES, 2 * size_of(samples.pred))
    if is_large and not model.batch.query:  # queries have no other route
        return None
    batch = with_found_classes(model.batch, model.statistic, model.state)
    each_alone = grouped(batch, *subjects)
    statistic, whole = model.statistic, model.state.map(to_numpy)
    of_rows = statistic.resampling.as_addends(statistic.collect(each_alone, Faults()), model.state)
    matrix, unpack = as_matrix(of_rows.arrays(), axis)
    template = of_rows.map(lambda array: None)

    def summarize(times: Array) -> Any:
        sums = template.replace(**unpack(to_numpy(_product(times, matrix))))
        return statistic.finish(
            statistic.resampling.from_sums(sums, whole), batch.layout, batch.options
        )

    # Several replicates share each reading of the matrix, in no more memory than it takes.
    return Resampler(summarize, max(model.block(max(n, size)), min(size, 16)))


def _sparse_counts(model: Model) -> Resampler | None:
    """The draws times the rows' own tables, which are as sparse as the data."""
    statistic, batch = model.statistic, model.batch
    if not (statistic.holds is Holds.LABEL_PAIRS and is_sparse(batch.samples.true)):
        return None
    rows = read_sparse_rows(statistic, batch, Faults())
    return Resampler(
        lambda times: statistic.finish(
            rows.tables(times.astype(np.int64)), batch.layout, batch.options
        ),
        model.block(max(model.n_rows, rows.width)),
    )


def as_matrix(state: State, axis: int) -> tuple[Array, Callable[[HostArray], State]]:
    """A float64 row for each group, and the way back from such rows on the host."""
    xp = namespace(next(iter(state.values())))
    arrays = [xp.astype(xp.moveaxis(each, axis, 0), xp.float64) for each in state.values()]
    names, shapes = list(state), [array.shape[1:] for array in arrays]
    ends = np.cumsum([math.prod(shape) for shape in shapes])

    def unpack(rows: HostArray) -> State:
        parts = zip(names, shapes, np.split(rows, ends[:-1], axis=1), strict=True)
        return {name: np.moveaxis(part.reshape(-1, *shape), 0, axis) for name, shape, part in parts}

    return xp.concat([xp.reshape(each, (each.shape[0], -1)) for each in arrays], axis=1), unpack


def _product(times: Array, matrix: Array) -> Array:
    """In pieces, so that the float64 copy of the draws stays in the cache."""
    xp, (replicates, n) = namespace(times), times.shape
    step = max(1, chunk_elements(times) // replicates)
    pieces = (slice(start, min(start + step, n)) for start in range(0, n, step))
    return sum(xp.astype(times[:, piece], xp.float64) @ matrix[piece, :] for piece in pieces)


def _gathered(model: Model) -> Resampler:
    """For any statistic: copy the drawn rows. One that takes groups gets a resample as each."""
    statistic, n = model.statistic, model.n_rows
    if model.batch.query:  # the copies of a query's rows would merge into one query
        raise ValueError(f"{model.key} has no interval on flat rows. Give it a row per query.")
    batch = with_found_classes(model.batch, statistic, model.state)

    def summarize(times: Array) -> Any:
        xp, replicates = namespace(times), times.shape[0]
        drawn = _repeated_indices(xp.reshape(times, (-1,)))
        if replicates == 1:
            resample = take_rows(batch, drawn)
        else:
            resample = grouped(take_rows(batch, drawn % n), drawn // n, replicates)
        return statistic.finish(statistic.collect(resample, Faults()), batch.layout, batch.options)

    if not statistic.takes_groups:
        return Resampler(summarize, block=1)
    true, pred = batch.samples[:2]
    copied = n + true.nnz + pred.nnz if is_sparse(true) else size_of(pred)
    return Resampler(summarize, model.block(max(4 * copied, state_size(model))))


def _repeated_indices(times: Array) -> Array:
    """Each index as often as `times` says."""
    xp = namespace(times)
    ends = xp.cumulative_sum(xp.astype(times, xp.int64))
    size = int(ends[-1])
    return xp.cumulative_sum(scatter_add(ends, None, size + 1)[:size])
