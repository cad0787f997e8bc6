"""The classification report."""

from collections.abc import Mapping, Set, ValuesView
from typing import Any, Literal, TypedDict, Unpack, overload

from gpumetrics._errors import warn
from gpumetrics._inputs.labels import positions, read_labels
from gpumetrics._inputs.options import check_flag, check_number
from gpumetrics._metrics.classification.averaging import (
    PRECISION,
    RECALL,
    ZeroDivision,
    averaged,
    check_zero_division,
    fscore,
)
from gpumetrics._metrics.classification.selection import (
    as_columns,
    occurring_classes,
    optional_labels,
    select_classes,
)
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.class_counts import ClassCounts, Counts

_HEADINGS = ("precision", "recall", "f1-score", "support")
_Line = tuple[str, tuple[Any, ...]]


class _ReportOptions(TypedDict, total=False):
    labels: ArrayLike
    target_names: ArrayLike
    sample_weight: ArrayLike
    digits: int
    zero_division: ZeroDivision


def _report(
    labels: ArrayLike, target_names: ArrayLike, digits: int, output_dict: bool, zero_division: Any
) -> Metric:
    check_number("digits", digits, 0, integer=True)
    check_flag("output_dict", output_dict)
    check_zero_division(zero_division)
    labels = optional_labels(labels)

    def formula(everything: Counts, undefined: Undefined) -> str | dict[str, Any]:
        if everything.tp.ndim > 1:
            raise ValueError(
                "classification_report has no form per group. Ask for its scores by name."
            )
        counts = select_classes(everything, labels)
        names = _class_names(counts.classes, target_names, labels_given=labels is not None)

        def scores(average: str | None) -> list[Any]:
            ratios = PRECISION, RECALL, fscore(1.0)
            return [averaged(ratio, counts, average, zero_division, undefined) for ratio in ratios]

        support = counts.support
        classes = list(zip(names, zip(*scores(None), support, strict=True), strict=False))
        multilabel = counts.rows is not None
        averages = ["micro", "macro", "weighted", *["samples"] * multilabel]
        summary = [(f"{average} avg", (*scores(average), support.sum())) for average in averages]
        if not multilabel and _covers(counts, everything):
            summary[0] = "accuracy", summary[0][1]
        return _as_dict(classes, summary) if output_dict else _as_text(classes, summary, digits)

    return Metric(ClassCounts(columns=as_columns(labels)), formula)


@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    output_dict: Literal[True],
    **options: Unpack[_ReportOptions],
) -> dict[str, Any]: ...
@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    output_dict: Literal[False] = ...,
    **options: Unpack[_ReportOptions],
) -> str: ...
@overload
def classification_report(
    y_true: ArrayLike, y_pred: ArrayLike, *, output_dict: bool, **options: Unpack[_ReportOptions]
) -> str | dict[str, Any]: ...
@metric("classification", _report, greater_is_better=None)
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    target_names: ArrayLike = None,
    sample_weight: ArrayLike = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """Precision, recall, F1 and support of each class, and their averages, from one pass.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    labels : array-like, optional
        The classes to score, in order, or column numbers. By default all that occur, sorted.
    target_names : array-like of str, optional
        What to call the classes, in order. A dict stands for its keys.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    digits : int, default=2
        Decimals in the text.
    output_dict : bool, default=False
        Return a dict of unrounded numbers instead of text.
    zero_division : {"warn", 0, 1, NaN}, default="warn"
        The score for 0/0. "warn" is 0 with a warning; NaN leaves the class out of an average.

    Returns
    -------
    str or dict
        A line per class and per average.

    See Also
    --------
    precision_recall_fscore_support : The same as arrays.

    Examples
    --------
    >>> from gpumetrics import classification_report
    >>> classification_report(["a", "b"], ["a", "b"], output_dict=True)["a"]
    {'precision': 1.0, 'recall': 1.0, 'f1-score': 1.0, 'support': 1.0}
    """
    report = _report(labels, target_names, digits, output_dict, zero_division)
    return report.score(y_true, y_pred, sample_weight)


def _covers(selected: Counts, everything: Counts) -> bool:
    """Whether every class in the data is scored, which makes the micro average the accuracy."""
    scored = selected.classes[selected.occurs]
    found = occurring_classes(everything), everything.classes[everything.predicted != 0]
    return all((positions(scored, classes) >= 0).all() for classes in found)


def _class_names(classes: Any, target_names: ArrayLike, *, labels_given: bool) -> list[str]:
    if target_names is None:
        return [str(label) for label in classes]
    if isinstance(target_names, Mapping | Set | ValuesView):
        target_names = list(target_names)
    names = [str(name) for name in read_labels(target_names, "target_names")]
    if len(names) != len(classes):
        mismatch = f"target_names has {len(names)} names for {len(classes)} classes."
        if not labels_given:
            raise ValueError(f"{mismatch} Pass labels to say which classes they name.")
        warn(mismatch)
    return names


def _as_dict(classes: list[_Line], summary: list[_Line]) -> dict[str, Any]:
    def entry(values: tuple[Any, ...]) -> dict[str, float]:
        return dict(zip(_HEADINGS, map(float, values), strict=True))

    report: dict[str, Any] = {name: entry(values) for name, values in classes}
    for name, values in summary:
        report[name] = float(values[0]) if name == "accuracy" else entry(values)
    return report


def _as_text(classes: list[_Line], summary: list[_Line], digits: int) -> str:
    """Laid out as scikit-learn's, character for character, since programs parse it."""
    width = max(digits, *(len(name) for name, _ in classes + summary))

    def line(name: str, cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(lines: list[_Line], *, accuracy_alone: bool) -> str:
        text = "\n"
        for name, (*scores, support) in lines:
            cells = [f"{score:.{digits}f}" for score in scores]
            if accuracy_alone and name == "accuracy":
                cells[:2] = "", ""
            text += line(name, [*cells, support])
        return text

    header = line("", _HEADINGS)
    return header + block(classes, accuracy_alone=False) + block(summary, accuracy_alone=True)
