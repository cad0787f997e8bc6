"""Choosing the threshold that turns scores into decisions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._analysis.cuts import Cutter
from gpumetrics._analysis.scoring import checked_state
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import (
    HostArray,
    is_cupy,
    is_floating,
    is_foreign,
    is_immutable,
    to_numpy,
)
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Arguments, Batch, InputOptions
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.labels import describe_classes, is_numeric, is_range
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.options import check_flag, check_number, invalid_option
from gpumetrics._inputs.shapes import VECTOR
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._metrics.classification.sweep import Sweep, can_sweep
from gpumetrics._metrics.ranking.curves import NAMES
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.classes import labels_in, require_positive_class, with_positive_class
from gpumetrics._statistics.groups import with_samples
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedAreas
from gpumetrics._statistics.screening import checked_screen
from gpumetrics._streaming.options import OPTION_NAMES, check_option_names, read_options
from gpumetrics._streaming.requests import MetricLike, Request, read_request
from gpumetrics._tables import html_table

_SCORES = KeptScores(WantedAreas(None))  # which makes the greater label positive


@public
class Threshold(NamedTuple):
    """What `best_threshold` returns. Scores above `threshold` give the metric this `value`.

    For multilabel data, both are NumPy arrays with an entry for each label.
    """

    threshold: Any
    value: Any

    def _repr_html_(self) -> str:
        return html_table(self._fields, np.column_stack(self).tolist(), names=0)


@public
def best_threshold(
    metric: MetricLike,
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    at_least: Mapping[Any, float] | None = None,
    at_most: Mapping[Any, float] | None = None,
    greater_is_better: bool | None = None,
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
        or one made by `from_counts`.
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Two labels, both of which occur. Of multilabel data, each label gets its own threshold.
    y_score : array-like of the same shape
        Scores that rise with `pos_label`, with the second of `classes`, or else with the greater
        of two numbers. Labels that are not numbers need one of those options.
    at_least, at_most : dict, optional
        Bounds on other such metrics, as in `at_least={"precision": 0.9}` or
        `at_most={"alert_rate": 0.01}`. If no threshold meets them all, the call is refused.
    greater_is_better : bool, optional
        By default as the metric declares. For a formula that declares nothing, the way that
        correcting an error moves it; the call is refused if that is both ways.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything.
    **options
        Those of `Accumulator`, such as `pos_label` or `predictions`, or the metric's own.

    Returns
    -------
    Threshold
        `.threshold` lies between two scores, and `y_score > threshold` gives `.value`. To pass it
        on as `threshold=`, give the same `predictions=` here: with "logits" it is a probability.
        Of equally good ones it is the highest, and those where the metric is undefined are left
        out. It lies beyond all the scores only if one answer for every sample is better than any
        split. If no threshold can make the best cut, the call is refused.

    See Also
    --------
    metric_at_thresholds : The values at all the thresholds.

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
    if greater_is_better is not None:
        check_flag("greater_is_better", greater_is_better)
    request = read_request(metric)
    own = (request.declaration.defaults.keys() - set(OPTION_NAMES)) & options.keys()
    request = request._replace(
        options={**request.options, **{key: options.pop(key) for key in own}}
    )
    check_option_names(options, best_threshold)
    reading = read_options(**options)._replace(streamed=False)
    goal = _Goal.of(request.under(reading), greater_is_better)
    bounds = [
        _Bound(_Goal.of(read_request(other).under(reading), side > 0), side, limit)
        for name, side, given in (("at_least", 1, at_least), ("at_most", -1, at_most))
        for other, limit in _read_bounds(name, given).items()
    ]
    arguments = read_batch((y_true, y_score, sample_weight, mask), reading, NAMES)
    reading = _with_classes(reading, goal.request, arguments)
    with choose_device(arguments.arrays, cost=_SCORES.cost) as context:
        batch, flushes = make_batch(arguments, context, reading), _flushes_subnormals(y_score)
        _check_layout(batch)
        batch = checked_screen(batch, [_SCORES])
        if batch.layout.form == "vector":
            return _best(batch, goal, bounds, flushes)
        found = []
        for label in range(batch.layout.width):
            one = with_samples(batch, batch.samples.part(slice(None), slice(label, label + 1)))
            try:
                each = [bound._replace(of=bound.of.of_one_label()) for bound in bounds]
                found.append(_best(one._replace(layout=VECTOR), goal.of_one_label(), each, flushes))
            except ValueError as error:
                raise ValueError(f"For label {label}: {error}") from None
        return Threshold(*map(np.array, zip(*found, strict=True)))


class _Goal(NamedTuple):
    request: Request
    metric: Metric
    greater_is_better: bool | None

    @classmethod
    def of(cls, request: Request, greater_is_better: bool | None) -> "_Goal":
        if not can_sweep(metric := request.make(request.name)):
            raise ValueError(
                f"{request.name} is no metric of the counts of two classes, so a threshold has no "
                "say in it. Use one such as 'f1', or make one with from_counts."
            )
        declared = request.declaration.greater_is_better
        return cls(request, metric, declared if greater_is_better is None else greater_is_better)

    def of_one_label(self) -> "_Goal":
        """A mean over the labels is best where each label's own value is."""
        options = self.request.options
        if options.get("average") in ("micro", "samples"):
            raise ValueError(
                f"average={options['average']!r} ties the labels together, so none has a best "
                "threshold of its own. Use 'macro', or task='binary' for one threshold for all."
            )
        options = {**options, "average": "binary"} if "average" in options else options
        return self.of(self.request._replace(options=options), self.greater_is_better)

    def values(self, sweep: Sweep) -> HostArray:
        name = self.request.name
        if (
            name == "classification_report"
            or (values := sweep.values(self.metric, AS_NAN)).ndim > 1
        ):
            raise ValueError(f"{name} gives several numbers. Choose an average, or one class.")
        if np.isnan(values).all():
            raise ValueError(f"{name} is undefined at every threshold.")
        return values.astype(np.float64, copy=False)


class _Bound(NamedTuple):
    of: _Goal
    side: int  # 1 for a lower bound, and -1 for an upper one
    limit: float


def _read_bounds(name: str, bounds: Mapping[Any, float] | None) -> Mapping[Any, float]:
    if not isinstance(bounds, Mapping | None):
        raise invalid_option(
            name, bounds, "a dict from metric to bound, such as {'precision': 0.9}"
        )
    for limit in (bounds or {}).values():
        check_number(name, limit, -math.inf, math.inf)
    return bounds or {}


def _allowed(sweep: Sweep, bounds: Sequence[_Bound], defined: HostArray) -> HostArray:
    """The thresholds at which the metric is defined, and every bound is met."""
    allowed, met = defined, ""
    for goal, side, limit in bounds:
        values, wanted = (
            goal.values(sweep),
            f"{goal.request.name} {'>=' if side > 0 else '<='} {limit}",
        )
        # Nine weights of 0.1 in ten must meet a bound of 0.9, however their sums round.
        meets = side * (values - limit) >= -1e-12 * abs(limit)
        if not (allowed & meets).any():
            nearest = side * np.nanmax(side * values[allowed], initial=-np.inf)
            raise ValueError(f"No threshold has {wanted}{met}. The nearest is {nearest:.6g}.")
        allowed, met = allowed & meets, f"{met} and {wanted}"
    return allowed


def _best(batch: Batch, goal: _Goal, bounds: Sequence[_Bound], flushes: bool) -> Threshold:
    sweep, scores = _sweep(batch, _scored_label(goal.request))
    values, greater_is_better = goal.values(sweep), goal.greater_is_better
    if greater_is_better is None:
        weighted = batch.samples.weights is not None
        greater_is_better = _shown_direction(goal.metric, sweep, values, weighted)
    allowed = _allowed(sweep, bounds, ~np.isnan(values))
    best = float(values[allowed].max() if greater_is_better else values[allowed].min())
    # The first and the last decide every sample alike, and lose a tie.
    found = np.flatnonzero(allowed & (values == best))
    found = found[np.argsort((found == 0) | (found == len(scores)), kind="stable")]
    cutter = Cutter(scores, batch.options, batch.pred.stored_as, flushes)
    for passed in map(int, found):
        if (threshold := cutter.threshold(passed)) is not None:
            return Threshold(threshold, best)
    raise ValueError(f"{goal.request.name} is best, at {best:.6g}, {cutter.obstacle(found[0])}")


def _check_layout(batch: Batch) -> None:
    if batch.layout.form == "classes":
        raise ValueError(
            f"{batch.describe_shapes()}, but a threshold cuts one score per sample. Pass the "
            "column of one class or label."
        )
    require_positive_class(batch)
    _SCORES.check(batch)


def _scored_label(request: Request) -> Any:
    """The class that the metric scores, if it is about one."""
    options = {**request.declaration.defaults, **request.options}
    return options["pos_label"] if options.get("average") == "binary" else None


def _with_classes(options: InputOptions, request: Request, arguments: Arguments) -> InputOptions:
    """Labels that are not numbers have no order, so a partial's own pos_label settles them too."""
    labels = arguments.true.vocabulary
    if options.positive is None and labels is not None and not is_numeric(labels):
        options = options._replace(pos_label=request.options.get("pos_label"))
    if options.pos_label is None or options.classes:
        return options
    labels = labels_in(arguments.true, options.ignore_index, arguments.mask)
    return with_positive_class(options, labels)


def _sweep(batch: Batch, scored_label: Any) -> tuple[Sweep, HostArray]:
    """Also the distinct scores, falling."""
    state = checked_state(_SCORES, batch)
    curve, classes = _SCORES.table(state, batch.layout, batch.options).curve(), state.classes
    sweep = Sweep.along(curve.steps, classes)
    if len(classes) != 2 or not sweep.cells[::2, 0].all():
        raise ValueError("A threshold parts two classes, and y_true must have samples of both.")
    if scored_label == classes.tolist()[0] and not (batch.options.classes or is_range(classes)):
        raise ValueError(
            f"The metric scores the lesser of {describe_classes(classes)}, so it is not evident "
            "which one y_score rises with. Pass that one to best_threshold as pos_label=."
        )
    scores = curve.thresholds
    return sweep, to_numpy(as_float64(scores) if is_floating(scores) else scores)


def _shown_direction(metric: Metric, sweep: Sweep, values: HostArray, weighted: bool) -> bool:
    """Whether greater is better, if correcting an error only ever moves the metric one way."""
    more_fp, more_tp = steps = np.abs(np.diff(sweep.cells[1::2]))
    one_sample = np.median(steps[steps != 0]) if weighted else 1
    changes = [
        (values, corrected.values(metric, AS_NAN)) for corrected in sweep.corrected(one_sample)
    ]
    # Neighbouring tables that differ in one class differ by errors of just their own weight.
    for same, before, after in (
        (more_fp, values[:-1], values[1:]),
        (more_tp, values[1:], values[:-1]),
    ):
        changes.append((before[same == 0], after[same == 0]))
    rises = any(_rises(before, after) for before, after in changes)
    falls = any(_rises(after, before) for before, after in changes)
    if rises != falls or np.nanmin(values) == np.nanmax(values):
        return rises
    moves = "both raises and lowers" if rises else "never moves"
    raise ValueError(
        f"Correcting an error {moves} the metric, so it is not evident whether its lowest or its "
        "highest value is best. Pass greater_is_better=True or False."
    )


def _rises(before: HostArray, after: HostArray) -> bool:
    """Anywhere, by more than rounding."""
    up = after > before
    return not np.allclose(before[up], after[up], rtol=1e-12, atol=0)


def _flushes_subnormals(y_score: ArrayLike) -> bool:
    """CuPy and JAX compare them as 0."""
    return is_cupy(y_score) or (is_foreign(y_score) and is_immutable(y_score))
