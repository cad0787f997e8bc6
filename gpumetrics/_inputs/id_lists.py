"""predictions="ids": from lists of item ids to the gains and scores of a matrix."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.lazy import any_dask
from gpumetrics._arrays.libraries import (
    Array,
    convert_like,
    device_of,
    is_floating,
    is_host_array,
    is_sparse,
    namespace,
    size_of,
)
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._inputs.operands import Operand, as_operand
from gpumetrics._inputs.ragged import read_ragged

PADDING = -1


def gains_and_scores(relevant: Any, ranked: Any, query: Any) -> tuple[Array, Array]:
    """An entry for each place, and one with minus infinity for each relevant id that has none.

    They are made in the arrays' own library, and so on the stream that wrote those.
    """
    if query is not None:
        raise ValueError("predictions='ids' takes a row for each query. Leave query out.")
    if any_dask(relevant, ranked):
        raise TypeError("This function takes no Dask collections of ids. Use gpumetrics.evaluate.")
    true, pred = _with_common_codes(
        _read_ids(relevant, "y_true", ordered=False), _read_ids(ranked, "y_pred", ordered=True)
    )
    if true.shape[0] != pred.shape[0]:
        raise ValueError(f"y_true has {true.shape[0]} queries, but y_pred has {pred.shape[0]}.")
    like = true if is_host_array(pred) else pred
    xp = namespace(like)
    integer = xp.__array_namespace_info__().default_dtypes()["integral"]
    ids = xp.concat([xp.astype(convert_like(each, like), integer) for each in (true, pred)], axis=1)
    # Among equal ids, the relevant ones then come first, and the places follow in their order.
    order = xp.argsort(ids, axis=1, stable=True)
    ids, is_place = xp.take_along_axis(ids, order, axis=1), order >= true.shape[1]
    edge = xp.zeros((ids.shape[0], 1), dtype=xp.bool, device=device_of(ids))
    is_same = ids[:, 1:] == ids[:, :-1]
    is_hit = is_place & xp.concat([edge, is_same & ~is_place[:, :-1]], axis=1)
    is_missed = ~is_place & ~xp.concat([is_same, edge], axis=1)
    scores, is_id = -xp.astype(order, xp.float32), ids != PADDING
    scores = xp.where(is_place & is_id, scores, xp.full_like(scores, -math.inf))
    return (is_hit | is_missed) & is_id, scores


def _read_ids(value: Any, name: str, *, ordered: bool) -> Operand:
    ragged = read_ragged(value, name, ordered=ordered)
    operand = ragged.padded(PADDING) if ragged else as_operand(value, name)
    ids = operand.values
    if not is_sparse(ids) and not size_of(ids):
        return operand.holding(np.full((ids.shape[0], 1), PADDING))
    if is_sparse(ids) or ids.ndim > 2 or is_floating(ids) or operand.stored_as == "bool":
        raise ValueError(
            f"With predictions='ids', {name} needs a list of integers or strings for each query, "
            f"but is {operand.stored_as} of shape {tuple(ids.shape)}. Pad with -1, not with NaN."
        )
    return operand.holding(namespace(ids).reshape(ids, (ids.shape[0], -1)))


def _with_common_codes(true: Operand, pred: Operand) -> tuple[Array, Array]:
    named = [each.vocabulary for each in (true, pred) if each.vocabulary is not None]
    if not named:
        return true.values, pred.values
    names = unite_classes(named[0], named[-1], (true.name, pred.name))

    def recoded(ids: Operand) -> Array:
        if ids.vocabulary is not None:
            return np.append(positions(names, ids.vocabulary), PADDING)[ids.values]
        if namespace(ids.values).any(ids.values != PADDING):
            raise ValueError(f"The ids of {ids.name} are numbers, and the others are not.")
        return ids.values

    return recoded(true), recoded(pred)
