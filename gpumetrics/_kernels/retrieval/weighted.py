"""Totals in which each query has a weight: the kernels give its terms as those of a group."""

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.retrieval.terms import Cutoffs, QueryTerm
from gpumetrics._kernels.retrieval.totals import add_terms, matrix_totals, run_totals, zero_totals
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples

_TERMS_AT_ONCE = 1 << 20


def screen_weights(samples: Samples, faults: Faults, keep: Array) -> Array:
    if samples.weights is None:
        return keep
    keep = samples.screen_weights(faults, keep)
    xp = namespace(samples.weights)
    return faults.screen(Fault.WEIGHT_NEGATIVE, xp.astype(samples.weights, xp.float64) < 0, keep)


def weighted_matrix_totals(samples: Samples, cutoffs: Cutoffs, faults: Faults) -> Array:
    """`matrix_totals`, with the same weight throughout each row."""
    xp, totals = namespace(samples.pred), zero_totals(samples, cutoffs)
    for rows in even_slices(
        samples.true.shape[0], _TERMS_AT_ONCE // len(cutoffs) // len(QueryTerm)
    ):
        part = samples.part(rows)
        keep, n = screen_weights(part, faults, part.kept()), part.true.shape[0]
        weights = xp.max(part.kept_weights(keep), axis=1)
        own = xp.broadcast_to(xp.arange(n, device=device_of(totals))[:, None], part.true.shape)
        terms = matrix_totals(Samples(part.true, part.pred, None, keep, own, n), cutoffs, faults)
        groups = None if part.groups is None else part.groups[:, 0]
        totals = add_terms(totals, terms * weights[:, None, None], groups)
    return totals


def weighted_run_totals(samples: Samples, starts: Array, cutoffs: Cutoffs) -> Array:
    """`run_totals`, in which a query weighs the sum of its rows' weights."""
    xp, n = namespace(starts), starts.shape[0] - 1
    rows = xp.arange(samples.true.shape[1], dtype=starts.dtype, device=device_of(starts))
    own = xp.astype(xp.searchsorted(starts, rows, side="right") - 1, xp.int64)
    each = Samples(samples.true, samples.pred, groups=own[None, :], n_groups=n)
    weights = scatter_add(own, samples.weights[0, :], n)
    groups = None if samples.groups is None else xp.take(samples.groups[0, :], starts[:-1])
    terms = run_totals(each, starts, cutoffs) * weights[:, None, None]
    return add_terms(zero_totals(samples, cutoffs), terms, groups)
