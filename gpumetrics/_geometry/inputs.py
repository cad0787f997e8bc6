"""Points, their cluster labels, and the distance between them."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_foreign,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.distances import host_distances
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.distances.points import Extent, extent, take_rows
from gpumetrics._geometry.distances.tiles import HostTile
from gpumetrics._inputs.labels import (
    are_comparable,
    encode_labels,
    find_classes,
    positions,
    read_labels,
)
from gpumetrics._inputs.operands import Operand, as_operand
from gpumetrics._inputs.options import check_choice, invalid_option
from gpumetrics._state.faults import Faults

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_EVERYWHERE = ("euclidean", "sqeuclidean", "cosine", "correlation", "manhattan", "precomputed")
_NAMES = (*_EVERYWHERE, *_ALIASES, *host_distances.OTHERS, *host_distances.BOOLEAN)
_IGNORED_OPTIONS = ("n_jobs", "working_memory", "ensure_all_finite")  # they change no result
# Sparse data is made dense if it then has no more elements than this, or than 8 per stored one.
_DENSE_ELEMENTS = 1 << 22


class Distance(NamedTuple):
    metric: str | Callable[..., float]
    options: dict[str, Any]

    @property
    def has_kernels(self) -> bool:
        """Whether every back end computes it; the others run on the host."""
        return self.metric in _EVERYWHERE and not self.options

    def host_tile(self, points: Array) -> HostTile:
        """For one without kernels, among these points."""
        if callable(self.metric):
            return host_distances.callable_tile(self.metric, self.options)
        return host_distances.named_tile(self.metric, self.options, points)

    @property
    def is_thread_safe(self) -> bool:
        """A user's function may not be."""
        return not callable(self.metric)


def read_distance(metric: Any, keywords: dict[str, Any]) -> Distance:
    options = {name: value for name, value in keywords.items() if name not in _IGNORED_OPTIONS}
    if callable(metric):
        return Distance(metric, options)
    check_choice("metric", metric, _NAMES)
    name = _ALIASES.get(metric, metric)
    if name == "precomputed":
        return Distance(name, {})
    host_distances.check_keywords(name, options)
    if name == "euclidean" and options.pop("squared", False):
        name = "sqeuclidean"
    return Distance(name, options)


def read_points(X: Any, *, sparse: bool = False, square: bool = False, name: str = "X") -> Array:
    """(n, d) numbers, not yet moved to a device, nor checked for NaN."""
    operand = as_operand(X, name)
    operand.require_numbers()
    shape = tuple(operand.values.shape)
    if is_sparse(operand.values) and not sparse:
        raise TypeError(
            f"{name} is sparse, but this metric needs dense data. Pass {name}.toarray()."
        )
    if len(shape) != 2 or 0 in shape:
        raise ValueError(
            f"{name} has shape {shape}, but needs a row per sample and a column per feature, and "
            f"at least one of each. For a single feature, pass {name}.reshape(-1, 1)."
        )
    if square and shape[0] != shape[1]:
        raise ValueError(
            f"X has shape {shape}, but metric='precomputed' takes the square matrix of the "
            "distances between the samples."
        )
    return operand.values


def compacted(X: Array, distance: Distance) -> Array:
    """Sparse data without its empty columns, and dense if that takes little more memory."""
    if not is_sparse(X):
        return X
    if distance.metric == "precomputed" or callable(distance.metric):
        return X.tocsr()
    if not distance.has_kernels or distance.metric == "correlation":
        raise TypeError(
            f"X is sparse, but metric={distance.metric!r} with these options needs dense data. "
            "Pass X.toarray()."
        )
    X = X.astype(np.float64)  # a copy, which the next two lines may change
    X.sum_duplicates()
    X.eliminate_zeros()
    if X.shape[1] > X.nnz:  # as of hashed features, too many to count
        X = X[:, np.union1d(X.indices, [0])]
    elif not (counts := np.bincount(X.indices, minlength=X.shape[1])).all():
        X = X[:, np.flatnonzero(counts)]
    return X.toarray() if math.prod(X.shape) <= max(_DENSE_ELEMENTS, 8 * X.nnz) else X


def extent_of(X: Array) -> Extent:
    return extent(np.append(X.data, 0)[:, None] if is_sparse(X) else X)


def finite_extent(X: Array, name: str = "X") -> Extent:
    magnitudes = extent_of(X)
    if not math.isfinite(magnitudes.largest):
        raise not_finite_points(name)
    return magnitudes


def not_finite_points(name: str = "X") -> ValueError:
    return ValueError(
        f"{name} contains NaN, infinity or a missing value. Drop or fill those samples."
    )


def too_wide_a_range(magnitudes: Extent) -> ValueError:
    return ValueError(
        f"X has magnitudes from {magnitudes.smallest:.3g} to {magnitudes.largest:.3g}, too wide a "
        "range for float64 to hold the distances that decide this score. Drop the samples with "
        "huge values, such as numpy.nan_to_num writes for infinity, or round tiny values to 0."
    )


def nearly_parallel(angle: float) -> ValueError:
    return ValueError(
        f"The rows of X are parallel to within {angle:g}, so rounding would decide their cosine "
        "or correlation distances. Subtract the offset that they share, or use another metric."
    )


def read_cluster_labels(labels: Any, n_rows: int, name: str = "labels", of: str = "X") -> Operand:
    operand = as_operand(labels, name)
    shape = tuple(operand.values.shape)
    if shape not in ((n_rows,), (n_rows, 1)) or is_sparse(operand.values):
        raise ValueError(
            f"{name} has shape {shape}, but {of} has {n_rows} samples. Pass one label per sample, "
            "in a dense array."
        )
    return operand


def find_partition(labels: Operand) -> tuple[Partition, HostArray]:
    """The clusters of labels that are on their device, and the label of each."""
    xp = namespace(labels.values)
    labels = labels.holding(xp.reshape(labels.values, (-1,)))
    faults = Faults((labels.name, "X"))
    classes = find_classes(labels, None, faults, fractions=True)
    faults.check()
    codes = xp.astype(encode_labels(labels, classes), xp.int64, copy=False)
    return Partition(codes, len(classes)), classes


class Labeling(NamedTuple):
    codes: Array  # of all rows; -1 for noise
    kept: Array  # the rows that are not noise; None for all
    partition: Partition  # of those rows


def check_noise_label(noise_label: Any) -> None:
    if noise_label is not None and np.ndim(noise_label):
        raise invalid_option("noise_label", noise_label, "one label")


def find_noise(classes: HostArray, noise_label: Hashable, name: str) -> int:
    """Its position, or -1. The default, -1, is accepted beside strings unless one is "-1"."""
    is_other_type = noise_label is not None and not are_comparable(classes, _as_labels(noise_label))
    if is_other_type and (noise_label != -1 or "-1" in map(str, classes)):
        raise invalid_option("noise_label", noise_label, f"of the same type as {name}")
    return -1 if noise_label is None else int(positions(classes, _as_labels(noise_label))[0])


def find_labeling(labels: Operand, noise_label: Hashable) -> Labeling:
    """The clusters of labels that are on their device, with the noise set apart."""
    partition, classes = find_partition(labels)
    codes, noise = partition.codes, find_noise(classes, noise_label, labels.name)
    if noise < 0:
        return Labeling(codes, None, partition)
    xp = namespace(codes)
    (kept,) = xp.nonzero(codes != noise)
    codes = xp.where(codes == noise, -1, codes - xp.astype(codes > noise, xp.int64))
    return Labeling(codes, kept, Partition(xp.take(codes, kept), len(classes) - 1))


def _as_labels(noise_label: Hashable) -> HostArray:
    return read_labels([noise_label], "noise_label")


def is_clustered(labels: Operand, noise_label: Hashable) -> HostArray:
    """Which of these labels, on any device, are not noise."""
    if noise_label is None:
        return np.ones(labels.values.shape[0], bool)
    with choose_device([labels.values]) as context:
        placed = labels.holding(context.take(labels.values))
        return to_numpy(find_labeling(placed, noise_label).codes >= 0)


def rows_of(data: Any, rows: HostArray) -> Any:
    """These rows, in the same kind of container as `data`."""
    if is_foreign(data):
        return take_rows(data, copy_beside(rows, data))
    if isinstance(data, Sequence):
        return [data[row] for row in rows.tolist()]
    if hasattr(data, "to_pylist"):  # Arrow's
        return data.take(rows)
    if is_sparse(data):
        return data.tocsr()[rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def no_samples() -> ValueError:
    return ValueError("X and labels are empty, or all noise. Pass at least one clustered sample.")


def partition_of(integers: Array) -> Partition:
    return find_partition(Operand(integers, "labels", "int64"))[0]


class HasClusters(Protocol):
    """A Partition, or the census of a Dask collection."""

    @property
    def n_clusters(self) -> int: ...
    @property
    def n_rows(self) -> int: ...


def is_scorable(partition: HasClusters) -> bool:
    return 1 < partition.n_clusters < partition.n_rows


def require_scorable(partition: HasClusters) -> None:
    if not is_scorable(partition):
        raise ValueError(
            f"labels has {partition.n_clusters} distinct values in {partition.n_rows} samples. "
            "The score needs at least 2 clusters, and fewer clusters than samples, noise aside. "
            "noise_label says which label is noise."
        )
