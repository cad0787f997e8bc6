"""What batches must have in common to share a binding."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, is_contiguous, is_cupy, is_foreign, is_torch
from gpumetrics._inputs.batch import Arguments
from gpumetrics._streaming.data_kind import kind_of_values

# Per type of array seen so far: gives its dtype and device.
_TRAITS: dict[type, Callable[[Array], Hashable]] = {np.ndarray: operator.attrgetter("dtype")}


def learn_types(values: Iterable[Any]) -> None:
    """Let `signature_of` know the types of these arrays, once they have been read."""
    for value in filter(is_foreign, values):
        device = "data.device_id" if is_cupy(value) else "device"
        layout = ["layout"] if is_torch(value) else []
        _TRAITS.setdefault(type(value), operator.attrgetter("dtype", device, *layout))


def signature_of(arrays: Sequence[Any], free_axes: int = 1) -> Hashable:
    """The types, dtypes, devices and shapes, but for the lengths of the first `free_axes` axes.

    None unless the arrays are of known types, and agree on those lengths, of which none is 0. Two
    free axes are for sequences of any length, and must merge into one without a copy.
    """
    signature: list[Any] = [free_axes]
    lengths = None
    for array in arrays:
        if array is None:
            signature.append(None)
            continue
        if (traits := _TRAITS.get(type(array))) is None:
            return None
        try:
            shape = tuple(array.shape)
        except RuntimeError:  # a nested tensor has no shape
            return None
        if lengths is None:
            lengths = shape[:free_axes]
        elif shape[:free_axes] != lengths:
            return None
        if free_axes > 1 and not is_contiguous(array):
            return None
        signature += type(array), traits(array), shape[free_axes:]
    return tuple(signature) if lengths and len(lengths) == free_axes and 0 not in lengths else None


def conversions_of(arguments: Arguments) -> tuple[Any, ...]:
    """What the signature of converted arguments, such as lists or strings, does not show."""
    labels = [None if each is None else each.dtype.kind for each in arguments.vocabularies[:3]]
    kinds = kind_of_values(arguments.true), kind_of_values(arguments.pred)
    dtypes = arguments.true.stored_as, arguments.pred.stored_as
    y_true, y_pred, _ = arguments.given
    return *labels, *kinds, *dtypes, arguments.pred.columns, type(y_true), signature_of([y_pred])
