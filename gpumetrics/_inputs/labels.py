"""Class labels: finding them, uniting sets of them, and encoding data by them.

A set of labels, `classes`, is always a NumPy array on the host.
"""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    dtype_name,
    is_all_true,
    namespace,
)
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.operands import Operand, as_array
from gpumetrics._kernels.labels.encoding import comparable, distinct_values, look_up
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples

SOFT_TARGETS = "For soft targets, use gpumetrics.evaluate with predictions= and task=."


def read_labels(labels: Any, name: str = "labels") -> HostArray:
    """An option that lists labels, in the caller's order."""
    return as_array(labels, name).ravel()


def find_classes(
    labels: Operand,
    keep: Array,
    faults: Faults,
    *,
    predicted: bool = False,
    fractions: bool = False,
) -> HostArray:
    """The sorted labels of the kept entries. Waits for the device.

    NaN and, without `fractions`, floats that are not whole are faults. Where that does not raise
    at once they are left out, so `encode_labels` gives them no class.
    """
    classes = distinct_values(labels.values, keep)
    if labels.vocabulary is not None:
        return labels.vocabulary[classes]
    if classes.dtype.kind != "f":
        return classes
    finite = np.isfinite(classes)
    valid = finite & (fractions or classes == np.floor(classes))
    if not valid.all():
        has_fractions = bool((valid != finite).any())
        _report_non_labels(comparable(labels.values), keep, faults, predicted, has_fractions)
    return classes[valid] + 0  # adding zero turns -0.0 into 0.0


def _report_non_labels(
    values: Array, keep: Array, faults: Faults, predicted: bool, has_fractions: bool
) -> None:
    allowed = "a class label: it has fractions, as scores and regression targets do"
    xp = namespace(values)
    flat, keep = (None if each is None else xp.reshape(each, (-1,)) for each in (values, keep))
    not_finite = Fault.PRED_NOT_FINITE if predicted else Fault.TRUE_NOT_FINITE
    keep = faults.screen_finite(not_finite, flat, keep)
    if not has_fractions:
        return
    if predicted:
        faults.pred_allowed = f"{allowed}. Threshold the scores, or take their argmax, first"
    else:
        faults.true_allowed, faults.advice = allowed, faults.advice or SOFT_TARGETS
    fault = Fault.PRED_NOT_ALLOWED if predicted else Fault.TRUE_NOT_ALLOWED
    faults.screen(fault, flat != xp.floor(flat), keep)


def encode_labels(labels: Operand, classes: HostArray, *, narrow: bool = False) -> Array:
    """Each label's index in `classes`, in any order; any other label is outside 0..k-1.

    Numbers under the classes 0..k-1 come back as they are, with no pass over them, so the kernel
    must screen its codes (`checked_codes`, `read_true_label`). Codes have lost `ignore_index`:
    `with_codes` keeps it. New codes are int64, or with `narrow` int8 if that holds them.
    """
    code = np.int8 if narrow and len(classes) <= 128 else np.int64
    if labels.vocabulary is not None:
        found = positions(classes, labels.vocabulary)
        if np.array_equal(found, np.arange(len(found))):
            return labels.values
        return look_up(labels.values, np.arange(len(found)), found.astype(code))
    if is_range(classes):
        return labels.values
    name = dtype_name(labels.values)
    dtype = {"bool": "uint8", "float16": "float32", "bfloat16": "float32"}.get(name, name)
    keys, indices = _representable(classes, np.dtype(dtype))
    order = np.argsort(keys)
    return look_up(labels.values, keys[order], indices[order].astype(code))


def with_codes(batch: Batch, classes: HostArray) -> Samples:
    """The batch's Samples with y_true encoded by `classes`."""
    if batch.is_coded:
        return batch.samples
    samples, codes = batch.samples, encode_labels(batch.true, classes, narrow=True)
    if codes is samples.true:
        return samples
    return samples._replace(true=codes, mask=samples.kept(), ignore_index=None)


def is_range(classes: HostArray) -> bool:
    """Whether the classes are 0..k-1, and so their own codes."""
    return classes.dtype.kind in "biuf" and is_all_true(classes == np.arange(len(classes)))


def _representable(classes: HostArray, dtype: np.dtype[Any]) -> tuple[HostArray, HostArray]:
    """The classes that data of this dtype can hold, in it, and their indices."""
    if not is_numeric(classes):
        return np.empty(0, dtype), np.empty(0, np.int64)
    indices = np.arange(len(classes))
    if classes.dtype.kind == "O" and dtype.kind in "iu":  # casting these raises, and does not wrap
        limits = np.iinfo(dtype)
        indices = indices[(classes >= limits.min) & (classes <= limits.max)]
    with np.errstate(all="ignore"):
        cast = classes[indices].astype(dtype)
    survived = np.equal(*_in_common_dtype(cast, classes[indices]))
    return cast[survived], indices[survived]


def kind_of_labels(classes: HostArray) -> str:
    """An array of objects may hold numbers or strings that no dtype can, such as huge integers."""
    kind = classes.dtype.kind
    if kind == "O" and len(classes) and isinstance(classes[0], str | bytes):
        return "strings" if isinstance(classes[0], str) else "bytes"
    if kind == "O":
        is_number = all(isinstance(label, int | float) for label in classes[:1])
        return "numbers" if is_number else "objects"
    return {"U": "strings", "S": "bytes", "M": "dates", "m": "durations"}.get(kind, "numbers")


def is_numeric(classes: HostArray) -> bool:
    return kind_of_labels(classes) == "numbers"


def _in_common_dtype(first: HostArray, second: HostArray) -> tuple[HostArray, HostArray]:
    """NumPy would promote int64 with uint64 or a float to float64, and merge large labels."""
    dtype = np.result_type(first, second)
    for labels in (first, second):
        is_rounded = dtype.kind == "f" and labels.dtype.kind in "iu" and len(labels)
        if is_rounded and max(-int(labels.min()), int(labels.max())) > 2**53:
            dtype = np.dtype(object)
    return first.astype(dtype, copy=False), second.astype(dtype, copy=False)


def are_comparable(first: HostArray, second: HostArray) -> bool:
    """False for numbers beside strings, and the like."""
    return not (len(first) and len(second)) or kind_of_labels(first) == kind_of_labels(second)


def unite_classes(
    first: HostArray, second: HostArray, names: tuple[str, str] = ("One batch", "another")
) -> HostArray:
    """The sorted union of two sorted sets of classes."""
    if not are_comparable(first, second):
        raise InvalidArgumentError(
            f"{names[0]} has labels such as {first[:1].tolist()[0]!r} and {names[1]} such as "
            f"{second[:1].tolist()[0]!r}. Convert them to one type."
        )
    if not (len(first) and len(second)):
        return first if len(first) else second
    first, second = _in_common_dtype(first, second)
    return first if np.array_equal(first, second) else np.union1d(first, second)


def positions(classes: HostArray, wanted: HostArray) -> HostArray:
    """The index of each wanted label in `classes`, which may be in any order; -1 if absent."""
    if not (len(classes) and len(wanted) and are_comparable(classes, wanted)):
        return np.full(len(wanted), -1)
    classes, wanted = _in_common_dtype(classes, wanted)
    order = np.argsort(classes, kind="stable")
    nearest = order[np.minimum(np.searchsorted(classes[order], wanted), len(classes) - 1)]
    return np.where(classes[nearest] == wanted, nearest, -1)


def describe_classes(classes: HostArray) -> str:
    """A short list of labels for a message."""
    if len(classes) > 2 and is_range(classes):
        return f"0..{len(classes) - 1}"
    return (
        "[" + ", ".join(map(repr, classes[:6].tolist())) + (", ...]" if len(classes) > 6 else "]")
    )
