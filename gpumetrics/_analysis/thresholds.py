"""Choosing the threshold that turns scores into decisions."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._analysis.scoring import checked_state
from gpumetrics._arrays.libraries import HostArray, to_numpy
from gpumetrics._arrays.placement import choose_place
from gpumetrics._errors import warn
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Batch, InputOptions, make_batch
from gpumetrics._inputs.labels import describe_classes, is_range
from gpumetrics._inputs.loose_batches import read_batch
from gpumetrics._kernels.ranking.keys import as_float64
from gpumetrics._metrics.classification.sweep import Sweep, can_sweep
from gpumetrics._metrics.ranking.curves import NAMES
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedAreas
from gpumetrics._statistics.score_totals import EPSILONS
from gpumetrics._streaming.plan import check_option_names, read_options
from gpumetrics._streaming.requests import MetricLike, Request, read_request

_SCORES = KeptScores(WantedAreas(None))  # which makes the greater label positive


@public
class Threshold(NamedTuple):
    """What `best_threshold` returns. Scores above `threshold` give the metric this `value`."""

    threshold: float
    value: float


@public
def best_threshold(
    metric: MetricLike,
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    **options: Any,
) -> Threshold:
    """The threshold at which a count metric is best, among all of them, from one sort.

    The best value flatters the model, so choose on one part of the data and report on another.

    Parameters
    ----------
    metric : str or callable
        A metric of predicted labels that gives one number: a name, a function, a partial of one,
        or one made by `from_counts`. It is a loss, whose lowest value is best, if it is lower for
        mostly right predictions than for mostly wrong ones, or else lowest for perfect ones.
    y_true : array-like of shape (n_samples,)
        Two labels, both of which occur.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the greater label, or with the second of `classes`.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything.
    **options
        Those of `Accumulator`, such as `predictions="logits"`, or the metric's own.

    Returns
    -------
    Threshold
        `.threshold` lies between two scores, and `y_score > threshold` gives `.value`. To pass it
        on as `threshold=`, give the same `predictions=` here: with "logits" it is a probability.
        Of equally good ones it is the highest, and those where the metric is undefined are left
        out. It lies beyond all the scores only if one answer for every sample is better than any
        split. A warning says if there is a better cut that no such threshold can make.

    See Also
    --------
    metric_at_thresholds : The values at all the thresholds.
    recall_at_precision : The best of one metric under a bound on another.

    Examples
    --------
    >>> from gpumetrics import best_threshold, from_counts
    >>> y_true, risk = [0, 1, 0, 0, 1, 1], [0.1, 0.3, 0.5, 0.6, 0.8, 0.9]
    >>> best_threshold("f1", y_true, risk)
    Threshold(threshold=0.7, value=0.8)
    >>> best_threshold(from_counts(lambda tp, fp, fn, tn: fp + 5 * fn), y_true, risk)
    Threshold(threshold=0.2, value=2.0)
    """
    if not (isinstance(metric, str) or callable(metric)):
        raise TypeError(f"metric must be one name or function, not {type(metric).__name__}.")
    if "threshold" in options:
        raise TypeError("best_threshold finds the threshold, and so takes none.")
    request = read_request(metric)
    own = {name: options.pop(name) for name in request.declaration.defaults.keys() & options.keys()}
    request = request._replace(options={**request.options, **own})
    counted = request.make(request.name)
    if not can_sweep(counted):
        raise ValueError(
            f"{request.name} is no metric of the counts of two classes, so a threshold has no "
            "say in it. Use one such as 'f1', or make one with from_counts."
        )
    check_option_names(options)
    reading = read_options(**options)._replace(streamed=False)
    arguments = read_batch((y_true, y_score, sample_weight, mask), reading, NAMES)
    with choose_place(arguments.arrays, cost=_SCORES.cost) as place:
        batch = make_batch(arguments, place, reading)
        sweep, scores = _sweep(batch, _positive_label(request))
    if (
        request.name == "classification_report"
        or (values := sweep.values(counted, AS_NAN)).ndim > 1
    ):
        raise ValueError(f"{request.name} gives several numbers. Choose an average, or one class.")
    losses = values.astype(np.float64) * (1 if _is_loss(counted, sweep, values) else -1)
    between = functools.partial(_between, batch.options, batch.pred.stored_as)
    edges = _with_ends(scores, batch.options)
    best = _lowest(losses)
    if np.isnan(between(edges[best + 1], edges[best])):
        losses[np.isnan(between(edges[1:], edges[:-1]))] = np.nan
        ideal, best = best, _lowest(losses)
        if values[best] != values[ideal]:
            warn(
                f"{request.name} would be {values[ideal]:.6g}, not {values[best]:.6g}, if scores "
                f"from {edges[ideal]:.6g} up were positive, but no threshold cuts there: a "
                "probability of 0 never passes, and very large logits or integers round alike."
            )
    return Threshold(float(between(edges[best + 1], edges[best])), float(values[best]))


def _positive_label(request: Request) -> Any:
    """The class that the metric scores, if it is about one."""
    options = {**request.declaration.defaults, **request.options}
    return options["pos_label"] if options.get("average") == "binary" else None


def _sweep(batch: Batch, pos_label: Any) -> tuple[Sweep, HostArray]:
    """Also the distinct scores, falling."""
    if batch.layout.form != "vector":
        raise ValueError(
            f"{batch.describe_shapes()}, but a threshold cuts one score per sample. Pass the "
            "column of one class or label."
        )
    _SCORES.check(batch)
    state = checked_state(_SCORES, batch)
    curve, classes = _SCORES.table(state, batch.layout, batch.options).curve(), state.classes
    sweep = Sweep.along(curve.steps, classes)
    if len(classes) != 2 or not sweep.cells[::2, 0].all():
        raise ValueError("A threshold parts two classes, and y_true must have samples of both.")
    if pos_label == classes.tolist()[0] and not (batch.options.classes or is_range(classes)):
        raise ValueError(
            f"pos_label is the lesser of {describe_classes(classes)}, so it is not evident which "
            "one y_score rises with. Pass classes=[the other, that one]."
        )
    return sweep, to_numpy(as_float64(curve.thresholds))


@np.errstate(invalid="ignore")
def _is_loss(metric: Metric, sweep: Sweep, values: HostArray) -> bool:
    """Perfect predictions are asked second, since a ratio to the errors has no value for them."""
    negatives, _, positives, _ = sweep.cells[:, 0]
    right, wrong = np.array([0.9, 0.1, 1]), np.array([0.1, 0.9, 0])
    cells = np.stack([negatives * right, negatives * wrong, positives * wrong, positives * right])
    good, bad, perfect = sweep._replace(cells=cells).values(metric, AS_NAN)
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    rounding = 1e-12 * np.nan_to_num(highest - lowest, posinf=0)
    if abs(good - bad) > rounding or not lowest < highest:
        return bool(good < bad)
    if perfect <= lowest or perfect >= highest:
        return bool(perfect <= lowest)
    raise ValueError(
        "The metric favours neither right nor wrong predictions, so it is not evident whether its "
        "lowest or its highest value is best. Choose among those of metric_at_thresholds."
    )


def _lowest(losses: HostArray) -> int:
    """The first and the last decide every sample alike, and lose a tie."""
    lowest = np.fmin.reduce(losses)
    if np.isnan(lowest):
        raise ValueError("The metric is undefined at every threshold.")
    found = np.flatnonzero(losses == lowest)
    return int(found[1] if found[0] == 0 and len(found) > 1 else found[0])


def _with_ends(scores: HostArray, options: InputOptions) -> HostArray:
    """Between the highest and the lowest threshold that there is."""
    is_unit = options.predictions != "logits" and scores[-1] >= 0 and scores[0] <= 1
    # Only scores above a threshold pass, so 1 itself is one for a score of 1.
    high, low = (math.nextafter(1, 2), 0) if is_unit else (math.inf, -math.inf)
    return np.concatenate([[high], scores, [low]])


@np.errstate(all="ignore")
def _between(options: InputOptions, dtype: str, low: Any, high: Any) -> HostArray:
    """Thresholds that pass `high` and not `low`; NaN where there is none."""
    if options.predictions == "logits":
        threshold = (1 / (1 + np.exp(-low)) + 1 / (1 + np.exp(-high))) / 2
        cut = np.log(threshold / (1 - threshold))  # as score_cut
    else:
        # A comparison in the scores' own dtype could round the middle of two neighbours up.
        share = np.where(high - low <= EPSILONS.get(dtype, 0) * (abs(low) + abs(high)), 0.25, 0.5)
        middle = (1 - share) * low + share * high
        threshold = cut = np.where(middle < high, middle, low)
    return np.where((low <= cut) & (cut < high), threshold, np.nan)
