"""What is decided for all of a batch's statistics at once: which samples count."""

from collections.abc import Iterable
from typing import Any

from gpumetrics._arrays.libraries import is_sparse, namespace
from gpumetrics._inputs.batch import Batch
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._state.faults import Fault, Faults, LenientFaults
from gpumetrics._statistics.base import Statistic


def faults_of_groups() -> Faults:
    faults = Faults(("groups", ""))
    faults.true_allowed = "one of 0..num_groups-1"
    return faults


def screened(batch: Batch, skipping: Iterable[Statistic[Any]], faults: Faults) -> Batch:
    """With a mask over the samples that any of `skipping` finds bad, or that have no group.

    Those without a group are reported to `faults`, unless anything is skipped.
    """
    samples, lenient = batch.samples, LenientFaults()
    keep = wanted = rows_alone(samples).kept()
    skipping = () if is_sparse(samples.true) else tuple(skipping)
    for statistic in skipping:
        if (good := statistic.screen(batch, lenient)) is not None:
            keep = good if keep is None else keep & good
    keys, is_declared = samples.vocabularies[3], batch.options.num_groups
    if keys and keys[-1] is None:
        cause = Fault.TRUE_NOT_ALLOWED if is_declared else Fault.TRUE_NOT_FINITE
        keep = (lenient if skipping else faults).screen(
            cause, samples.groups == len(keys) - 1, keep
        )
    if keep is not wanted:
        xp, invalid = namespace(keep), ~keep if wanted is None else wanted & ~keep
        if batch.layout.form == "matrix":  # a sample is a row
            invalid = xp.any(invalid, axis=1, keepdims=True) & (invalid | keep)
        samples = samples._replace(mask=keep & ~invalid, invalid=invalid if skipping else None)
    return batch if samples is batch.samples else batch._replace(samples=samples)


def checked_screen(batch: Batch, statistics: Iterable[Statistic[Any]]) -> Batch:
    """`screened` as its options ask, for data that is all at hand."""
    if not (batch.options.invalid or batch.samples.n_groups):
        return batch
    batch = screened(
        batch, statistics if batch.options.invalid else (), faults := faults_of_groups()
    )
    faults.check()
    return batch
