"""Which classes a metric is about: `labels`, `pos_label`, or those that occur."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.labels import are_comparable, describe_classes, positions, read_labels
from gpumetrics._statistics.class_counts import Counts, check_columns
from gpumetrics._statistics.contingency import Table


def optional_labels(labels: Any) -> HostArray | None:
    return None if labels is None else read_labels(labels)


def as_columns(labels: HostArray | None) -> tuple[Any, ...] | None:
    return None if labels is None else tuple(labels.tolist())


def occurring_classes(counts: Counts) -> HostArray:
    """In any group."""
    return counts.classes[counts.occurs.reshape(-1, len(counts.classes)).any(0)]


def select_classes(counts: Counts, labels: HostArray | None) -> Counts:
    """The counts of `labels`, all of which then enter an average; by default, those listed."""
    if labels is None:
        return counts if counts.listed.all() else _take(counts, np.flatnonzero(counts.listed))
    index = positions(counts.classes, labels)
    if counts.rows is not None and (index < 0).any():
        check_columns(labels, len(counts.classes))
    if counts.declared:
        _require_declared(labels, index, counts.classes[counts.listed])
    if not are_comparable(counts.classes, labels):
        raise ValueError(
            f"labels is {describe_classes(labels)}, but the data's labels are of another type: "
            f"{describe_classes(occurring_classes(counts))}."
        )
    return _take(counts, index)._replace(classes=labels, occurs=np.ones(len(labels), bool))


def select_positive(counts: Counts, pos_label: Any) -> Counts:
    """The counts of the positive class of binary data."""
    present = occurring_classes(counts)
    if counts.rows is not None or len(present) > 2:
        found = "is multilabel" if counts.rows is not None else f"has {len(present)} classes"
        raise ValueError(
            f"average='binary' needs two classes, but the data {found}. Choose None, 'micro', "
            "'macro', 'weighted' or, for multilabel data, 'samples'."
        )
    wanted = read_labels([] if pos_label is None else [pos_label], "pos_label")
    if len(present) == 2 and not (positions(present, wanted) >= 0).any():
        raise ValueError(
            f"pos_label={pos_label!r} is not among the labels, {describe_classes(present)}. "
            "Say which of them is positive."
        )
    index = positions(counts.classes, wanted) if len(wanted) else np.array([-1])
    return _take(counts, index)._replace(occurs=np.ones(1, bool))


def _require_declared(labels: HostArray, index: HostArray, declared: HostArray) -> None:
    if (index < 0).any():
        raise ValueError(
            f"labels is {describe_classes(labels)}, but num_classes or the scores' columns make "
            f"the classes {describe_classes(declared)}. Number the true labels that way."
        )


def _take(counts: Counts, index: HostArray) -> Counts:
    """Index -1 stands for a class that has no samples, so that all are its true negatives."""
    is_absent = index < 0
    pads = is_absent.any()

    def take(values: HostArray) -> HostArray:
        if pads:
            values = np.concatenate([values, np.zeros((*values.shape[:-1], 1), values.dtype)], -1)
        # `take` would first copy a table that is stored class by class, as a Sweep's is.
        is_by_class = values.strides[0] < values.strides[-1]
        return values[..., index] if is_by_class else values.take(index, -1)

    tn = take(counts.tn)
    if pads:
        tn[..., is_absent] = counts.support.sum(-1, keepdims=True)
    return counts._replace(
        classes=take(counts.classes),
        tp=take(counts.tp),
        fn=take(counts.fn),
        fp=take(counts.fp),
        stored_tn=tn,
        is_true=take(counts.is_true),
        occurs=take(counts.occurs),
        listed=np.ones(len(index), bool),
    )


def table_classes(table: Table, labels: HostArray | None, name: str) -> HostArray:
    """The indices of a square table's classes to use; -1 for a label that has no samples."""
    if labels is None:
        return table.true_listed.nonzero()[0]
    index = positions(table.true_classes, labels)
    if table.declared:
        _require_declared(labels, index, table.true_classes[table.true_listed])
    if not np.isin(index, table.rows).any():
        present = table.true_classes[np.unique(table.rows)]
        raise ValueError(
            f"labels is {describe_classes(labels)}, but none of those occurs in {name}, which has "
            f"{describe_classes(present)}."
        )
    # Of a label that is listed twice, the last counts.
    last = len(index) - 1 - positions(index[::-1], index)
    return np.where(last == np.arange(len(index)), index, -1)
