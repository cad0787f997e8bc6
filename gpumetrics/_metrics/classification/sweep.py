"""A count metric at many thresholds at once, which lie on a leading axis as groups do."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, to_numpy
from gpumetrics._kernels.counts.pairs import Tables
from gpumetrics._kernels.ranking.steps import Weights
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.class_counts import Counts
from gpumetrics._statistics.contingency import Contingency, Table

_CHUNK = 1 << 14  # thresholds; a formula's temporaries then stay in the cache
_BOTH = np.ones(2, bool)


class Sweep(NamedTuple):
    """The confusion matrices of two classes, of which the second is positive."""

    classes: HostArray
    cells: HostArray  # (4, thresholds): tn, fp, fn and tp

    @classmethod
    def along(cls, steps: Weights, classes: HostArray) -> "Sweep":
        """From the highest threshold to the lowest. Summing from each end keeps the tails exact."""
        cells = np.zeros((4, steps.positive.shape[0] + 1))
        tn, fp, fn, tp = cells
        for side, passed, left in zip(map(to_numpy, steps), (tp, fp), (fn, tn), strict=True):
            np.cumsum(side, out=passed[1:])
            np.cumsum(side[::-1], out=left[-2::-1])
        return cls(classes, cells)

    def corrected(self, weight: float) -> Iterator["Sweep"]:
        """With up to this weight of false positives put right, and then of false negatives."""
        for wrong, right in ((1, 0), (2, 3)):
            cells, moved = self.cells.copy(), np.minimum(self.cells[wrong], weight)
            cells[wrong] -= moved
            cells[right] += moved
            yield self._replace(cells=cells)

    def values(self, metric: Metric, undefined: Undefined) -> HostArray:
        """(thresholds, ...), for a metric that `can_sweep`."""
        summary = self._table if metric.statistic == Contingency() else self._counts
        starts = range(0, self.cells.shape[1], _CHUNK)
        chunks = (self.cells[:, start : start + _CHUNK] for start in starts)
        return np.concatenate(
            [_joined(metric.formula(summary(each), undefined)) for each in chunks]
        )

    def _counts(self, cells: HostArray) -> Counts:
        """Each class is contiguous, since NumPy is slow along a short last axis."""
        tp, fn, fp = cells[::3].T, cells[1:3].T, cells[2:0:-1].T
        is_true = (tp + fn)[0] != 0
        occurs = is_true if is_true.all() else is_true | (fp != 0)
        return Counts(self.classes, tp, fn, fp, is_true, occurs, _BOTH, False, tp[:, ::-1])

    def _table(self, cells: HostArray) -> Table:
        rows, columns = np.divmod(np.arange(4), 2)
        tables = Tables((cells != 0).astype(np.int64).T, cells.T)
        return Table(self.classes, self.classes, rows, columns, tables, _BOTH, _BOTH)


def can_sweep(metric: Metric) -> bool:
    """Whether it follows from a confusion matrix. Clusters are no classes, so theirs do not."""
    statistic = metric.statistic
    return statistic.holds is Holds.LABEL_PAIRS and statistic != Contingency(clusters=True)


def _joined(values: Any) -> HostArray:
    if not isinstance(values, tuple):
        return values
    # Beside averages, precision_recall_fscore_support has None for the support.
    return np.stack(np.broadcast_arrays(*values), axis=1)
