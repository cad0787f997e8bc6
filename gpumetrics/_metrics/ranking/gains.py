"""A ranking by quantiles of its score."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray, copy_beside, namespace, to_numpy
from gpumetrics._errors import import_optional
from gpumetrics._exports import public
from gpumetrics._inputs.options import check_number
from gpumetrics._kernels.ranking.curves import Curve
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._kernels.shared.scans import nonzero_range, running_sums
from gpumetrics._metrics.ranking.curves import NAMES, check_pos_label
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedCurve
from gpumetrics._tables import TableRows, Tabular, shortened

if TYPE_CHECKING:
    import pandas


@public
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class GainsTable(Tabular):
    """What `gains_table` returns: NumPy arrays with an entry per bin, the highest scores first."""

    count: HostArray  # of the samples, or their weight
    response: HostArray  # the share of them that are positive
    lift: HostArray  # that, over the share in all the data
    cumulative_gain: HostArray  # the share of all positives that are in this bin or a higher one
    lowest_score: HostArray

    def _table(self) -> tuple[list[str], TableRows]:
        columns = range(1, len(self.count) + 1), *(each.tolist() for each in vars(self).values())
        return ["bin", *vars(self)], shortened(list(map(list, zip(*columns, strict=True))))

    def to_pandas(self) -> "pandas.DataFrame":
        """The table.

        Returns
        -------
        pandas.DataFrame
            A row per bin, numbered from 1.
        """
        pandas = import_optional("pandas", needed_for="to_pandas", install="pandas")
        return pandas.DataFrame(vars(self), pandas.RangeIndex(1, len(self.count) + 1, name="bin"))


def _gains_table(n_bins: int, pos_label: Any) -> Metric:
    check_number("n_bins", n_bins, 1, 10**6, integer=True)
    check_pos_label(pos_label)

    def formula(curve: Curve, undefined: Undefined) -> GainsTable:
        (positive, negative), xp = curve.steps, namespace(curve.thresholds)
        if nonzero_range((positive < 0) | (negative < 0)):
            raise ValueError("gains_table takes no negative sample_weight.")
        sizes = positive + negative
        true, passed = running_sums(positive, sizes)
        total = float(passed[-1])
        edges = np.arange(1, n_bins + 1) * total / n_bins
        if total >= n_bins and not nonzero_range(sizes != xp.floor(sizes)):
            edges = np.ceil(edges).astype(np.int64)  # whole samples
        # The step in which each bin ends. A tie is shared out, so the rows' order has no say.
        ends = copy_beside(edges * (1 - 1e-14), passed)
        at = xp.searchsorted(passed[1:-1], ends)
        scores = as_float64(curve.thresholds)
        before, gained, size, rise, lowest = (
            to_numpy(xp.take(each, at)) for each in (passed, true, sizes, positive, scores)
        )
        gained = gained + rise * np.minimum((edges - before) / size, 1)
        count, positives = np.diff(edges, prepend=0), gained[-1]
        response = np.diff(gained, prepend=0) / count
        message = "Lift and gain are NaN, since y_true has no positives."
        gain = undefined.fill(divide(gained, positives), positives == 0, np.nan, message)
        return GainsTable(count, response, divide(response * total, positives), gain, lowest)

    return Metric(KeptScores(WantedCurve(pos_label, binary_only=True)), formula, NAMES)


@metric("ranking", _gains_table, greater_is_better=None)
def gains_table(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    n_bins: int = 10,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> GainsTable:
    """The count, response, lift and cumulative gain of each quantile of the score.

    The bins have equal counts, to within a sample. Tied samples at an edge count on each side in
    proportion.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive label.
    n_bins : int, default=10
        Ten gives deciles.
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts. The bins then have equal weights.

    Returns
    -------
    GainsTable
        With `count`, `response`, `lift`, `cumulative_gain`, `lowest_score` and `to_pandas()`.

    See Also
    --------
    gini : The ranking in one number.

    Examples
    --------
    >>> from gpumetrics import gains_table
    >>> gains_table([1, 1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.2, 0.1], n_bins=3)
    bin  count  response  lift  cumulative_gain  lowest_score
    1        2         1     2           0.6667           0.8
    2        2       0.5     1                1           0.6
    3        2         0     0                1           0.1
    """
    return _gains_table(n_bins, pos_label).score(y_true, y_score, sample_weight)
