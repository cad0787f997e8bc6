"""The covariances of the ranks, for which every pair of values is kept."""

import dataclasses
import math

import numpy as np

from gpumetrics._arrays.libraries import device_of, namespace, size_of
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.kept_pairs import KeptPairs, pair_keeper
from gpumetrics._kernels.regression.moments import moment_fields
from gpumetrics._kernels.regression.ranks import doubled_ranks
from gpumetrics._kernels.regression.sums import centred_moments
from gpumetrics._kernels.shared.scans import nonzero_range
from gpumetrics._state.faults import Faults
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, Holds
from gpumetrics._statistics.mixed_dtypes import joined_in_order
from gpumetrics._statistics.regression import RegressionStatistic, Spreads


@dataclasses.dataclass(frozen=True)
class RankCovariances(RegressionStatistic[Spreads]):
    """Each output, and each group, is ranked on its own. Takes no weights."""

    name = "rank_covariances"
    takes_groups = True
    key_options = ("one_output",)
    state_type = KeptPairs
    holds = Holds.SAMPLES
    cost = 40

    def bind(self, batch: Batch, faults: Faults, state: KeptPairs | None) -> Bound:
        samples = batch.samples
        if state is None:
            xp, device = namespace(samples.true), device_of(samples.true)
            shape, dtypes = (0, samples.true.shape[1]), (samples.true.dtype, samples.pred.dtype)
            empties = (xp.empty(shape, dtype=dtype, device=device) for dtype in (*dtypes, xp.bool))
            true, pred, dropped = map(Rows.of, empties)
            state = KeptPairs(true, pred, dropped, samples.groups, samples.n_groups)
        return Bound(state, pair_keeper(samples, faults, state))

    def merge(self, state: KeptPairs, other: KeptPairs) -> KeptPairs:
        theirs = other.arrays()
        return state.replace(
            **{field: own.extended(theirs[field]) for field, own in state.arrays().items()}
        )

    def finish(self, state: KeptPairs, layout: Layout, options: InputOptions) -> Spreads:
        dropped = state.dropped.joined()
        xp, shape = namespace(dropped), dropped.shape
        samples = Samples(dropped, None, groups=state.groups, n_groups=state.n_groups)
        cells = Cells(samples)
        if not size_of(dropped):
            return Spreads.of(np.zeros((moment_fields("prediction"), *cells.shape)))
        mask = ~dropped if nonzero_range(xp.reshape(dropped, (-1,))) else None
        count, segments = math.prod(cells.shape), None
        if count > 1 or mask is not None:  # the dropped entries get a last segment to themselves
            own = cells.look_up(
                xp.reshape(xp.arange(count, device=device_of(dropped)), cells.shape)
            )
            segments = xp.reshape(xp.where(dropped, xp.full_like(own, count), own), (-1,))
        sides = (xp.reshape(joined_in_order(side), (-1,)) for side in (state.true, state.pred))
        true, pred = (xp.reshape(doubled_ranks(side, segments, count + 1), shape) for side in sides)
        ranks = samples._replace(true=true, pred=pred[:, None, :], mask=mask)
        return Spreads.of(centred_moments(ranks, "prediction", Faults()))
