"""One clustering: its points in a plane, and its silhouettes."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.distances.points import scaled_rows, take_rows
from gpumetrics._geometry.inputs import (
    check_noise_label,
    find_labeling,
    find_noise,
    find_partition,
    finite_extent,
    no_samples,
    read_cluster_labels,
    read_distance,
    read_points,
)
from gpumetrics._inputs.labels import positions
from gpumetrics._inputs.operands import Operand
from gpumetrics._inputs.options import check_number, legacy_generator
from gpumetrics._metrics.data_clustering.placing import placed
from gpumetrics._metrics.data_clustering.silhouette import silhouette_samples
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics.plot._style import (
    CLUSTER_COLOURS,
    MARKERS,
    REFERENCE,
    Style,
    add_legend,
    axes_or_new,
    matplotlib,
    plain,
)
from gpumetrics.plot._thinning import share_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAP = 0.15  # between silhouettes, as a share of their mean height
_NOISE: dict[str, Any] = {
    "marker": "x",
    "s": 10,
    "color": "#999999",
    "linewidths": 0.6,
    "zorder": 0.9,
}
_LARGEST_COORDINATE = 1e290  # matplotlib's transforms overflow beyond it
_KEY_STEP = 4  # more than a silhouette's range


def clusters(
    X: ArrayLike, labels: ArrayLike, *, noise_label: Hashable = -1, ax: "Axes | None" = None
) -> "Axes":
    """The points, marked by cluster: as they are if in a plane, else on two principal components.

    Of more than 5,000 points, a fixed random sample of each cluster is drawn, and the components
    are estimated from it. A cluster has the same colour as in `silhouette`.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        Each point's cluster.
    noise_label : label or None, default=-1
        Points with this label, as DBSCAN and HDBSCAN give it, are grey crosses behind the others.
    ax : matplotlib Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes
        The one drawn on.

    See Also
    --------
    gpumetrics.plot.silhouette : How well each point fits its cluster.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> plot.clusters([[0, 0], [1, 1], [8, 8], [9, 9]], [0, 0, 1, 1]).get_xlabel()
    'Dimension 1'
    """
    check_noise_label(noise_label)
    points = read_points(X)
    with placed(points, [read_cluster_labels(labels, points.shape[0])]) as (points, (labeling,)):
        if (largest := finite_extent(points).largest) > _LARGEST_COORDINATE:
            raise ValueError(f"X reaches {largest:.3g}, which is too large to draw. Rescale X.")
        partition, classes = find_partition(labeling)
        noise = find_noise(classes, noise_label, labeling.name)
        sample, codes = _sample(points, partition)
    sizes = partition.sizes
    if sample.shape[1] == 2:  # such as a t-SNE, which must not be turned
        (x, y), titles = sample.T, ["Dimension 1", "Dimension 2"]
    else:
        (x, y), shares = _principal_components(sample, (sizes / np.bincount(codes))[codes])
        titles = [
            f"Principal component {at + 1} ({shares[at]:.0%} of the variance)" for at in (0, 1)
        ]

    ax = axes_or_new(ax)
    drawn = np.flatnonzero(np.arange(len(classes)) != noise)
    colours = np.full(len(classes), "", object)
    colours[drawn] = _colours(classes[drawn], classes[drawn])
    named = np.sort(np.argsort(-sizes[drawn], kind="stable")[: len(CLUSTER_COLOURS)])
    for place, code in zip(named, drawn[named], strict=True):
        marker = MARKERS[(place + place // len(CLUSTER_COLOURS)) % len(MARKERS)]
        style = Style(colours[code], "-", marker, plain(classes[code]), f"cluster-{place}")
        ax.scatter(x[codes == code], y[codes == code], **style.dots)
    if (others := np.isin(codes, np.delete(drawn, named))).any():
        label = f"{len(drawn) - len(named):,} others, no larger (dots)"
        own = list(colours[codes[others]])
        ax.scatter(x[others], y[others], s=3, c=own, alpha=0.4, linewidths=0, label=label)
    if noise >= 0:
        label = f"Noise ({sizes[noise] / sizes.sum():.0%})"
        ax.scatter(x[codes == noise], y[codes == noise], label=label, **_NOISE)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    shown = f"\n{len(codes):,} of {sizes.sum():,} points" if len(codes) < sizes.sum() else ""
    add_legend(ax, f"Cluster{shown}", columns=1 + (len(named) > 12))
    return ax


def _colours(classes: HostArray, among: HostArray) -> list[str]:
    """By each cluster's place among all but the noise."""
    return [CLUSTER_COLOURS[place % len(CLUSTER_COLOURS)] for place in positions(among, classes)]


def _sample(points: Array, partition: Partition) -> tuple[HostArray, HostArray]:
    """Some float64 rows and their clusters: one from each equal stretch of a cluster's rows."""
    quotas, codes, numbers = share_out(partition)
    first, end = ((numbers + step) * partition.sizes[codes] // quotas[codes] for step in (0, 1))
    ranks = partition.starts[codes] + np.random.default_rng(0).integers(first, end)
    rows = namespace(points).take(partition.order, copy_beside(ranks, partition.codes))
    return to_numpy(scaled_rows(points, rows, 1.0, "float64")), codes


def _principal_components(points: HostArray, weights: HostArray) -> tuple[HostArray, HostArray]:
    """(2, n) coordinates, and each component's share of the variance; 0 for one that is absent."""
    centred = points - np.average(points, axis=0, weights=weights)
    _, spreads, axes = np.linalg.svd(centred * np.sqrt(weights)[:, None], full_matrices=False)
    axes, missing = axes[:2], (0, 2 - len(axes[:2]))
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])  # LAPACK's vary
    variances = (spreads / (spreads[0] or 1)) ** 2
    shares = variances[:2] / (variances.sum() or 1)
    return np.pad(signs[:, None] * axes @ centred.T, (missing, (0, 0))), np.pad(shares, missing)


def silhouette(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    noise_label: Hashable = -1,
    progress: bool = False,
    ax: "Axes | None" = None,
    **kwds: Any,
) -> "Axes":
    """Each cluster's sorted silhouettes, in a band as high as the cluster is large, and the mean.

    Parameters
    ----------
    X, labels, metric, sample_size, random_state, progress, **kwds
        As for `silhouette_score`. The Euclidean silhouette takes quadratic time, so for millions
        of points pass `sample_size`.
    noise_label : label or None, default=-1
        Points with this label, as DBSCAN and HDBSCAN give it, are left out. The legend gives
        their share.
    ax : matplotlib Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes
        The one drawn on.

    See Also
    --------
    gpumetrics.silhouette_samples : The values.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> plot.silhouette([[0], [1], [10], [11]], [0, 0, 1, 1]).lines[0].get_label()
    'Mean 0.900'
    """
    matplotlib()  # before the long part
    if sample_size is not None:
        check_number("sample_size", sample_size, 1, integer=True)
    check_noise_label(noise_label)
    generator, distance = legacy_generator(random_state), read_distance(metric, kwds)
    is_square = distance.metric == "precomputed"
    points = read_points(X, sparse=True, square=is_square)
    n = points.shape[0]
    labelings, n_scored = [read_cluster_labels(labels, n)], min(n, sample_size or n)
    with placed(points, labelings, distance, n_scored) as (points, (labeling,)):
        kept = find_labeling(labeling, noise_label).kept
        # A sample may lack some, whose colours stay theirs.
        _, all_classes = find_partition(labeling)
        noise = find_noise(all_classes, noise_label, labeling.name)
        all_classes = all_classes[np.arange(len(all_classes)) != noise]
        rows = np.arange(n) if kept is None else to_numpy(kept)
        noise_share = 1 - len(rows) / n
        if not len(rows):
            raise no_samples()
        if sample_size is not None:
            rows = rows[generator.permutation(len(rows))[:sample_size]]
        if len(rows) < n:
            points, labeling = _subset(points, labeling, rows, is_square=is_square)
        partition, classes = find_partition(labeling)
        values = silhouette_samples(
            points, partition.codes, metric=metric, progress=progress, **kwds
        )
        mean, profiles = float(namespace(values).mean(values)), _profiles(values, partition)
    ax = axes_or_new(ax, (8, np.clip(0.2 * len(classes), 4.8, 17)))
    _draw_bands(ax, profiles, partition.sizes, classes, _colours(classes, all_classes))
    left_out = f",\nwithout {noise_share:.0%} noise" if noise_share else ""
    ax.axvline(mean, label=f"Mean {mean:.3f}{left_out}", **REFERENCE)
    lowest = min(0, *(profile[0] for profile in profiles))
    ax.set(xlabel="Silhouette", ylabel="Cluster", xlim=(lowest - 0.05, 1))
    add_legend(ax)
    return ax


def _subset(
    points: Array, labels: Operand, rows: HostArray, *, is_square: bool
) -> tuple[Array, Operand]:
    index = copy_beside(rows, labels.values)
    labels = labels.holding(take_rows(labels.values, index))
    for _ in range(2 if is_square else 1):
        points = take_rows(points, index)
        points = points.T if is_square else points
    return points, labels


def _profiles(values: Array, partition: Partition) -> list[HostArray]:
    """Per cluster, evenly spaced order statistics from its least value to its greatest."""
    xp, (quotas, codes, numbers) = namespace(values), share_out(partition)
    within = numbers * (partition.sizes - 1)[codes] // np.maximum(quotas - 1, 1)[codes]
    # One sort of plain keys orders by cluster, then by value.
    keys = xp.sort(xp.astype(partition.codes, xp.float64) * _KEY_STEP + values)
    picked = to_numpy(xp.take(keys, copy_beside(partition.starts[codes] + within, keys)))
    return np.split(picked - codes * _KEY_STEP, np.cumsum(quotas)[:-1])


def _draw_bands(
    ax: "Axes", profiles: list[HostArray], sizes: HostArray, names: HostArray, colours: list[str]
) -> None:
    from gpumetrics.plot._ticks import name_ticks

    gap = _GAP * sizes.mean()
    tops = np.cumsum(sizes + gap) - sizes
    outlines = []
    for profile, top, size in zip(profiles, tops, sizes, strict=True):
        edges = np.linspace(top, top + size, len(profile) + 1)
        outlines.append(np.column_stack([[0, *profile[::-1].repeat(2), 0], edges.repeat(2)]))
    bands = matplotlib(".collections").PolyCollection(outlines, color=colours, linewidths=0.3)
    ax.add_collection(bands)
    ax.set_ylim(tops[-1] + sizes[-1] + gap, 0)
    name_ticks(ax.yaxis, tops + sizes / 2, names)
