"""What a task does first with a block of a metric's arguments."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._inputs.batch import Batch, InputOptions
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._statistics.base import State, Statistic


class Reader(NamedTuple):
    """How every block is to be read."""

    options: InputOptions
    names: tuple[str, str] = ("y_true", "y_pred")

    @contextlib.contextmanager
    def batch(
        self, block: tuple[Any, ...], *, cost: float, sparse: bool = False
    ) -> Iterator[Batch]:
        """The block's truth, predictions, weights and any mask, inside the place where they are."""
        arguments = read_batch((*block, None)[:4], self.options, self.names)
        with choose_device(arguments.arrays, cost=cost) as context:
            yield make_batch(arguments, context, self.options, sparse=sparse)

    def collect(self, statistic: Statistic[Any], batch: Batch) -> State:
        """Bad values raise at once, on a GPU too."""
        faults = batch.faults()
        state = statistic.collect(batch, faults)
        faults.check()
        return state
