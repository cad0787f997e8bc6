"""A quick way in for small CPU batches that are like the one before, as a training loop's are.

For those, reading and checking the arguments anew takes several times as long as the counting.
"""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import is_torch, to_numpy
from gpumetrics._arrays.setting import device_override
from gpumetrics._inputs.batch import Batch
from gpumetrics._kernels.core.samples import chunk_elements
from gpumetrics._statistics.base import Adder, State, Statistic


def _traits(y_true: Any, y_pred: Any) -> tuple[object, ...]:
    return y_true.dtype, y_pred.dtype, y_true.device, y_pred.device, device_override()


class Shortcut:
    """Adds to a state's present arrays, so anything else that changes the state ends it."""

    def __init__(self, add: Adder, y_true: Any, y_pred: Any, batch: Batch) -> None:
        self._add, self._types = add, (type(y_true), type(y_pred))
        self._traits = _traits(y_true, y_pred)
        self._row_shape = tuple(y_pred.shape[1:])
        self._most_rows = chunk_elements(batch.samples.pred) // batch.layout.width

    def take(self, y_true: Any, y_pred: Any) -> int:
        """Add the batch, if it is alike. Returns its number of predicted values, or else 0."""
        if (type(y_true), type(y_pred)) != self._types or _traits(y_true, y_pred) != self._traits:
            return 0
        true, pred = to_numpy(y_true), to_numpy(y_pred)
        rows = true.size
        if not (true.ndim == 1 and pred.shape == (rows, *self._row_shape)):
            return 0
        if not 0 < rows <= self._most_rows:
            return 0
        self._add(true, pred)
        return pred.size


def find_shortcut(
    statistics: dict[str, Statistic[Any]],
    states: dict[str, State],
    batch: Batch,
    y_true: Any,
    y_pred: Any,
) -> Shortcut | None:
    """Call once the states, on the host, have taken this batch."""
    # With several statistics, one could add a batch that the next refuses.
    if len(statistics) > 1 or len(batch.true_shape) > 1:
        return None
    if not all(map(_is_plain_host_array, (y_true, y_pred))):
        return None
    ((key, statistic),) = statistics.items()
    add = statistic.small_batch_adder(batch, states[key])
    return add and Shortcut(add, y_true, y_pred, batch)


def _is_plain_host_array(value: Any) -> bool:
    if is_torch(value):
        return bool(value.is_cpu)
    return (
        type(value) is np.ndarray
        and value.dtype.kind in "biuf"
        and value.dtype.isnative
        and value.itemsize <= 8
    )
