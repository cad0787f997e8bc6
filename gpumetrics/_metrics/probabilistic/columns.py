"""The `labels` option, which names the columns of the predictions."""

from typing import Any

import numpy as np

from gpumetrics._inputs.labels import describe_classes, read_labels
from gpumetrics._metrics.summarize import ArrayLike


def column_labels(labels: ArrayLike) -> tuple[Any, ...] | None:
    """The distinct labels in sorted order, which is always the order of the columns."""
    if labels is None:
        return None
    given = read_labels(labels)
    classes = np.unique(given)
    if len(classes) < 2:
        raise ValueError(f"labels is {describe_classes(given)}. List at least two classes.")
    # As Python values, dates with a fine unit would turn into integers.
    return tuple(classes if classes.dtype.kind in "mM" else classes.tolist())


def misorder(labels: ArrayLike) -> str | None:
    """What to say if the labels are not sorted, and the columns turn out to have no names."""
    if labels is None or np.array_equal(given := read_labels(labels), classes := np.unique(given)):
        return None
    return (
        f"labels is {describe_classes(given)}, but the columns of the predictions are taken "
        f"in sorted order, {describe_classes(classes)}. Put both in that order, each once."
    )
