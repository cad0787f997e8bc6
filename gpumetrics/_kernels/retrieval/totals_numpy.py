"""Queries on threads, each first cut down to the entries that can matter."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._kernels.retrieval.terms import Cutoffs, row_terms
from gpumetrics._kernels.retrieval.totals import add_terms, zero_totals
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_PER_THREAD = 1 << 16  # elements, at least
_PART_ELEMENTS, _PART_QUERIES = 1 << 23, 1 << 11  # at most
_SCANNED_ELEMENTS = 1 << 18  # at a time, so that the second pass finds them in the cache
_RANKED_ELEMENTS = 1 << 17
_SHORTLIST_FROM = 16  # entries in a row, per place within the cutoff
_MAXIMA = 512  # per row; with fewer, each of NumPy's inner loops is too short


def matrix_totals(samples: Samples, cutoffs: Cutoffs, faults: Faults) -> HostArray:
    def terms_of(part: Samples) -> HostArray:
        listed, unlisted = _shortlist(part, cutoffs[-1])
        height = max(1, _RANKED_ELEMENTS // listed.true.shape[1])
        runs = (slice(start, start + height) for start in range(0, len(unlisted), height))
        return np.concat(
            [row_terms(listed.part(run), cutoffs, faults, unlisted[run]) for run in runs]
        )

    # Ranking a few shortlists holds the GIL, so then only their scan runs on threads.
    ranked_width = min(samples.true.shape[1], _SHORTLIST_FROM * cutoffs[-1])
    return sum_on_threads(samples, cutoffs, terms_of, _PART_ELEMENTS, ranked_width)


def sum_on_threads(
    samples: Samples,
    cutoffs: Cutoffs,
    terms_of: Callable[[Samples], HostArray],
    elements: int,
    work_per_query: int,
) -> HostArray:
    """`matrix_totals`, from the `row_terms` of parts with up to so many elements."""
    rows, width = samples.true.shape
    height = max(1, min(_PART_QUERIES, elements // width))

    def totals_of(run: slice) -> HostArray:
        totals: HostArray = zero_totals(samples, cutoffs)
        for start in range(run.start, run.stop, height):
            part = samples.part(slice(start, min(start + height, run.stop)))
            groups = None if part.groups is None else part.groups[:, 0]
            totals = add_terms(totals, terms_of(part), groups)
        return totals

    runs = split(rows, at_least=max(1, _PER_THREAD // work_per_query))
    return functools.reduce(operator.iadd, parallel_map(totals_of, runs))


def _shortlist(samples: Samples, depth: int) -> tuple[Samples, HostArray]:
    """Padded rows of each query's `_candidates`, and how many kept entries they leave out."""
    rows, width = samples.true.shape
    whole = samples, np.zeros((rows, 1))
    if width < _SHORTLIST_FROM * depth:
        return whole
    height, kept = max(1, _SCANNED_ELEMENTS // width), np.full(rows, width)

    def scan(start: int) -> HostArray:
        block = samples.part(run := slice(start, start + height))
        if (keep := block.kept()) is not None:
            kept[run] = np.count_nonzero(keep, axis=1)
        return np.flatnonzero(_candidates(block, keep, depth)) + start * width

    found = parallel_map(scan, range(0, rows, height))
    if 2 * sum(map(len, found)) > rows * width:  # mostly relevant, or mostly tied
        return whole
    places = np.concat(found)
    counts = np.diff(np.searchsorted(places, np.arange(rows + 1) * width))[:, None]
    mask = np.arange(max(counts.max(), 1)) < counts
    columns = np.zeros(mask.shape, np.intp)
    columns[mask] = places % width
    true, pred = (np.take_along_axis(a, columns, 1) for a in (samples.true, samples.pred[:, 0]))
    return Samples(true, pred[:, None], mask=mask), kept[:, None] - counts


@np.errstate(invalid="ignore")
def _candidates(block: Samples, keep: HostArray | None, depth: int) -> HostArray:
    """The kept entries that have a gain, may reach the first `depth` places, or are invalid.

    Of the maxima of disjoint sets of scores, the depth-th largest is a floor for those places.
    """
    scores, (rows, width) = comparable(block.pred[:, 0]), block.true.shape
    lowest = (np.finfo if scores.dtype.kind == "f" else np.iinfo)(scores.dtype).min
    if keep is not None:
        scores = np.where(keep, scores, lowest)
    sets = max(4 * depth, min(_MAXIMA, width // 8))
    maxima = scores[:, : width - width % sets].reshape(rows, -1, sets).max(axis=1)
    maxima.partition(sets - depth)
    floor = np.maximum(maxima[:, sets - depth, None], lowest)  # minus infinity takes no place
    is_below = scores < floor  # false for NaN
    has_gain = block.true if block.true.dtype == bool else block.true != 0
    wanted: HostArray = np.less_equal(is_below, has_gain, out=is_below)  # not below, or has gain
    return wanted if keep is None else np.logical_and(wanted, keep, out=wanted)
