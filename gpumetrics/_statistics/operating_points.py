"""The kept scores, read as the counts that each threshold gives."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._inputs.batch import InputOptions, Layout
from gpumetrics._kernels.ranking.steps import (
    Weights,
    running_counts,
    running_weights,
    sort_into_steps,
)
from gpumetrics._kernels.shared.scans import running_sums
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.kept_scores import KeptScores, RankedRows


class OperatingPoints(NamedTuple):
    """One for each distinct score, from the highest down. Groups lie end to end, on the host."""

    steps: Weights  # at the score
    passed: Weights  # at it or above: the true and the false positives
    whole: Weights  # of the point's group; without groups, of shape (1,)
    groups: HostArray | None = None
    n_groups: int = 0

    def largest(self, values: Array) -> Any:
        """Of a value per point, on the host; 0 for a group that has no point."""
        if self.groups is None:
            return np.float64(float(namespace(values).max(values)))
        largest, starts = np.zeros(self.n_groups), np.flatnonzero(np.diff(self.groups, prepend=-1))
        largest[self.groups[starts]] = np.maximum.reduceat(values, starts)
        return largest


@dataclasses.dataclass(frozen=True)
class KeptPoints(KeptScores):
    """Shares its state with the curves and areas. `wanted` is a WantedCurve."""

    def finish(self, state: RankedRows, layout: Layout, options: InputOptions) -> Any:
        table = self.table(state, layout, options)
        if table.groups is not None:
            return _by_group(table.pooled())
        steps = table.curve().steps
        passed = Weights(*(side[1:] for side in running_sums(*steps)))
        return OperatingPoints(steps, passed, Weights(*(side[-1:] for side in passed)))


def _by_group(ranking: Samples) -> OperatingPoints:
    """A sample that does not count leaves a step with no weight, which repeats a point."""
    xp, groups, n_groups = namespace(ranking.pred), ranking.groups[:, 0], ranking.n_groups
    weights = None if ranking.weights is None else ranking.weights[:, 0]
    order = sort_into_steps(ranking.pred[:, 0, 0], groups)
    steps = Weights(*map(to_numpy, order.weigh(ranking.true[:, 0], weights)))
    groups = to_numpy(xp.take(groups, order.leaders))
    if weights is None:
        passed = Weights(*(running_counts(side, groups, n_groups) for side in steps))
    else:
        passed = Weights(*(running_weights(side, groups) for side in steps))
    last = np.bincount(groups).cumsum()[groups] - 1
    whole = Weights(*(side[last] for side in passed))
    return OperatingPoints(steps, passed, whole, groups, n_groups)
