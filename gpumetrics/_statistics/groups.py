"""A statistic for each group of rows: all at once if it can, and otherwise one group at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, copy_beside, is_sparse, namespace, to_numpy
from gpumetrics._inputs.batch import Batch
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import Holds, State, Statistic
from gpumetrics._statistics.many_groups import Formula, Scorer, fits_one_table, read_in_blocks


def read_groups(statistic: Statistic[Any], batch: Batch, faults: Faults) -> Scorer:
    """Reads a batch with groups. Check the faults before scoring."""
    if not statistic.takes_groups:
        return _read_one_by_one(statistic, batch, faults)
    if statistic.holds is Holds.LABEL_PAIRS and not fits_one_table(statistic, batch):
        return read_in_blocks(statistic, batch, faults)
    state = statistic.collect(batch, faults)
    return lambda serving, formula, _: [formula(serving.finish(state, batch.layout, batch.options))]


def grouped(batch: Batch, group_of_rows: Array, n_groups: int) -> Batch:
    shape = rows_alone(batch.samples).true.shape
    groups = namespace(group_of_rows).broadcast_to(group_of_rows[:, None], shape)
    return batch._replace(samples=batch.samples._replace(groups=groups, n_groups=n_groups))


def take_rows(batch: Batch, rows: Array) -> Batch:
    """A copy of these rows of its samples."""

    def take(array: Array) -> Array:
        return array[rows] if is_sparse(array) else namespace(rows).take(array, rows, axis=0)

    fields = "true", "pred", "weights", "mask", "groups", "soft", "query"
    arrays = {field: getattr(batch.samples, field) for field in fields}
    taken = {field: take(array) for field, array in arrays.items() if array is not None}
    samples = batch.samples._replace(given=(), **taken)
    return batch._replace(
        samples=samples,
        true=batch.true.holding(samples.true),
        pred=batch.pred.holding(samples.pred),
        query=batch.query.holding(samples.query) if batch.query else None,
        true_shape=(rows.shape[0], *batch.true_shape[1:]),
    )


def with_found_classes(batch: Batch, statistic: Statistic[Any], whole: State) -> Batch:
    """To be read with the classes in the state of all the data, since a part may lack some."""
    classes = whole.labels().get("classes")
    if classes is None or not statistic.takes.class_scores:
        return batch
    return batch._replace(options=batch.options._replace(classes=tuple(classes.tolist())))


def _read_one_by_one(statistic: Statistic[Any], batch: Batch, faults: Faults) -> Scorer:
    if statistic.takes.class_scores:
        batch = with_found_classes(batch, statistic, statistic.collect(_ungrouped(batch), faults))
    parts = _each_group(batch, batch.samples.span if statistic.takes.whole_rows else 1)
    states = [statistic.collect(part, faults) for part in parts]

    def results(serving: Any, formula: Formula, options: Mapping[str, Any]) -> Iterator[Any]:
        for state in states:
            yield _as_block(formula(serving.finish(state, batch.layout, batch.options)))

    return results


def _each_group(batch: Batch, span: int) -> Iterator[Batch]:
    """Runs of `span` rows are taken whole, and what they have of other groups is masked."""
    samples = batch.samples
    runs = samples.groups.shape[0] // span
    groups = to_numpy(samples.groups).astype(np.int64).reshape(runs, -1)
    is_mixed = bool((groups != groups[:, :1]).any())
    pairs = np.unique((groups if is_mixed else groups[:, :1]) * runs + np.arange(runs)[:, None])
    starts = np.searchsorted(pairs, np.arange(1, samples.n_groups) * runs)
    for group, own in enumerate(np.split(pairs % runs, starts)):
        rows = (own[:, None] * span + np.arange(span)).ravel()
        part = take_rows(batch, copy_beside(rows, samples.groups))
        mask = part.samples.mask
        if is_mixed:
            is_own = part.samples.groups == group
            mask = is_own if mask is None else mask & is_own
        yield _ungrouped(part, mask=mask, span=span)


def _ungrouped(batch: Batch, **changes: Any) -> Batch:
    return batch._replace(samples=batch.samples._replace(groups=None, n_groups=0, **changes))


def _as_block(result: Any) -> Any:
    """One group's result, with the leading axis of groups."""
    if isinstance(result, tuple):
        return tuple(map(_as_block, result))
    return None if result is None else to_numpy(result)[None]
