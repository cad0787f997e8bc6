"""Signs that an interval holds the true value less often than its level says.

benchmarks/coverage.py counts how often each scenario shows one, which is how the limits were set.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpumetrics._analysis.scoring import Model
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
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.labels import encode_labels, find_classes
from gpumetrics._kernels.counts.sparse import membership, true_labels
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import zero_unless
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.groups import grouped

_FEW = 10  # rows or subjects, in all or of one class
_FEW_EACH = 4  # of many small classes; with fewer, resamples show too little of the bias
_FEW_FOR_TAILS = 20  # rows
_MAX_UNDEFINED = 0.01  # as a share of the resamples
_MIN_PILE = 10  # resamples; fewer are no sign of anything
_HEAVY_KURTOSIS = 4.2  # normal errors have 3


class Units(NamedTuple):
    """How many rows or subjects the value rests on. Unequal ones count as fewer."""

    name: str
    number: float
    of_classes: HostArray  # the size of each class; empty unless a rare one counts in full

    @property
    def of_rarest_class(self) -> float:
        return float(self.of_classes.min(initial=self.number))


def count_units(model: Model, class_sizes: HostArray | None = None) -> Units:
    """`class_sizes` are the rows of each true class, if they have been counted already."""
    samples, sizes = model.rows, np.empty(0)
    if model.subjects or samples.weights is not None or samples.kept() is not None:
        number = (model.subjects or callers_rows(samples)).effective_number(samples)
    else:
        number = model.n_rows // samples.span
    if model.metric.trials and samples.weights is None and (trials := model.trials):
        sizes = np.array([sum(trials)])
    if rests_on_each_class(model):
        of_classes = _class_sizes(model) if class_sizes is None else class_sizes
        if np.count_nonzero(of_classes) <= 2 or _averages_classes(model):
            sizes = np.append(sizes, of_classes)
    return Units("subjects" if model.subjects else "rows", number, sizes[sizes > 0])


def of_data(models: Sequence[Model], units: Units) -> Iterator[str]:
    if round(units.number) < _FEW:
        weighed = " once their sizes are allowed for" if models[0].subjects else ""
        yield f"there are too few {units.name}, only {units.number:.0f}{weighed}"
    elif _rests_on_a_few(units.of_classes):
        subject = "it is a share of" if models[0].metric.trials else "the rarest class has"
        yield f"{subject} too few {units.name}, only {units.of_rarest_class:.0f}"
    elif _has_heavy_tails(models):
        yield (
            "the errors have heavy tails, and no resample holds larger ones than those seen "
            "(median_absolute_error is safe from that)"
        )


def of_undefined(values: HostArray) -> Iterator[str]:
    if (undefined := np.count_nonzero(np.isnan(values))) > _MAX_UNDEFINED * len(values):
        yield f"it is undefined on {undefined} of {len(values)} resamples"


def of_resamples(values: HostArray, tail: float) -> Iterator[str]:
    """`tail` is the share of the resamples that lies beyond each end of the interval."""
    yield from of_undefined(values)
    defined = values[~np.isnan(values)]
    if not np.isfinite(defined).all() or (lowest := defined.min()) == (highest := defined.max()):
        return
    pile = max(np.count_nonzero(defined == lowest), np.count_nonzero(defined == highest))
    if pile >= max(tail * len(defined), _MIN_PILE):
        yield "a few rows decide the value, so that the resamples pile up at one end"


def rests_on_each_class(model: Model) -> bool:
    """Whether a rare class can affect the value as much as a common one."""
    options, statistic = model.request.options, model.statistic
    if options.get("average") in ("micro", "weighted", "samples"):
        return False
    if model.metric.trials and "average" not in model.request.declaration.defaults:
        return False  # a share of all samples, such as accuracy
    return statistic.holds is Holds.SCORES or (
        statistic.holds is Holds.LABEL_PAIRS and options.get("labels") is None
    )


def _averages_classes(model: Model) -> bool:
    """Unlike kappa and MCC, in which each of many classes counts by its size."""
    request = model.request
    return "average" in request.declaration.defaults or request.name == "balanced_accuracy_score"


def _rests_on_a_few(sizes: HostArray) -> bool:
    """Whether small classes carry most of the variance, and are too few to average out.

    A class adds to the variance in inverse proportion to its size.
    """
    rare = sizes[sizes < _FEW]
    are_many = len(rare) > _FEW and np.median(rare) >= _FEW_EACH
    return bool(2 * np.sum(1 / rare) > np.sum(1 / sizes) and not are_many)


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
    if (n := losses.shape[0]) < _FEW_FOR_TAILS or not math.isfinite(largest := float(losses[-1])):
        return False
    losses, top = losses / largest, math.ceil(1.5 * math.sqrt(n))
    kurtosis = n * float(xp.sum(losses**2)) / float(xp.sum(losses)) ** 2
    excess = xp.log(losses[-top:] / losses[-top - 1])
    return kurtosis > _HEAVY_KURTOSIS and float(xp.sum(excess)) > top / 2


def _losses(model: Model) -> Array:
    """Per row, for a regression metric that adds them up; else None."""
    if (statistic := model.statistic.resampling.losses) is None:
        return None
    table = statistic.collect(grouped(model.batch, *callers_rows(model.batch.samples)), Faults())
    return namespace(table.table).sum(table.table[1, ...], axis=-1)
