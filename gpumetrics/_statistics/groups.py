"""A statistic for each group of rows: all at once if it can, and otherwise one group at a time."""

import abc
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    copy_beside,
    is_host_array,
    is_sparse,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.plain_labels import from_plain, to_plain
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._kernels.scores.reduction import RowRequest
from gpumetrics._state.faults import Faults
from gpumetrics._state.grouped import GroupStates, each_group, moved, pooled
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import GroupKeys, Samples
from gpumetrics._state.steps import Write
from gpumetrics._statistics.base import Bound, Holds, State, Statistic, Takes
from gpumetrics._statistics.many_groups import Formula, Scorer, fits_one_table, read_in_blocks

MAX_GROUPS_TIMES_CLASSES = 1 << 26  # in one batch of a stream, whose tables then take 2.5 GB


def by_group(statistic: Statistic[Any]) -> "ByGroup":
    return (_AtOnce if _reads_at_once(statistic) else _OneByOne)(statistic)


def _reads_at_once(statistic: Statistic[Any]) -> bool:
    return statistic.takes_groups or statistic.holds is Holds.SAMPLES


def read_groups(statistic: Statistic[Any], batch: Batch, faults: Faults) -> Scorer:
    """Reads data that is all at hand. Check the faults before scoring."""
    if statistic.holds is Holds.LABEL_PAIRS and not fits_one_table(statistic, batch):
        return read_in_blocks(statistic, batch, faults)
    if statistic.takes.class_scores and not _reads_at_once(statistic):
        batch = with_found_classes(batch, statistic, statistic.collect(_ungrouped(batch), faults))
    each = by_group(statistic)
    return each.scorer(each.collect(batch, faults), batch.layout, batch.options)


@dataclasses.dataclass(eq=False)
class _StoredGroups(GroupStates):
    def to_stored(self) -> dict[str, Any]:
        arrays = {
            f"{index}/{name}": array
            for index, state in enumerate(self.states)
            for name, array in state.to_stored().items()
        }
        return {"keys": np.fromiter(map(to_plain, self.keys), object), **arrays}


@dataclasses.dataclass(frozen=True)
class ByGroup(Statistic[Any]):
    """Keeps `inner` for each group. Like classes, groups are found in each batch and merged."""

    inner: Statistic[Any] = dataclasses.field(compare=False)

    @property
    def takes(self) -> Takes:
        return self.inner.takes

    @property
    def key(self) -> str:
        return self.inner.key

    def check(self, batch: Batch) -> None:
        self.inner.check(batch)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return self.inner.screen(batch, faults)

    def finish(self, state: GroupStates, layout: Layout, options: InputOptions) -> Any:
        return self.inner.finish(self.pooled(state), layout, options)

    def restore(self, arrays: Mapping[str, Any]) -> State:
        parts: dict[int, dict[str, Any]] = {}
        for name in arrays.keys() - {"keys"}:
            index, _, own_name = name.partition("/")
            parts.setdefault(int(index), {})[own_name] = arrays[name]
        states = tuple(self.inner.restore(parts[index]) for index in range(len(parts)))
        return _StoredGroups(tuple(map(from_plain, arrays["keys"])), states)

    @abc.abstractmethod
    def pooled(self, state: GroupStates) -> State:
        """The inner statistic's state of all the data."""

    @abc.abstractmethod
    def scorer(self, state: GroupStates, layout: Layout, options: InputOptions) -> Scorer: ...


@dataclasses.dataclass(frozen=True)
class _AtOnce(ByGroup):
    def collect(self, batch: Batch, faults: Faults) -> GroupStates:
        if batch.options.streamed:
            _require_room(batch)
        return _StoredGroups(batch.samples.vocabularies[3], (self.inner.collect(batch, faults),))

    def row_request(self, batch: Batch) -> RowRequest | None:
        return self.inner.row_request(batch)

    def merge(self, state: GroupStates, other: GroupStates) -> GroupStates:
        keys, (ours,), (theirs,) = state.keys, state.states, other.states
        if keys is not other.keys and not _are_equal(keys, other.keys):
            place = dict(zip(keys, range(len(keys)), strict=True))
            places = np.array([place.setdefault(key, len(place)) for key in other.keys])
            ours = moved(ours, np.arange(len(keys)), len(place))
            keys, theirs = tuple(place), moved(theirs, places, len(place))
        return _StoredGroups(keys, (self.inner.merge(ours, theirs),))

    def merge_cost(self, state: GroupStates) -> int:
        (inner,) = state.states
        tables = (size_of(each) for each in inner.arrays().values() if not isinstance(each, Rows))
        # Python's work on a key is that of many elements.
        return max(self.inner.merge_cost(inner), 16 * len(state.keys), *tables)

    def restore(self, arrays: Mapping[str, Any]) -> State:
        state = super().restore(arrays)
        n_groups = len(state.keys)
        return _StoredGroups(state.keys, (moved(state.states[0], np.arange(n_groups), n_groups),))

    def pooled(self, state: GroupStates) -> State:
        return pooled(state.states[0], len(state.keys), self.inner.merge)

    def scorer(self, state: GroupStates, layout: Layout, options: InputOptions) -> Scorer:
        (inner,) = state.states

        def results(serving: Any, formula: Formula, _: Any) -> Iterable[Any]:
            if serving.takes_groups:
                return [formula(serving.finish(inner, layout, options))]
            return _blocks(each_group(inner), layout, options, serving, formula)

        return results


@dataclasses.dataclass(frozen=True)
class _OneByOne(ByGroup):
    def collect(self, batch: Batch, faults: Faults) -> GroupStates:
        states = (self.inner.collect(part, faults) for part in self._parts(batch))
        return _StoredGroups(batch.samples.vocabularies[3], tuple(states))

    def bind(self, batch: Batch, faults: Faults, state: GroupStates | None) -> Bound:
        """Adds in place, since a group's state may be far larger than its share of a batch."""
        held, batch_of = state or _StoredGroups((), ()), batch.batch_of

        def step(samples: Samples) -> list[Write]:
            states, writes = dict(zip(held.keys, held.states, strict=True)), []
            for key, part in zip(
                samples.vocabularies[3], self._parts(batch_of(samples)), strict=True
            ):
                if bound := self.inner.bind(part, faults, states.get(key)):
                    states[key] = bound.state
                    writes += bound.step(part.samples)
                else:
                    self._merge_into(states, key, self.inner.collect(part, faults))
            return [*writes, (vars(held).update, vars(_of_each(states)))]

        return Bound(held, step)

    def merge(self, state: GroupStates, other: GroupStates) -> GroupStates:
        states = dict(zip(state.keys, state.states, strict=True))
        for key, theirs in zip(other.keys, other.states, strict=True):
            self._merge_into(states, key, theirs)
        return _of_each(states)

    def _merge_into(self, states: dict[Any, State], key: Any, state: State) -> None:
        states[key] = self.inner.merge(states[key], state) if key in states else state.copy()

    def pooled(self, state: GroupStates) -> State:
        return functools.reduce(self.inner.merge, state.states)

    def scorer(self, state: GroupStates, layout: Layout, options: InputOptions) -> Scorer:
        return lambda serving, formula, _: _blocks(state.states, layout, options, serving, formula)

    def _parts(self, batch: Batch) -> Iterator[Batch]:
        samples = batch.samples
        if is_host_array(samples.groups) or not batch.options.num_groups:
            return _each_group(batch, samples.span if self.takes.whole_rows else 1)
        # Finding a group's rows would wait for the device.
        masks = (_own_entries(samples, group) for group in range(samples.n_groups))
        return (_ungrouped(batch, mask=mask) for mask in masks)


def _of_each(states: Mapping[Any, State]) -> GroupStates:
    return _StoredGroups(tuple(states), tuple(states.values()))


def _are_equal(keys: GroupKeys, others: GroupKeys) -> bool:
    """By hash first, since NumPy's scalars compare with a tuple as arrays do."""
    return hash(keys) == hash(others) and keys == others


def _require_room(batch: Batch) -> None:
    groups, classes = batch.samples.n_groups, batch.options.num_classes or batch.layout.width
    if groups * classes > MAX_GROUPS_TIMES_CLASSES:
        raise ValueError(
            f"{groups:,} groups of {classes:,} classes or outputs are over the limit of "
            f"{MAX_GROUPS_TIMES_CLASSES:,} in all. Pass fewer groups."
        )


def grouped(batch: Batch, group_of_rows: Array, n_groups: int) -> Batch:
    shape = rows_alone(batch.samples).true.shape
    groups = namespace(group_of_rows).broadcast_to(group_of_rows[:, None], shape)
    return batch._replace(samples=batch.samples._replace(groups=groups, n_groups=n_groups))


def take_rows(batch: Batch, rows: Array) -> Batch:
    """A copy of these rows of its samples."""

    def take(array: Array) -> Array:
        return array[rows] if is_sparse(array) else namespace(rows).take(array, rows, axis=0)

    fields = "true", "pred", "weights", "mask", "groups", "soft", "query", "invalid"
    arrays = {field: getattr(batch.samples, field) for field in fields}
    taken = {field: take(array) for field, array in arrays.items() if array is not None}
    return with_samples(batch, batch.samples._replace(given=(), **taken))


def with_samples(batch: Batch, samples: Samples) -> Batch:
    """For some of its rows."""
    return batch._replace(
        samples=samples,
        true=batch.true.holding(samples.true),
        pred=batch.pred.holding(samples.pred),
        query=batch.query.holding(samples.query) if batch.query else None,
        true_shape=(samples.true.shape[0], *batch.true_shape[1:]),
    )


def with_found_classes(batch: Batch, statistic: Statistic[Any], whole: State) -> Batch:
    """To be read with the classes in the state of all the data, since a part may lack some."""
    classes = whole.labels().get("classes")
    if classes is None or not statistic.takes.class_scores:
        return batch
    return batch._replace(options=batch.options._replace(classes=tuple(classes.tolist())))


def _blocks(
    states: Iterable[State], layout: Layout, options: InputOptions, serving: Any, formula: Formula
) -> Iterator[Any]:
    return (_as_block(formula(serving.finish(state, layout, options))) for state in states)


def _own_entries(samples: Samples, group: int) -> Array:
    is_own = samples.groups == group
    return is_own if samples.mask is None else samples.mask & is_own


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
        mask = _own_entries(part.samples, group) if is_mixed else part.samples.mask
        yield _ungrouped(part, mask=mask, span=span)


def _ungrouped(batch: Batch, **changes: Any) -> Batch:
    return batch._replace(samples=batch.samples._replace(groups=None, n_groups=0, **changes))


def _as_block(result: Any) -> Any:
    """One group's result, with the leading axis of groups."""
    if isinstance(result, tuple):
        return tuple(map(_as_block, result))
    return None if result is None else to_numpy(result)[None]
