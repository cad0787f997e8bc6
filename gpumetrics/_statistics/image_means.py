"""The mean of a count metric over images or sequences, each scored alone."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    is_host_array,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Resampling, Statistic, Takes
from gpumetrics._statistics.groups import read_groups
from gpumetrics._statistics.label_coding import declared_labels
from gpumetrics._statistics.many_groups import Formula
from gpumetrics._statistics.ranking_totals import WeightedTotal


@dataclasses.dataclass(eq=False)
class ImageSums(Record):
    """Float64, each in the shape of the metric's result, over the images where that is defined."""

    total: Array = stored("total")
    weight: Array = stored("weight")


@dataclasses.dataclass(frozen=True)
class ImageMeans(Statistic[WeightedTotal]):
    """Formulas run on the host, so each batch waits for a GPU's table of counts per image."""

    name = "image_means"
    takes_groups = True
    state_type = ImageSums
    key_options = ("of",)
    takes = Takes(whole_rows=True)
    resampling = Resampling(sum_axis=0, is_mean_of_scores=True)

    of: str  # describes the metric
    counts: Statistic[Any] = dataclasses.field(compare=False)
    # For a batch: the formula, which gives NaN for an image to leave out, and the metric's options.
    formula_for: Callable[[Batch], tuple[Formula, Mapping[str, Any]]] = dataclasses.field(
        compare=False
    )

    def for_options(self, options: InputOptions) -> Self:
        return dataclasses.replace(self, counts=self.counts.for_options(options))

    def check(self, batch: Batch) -> None:
        self.counts.check(batch)

    def collect(self, batch: Batch, faults: Faults) -> ImageSums:
        return image_sums(self._of_each_image(batch, faults), batch)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return self.counts.screen(batch, faults)

    def _of_each_image(self, batch: Batch, faults: Faults) -> HostArray:
        samples, xp = batch.samples, namespace(batch.samples.true)
        rows = samples.true.shape[0]
        images = xp.arange(rows, dtype=xp.int64, device=device_of(samples.true)) // samples.span
        groups = xp.broadcast_to(images[:, None], samples.true.shape)
        alone = batch._replace(
            samples=samples._replace(groups=groups, n_groups=rows // samples.span)
        )
        formula, options = self.formula_for(batch)
        values, *rest = read_groups(self.counts, alone, faults)(self.counts, formula, options)
        is_declared = (
            declared_labels(batch.layout, batch.options) or options.get("labels") is not None
        )
        if not is_host_array(values) or (values.ndim > 1 and not is_declared):
            raise ValueError(
                f"{self.of} gives no single number per image. Choose an average, or for a value "
                "per class pass num_classes or predictions."
            )
        values = np.concatenate([values, *rest])
        # An image in which nothing counts has no value, whatever zero_division says.
        keep = samples.kept()
        if keep is None:
            return values
        is_scored = to_numpy(xp.any(keep, axis=1)).reshape(len(values), -1).any(axis=1)
        return np.where(is_scored.reshape(-1, *[1] * (values.ndim - 1)), values, np.nan)

    def finish(self, state: ImageSums, layout: Layout, options: InputOptions) -> WeightedTotal:
        return WeightedTotal(to_numpy(state.total), to_numpy(state.weight))


def image_sums(values: HostArray, batch: Batch) -> ImageSums:
    """Of each image's values, of which NaN is left out."""
    samples, weights = batch.samples, np.ones(len(values))
    if batch.has_row_weights:
        weights = to_numpy(samples.weights[:: samples.span, 0]).astype(np.float64)
    weights = weights.reshape(-1, *[1] * (values.ndim - 1))
    is_defined = ~np.isnan(values)
    sums = [np.where(is_defined, each, 0) for each in (values * weights, weights)]
    return ImageSums(*(copy_beside(_by_group(each, samples), samples.true) for each in sums))


def _by_group(values: HostArray, samples: Samples) -> HostArray:
    """Sums over the images."""
    if samples.groups is None:
        return np.asarray(values.sum(axis=0))
    groups = to_numpy(samples.groups).reshape(len(values), -1)
    if (groups != groups[:, :1]).any():
        raise ValueError("This metric scores whole images, so groups needs one label for each.")
    sums = np.zeros((samples.n_groups, *values.shape[1:]))
    np.add.at(sums, groups[:, 0], values)
    return sums
