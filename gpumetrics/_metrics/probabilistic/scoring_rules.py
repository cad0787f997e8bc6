"""Log loss and the Brier score, and the share of each that a model explains."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any, Literal, cast

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import warn
from gpumetrics._inputs.options import check_flag, invalid_option
from gpumetrics._metrics.probabilistic.columns import column_labels, misorder
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.score_terms import BrierTotals, LogTotals
from gpumetrics._statistics.score_totals import LossTotals, ScoreTotals

_EPSILON = float(np.finfo(np.float64).eps)


def _log_loss(normalize: bool, labels: ArrayLike) -> Metric:
    check_flag("normalize", normalize)

    def formula(totals: LossTotals, undefined: Undefined) -> Any:
        return undefined.mean(totals.total, totals.weight) if normalize else totals.total

    return _of_probabilities(LogTotals, formula, labels)


@metric("classification", _log_loss, greater_is_better=False)
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """Cross-entropy: minus the natural logarithm of the probability given to the true class.

    Probabilities are clipped to [eps, 1 - eps], which caps one sample's loss at 36.0 in float64,
    and at 15.9 in float32 and the narrower dtypes, which take float32's epsilon. An Accumulator
    with ``predictions="logits"`` never clips. With `predictions` set, each entry of a multilabel
    matrix is a binary sample, which gives the binary cross-entropy.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
        Labels, or one-hot rows.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,), default=None
        A column per class, sorted or named, or the probability of the greater of two labels.
        Rows that do not sum to 1 give a warning, and are not rescaled.
    normalize : bool, default=True
        Return the mean over the samples, and otherwise the sum.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    labels : array, optional
        Every class; needed if `y_true` lacks some.
    y_pred : array
        A deprecated name for `y_proba`.

    Returns
    -------
    float

    See Also
    --------
    d2_log_loss_score : Relative to a baseline.
    brier_score_loss : Bounded, so a single confident error matters less.

    Examples
    --------
    >>> from gpumetrics import log_loss
    >>> round(log_loss(["cat", "dog"], [[0.5, 0.5], [0.2, 0.8]]), 4)
    0.4581
    """
    return _log_loss(normalize, labels).score(
        y_true, _under_either_name(y_proba, y_pred), sample_weight
    )


def _perplexity(normalize: bool, labels: ArrayLike) -> Metric:
    loss = _log_loss(normalize, labels)
    # Rows that sum to more than 1 would flatter, and scikit-learn has no value to keep to.
    statistic = dataclasses.replace(cast(LogTotals, loss.statistic), requires_unit_sum=True)
    return loss._replace(statistic=statistic).then(np.errstate(over="ignore")(lambda x: np.exp(x)))


@metric("classification", _perplexity, greater_is_better=False)
def perplexity(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The exponential of the log loss: among how many equally likely classes the model guesses.

    1 is perfect, and a uniform guess gives the number of classes. For a language model, use an
    Accumulator with ``predictions="logits"``, which neither clips nor needs a softmax.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
        Labels, or one-hot rows.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,), default=None
        A column per class, sorted or named, or the probability of the greater of two labels.
        They are clipped as in `log_loss`. A row that does not sum to 1 is refused.
    normalize : bool, default=True
        Per sample; and otherwise of all the samples together, one over their joint probability.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    labels : array-like, optional
        Every class; needed if `y_true` lacks some.
    y_pred : array-like
        A deprecated name for `y_proba`.

    Returns
    -------
    float
        Infinite where the log loss is above 709.

    See Also
    --------
    log_loss : Its logarithm.

    Examples
    --------
    >>> from gpumetrics import perplexity
    >>> round(perplexity([0, 1], [[0.5, 0.5], [0.875, 0.125]]), 4)
    4.0
    """
    return _perplexity(normalize, labels).score(
        y_true, _under_either_name(y_proba, y_pred), sample_weight
    )


def _log_loss_of_base_rates(totals: LossTotals) -> HostArray:
    """By class."""
    inside, outside = totals.inside, totals.outside()
    share, rest = (
        np.clip(divide(part, inside + outside), _EPSILON, 1 - _EPSILON)
        for part in (inside, outside)
    )
    return -inside * np.where(share > 0.5, np.log1p(-rest), np.log(share))


def _normalized_entropy(labels: ArrayLike, pos_label: Any) -> Metric:
    def formula(totals: LossTotals, undefined: Undefined) -> HostArray:
        ratio, one_class = _over_baseline(totals, _log_loss_of_base_rates(totals), undefined)
        message = "Normalized entropy is NaN when y_true holds a single class, which has none."
        return undefined.fill(ratio, one_class, np.nan, message)

    loss = _of_probabilities(LogTotals, formula, labels, pos_label, needs_two_samples=True)
    statistic = cast(LogTotals, loss.statistic)
    return loss._replace(
        statistic=dataclasses.replace(statistic, requires_unit_sum=True, needs_positive_class=True)
    )


@metric("classification", _normalized_entropy, greater_is_better=False)
def normalized_entropy(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    pos_label: Any = None,
) -> float:
    """The log loss over that of always predicting the base rate, which thus scores 1.

    Parameters
    ----------
    y_true, y_proba, sample_weight, labels
        As for `log_loss`. A row that does not sum to 1 is refused.
    pos_label : label, optional
        The class of a single column. By default the greater of two numbers; other labels need it.

    Returns
    -------
    float
        Lower is better. NaN, with a warning, if there is only one class.

    See Also
    --------
    d2_log_loss_score : 1 minus this.

    References
    ----------
    * He and others (2014). Practical lessons from predicting clicks on ads at Facebook.

    Examples
    --------
    >>> from gpumetrics import normalized_entropy
    >>> round(normalized_entropy([0, 0, 0, 1], [0.1, 0.1, 0.2, 0.7]), 4)
    0.3515
    """
    return _normalized_entropy(labels, pos_label).score(y_true, y_proba, sample_weight)


def _d2_log_loss(labels: ArrayLike) -> Metric:
    def formula(totals: LossTotals, undefined: Undefined) -> HostArray:
        return _explained(totals, _log_loss_of_base_rates(totals), undefined)

    return _of_probabilities(LogTotals, formula, labels, needs_two_samples=True)


@metric("classification", _d2_log_loss, greater_is_better=True)
def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The share of log loss that is saved over always predicting the classes' frequencies.

    1 is perfect, 0 is no better than the frequencies, and there is no lower bound. In an
    Accumulator's multilabel task each label has its own frequency, and the losses are pooled.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
        Labels, or one-hot rows.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,), default=None
        A column per class, sorted or named, or the probability of the positive class.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    labels : array-like, optional
        Every class; needed if `y_true` lacks some.
    y_pred : array-like
        A deprecated name for `y_proba`.

    Returns
    -------
    float
        NaN, with a warning, for a single sample.

    See Also
    --------
    log_loss : The loss itself.

    Examples
    --------
    >>> from gpumetrics import d2_log_loss_score
    >>> round(d2_log_loss_score([0, 1], [0.2, 0.8]), 4)
    0.6781
    """
    return _d2_log_loss(labels).score(y_true, _under_either_name(y_proba, y_pred), sample_weight)


def _brier(pos_label: Any, labels: ArrayLike, scale_by_half: bool | str) -> Metric:
    is_auto = isinstance(scale_by_half, str) and scale_by_half == "auto"
    if not (is_auto or isinstance(scale_by_half, bool | np.bool_)):
        raise invalid_option("scale_by_half", scale_by_half, "True, False or 'auto'")

    def formula(totals: LossTotals, undefined: Undefined) -> Any:
        loss = undefined.mean(totals.total, totals.weight)
        halved = totals.inside.shape[-1] == 2 if is_auto else scale_by_half
        return loss / 2 if halved else loss

    return _of_probabilities(BrierTotals, formula, labels, pos_label)


@metric("classification", _brier, greater_is_better=False)
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    labels: ArrayLike = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """The mean squared distance between the predicted probabilities and the one-hot truth.

    In an Accumulator with `predictions` set, each entry of a multilabel matrix is a binary sample.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
        Labels, or one-hot rows.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of `pos_label`, or a column per class, sorted or named.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    pos_label : label, optional
        The class of a single column. It is 1 for labels among 0 and 1 or -1 and 1, and the
        greatest for other numbers; strings need it given.
    labels : array, optional
        Every class of several columns; needed if `y_true` lacks some.
    scale_by_half : bool or "auto", default="auto"
        Halve the score, from [0, 2] to [0, 1]. "auto" does so for two classes.

    Returns
    -------
    float

    See Also
    --------
    d2_brier_score : Relative to a baseline.
    log_loss : Harder on confident errors.

    References
    ----------
    * Brier (1950). Verification of forecasts expressed in terms of probability.

    Examples
    --------
    >>> from gpumetrics import brier_score_loss
    >>> brier_score_loss([0, 1], [0.25, 0.5])
    0.15625
    """
    return _brier(pos_label, labels, scale_by_half).score(y_true, y_proba, sample_weight)


def _d2_brier(pos_label: Any, labels: ArrayLike) -> Metric:
    def formula(totals: LossTotals, undefined: Undefined) -> HostArray:
        outside = totals.outside()
        baseline = totals.inside * divide(outside, totals.inside + outside)
        return _explained(totals, baseline, undefined)

    return _of_probabilities(BrierTotals, formula, labels, pos_label, needs_two_samples=True)


@metric("classification", _d2_brier, greater_is_better=True)
def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    labels: ArrayLike = None,
) -> float:
    """The Brier skill score: the share that is saved over predicting the classes' frequencies.

    1 is perfect, 0 is no better than the frequencies, and there is no lower bound. In an
    Accumulator's multilabel task each label has its own frequency, and the losses are pooled.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
        Labels, or one-hot rows.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,)
        A column per class, sorted or named, or the probability of the positive class.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    pos_label : label, optional
        The class of a single column, as in `brier_score_loss`.
    labels : array-like, optional
        Every class; needed if `y_true` lacks some.

    Returns
    -------
    float
        With a warning, NaN for a single sample, and -inf or NaN for a single class.

    See Also
    --------
    brier_score_loss : The loss itself.

    Examples
    --------
    >>> from gpumetrics import d2_brier_score
    >>> d2_brier_score([0, 1], [0.25, 0.5])
    0.375
    """
    return _d2_brier(pos_label, labels).score(y_true, y_proba, sample_weight)


def _under_either_name(y_proba: ArrayLike, y_pred: ArrayLike) -> ArrayLike:
    if isinstance(y_pred, str) and y_pred == "deprecated":
        return y_proba
    if y_proba is not None:
        raise ValueError("y_pred is a deprecated name for y_proba. Pass y_proba alone.")
    warn("y_pred is deprecated, as in scikit-learn 1.9. Pass y_proba instead.", FutureWarning)
    return y_pred


def _of_probabilities(
    totals: type[ScoreTotals],
    formula: Callable[[LossTotals, Undefined], Any],
    labels: ArrayLike,
    pos_label: Any = None,
    *,
    needs_two_samples: bool = False,
) -> Metric:
    pos_label = pos_label.item() if isinstance(pos_label, np.generic) else pos_label
    if not isinstance(pos_label, numbers.Real | str | None):
        raise invalid_option("pos_label", pos_label, "a number, a string or None")
    classes = column_labels(labels)

    def checked(totals: LossTotals, undefined: Undefined) -> Any:
        if totals.unnormalized:
            warn(
                f"y_proba does not sum to 1 in {totals.unnormalized} of its rows. "
                "Pass probabilities: these are scored as they are."
            )
        return formula(totals, undefined)

    statistic = totals(
        classes, pos_label, needs_two_samples=needs_two_samples, misorder=misorder(labels)
    )
    return Metric(statistic, checked, ("y_true", "y_proba"))


def _over_baseline(
    totals: LossTotals, baseline_by_class: HostArray, undefined: Undefined
) -> tuple[HostArray, HostArray]:
    """The loss over that of predicting each class's frequency, and where there is one class."""
    # A label whose entries are all masked has no frequency, and no loss.
    baseline = np.where(totals.inside == 0, 0, baseline_by_class).sum(axis=(-2, -1))
    loss, baseline = (undefined.mean(total, totals.weight) for total in (totals.total, baseline))
    one_class = ((totals.inside == 0) | (totals.outside() == 0)).all(axis=(-2, -1))
    return divide(loss, baseline), one_class


def _explained(totals: LossTotals, baseline_by_class: HostArray, undefined: Undefined) -> HostArray:
    ratio, one_class = _over_baseline(totals, baseline_by_class, undefined)
    score = 1 - ratio
    # The two sums round differently, which must not give that very model a sign.
    score = np.where(np.abs(score) <= 4 * _EPSILON, 0.0, score)
    too_few = totals.rows < 2
    message = "D² is not defined when y_true holds a single class: its frequency is never wrong."
    score = undefined.fill(score, one_class & ~too_few, score, message)
    return undefined.fill(score, too_few, np.nan, "D² is not defined for fewer than two samples.")
