"""The counts, by type, of the entities that two sequences of tags mark."""

import dataclasses
import functools
import re
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, namespace, to_numpy
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import describe_classes, positions
from gpumetrics._inputs.operands import Operand
from gpumetrics._kernels.counts.pairs import Coding, read_pairs
from gpumetrics._kernels.labels.encoding import look_up
from gpumetrics._runtime.threads import even_slices, map_parts
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import chunk_elements, zero_unless
from gpumetrics._statistics.base import Resampling, Statistic, Takes
from gpumetrics._statistics.class_counts import Counts
from gpumetrics._statistics.label_coding import Codes, declared_labels

# A tag's code is its type's number from 1, times 4, plus these bits. That of "O" is 0.
_OPENS, _CLOSES = 1, 2
_PREFIXES = {"I": 0, "B": _OPENS, "E": _CLOSES, "S": _OPENS | _CLOSES}


class Tags(NamedTuple):
    types: HostArray  # sorted
    codes: HostArray  # by the tag's id


@functools.lru_cache
def read_tags(tags: tuple[str, ...]) -> Tags:
    parts = [re.fullmatch(r"([BIES])(?:-(.+))?|O", str(tag)) for tag in tags]
    for tag, match in zip(tags, parts, strict=True):
        if not match:
            raise ValueError(
                f"tags has {tag!r}, which is no BIO or BIOES tag. Each must be 'O', or 'B-', 'I-', "
                "'E-' or 'S-' and then a type."
            )
    pairs = [(match[1], match[2] or "_") for match in parts if match]
    if not (types := sorted({name for prefix, name in pairs if prefix})):
        raise ValueError("tags has no tag of an entity. List them all, in the order of their ids.")
    codes = [
        4 * (types.index(name) + 1) + _PREFIXES[prefix] if prefix else 0 for prefix, name in pairs
    ]
    return Tags(np.array(types), np.array(codes))


@dataclasses.dataclass(eq=False)
class EntitySums(Record):
    counts: Array = stored("counts")  # float64 (3, types): the correct, the true and the predicted


@dataclasses.dataclass(frozen=True)
class EntityCounts(Statistic[Counts]):
    name = "entity_counts"
    takes_groups = True
    state_type = EntitySums
    key_options = ("tags",)
    takes = Takes(whole_rows=True, label_maps=True)
    resampling = Resampling(sum_axis=0)

    tags: tuple[str, ...]

    def check(self, batch: Batch) -> None:
        (form, width), samples = batch.layout, batch.samples
        if form == "matrix" or len(batch.true_shape) != 2:
            raise ValueError(
                "Entities need a row per sequence and a column per token. Pass ids as (N, T) with "
                "task='multiclass', or scores as (N, T, tags) with predictions=."
            )
        if batch.options.classes or bool(batch.options.predictions) != (form == "classes"):
            raise ValueError("Entities take ids, or with predictions= a score for each of tags.")
        if form == "classes" and width != len(self.tags):
            raise ValueError(f"tags has {len(self.tags)} tags, but {batch.describe_shapes()}.")
        if not batch.has_row_groups:
            raise ValueError("groups needs one label for each sequence.")
        if samples.weights is not None and not batch.has_row_weights:
            raise ValueError("sample_weight needs one weight for each sequence.")

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return self._ids(batch, faults).keep

    def _ids(self, batch: Batch, faults: Faults) -> Codes:
        count, samples = len(self.tags), batch.samples
        coding = Coding(count, count)
        if batch.options.predictions and (declared := declared_labels(batch.layout, batch.options)):
            coding = declared.explain_to(faults)
        else:
            faults.pred_allowed = f"one of tags, or its id 0..{count - 1}"
        faults.true_allowed = (
            f"one of tags, or its id 0..{count - 1}. For padding, pass ignore_index"
        )
        true, pred = self._by_name(batch.true), self._by_name(batch.pred)
        return Codes(*read_pairs(samples._replace(true=true, pred=pred), faults, coding))

    def _by_name(self, given: Operand) -> Array:
        if given.vocabulary is None:
            return given.values
        if given.vocabulary.dtype.kind not in "UTO":
            raise ValueError(
                f"{given.name} holds {describe_classes(given.vocabulary)}, and no tags."
            )
        ids = positions(np.array(self.tags), given.vocabulary)
        return look_up(given.values, np.arange(len(ids)), ids)

    def collect(self, batch: Batch, faults: Faults) -> EntitySums:
        samples, ids, tags = batch.samples, self._ids(batch, faults), read_tags(self.tags)
        xp, (n, length), types = namespace(ids.true), ids.true.shape, len(tags.types)
        weights = samples.kept_weights(ids.keep) if samples.weights is not None else None
        groups = max(samples.n_groups, 1)

        def of_rows(rows: slice) -> Array:
            arrays = [
                None if each is None else each[rows, :] for each in (*ids, weights, samples.groups)
            ]
            true, pred, keep, own_weights, own_groups = _packed(arrays, arrays[2])
            true, pred = (
                zero_unless(keep, look_up(each, np.arange(len(tags.codes)), tags.codes))
                for each in (true, pred)
            )
            first = 0 if own_groups is None else xp.astype(own_groups, xp.int64) * (types + 1)
            sums = [
                scatter_add(first + each, own_weights, groups * (types + 1))
                for each in _entities(true, pred)
            ]
            return xp.stack([xp.reshape(each, (groups, types + 1))[:, 1:] for each in sums], axis=1)

        counts = xp.zeros((groups, 3, types), dtype=xp.float64, device=device_of(ids.true))
        parts = even_slices(n, max(chunk_elements(counts), groups * types) // length)
        counts = sum(
            (xp.astype(each, xp.float64) for each in map_parts(counts, of_rows, parts)), counts
        )
        return EntitySums(counts[0, ...] if samples.groups is None else counts)

    def finish(self, state: EntitySums, layout: Layout, options: InputOptions) -> Counts:
        correct, true, pred = np.moveaxis(to_numpy(state.counts), -2, 0)
        occurs, types = (true != 0) | (pred != 0), read_tags(self.tags).types
        listed = np.ones(len(types), bool)
        return Counts(
            types, correct, true - correct, pred - correct, true != 0, occurs, listed, True
        )


def _packed(arrays: list[Array], keep: Array) -> list[Array]:
    """With each row's kept tokens at its front."""
    if keep is None:
        return arrays
    xp = namespace(keep)
    order = xp.argsort(xp.astype(~keep, xp.uint8), axis=1, stable=True)
    return [None if each is None else xp.take_along_axis(each, order, axis=1) for each in arrays]


def _entities(true: Array, pred: Array) -> list[Array]:
    """At the first token of each correct, each true and each predicted entity: its type. Else 0."""
    xp = namespace(true)
    types, edge = (true >> 2, pred >> 2), xp.zeros_like(true[:, :1], dtype=xp.bool)
    # Whether each token but the first goes on with the entity before it.
    links = [
        (own[:, 1:] == own[:, :-1])
        & (own[:, 1:] > 0)
        & ((codes[:, 1:] & _OPENS) + (codes[:, :-1] & _CLOSES) == 0)
        for codes, own in zip((true, pred), types, strict=True)
    ]
    starts = [~xp.concat([edge, link], axis=1) for link in links]
    differs = links[0] != links[1]
    is_wrong = (
        (types[0] != types[1])
        | xp.concat([edge, differs], axis=1)
        | xp.concat([differs, edge], axis=1)
    )
    spans = xp.cumulative_sum(xp.astype(xp.reshape(starts[0], (-1,)), xp.int64))
    errors = scatter_add(zero_unless(xp.reshape(is_wrong, (-1,)), spans), None, spans.shape[0] + 1)
    is_correct = xp.reshape(xp.take(errors, spans) == 0, true.shape)
    true_types, pred_types = map(zero_unless, starts, types)
    return [zero_unless(is_correct, true_types), true_types, pred_types]
