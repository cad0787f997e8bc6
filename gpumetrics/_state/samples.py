"""The one shape in which every kernel sees labels, predictions and weights."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    dtype_name,
    is_bits,
    is_floating,
    namespace,
    to_numpy,
)
from gpumetrics._state.faults import Fault, Faults

# For labels that are no numbers: the sorted ones that `true`, `pred` and `query` index.
# Then the label of each group, of which the last is None if it stands for those that are missing.
GroupKeys: TypeAlias = tuple[Any, ...]
Vocabularies: TypeAlias = tuple[HostArray | None, HostArray | None, HostArray | None, GroupKeys]
NO_VOCABULARIES: Vocabularies = None, None, None, ()


class Samples(NamedTuple):
    """Views of the caller's memory, with any strides and numeric dtypes, never to be written.

    N counts rows. C counts class scores, and is 1 without them. S counts the entries of a row:
    outputs, the labels of a multilabel task or the pixels of an image, and is otherwise 1.
    """

    true: Array  # (N, S)
    pred: Array  # (N, C, S); may be BFLOAT16_BITS for a statistic that takes them
    weights: Array = None  # (N, S), like the next two; broadcast if given per row
    mask: Array = None  # boolean, true for the entries that count
    groups: Array = None  # integers below n_groups: results then get a leading axis
    n_groups: int = 0
    ignore_index: int | None = None
    # While the samples are whole: y_true, y_pred and values as passed, and the DeviceContext.
    given: tuple[Any, ...] = ()
    soft: Array = None  # (N, C, S): the true probabilities, of which `true` holds the labels
    span: int = 1  # how many of these rows each of the caller's images or sequences became
    query: Array = None  # (N, 1), while the samples are whole: the id of each row's query
    vocabularies: Vocabularies = NO_VOCABULARIES  # while the samples are whole
    invalid: Array = None  # (N, S), while they are whole: the bad entries, which the mask drops
    shared: Any = None  # while they are whole: what `with_shared_rows` found for all statistics

    def part(self, rows: slice, entries: slice = slice(None)) -> "Samples":
        true, weights, mask, groups = (
            None if array is None else array[rows, entries]
            for array in (self.true, self.weights, self.mask, self.groups)
        )
        pred = self.pred[rows, :, entries]
        soft = None if self.soft is None else self.soft[rows, :, entries]
        return Samples(
            true, pred, weights, mask, groups, self.n_groups, self.ignore_index, (), soft
        )

    def in_floats(self) -> "Samples":
        """For a kernel that cannot read the bits of bfloat16 scores."""
        return self._replace(pred=to_numpy(self.pred)) if is_bits(self.pred) else self

    def chunks(
        self, *, split_rows: bool = False, elements: int = 0, as_stored: bool = False
    ) -> Iterator["Samples"]:
        """Parts whose temporaries fit in the cache, or on an accelerator in bounded scratch.

        With `split_rows`, a row that alone is too large, such as an image, is cut up too.
        """
        if is_bits(self.pred) and not as_stored:
            parts = self.chunks(split_rows=split_rows, elements=elements, as_stored=True)
            yield from map(Samples.in_floats, parts)
            return
        n, classes, entries = self.pred.shape
        elements = elements or chunk_elements(self.pred)
        if n * classes * entries <= elements:
            yield self
            return
        width = min(entries, max(1, elements // classes)) if split_rows else entries
        height = max(1, elements // (classes * width))
        for row in range(0, n, height):
            rows = slice(row, min(row + height, n))
            for entry in range(0, entries, width):
                yield self.part(rows, slice(entry, min(entry + width, entries)))

    @property
    def may_ignore(self) -> bool:
        """A negative index is no unsigned label, though a huge one has the same 64 bits."""
        index = self.ignore_index
        return index is not None and (index >= 0 or dtype_name(self.true) != "uint64")

    def kept(self) -> Array:
        """(N, S): the entries that the mask and ignore_index leave; None for all."""
        if self.ignore_index is None or not self.may_ignore:
            return self.mask
        xp = namespace(self.true)
        # Widened, because a narrow type may wrap the index or refuse to compare with it.
        wide = xp.astype(self.true, xp.float64 if is_floating(self.true) else xp.int64, copy=False)
        counted = wide != self.ignore_index
        return counted if self.mask is None else counted & self.mask

    def screen_weights(self, faults: Faults, keep: Array) -> Array:
        if self.weights is None:
            return keep
        return faults.screen_finite(Fault.WEIGHT_NOT_FINITE, self.weights, keep)

    def kept_weights(self, keep: Array) -> Array:
        """(N, S) float64 weights, 0 where not kept; None if every entry counts once."""
        if self.weights is None and keep is None:
            return None
        xp = namespace(self.true)
        if self.weights is None:
            return xp.astype(keep, xp.float64)
        return zero_unless(keep, xp.astype(self.weights, xp.float64, copy=False))


def chunk_elements(array: Array) -> int:
    """How many elements a portable kernel should take at a time."""
    return 1 << 16 if namespace(array).__name__ == "numpy" else 1 << 23


def zero_unless(keep: Array, values: Array) -> Array:
    """`values` with zeros where not kept: a dropped sample may hold NaN, which 0 × NaN spreads."""
    if keep is None:
        return values
    xp = namespace(values)
    return xp.where(keep, values, xp.zeros_like(values))
