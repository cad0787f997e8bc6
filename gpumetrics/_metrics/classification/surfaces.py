"""How far the predicted boundaries of a segmentation are from the true ones."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np

from gpumetrics._inputs.operands import as_array
from gpumetrics._inputs.options import check_choice, check_number, invalid_option
from gpumetrics._metrics.classification.selection import as_columns, optional_labels
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.surfaces import Measure, SurfaceMeans, SurfaceTotals

Average: TypeAlias = Literal["macro"] | None

_NO_SURFACE = "A surface metric is NaN where no image has the class, on either side."


def _mean(measure: Measure, spacing: ArrayLike, labels: ArrayLike, average: Average) -> Metric:
    check_choice("average", average, ("macro", None))
    steps: Any = _lengths("spacing", 1 if spacing is None else spacing, "()")
    steps = steps if np.ndim(spacing) else steps[0]
    listed = as_columns(optional_labels(labels))
    if listed is not None and not 0 < len(set(listed)) == len(listed):
        raise invalid_option("labels", labels, "one or more labels, each listed once")

    def formula(sums: SurfaceTotals, undefined: Undefined) -> Any:
        total, weight = (each[..., sums.measures.index(measure), :] for each in sums[1:])
        means = undefined.fill(divide(total, weight), weight == 0, math.nan, _NO_SURFACE)
        return means[..., 0] if average else means

    return Metric(SurfaceMeans((measure,), steps, listed, average is None), formula)


def _lengths(name: str, given: ArrayLike, ends: Literal["()", "[)"]) -> tuple[float, ...]:
    lengths = as_array(given if np.ndim(given) else [given], name).tolist()
    if np.ndim(lengths) > 1:
        raise invalid_option(name, given, "one list, which holds for all the images of a call")
    for length in lengths or [given]:
        check_number(name, length, 0, ends=ends)
    return tuple(map(float, lengths))


def _hausdorff(
    percentile: float, spacing: ArrayLike, labels: ArrayLike, average: Average
) -> Metric:
    check_number("percentile", percentile, 0, 100)
    return _mean(("hausdorff", (float(percentile),)), spacing, labels, average)


def _average(spacing: ArrayLike, labels: ArrayLike, average: Average) -> Metric:
    return _mean(("average", ()), spacing, labels, average)


def _dice(tolerance: ArrayLike, spacing: ArrayLike, labels: ArrayLike, average: Average) -> Metric:
    tolerances = _lengths("tolerance", tolerance, "[)")
    if len(tolerances) > 1 and (labels is None or len(labels) != len(tolerances)):
        raise invalid_option("tolerance", tolerance, "one number, or one for each of labels")
    return _mean(("dice", tolerances), spacing, labels, average)


@metric("classification", _hausdorff, greater_is_better=False)
def hausdorff_distance(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    percentile: float = 100,
    spacing: ArrayLike = None,
    labels: ArrayLike = None,
    average: Average = "macro",
) -> Any:
    """The greatest distance from either boundary, the true or the predicted, to the other.

    A boundary is the pixels of a class that touch another along an axis. A class that is missed
    or invented counts as the image's diagonal.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (N, H, W) or (N, D, H, W)
        Maps of labels. For scores or one-hot targets, use `evaluate` with `predictions`.
    percentile : float in [0, 100], default=100
        Of the distances in each direction; the greater of the two counts. 95 gives HD95.
    spacing : float or array-like, optional
        The size of a pixel along each axis of an image. By default 1.
    labels : array-like, optional
        The classes to score. By default all but 0.
    average : {"macro", None}, default="macro"
        The mean over the classes that are in an image, on either side, or a value per class.
        That needs `labels`, unless the classes are declared.

    Returns
    -------
    float, or an array with a value per class
        The mean over the images that have a class to score. 0 is the best.

    See Also
    --------
    average_surface_distance : Their mean.

    Examples
    --------
    >>> from gpumetrics import hausdorff_distance
    >>> hausdorff_distance([[[1, 1, 0, 0]]], [[[1, 1, 0, 1]]])
    2.0
    """
    return _hausdorff(percentile, spacing, labels, average).score(y_true, y_pred)


@metric("classification", _average, greater_is_better=False)
def average_surface_distance(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    spacing: ArrayLike = None,
    labels: ArrayLike = None,
    average: Average = "macro",
) -> Any:
    """ASSD: the mean distance from a pixel of either boundary to the other boundary.

    A boundary is the pixels of a class that touch another along an axis. A class that is missed
    or invented counts as the image's diagonal.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (N, H, W) or (N, D, H, W)
        Maps of labels. For scores or one-hot targets, use `evaluate` with `predictions`.
    spacing : float or array-like, optional
        The size of a pixel along each axis of an image. By default 1.
    labels : array-like, optional
        The classes to score. By default all but 0.
    average : {"macro", None}, default="macro"
        The mean over the classes that are in an image, on either side, or a value per class.
        That needs `labels`, unless the classes are declared.

    Returns
    -------
    float, or an array with a value per class
        The mean over the images that have a class to score. 0 is the best.

    See Also
    --------
    hausdorff_distance : The greatest of them.

    Examples
    --------
    >>> from gpumetrics import average_surface_distance
    >>> average_surface_distance([[[1, 1, 0, 0]]], [[[1, 1, 0, 1]]])
    0.4
    """
    return _average(spacing, labels, average).score(y_true, y_pred)


@metric("classification", _dice, greater_is_better=True)
def surface_dice(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    tolerance: float | ArrayLike,
    spacing: ArrayLike = None,
    labels: ArrayLike = None,
    average: Average = "macro",
) -> Any:
    """The share of the pixels of both boundaries that lie within a tolerance of the other.

    A boundary is the pixels of a class that touch another along an axis. A class that is missed
    or invented scores 0.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (N, H, W) or (N, D, H, W)
        Maps of labels. For scores or one-hot targets, use `evaluate` with `predictions`.
    tolerance : float, or one for each of `labels`
        In the unit of `spacing`.
    spacing : float or array-like, optional
        The size of a pixel along each axis of an image. By default 1.
    labels : array-like, optional
        The classes to score. By default all but 0.
    average : {"macro", None}, default="macro"
        The mean over the classes that are in an image, on either side, or a value per class.
        That needs `labels`, unless the classes are declared.

    Returns
    -------
    float, or an array with a value per class
        The mean over the images that have a class to score. 1 is the best.

    See Also
    --------
    per_image : For the Dice of the regions.

    References
    ----------
    * Nikolov et al. (2021). Clinically applicable segmentation of head and neck anatomy.

    Examples
    --------
    >>> from gpumetrics import surface_dice
    >>> surface_dice([[[1, 1, 0, 0]]], [[[1, 1, 0, 1]]], tolerance=1)
    0.8
    """
    return _dice(tolerance, spacing, labels, average).score(y_true, y_pred)
