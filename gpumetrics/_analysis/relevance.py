"""Which rows of a gallery are relevant to each query: by their labels, or as listed."""

from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.context import DeviceContext
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    namespace,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._arrays.selection import take_each
from gpumetrics._geometry.galleries import Ranked
from gpumetrics._geometry.inputs import find_partition
from gpumetrics._inputs.id_lists import PADDING
from gpumetrics._inputs.labels import are_comparable, describe_classes, positions
from gpumetrics._inputs.operands import Operand, as_array
from gpumetrics._inputs.ragged import read_ragged
from gpumetrics._state.samples import zero_unless


class SameLabel(NamedTuple):
    counts: HostArray  # per query, of its relevant rows
    queries: Array  # the gallery's codes; -1 for a label that it lacks
    gallery: Array

    @classmethod
    def of(
        cls, labels: Operand, gallery_labels: Operand | None, context: DeviceContext
    ) -> "SameLabel":
        own, classes = find_partition(labels.holding(context.take(labels.values)))
        if gallery_labels is None:
            return cls(own.sizes[to_numpy(own.codes)] - 1, own.codes, own.codes)
        theirs, known = find_partition(gallery_labels.holding(context.take(gallery_labels.values)))
        if not are_comparable(known, classes):
            raise ValueError(
                f"labels are {describe_classes(classes)}, but gallery_labels are of another type: "
                f"{describe_classes(known)}."
            )
        codes = positions(known, classes)[to_numpy(own.codes)]
        counts = np.append(theirs.sizes, 0)[codes]
        return cls(counts, copy_beside(codes, own.codes), theirs.codes)

    def among(self, ranked: Ranked) -> Array:
        return take_each(self.gallery, ranked.columns) == self.queries[ranked.rows][:, None]

    def wins_vote(self, ranked: Ranked, k: int) -> Array:
        """Per query, its share of the win. Rows that tie for the last votes share those."""
        xp, (n, width) = namespace(ranked.places), ranked.places.shape
        last = xp.sort(ranked.places, axis=1)[:, min(k, width) - 1][:, None]
        before, tied = (
            xp.astype(ranked.keep & each, xp.int64)
            for each in (ranked.places < last, ranked.places == last)
        )
        n_tied = xp.sum(tied, axis=1, keepdims=True)
        left = xp.minimum(k - xp.sum(before, axis=1, keepdims=True), n_tied)
        votes = before * xp.maximum(n_tied, xp.ones_like(n_tied)) + tied * left  # whole numbers
        # Classes are numbered anew in each row, so that many of them cost nothing.
        labels = take_each(self.gallery, ranked.columns)
        order = xp.argsort(labels, axis=1)
        labels, votes = (xp.take_along_axis(each, order, axis=1) for each in (labels, votes))
        classes = xp.cumulative_sum(
            xp.astype(labels[:, 1:] != labels[:, :-1], xp.int64), axis=1, include_initial=True
        )
        first = xp.arange(n, dtype=xp.int64, device=device_of(labels))[:, None] * width
        totals = xp.reshape(scatter_add(first + classes, votes, n * width), (n, width))
        most = xp.max(totals, axis=1, keepdims=True)
        own = xp.sum(zero_unless(labels == self.queries[ranked.rows][:, None], votes), axis=1)
        winners = xp.sum(xp.astype(totals == most, xp.float64), axis=1)
        return xp.astype(xp.astype(own, xp.float64) == most[:, 0], xp.float64) / winners


class Listed(NamedTuple):
    counts: HostArray
    pairs: Array  # rising: the query times `width`, plus the gallery's row
    width: int

    @classmethod
    def of(
        cls, relevant: Any, n: int, width: int, context: DeviceContext, *, is_own: bool
    ) -> "Listed":
        if ragged := read_ragged(relevant, "relevant", ordered=False):
            ragged.flat.require_numbers()
            columns, lengths = ragged.flat.values, ragged.lengths
        else:
            columns = as_array(relevant, "relevant")
            columns, lengths = columns.ravel(), np.full(len(columns), columns[:1].size)
        if len(lengths) != n:
            raise ValueError(f"relevant has {len(lengths)} rows, but X has {n}.")
        if columns.size and (
            columns.dtype.kind not in "iu" or columns.min() < PADDING or columns.max() >= width
        ):
            raise ValueError(
                f"relevant must list rows of the gallery, 0..{width - 1}, or -1 to pad."
            )
        if width > 2 and columns.size == n * width and np.isin(columns, (0, 1)).all():
            raise ValueError("relevant is a 0/1 matrix. Pass the columns of each row's ones.")
        rows, columns = np.repeat(np.arange(n), lengths), columns.astype(np.int64)
        is_pair = (columns != PADDING) & ((columns != rows) | (not is_own))
        pairs = np.unique((rows * width + columns)[is_pair])
        counts = np.bincount(pairs // width, minlength=n)
        return cls(counts, context.take(np.append(pairs, n * width)), width)

    def among(self, ranked: Ranked) -> Array:
        xp, rows = namespace(self.pairs), ranked.rows
        first = xp.arange(rows.start, rows.stop, dtype=xp.int64, device=device_of(self.pairs))
        pairs = xp.reshape(first[:, None] * self.width + ranked.columns, (-1,))
        found = xp.take(self.pairs, xp.searchsorted(self.pairs, pairs))
        return xp.reshape(found == pairs, ranked.columns.shape)
