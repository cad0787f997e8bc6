"""Signs that an interval holds the true value less often than its level says.

benchmarks/coverage.py counts how often each scenario shows one, which is how the limits were set.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpumetrics._analysis.scoring import Model, grouped
from gpumetrics._analysis.subjects import callers_rows
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    is_sparse,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._inputs.labels import encode_labels, find_classes
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.samples import zero_unless
from gpumetrics._kernels.core.scatter import scatter_add
from gpumetrics._kernels.counts.sparse import membership, true_labels

# In all, or of one class. Subjects may be fewer, since their intervals are corrected for that.
_FEW = {"rows": 20, "subjects": 10}
_MAX_BIAS = 0.5  # in standard deviations of the resamples
_MAX_UNDEFINED = 0.01  # as a share of the resamples
_MIN_PILE = 10  # resamples; fewer are no sign of anything
_HEAVY_KURTOSIS = 4.2  # normal errors have 3
# Sizes of gaps, which noise of either sign widens: in the estimate, and again in each resample.
_GAPS = ("calibration_error", "ks_statistic")
_MAX_GAP_BIAS, _MIN_GAP = 0.25, 4  # in standard deviations of the resamples


def of_data(models: Sequence[Model], class_sizes: HostArray | None = None) -> Iterator[str]:
    """`class_sizes` are the rows of each true class, if they have been counted already."""
    model, samples = models[0], models[0].rows
    if model.subjects:
        unit, number = "subjects", model.subjects.effective_number(samples)
    else:
        unit, number = "rows", model.n_rows // samples.span
    if round(number) < _FEW[unit]:
        weighed = " once their sizes are allowed for" if model.subjects else ""
        yield f"there are too few {unit}, only {number:.0f}{weighed}"
    elif model.metric.trials:
        if (trials := model.trials) and samples.weights is None and sum(trials) < _FEW["rows"]:
            yield f"it is a share of too few samples, only {sum(trials):.0f}"
    elif _rests_on_each_class(model):
        sizes = _class_sizes(model) if class_sizes is None else class_sizes
        if np.count_nonzero(sizes) <= 2 or _averages_classes(model):
            yield from _rare_classes(sizes[sizes > 0], unit)
    elif _has_heavy_tails(models):
        yield (
            "the errors have heavy tails, and no resample holds larger ones than those seen "
            "(median_absolute_error is safe from that)"
        )


def of_resamples(
    models: Sequence[Model], values: HostArray, estimate: float, tail: float
) -> Iterator[str]:
    """`tail` is the share of the resamples that lies beyond each end of the interval."""
    defined = values[~np.isnan(values)]
    if len(defined) < (1 - _MAX_UNDEFINED) * len(values):
        yield f"it is undefined on {len(values) - len(defined)} of {len(values)} resamples"
    if not np.isfinite(defined).all() or (lowest := defined.min()) == (highest := defined.max()):
        return
    pile = max(np.count_nonzero(defined == lowest), np.count_nonzero(defined == highest))
    scaled = (defined - estimate) / (highest - lowest)
    if len(models) == 1 and models[0].request.name in _GAPS and _is_inflated(defined, estimate):
        yield (
            "noise alone raises this metric, and its resamples still more, so the true value may "
            "lie below the interval, or be 0"
        )
    elif pile >= max(tail * len(defined), _MIN_PILE):
        yield "a few rows decide the value, so that the resamples pile up at one end"
    # The second term is three standard errors of the mean of the resamples.
    elif abs(scaled.mean()) > scaled.std() * (_MAX_BIAS + 3 / math.sqrt(len(defined))):
        side = "below" if scaled.mean() < 0 else "above"
        yield f"the metric is biased on so few rows: most resamples lie {side} the estimate"


def _is_inflated(gaps: HostArray, estimate: float) -> bool:
    """Near 0 the resamples can show little bias, and yet none of them reaches 0."""
    spread = gaps.std()
    return bool(estimate < _MIN_GAP * spread or gaps.mean() - estimate > _MAX_GAP_BIAS * spread)


def _rests_on_each_class(model: Model) -> bool:
    """Whether a rare class can have as much say in the value as a common one."""
    options, statistic = model.request.options, model.statistic
    if options.get("average") in ("micro", "weighted", "samples"):
        return False
    return statistic.keeps_ranking or (
        statistic.reads_label_pairs and options.get("labels") is None
    )


def _averages_classes(model: Model) -> bool:
    """Unlike kappa and MCC, in which each of many classes counts by its size."""
    request = model.request
    return "average" in request.declaration.defaults or request.name == "balanced_accuracy_score"


def _rare_classes(sizes: HostArray, unit: str) -> Iterator[str]:
    """A class adds to the variance in inverse proportion to its size."""
    rare = sizes[sizes < _FEW[unit]]
    if 2 * np.sum(1 / rare) <= np.sum(1 / sizes):
        return
    if len(rare) == 1:
        yield f"the rarest class has too few {unit}, only {rare[0]:.0f}"
    else:
        yield f"{len(rare)} small classes have too few {unit}, under {_FEW[unit]} each"


def _class_sizes(model: Model) -> HostArray:
    """For each true class or label, the number of subjects, or else of rows, that have it."""
    batch, samples = model.batch, model.batch.samples
    of_rows, number = model.subjects or callers_rows(model.rows)
    if is_sparse(samples.true):
        of_subjects = membership(of_rows, number) @ true_labels(samples)
        return np.bincount(of_subjects.indices)
    xp, keep = namespace(samples.true), samples.kept()
    if batch.layout.form == "matrix":
        width = batch.layout.width
        codes = xp.arange(width, device=device_of(samples.true))
        keep = zero_unless(keep, samples.true == 1)
    else:
        classes = find_classes(batch.true, keep, Faults(), fractions=True)
        width, codes = len(classes), xp.astype(encode_labels(batch.true, classes), xp.int64)
    pairs = of_rows[:, None] * width + codes
    pairs = xp.reshape(pairs, (-1,)) if keep is None else pairs[keep]
    if number * width <= 4 * size_of(samples.true):
        occurs = xp.reshape(scatter_add(pairs, None, number * width) > 0, (number, width))
        return to_numpy(xp.sum(xp.astype(occurs, xp.int64), axis=0))
    if number < size_of(samples.true):  # a subject may have a class several times
        pairs = xp.unique_values(pairs)
    return to_numpy(scatter_add(pairs % width, None, width))


def _has_heavy_tails(models: Sequence[Model]) -> bool:
    """Whether the rows' losses seem to have no variance: Hill's index of their tail is below 2."""
    first, *second = map(_losses, models)
    if first is None:
        return False
    xp = namespace(first)
    losses = xp.abs(first - second[0] if second else first)
    losses = xp.sort(losses[losses > 0])
    if (n := losses.shape[0]) < _FEW["rows"] or not math.isfinite(largest := float(losses[-1])):
        return False
    losses, top = losses / largest, math.ceil(1.5 * math.sqrt(n))
    kurtosis = n * float(xp.sum(losses**2)) / float(xp.sum(losses)) ** 2
    excess = xp.log(losses[-top:] / losses[-top - 1])
    return kurtosis > _HEAVY_KURTOSIS and float(xp.sum(excess)) > top / 2


def _losses(model: Model) -> Array:
    """Per row, for a regression metric that adds them up; else None."""
    if (statistic := model.statistic.summed_losses) is None:
        return None
    table = statistic.collect(grouped(model.batch, *callers_rows(model.batch.samples)), Faults())
    return namespace(table.table).sum(table.table[1, ...], axis=-1)
