"""Reductions of regression errors. Each gives a float64 table, (fields, [groups,] S)."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, is_all_true, namespace
from gpumetrics._kernels.regression.bands import by_bands
from gpumetrics._kernels.regression.cells import Cells, Chunk
from gpumetrics._kernels.regression.moments import Moments, Partner, merge_moments, moment_fields
from gpumetrics._kernels.regression.terms import (
    ErrorTerm,
    Exact,
    evaluate,
    exact_difference,
    is_within_bounds,
    screen,
    sizes_of,
    subtract,
    textbook_deviance,
    widen,
)
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.threads import parallel_map, single_threaded_blas
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._state.steps import SharedStep, Step, Write, overwriting

T = TypeVar("T")

SQUARED = ErrorTerm("squared")
_BAND_ELEMENTS = 1 << 17  # two chunks
_TEXTBOOK_FROM = 1 << 12  # elements; on fewer, a try that fails costs more than one saves
_LEAST_LEFT = 1e-4  # of what cancels in a textbook sum, which so keeps 11 digits
_BUFFER_ELEMENTS = 1 << 9  # NumPy copies rows that are shorter than its buffers
_SMALL_BELOW = 1 << 15  # elements
_THREADED_FROM = 1 << 19  # of `_work`


def _work(samples: Samples, term: ErrorTerm, faults: Faults) -> int:
    """Logarithms and powers cost NumPy several passes."""
    return math.prod(samples.pred.shape) * (3 if term.is_bounded else 1)


@primitive(
    numba="sums_numba",
    cuda="sums_cuda",
    gain=Gain(nanoseconds=3, compile_seconds=1, elements=_work),
)
@np.errstate(all="ignore")
def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Array:
    """The weight, the weighted sum of the term and, if it `sums_sizes`, that of |true|.

    For "largest" the second is the maximum over the samples whose weight is not zero.
    """

    def table_of(band: Samples, outputs: slice) -> Array:
        if _is_plain(band, term) and is_all_true(np.isfinite(table := _plain_totals(band, term))):
            return table
        fields, merge = functools.partial(_totals, term), functools.partial(merge_totals, term)
        return _reduce(band, term, faults, fields, merge, drops_weightless=True)

    return by_bands(samples, term.fields, table_of, _BAND_ELEMENTS)


def _is_plain(samples: Samples, term: ErrorTerm) -> bool:
    """Whether host data needs one reduction, over all its entries, of a term without bounds."""
    return (
        samples.weights is samples.mask is samples.groups is samples.ignore_index is None
        and type(samples.true) is np.ndarray
        and len(samples.true) > 0
        and not (term.is_bounded or term.sums_sizes)
    )


def _plain_totals(samples: Samples, term: ErrorTerm) -> HostArray:
    """On such short passes, the bookkeeping of `_reduce` would take a third of the time."""
    true, pred, cells = samples.true, samples.pred[:, 0], Cells(samples)

    def total(true: HostArray, pred: HostArray) -> HostArray:
        values = evaluate(term, true, pred)
        if term.name == "largest":
            return values.max(axis=0)
        return cells.sum(values, values if term.is_squared else None)

    if true.size < _SMALL_BELOW:
        return np.array([cells.count(None), total(true, pred)])
    # With one temporary, a longer chunk fits in the cache, and threads meet less at the GIL.
    height = max(1, 2 * chunk_elements(true) // true.shape[1])
    runs = [slice(start, start + height) for start in range(0, len(true), height)]
    merge = np.maximum if term.name == "largest" else np.add
    totals = _merge_each(lambda rows: total(true[rows], pred[rows]), runs, merge, true.size)
    return np.array([cells.count(None), totals])


def _totals(term: ErrorTerm, chunk: Chunk) -> Sequence[Array]:
    if term.name == "deviance" and (total := _textbook_total(term.parameter, chunk)) is not None:
        return chunk.weight, total
    values = zero_unless(chunk.keep, evaluate(term, chunk.true, chunk.pred, chunk.errors))
    weights = chunk.weights
    if term.name == "largest":
        counted = values if weights is None else values * namespace(values).sign(weights) ** 2
        return chunk.weight, chunk.max(counted)
    total = chunk.sum(values, _weigh(values, weights) if term.is_squared else weights)
    if not term.sums_sizes:
        return chunk.weight, total
    return chunk.weight, total, chunk.sum(zero_unless(chunk.keep, sizes_of(chunk.true)), weights)


def _textbook_total(power: float, chunk: Chunk) -> HostArray | None:
    """The sum of the deviances by half the work, if it shows that few digits cancelled."""
    if not isinstance(chunk.true, np.ndarray) or chunk.true.size < _TEXTBOOK_FROM:
        return None
    if power > 2 and not chunk.pred.max() < math.inf:  # whose term would be finite
        return None
    factor, values, sizes = textbook_deviance(chunk.true, chunk.pred, power)
    weights = chunk.weights
    total = chunk.sum(zero_unless(chunk.keep, values), weights)
    size = chunk.sum(zero_unless(chunk.keep, sizes), None if weights is None else np.abs(weights))
    is_sound = np.isfinite(total) & (np.abs(total) >= _LEAST_LEFT * (1 + abs(power)) * size)
    return factor * total if is_sound.all() else None


@primitive(numba="sums_numba", cuda="sums_cuda")
def totals_adder(samples: Samples, term: ErrorTerm, faults: Faults, table: Array) -> Step:
    """Adds `term_totals` to a table that can be written to."""

    def add(samples: Samples) -> list[Write]:
        return [overwriting(table, merge_totals(term, table, term_totals(samples, term, faults)))]

    def added(chunk: Chunk) -> HostArray | None:
        both = table + np.array(_totals(term, chunk))
        return both if is_all_true(np.isfinite(both)) else None

    is_plain_sum = not term.is_bounded and term.name != "largest"
    return _HostSums([(table, added, add)]) if is_plain_sum and type(table) is np.ndarray else add


@dataclasses.dataclass
class _HostSums(SharedStep):
    """Several tables from one reading of a batch's errors and weights."""

    # Each table, its sum with a chunk unless that is unsound, and the step for that case.
    adders: list[tuple[HostArray, Callable[[Chunk], HostArray | None], Step]]

    @np.errstate(all="ignore")
    def __call__(self, samples: Samples) -> list[Write]:
        is_one_chunk = samples.pred.size <= 2 * chunk_elements(samples.pred)
        chunk = Chunk(samples, samples.kept(), is_shared=True) if is_one_chunk else None
        writes: list[Write] = []
        for table, added, careful in self.adders:
            both = added(chunk) if chunk else None
            writes += careful(samples) if both is None else [overwriting(table, both)]
        return writes

    def joined(self, other: Step) -> SharedStep | None:
        return _HostSums(self.adders + other.adders) if isinstance(other, _HostSums) else None


def _weigh(values: Array, weights: Array) -> Array:
    return values if weights is None else weights * values


def merge_totals(term: ErrorTerm, table: Array, other: Array) -> Array:
    if term.name != "largest":
        return table + other
    xp = namespace(table)
    return xp.stack([table[0, ...] + other[0, ...], xp.maximum(table[1, ...], other[1, ...])])


@primitive(cuda="sums_cuda")
@np.errstate(all="ignore")
def centred_moments(samples: Samples, partner: Partner, faults: Faults) -> Array:
    """The table of `Moments`.

    The host makes one pass, about a guessed centre, and more only if the sums show that the guess
    was poor.
    """
    if isinstance(samples.true, np.ndarray) and len(samples.true):
        table = moments_about(samples, guess_centres(samples, partner), partner, faults)
        if Moments.of(table).is_well_centred():
            return table
    return moments_about(samples, _find_centres(samples, partner, faults), partner, faults)


@primitive(numba="sums_numba", cuda="sums_cuda")
def moments_adder(samples: Samples, partner: Partner, faults: Faults, table: Array) -> Step:
    """Merges `centred_moments` into a table that can be written to."""

    @np.errstate(all="ignore")
    def add(samples: Samples) -> list[Write]:
        if isinstance(table, np.ndarray):  # sums about one centre simply add up
            centres = Moments.of(table).centre
            both = table + moments_about(samples, centres, partner, faults)
            (moments := Moments.of(both)).centre[...] = centres
            if moments.is_well_centred():
                return [overwriting(table, both)]
        own = centred_moments(samples, partner, faults)
        return [overwriting(table, merge_moments(table, own))]

    if type(table) is not np.ndarray:
        return add
    centres, unmoved = Moments.of(table).centre, np.zeros(table.shape[1:])

    def added(chunk: Chunk) -> HostArray | None:
        count, weight, *sums = _moments(centres, partner, chunk)
        both = table + np.array([count, weight, unmoved, unmoved, *sums])
        return both if Moments.of(both).is_well_centred() else None

    return _HostSums([(table, added, add)])


def guess_centres(samples: Samples, partner: Partner) -> Array:
    """The median of the first rows: one outlier does not move it, and a constant is itself."""
    true = samples.true[:3]
    groups = () if samples.groups is None else (samples.n_groups,)
    centres = np.zeros((2, *groups, true.shape[1]))
    if partner != "error":
        pred = samples.pred[:3, 0]
        centres[1] = _median_of_three(pred if partner == "prediction" else subtract(true, pred))
    centres[0] = _median_of_three(true)
    if samples.mask is not None or samples.ignore_index is not None:
        centres[~np.isfinite(centres)] = 0
    return centres


def _median_of_three(rows: HostArray) -> HostArray:
    """Or of fewer, and passing over NaN. A sort would cost a call per output."""
    first, middle, last = rows[0], rows[len(rows) // 2], rows[-1]
    return np.fmax(np.fmin(first, middle), np.fmin(np.fmax(first, middle), last))


def _find_centres(samples: Samples, partner: Partner, faults: Faults) -> Array:
    """The means under absolute weights. The second pass removes the first one's rounding."""
    xp = namespace(samples.true)
    if (weights := samples.weights) is not None:
        sizes = xp.abs(xp.astype(weights[:, :1], xp.float64))
        samples = samples._replace(weights=xp.broadcast_to(sizes, weights.shape))
    shape = (2, *Cells(samples).shape)
    centres = xp.zeros(shape, dtype=xp.float64, device=device_of(samples.true))
    for _ in range(2):
        moments = Moments.of(moments_about(samples, centres, partner, faults))
        step = moments.first / moments.weight
        centres = centres + zero_unless(xp.isfinite(step), step)
    return centres


@primitive(numba="sums_numba", cuda="sums_cuda")
def moments_about(samples: Samples, centres: Array, partner: Partner, faults: Faults) -> Array:
    """The table of `Moments` about the given centres, (2, [groups,] S)."""

    def table_of(band: Samples, outputs: slice) -> Array:
        fields = functools.partial(_moments, own := centres[..., outputs], partner)
        return with_centres(_reduce(band, SQUARED, faults, fields, operator.add), own)

    return by_bands(samples, moment_fields(partner), table_of, _BAND_ELEMENTS)


def _moments(centres: Array, partner: Partner, chunk: Chunk) -> Sequence[Array]:
    keep, weights, true_centres = chunk.keep, chunk.weights, centres[0, ...]
    deviations = zero_unless(keep, subtract(chunk.true, chunk.look_up(true_centres)))
    weighted = _weigh(deviations, weights)
    first, second = chunk.sum(weighted), chunk.sum(weighted, deviations)
    if partner == "centred error":
        # With both sides centred before they are subtracted, a large bias rounds nothing away.
        pred_centres = exact_difference(true_centres, centres[1, ...])
        deviations -= widen(chunk.pred).minus(Exact(*map(chunk.look_up, pred_centres)))
        others = deviations
    elif partner == "prediction":
        others = subtract(chunk.pred, chunk.look_up(centres[1, ...]))
    else:
        others = chunk.errors()
    others = zero_unless(keep, others)
    cross = [chunk.sum(weighted, others)] if partner == "prediction" else []
    weighted = _weigh(others, weights)
    bias = chunk.zeros() if partner == "error" else chunk.sum(weighted)
    return chunk.n_samples(), chunk.weight, first, bias, second, chunk.sum(weighted, others), *cross


def with_centres(sums: Array, centres: Array) -> Array:
    """The table of `Moments` from its fields that are sums."""
    return namespace(sums).concat([sums[:2, ...], centres, sums[2:, ...]])


def _reduce(
    samples: Samples,
    term: ErrorTerm,
    faults: Faults,
    fields: Callable[[Chunk], Sequence[Array]],
    merge: Callable[[Array, Array], Array],
    *,
    drops_weightless: bool = False,
) -> Array:
    """Merge the `fields` of each chunk."""
    xp = namespace(samples.true)

    def table_of(chunk: Samples) -> Array:
        # NaN and infinity show in the sums, so the host looks for them only when it has seen one.
        if xp is np and is_within_bounds(chunk, term):
            table = np.array(fields(Chunk(chunk, chunk.kept())))
            if is_all_true(np.isfinite(table)):
                return table
        keep = screen(chunk, term, faults)
        if drops_weightless and chunk.weights is not None:  # a term may overflow: 0 × inf is NaN
            keep = chunk.kept_weights(keep) != 0
        return xp.stack(list(fields(Chunk(chunk, keep))))

    if math.prod(samples.pred.shape) < _SMALL_BELOW:
        return table_of(samples)
    return _merge_each(
        table_of, list(samples.chunks()), merge, _work(samples, term, faults) * (xp is np)
    )


def _merge_each(
    table_of: Callable[[T], Array],
    chunks: Sequence[T],
    merge: Callable[[Array, Array], Array],
    work_on_host: int,
) -> Array:
    def merged(chunks: Sequence[T]) -> Array:
        with np.errstate(all="ignore"):
            np.setbufsize(_BUFFER_ELEMENTS)  # until the block ends
            return functools.reduce(merge, map(table_of, chunks))

    if work_on_host < _THREADED_FROM:
        return merged(chunks)
    step = math.isqrt(len(chunks))  # few tables wait to be merged, however long the data
    runs = [chunks[start : start + step] for start in range(0, len(chunks), step)]
    with single_threaded_blas():
        return functools.reduce(merge, parallel_map(merged, runs))
