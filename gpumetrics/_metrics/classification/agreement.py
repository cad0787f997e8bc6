"""Scores that compare the predictions with chance."""

import math
import numbers
from typing import Any, Literal

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.labels import describe_classes, is_numeric, positions, read_labels
from gpumetrics._inputs.options import check_choice, check_number, invalid_option
from gpumetrics._metrics.classification.selection import (
    occurring_classes,
    optional_labels,
    select_classes,
    table_classes,
)
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.class_counts import ClassCounts, Counts, sum_of_others
from gpumetrics._statistics.contingency import Contingency, Table

_ONE_LABEL_EACH = ClassCounts(multilabel=False)


def _shares(*weights: HostArray) -> list[HostArray]:
    """In units of the first's total, so that products neither overflow nor vanish."""
    total = np.abs(weights[0]).sum(-1, keepdims=True)
    return [weight / np.where(total == 0, 1, total) for weight in weights]


def _matthews() -> Metric:
    def formula(counts: Counts, undefined: Undefined) -> Any:
        true, pred, tp, fn, fp = _shares(
            counts.support, counts.predicted, counts.tp, counts.fn, counts.fp
        )
        tn = sum_of_others(true) - fp
        covariance = (tp * tn - fn * fp).sum(-1)
        variances = (true * sum_of_others(true)).sum(-1) * (pred * sum_of_others(pred)).sum(-1)
        with np.errstate(invalid="ignore"):  # negative weights can make a variance negative
            correlation = divide(covariance, np.sqrt(variances))
        is_constant = variances == 0
        if undefined.keeps_failures:
            failed = is_constant & fn.any(-1)
            correlation, is_constant = np.where(failed, 0.0, correlation), is_constant & ~failed
        return undefined.fill(correlation, is_constant, 0.0, None)

    return Metric(_ONE_LABEL_EACH, formula)


@metric("classification", _matthews, greater_is_better=True)
def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The correlation of true and predicted classes, from -1 to 1; 0 if either is constant.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        1 for perfect predictions, and 0 for guessing.

    See Also
    --------
    cohen_kappa_score : Another correction for chance.

    References
    ----------
    * Gorodkin (2004). Comparing two K-category assignments by a K-category correlation coefficient.

    Examples
    --------
    >>> from gpumetrics import matthews_corrcoef
    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    return _matthews().score(y_true, y_pred, sample_weight)


def _kappa(
    labels: ArrayLike, weights: str | None, replace_undefined_by: float, classes: Any = None
) -> Metric:
    check_choice("weights", weights, ("linear", "quadratic", None))
    if not _is_nan(replace_undefined_by):
        check_number("replace_undefined_by", replace_undefined_by, -1, 1)
    labels = optional_labels(labels)
    # Numbers have their own order, and other labels take that of a call's `classes`.
    scale = read_labels(classes) if classes else None
    scale = None if scale is None or is_numeric(scale) else scale
    needs_table = labels is not None or weights is not None

    def formula(summary: Any, undefined: Undefined) -> Any:
        if undefined.keeps_failures and labels is not None:
            _require_all_errors(summary, labels)
        if needs_table:
            first, observed, by_chance = _disagreement(summary, labels, scale, weights)
        else:
            first, second, fn = _shares(summary.support, summary.predicted, summary.fn)
            observed, by_chance = fn.sum(-1), (first * sum_of_others(second)).sum(-1)
        kappa = 1 - divide(observed * first.sum(-1), by_chance)
        message = (
            "Cohen's kappa is undefined, as y1 and y2 have at most one label among them; "
            f"the result is replace_undefined_by={replace_undefined_by}."
        )
        return undefined.fill(kappa, by_chance == 0, replace_undefined_by, message)

    return Metric(Contingency() if needs_table else _ONE_LABEL_EACH, formula, ("y1", "y2"))


@metric("classification", _kappa, greater_is_better=True)
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike = None,
    weights: Literal["linear", "quadratic"] | None = None,
    sample_weight: ArrayLike = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """The agreement of two raters: 1 if complete, 0 if no more than chance gives.

    Parameters
    ----------
    y1, y2 : array-like of shape (n_samples,)
        The label that each rater gives.
    labels : array-like, optional
        The classes, in order. Samples with any other label are left out.
    weights : {"linear", "quadratic"}, optional
        Weigh a disagreement by how far apart its classes are in that order.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    replace_undefined_by : float, default=NaN
        The result, with a warning, if chance allows no disagreement.

    Returns
    -------
    float
        From -1 to 1.

    See Also
    --------
    matthews_corrcoef : The correlation of the two.

    References
    ----------
    * Cohen (1960). A coefficient of agreement for nominal scales.

    Examples
    --------
    >>> from gpumetrics import cohen_kappa_score
    >>> cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    return _kappa(labels, weights, replace_undefined_by).score(y1, y2, sample_weight)


def _require_all_errors(table: Table, labels: HostArray) -> None:
    is_chosen = positions(labels, table.true_classes) >= 0
    if table.values[..., is_chosen[table.rows] != is_chosen[table.columns]].any():
        raise ValueError(
            "Cohen's kappa leaves out the samples with a class that is not in labels, so it would "
            "not see a structure that an image misses or invents. List every class in labels, or "
            "leave out a true class with ignore_index."
        )


def _disagreement(
    table: Table, labels: HostArray | None, scale: HostArray | None, weights: str | None
) -> tuple[HostArray, Any, Any]:
    """The first rater's shares, and the observed and the chance disagreement, all in O(cells)."""
    if labels is not None:
        order = table_classes(table, labels, "y1")
    else:
        order = np.argsort(table.true_classes) if scale is None else _places(table, scale)
    row, column = positions(order, table.rows), positions(order, table.columns)
    (cells,) = _shares(table.values * ((row >= 0) & (column >= 0)))

    def in_order(by_class: HostArray) -> HostArray:
        return by_class[..., order] * (order >= 0)

    first, second = in_order(table.by_row(cells)), in_order(table.by_column(cells))
    if weights is None:
        return first, (cells * (row != column)).sum(-1), (first * sum_of_others(second)).sum(-1)
    # A class takes up a place on the scale if it was asked for, was declared, or occurs.
    counts = table.tables.counts
    on_scale = in_order(table.by_row(counts) + table.by_column(counts)) > 0
    on_scale |= (
        labels is not None or scale is not None or (table.declared & table.true_listed[order])
    )
    place = on_scale.cumsum(-1)
    apart = np.abs(place[..., row] - place[..., column])
    if weights == "linear":
        crossing = _across_gaps(first, second) + _across_gaps(second, first)
        return first, (cells * apart).sum(-1), (crossing * np.diff(place)).sum(-1)
    # Measured from a place that is in use, a single class has no spread at all.
    place = place - np.take_along_axis(place, first.argmax(-1, keepdims=True), -1)
    total, means = first.sum(-1), [(shares * place).sum(-1) for shares in (first, second)]
    by_chance = total * ((first + second) * place**2).sum(-1) - 2 * means[0] * means[1]
    return first, (cells * apart**2).sum(-1), by_chance


def _places(table: Table, scale: HostArray) -> HostArray:
    """The index of each class on the scale; -1 for one that has no samples."""
    present = table.true_classes[np.union1d(table.rows, table.columns)]
    if (positions(scale, present) < 0).any():
        raise ValueError(
            f"classes is {describe_classes(scale)}, but the data has {describe_classes(present)}. "
            "Weighted kappa needs the place of each."
        )
    return positions(table.true_classes, scale)


def _across_gaps(below: HostArray, above: HostArray) -> HostArray:
    return below.cumsum(-1)[..., :-1] * above[..., ::-1].cumsum(-1)[..., ::-1][..., 1:]


def _is_nan(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isnan(value)


def _likelihood_ratios(
    labels: ArrayLike, replace_undefined_by: Any, positive: Any = None
) -> Metric:
    replacements, labels = _replacements(replace_undefined_by), optional_labels(labels)

    def formula(counts: Counts, undefined: Undefined) -> tuple[Any, Any]:
        if undefined.keeps_failures:
            raise ValueError(
                "Likelihood ratios have no mean over images, since one kind of error alone can "
                "make them infinite. Use them without per_image, or take recall and specificity."
            )
        counts = _negative_and_positive(counts, labels, positive)
        right, wrong = divide(counts.tp, counts.support), divide(counts.fn, counts.support)
        message = "y_true has no positives, so both ratios are undefined."
        undefined.fill(0.0, counts.support[..., 1] == 0, 0.0, message)

        def ratio(name: str, of_positives: Any, of_negatives: Any, lacking: str) -> Any:
            return undefined.fill(
                divide(of_positives, of_negatives),
                (of_negatives == 0) | np.isnan(of_negatives),
                replacements[name],
                f"{name} is undefined without {lacking}; replace_undefined_by gives its value.",
            )

        return (
            ratio("LR+", right[..., 1], wrong[..., 0], "false positives"),
            ratio("LR-", wrong[..., 1], right[..., 0], "true negatives"),
        )

    return Metric(_ONE_LABEL_EACH, formula)


def _negative_and_positive(counts: Counts, labels: HostArray | None, positive: Any) -> Counts:
    present = occurring_classes(counts)
    if labels is None:
        labels = present if len(present) > 1 else counts.classes[counts.listed]
        if positive is not None and len(labels) == 2:
            if positive not in labels.tolist():
                raise invalid_option("pos_label", positive, f"one of {describe_classes(labels)}")
            labels = labels[::-1] if labels.tolist()[0] == positive else labels
    if len(labels) != 2 or (positions(labels, present) < 0).any():
        raise ValueError(
            f"Likelihood ratios need two classes, but the data has {describe_classes(present)}. "
            "With fewer, pass labels=[negative, positive]."
        )
    return select_classes(counts, labels)


@metric("classification", _likelihood_ratios, greater_is_better=None)
def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    replace_undefined_by: float | dict[str, float] = np.nan,
) -> tuple[float, float]:
    """By what factors a positive and a negative prediction change the odds of being positive.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    labels : [negative, positive], optional
        By default the two classes, sorted.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    replace_undefined_by : NaN, 1.0 or {"LR+": float, "LR-": float}, default=NaN
        The ratio, with a warning, if there are no false positives or no true negatives.

    Returns
    -------
    positive, negative : float
        LR+, the true over the false positive rate, and LR-, the false over the true negative rate.

    See Also
    --------
    confusion_matrix : The four counts behind them.

    Examples
    --------
    >>> from gpumetrics import class_likelihood_ratios
    >>> class_likelihood_ratios([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 0, 1])
    (2.0, 0.6666666666666666)
    """
    return _likelihood_ratios(labels, replace_undefined_by).score(y_true, y_pred, sample_weight)


def _replacements(given: Any) -> dict[str, float]:
    if _is_nan(given) or (isinstance(given, numbers.Real) and given == 1):
        return dict.fromkeys(("LR+", "LR-"), float(given))
    if not isinstance(given, dict) or not {"LR+", "LR-"} <= given.keys():
        raise invalid_option("replace_undefined_by", given, "NaN, 1.0 or a dict of 'LR+' and 'LR-'")
    for name, low, high in (("LR+", 1, math.inf), ("LR-", 0, 1)):
        if not _is_nan(given[name]):
            check_number(f"replace_undefined_by[{name!r}]", given[name], low, high)
    return given
