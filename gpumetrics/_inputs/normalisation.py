"""Shape normalisation: batches that were squeezed, or hold unreadable values where masked."""

import numbers
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray, is_foreign, is_sparse, to_numpy
from gpumetrics._inputs.batch import Arguments, InputOptions, Names, read_arguments, read_mask
from gpumetrics._inputs.containers import as_objects, refuse_unreadable
from gpumetrics._inputs.id_lists import gains_and_scores
from gpumetrics._inputs.named_columns import read_by_name
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.shapes import without_ones


def read_batch(
    given: tuple[Any, ...],
    options: InputOptions,
    names: Names = ("y_true", "y_pred"),
    *,
    bits: bool = False,
    one_of_many: bool = False,
) -> Arguments:
    """`read_arguments` of y_true, y_pred, weights, a mask and perhaps the queries' ids.

    (n,) against (1, n) is n samples, unless this is `one_of_many` batches, which may be one row.
    """
    for value, name in zip(given, (*names, "sample_weight", "mask", "query"), strict=False):
        if is_foreign(value):  # a nested tensor has no shape to look at
            refuse_unreadable(value, name)
    if options.predictions == "ids":
        query = given[4] if len(given) > 4 else None
        given = (*gains_and_scores(given[0], given[1], query), *given[2:])
    data = _with_rows(given, options, one_of_many) if options.model_outputs else given
    try:
        arguments = _read(names, bits, *data)
    except ValueError:
        if options.invalid:  # missing numbers are then bad samples like any NaN
            data = (*map(_missing_as_nan, data[:3], (*names, "sample_weight")), *data[3:])
        if data[3] is not None or options.ignore_index is not None:
            data = _with_masked_filled(data, names, options.ignore_index)
        elif not options.invalid:
            raise
        arguments = _read(names, bits, *data)
    return read_by_name(arguments, given[0], given[1], options)


def _read(
    names: Names, bits: bool, true: Any, pred: Any, weights: Any, mask: Any, query: Any = None
) -> Arguments:
    return read_arguments(true, pred, weights, mask, names, bits).with_query(query)


def _with_rows(given: tuple[Any, ...], options: InputOptions, one_of_many: bool) -> tuple[Any, ...]:
    """A single sample may have lost its first axis, on one side or on both."""
    true, pred = _length(given[0]), _length(given[1])
    if true == pred != _SCALAR or None in (true, pred):
        return given
    if not one_of_many and _is_vector_against_row(given[0], given[1], options):
        return tuple(map(_without_row, given))
    if true == _SCALAR:
        lacking = [0] if pred == 1 else [0, 1]
    elif true == 1 and (pred == _SCALAR or options.predictions or len(_shape(given[0])) > 1):
        lacking = [1]
    elif pred == 1 and _has_more_axes(given[1], than=given[0]):
        lacking = [0]
    else:
        return given
    extras = [index for index in range(2, len(given)) if _length(given[index]) not in (None, 1)]
    return tuple(
        _as_one_row(value) if index in lacking + extras else value
        for index, value in enumerate(given)
    )


_SCALAR = -1


def _length(value: Any) -> int | None:
    if isinstance(value, np.ndarray) or is_foreign(value):
        return int(value.shape[0]) if value.ndim else _SCALAR
    if isinstance(value, list | tuple):
        return len(value)
    return _SCALAR if isinstance(value, numbers.Number | str | np.generic) else None


def _is_vector_against_row(true: Any, pred: Any, options: InputOptions) -> bool:
    is_one_hot = options.task == "multiclass" and options.predictions
    has_columns = options.task == "multilabel" or isinstance(options.threshold, tuple)
    if is_one_hot or has_columns or options.class_axis:
        return False
    shorter, longer = sorted(map(_shape, (true, pred)), key=len)
    return len(shorter) == 1 and longer == (1, *shorter)


def _shape(value: Any) -> tuple[int, ...]:
    """Of lists, by their first elements."""
    if isinstance(value, list | tuple):
        return (len(value), *(_shape(value[0]) if value else ()))
    return tuple(getattr(value, "shape", ()))


def _without_row(value: Any) -> Any:
    if len(shape := _shape(value)) != 2 or shape[0] != 1 or _length(value) is None:
        return value
    return value[0, ...] if hasattr(value, "ndim") else value[0]


def _has_more_axes(value: Any, than: Any) -> bool:
    return bool(as_operand(value, "y_pred").values.ndim > as_operand(than, "y_true").values.ndim)


def _as_one_row(value: Any) -> Any:
    return value[None, ...] if hasattr(value, "ndim") else [value]


def _with_masked_filled(
    given: tuple[Any, ...], names: Names, ignore_index: int | None
) -> tuple[Any, ...]:
    """With a readable value in the place of each one that is masked or ignored."""
    true, pred, weights, mask, *query = given
    labels = as_objects(true, names[0])
    keep = np.ones(labels.shape, bool)
    if mask is not None:
        keep = _mask_per_element(to_numpy(read_mask(mask)) != 0, labels.shape)
        if keep is None:
            pred, weights = map(_missing_as_nan, (pred, weights), (names[1], "sample_weight"))
            return true, pred, weights, mask, *query
    if ignore_index is not None:
        is_ignored = np.frompyfunc(
            lambda y: isinstance(y, numbers.Real) and y == ignore_index, 1, 1
        )
        keep = keep & ~is_ignored(labels).astype(bool)
    if not keep.any():
        return [], [], None, None
    true, pred = map(_filled, (true, pred), names, (keep, keep))
    weights = _filled(weights, "sample_weight", keep)
    query = [_filled(ids, "query", keep) for ids in query]
    return true, pred, weights, keep, *query


def _mask_per_element(keep: HostArray, shape: tuple[int, ...]) -> Any:
    """`keep` for an array of this shape; None if its axes are in another order."""
    own = without_ones(keep.shape)
    if without_ones(shape)[: len(own)] != own:
        return None
    return np.repeat(keep, np.prod(shape) // keep.size).reshape(shape)


def _filled(value: Any, name: str, keep: HostArray) -> Any:
    if value is None or isinstance(value, numbers.Real) or is_foreign(value) or is_sparse(value):
        return value
    objects = as_objects(value, name)
    if objects.ndim == 1 and len(objects) == len(keep):  # such as weights per row
        keep = np.asarray(keep.reshape(len(keep), -1).any(axis=1))
    numeric = _missing_as_nan(value, name)
    counts = _mask_per_element(keep, objects.shape)
    if counts is None or (objects.ndim > keep.ndim and numeric is not value):
        return numeric
    objects[~counts] = objects[counts][:1]
    return objects.tolist() if objects.ndim == 1 else objects


def _missing_as_nan(value: Any, name: str) -> Any:
    """Scores may be NaN where nothing counts, and the kernels know where that is."""
    if value is None or is_foreign(value):
        return value
    try:
        return as_objects(value, name).astype(np.float64)
    except (TypeError, ValueError):
        return value
