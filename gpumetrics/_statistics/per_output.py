"""The base of a regression statistic that is any function of all of an output's samples."""

import abc
import dataclasses
from typing import ClassVar, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._inputs.batch import InputOptions, Layout
from gpumetrics._kernels.rows.appending import KeptRows
from gpumetrics._kernels.shared.keys import as_float64, may_round
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._state.rows import Rows
from gpumetrics._statistics.kept import KeptStatistic
from gpumetrics._statistics.mixed_dtypes import joined_exactly, joined_in_order
from gpumetrics._statistics.regression import RegressionStatistic


class OutputValues(NamedTuple):
    """Per output."""

    values: HostArray  # NaN where no sample counts
    n_samples: HostArray


@dataclasses.dataclass(frozen=True)
class PerOutput(KeptStatistic[OutputValues], RegressionStatistic[OutputValues]):
    """A subclass needs only a `name` and `of_output`."""

    # True if only the order of each side's values matters. Batches may then mix any dtypes.
    reads_only_order: ClassVar[bool] = False

    @abc.abstractmethod
    def of_output(self, true: Array, pred: Array, weights: Array | None) -> float:
        """The value for one output, or NaN if it has none.

        The arrays are 1-D copies, on the data's device, of the one or more samples that count. They
        are finite and float64, or 64-bit integers where float64 might round them.
        """

    def finish(self, state: KeptRows, layout: Layout, options: InputOptions) -> OutputValues:
        true, pred = self._joined(state.true), self._joined(state.pred)
        xp, weights, dropped = namespace(true), state.joined("weights"), state.joined("dropped")
        counts = xp.ones_like(true, dtype=xp.bool) if dropped is None else ~dropped
        counts = counts if weights is None else counts & (weights[:, None] != 0)
        outputs = true.shape[1]
        summary = OutputValues(np.full(outputs, np.nan), np.zeros(outputs, np.int64))
        for output in range(outputs):
            rows = nonzero_indices(counts[:, output])
            if rows.shape[0]:
                columns = true[:, output], pred[:, output], weights
                arrays = (None if each is None else xp.take(each, rows) for each in columns)
                summary.values[output] = float(self.of_output(*arrays))
                summary.n_samples[output] = rows.shape[0]
        return summary

    def _joined(self, rows: Rows) -> Array:
        values = joined_in_order(rows) if self.reads_only_order else joined_exactly(rows)
        if values is None:
            raise ValueError(
                "The batches differ in dtype, and none holds all their values exactly. Give every "
                "batch one dtype."
            )
        return values if may_round(values) else as_float64(values)
