"""The mean, over images, of measures of the distances between true and predicted boundaries."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._geometry.surfaces import boundaries, distances_to
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import are_comparable, describe_classes, positions, read_labels
from gpumetrics._runtime.limits import map_beside
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import Resampling, Statistic, Takes
from gpumetrics._statistics.image_means import ImageSums, image_sums
from gpumetrics._statistics.label_coding import (
    check_labels,
    declared_labels,
    read_codes,
    screen_pairs,
)

# "hausdorff" and its percentile, "average" and nothing, or "dice" and its tolerance or tolerances.
Measure: TypeAlias = tuple[str, tuple[float, ...]]
Boundaries: TypeAlias = dict[int, Array]

_ROUNDING = 1e-12  # so that three steps of 0.1 are within a tolerance of 0.3


class SurfaceTotals(NamedTuple):
    measures: tuple[Measure, ...]
    total: HostArray  # (measures, classes), or (measures, 1) for their average
    weight: HostArray


@dataclasses.dataclass(frozen=True)
class SurfaceMeans(Statistic[SurfaceTotals]):
    """The boundaries have no fixed size, so each batch waits for a GPU."""

    name = "surface_means"
    takes_groups = True
    state_type = ImageSums
    key_options = ("measures", "spacing", "labels", "per_class")
    takes = Takes(whole_rows=True, label_maps=True)
    resampling = Resampling(sum_axis=0)
    cost = 10

    measures: tuple[Measure, ...]
    spacing: float | tuple[float, ...]
    labels: tuple[Any, ...] | None
    per_class: bool

    def sharing(self, others: Sequence[Statistic[Any]]) -> Self:
        def bare(statistic: Any) -> Any:
            return dataclasses.replace(statistic, measures=())

        alike = [each for each in others if type(each) is type(self) and bare(each) == bare(self)]
        measures = {measure for each in (self, *alike) for measure in each.measures}
        return dataclasses.replace(self, measures=tuple(sorted(measures)))

    def check(self, batch: Batch) -> None:
        check_labels(batch, multilabel=True)
        batch.true.require_numbers()
        axes = len(_image_shape(batch))
        if isinstance(self.spacing, tuple) and len(self.spacing) != axes:
            raise ValueError(
                f"spacing has {len(self.spacing)} values, but each image has {axes} axes. The "
                "first axis of y_true counts the images, even if there is only one."
            )

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_pairs(batch, faults)

    def collect(self, batch: Batch, faults: Faults) -> ImageSums:
        shape, (codes, classes) = _image_shape(batch), read_codes(batch, faults)
        is_multilabel, is_declared = (
            batch.layout.form == "matrix",
            bool(declared_labels(batch.layout, batch.options)),
        )
        classes = np.arange(batch.layout.width) if is_multilabel else classes
        if len(shape) == 3 and not is_declared:
            _refuse_one_hot_images(batch.samples.true, shape)
        wanted = self._wanted(classes, batch, is_declared)
        zero = np.flatnonzero(classes == 0).tolist() if classes.dtype.kind in "biuf" else []
        background = zero[0] if zero and zero[0] not in wanted else None
        xp, n = namespace(codes.true), codes.true.shape[0] // batch.samples.span
        dtype = xp.int8 if len(classes) < 128 else xp.int32

        def of_image(image: int) -> HostArray:
            rows = slice(image * batch.samples.span, (image + 1) * batch.samples.span)

            def of_side(side: Array) -> Boundaries:
                labels = xp.astype(side[rows, :], dtype)
                if codes.keep is not None:
                    labels = xp.where(codes.keep[rows, :], labels, xp.full_like(labels, -1))
                if not is_multilabel:
                    return boundaries(xp.reshape(labels, shape), background)
                each = ((at, boundaries(xp.reshape(labels[:, at], shape), 0)) for at in wanted)
                return {at: found[1] for at, found in each if found}

            true, pred = map_beside(codes.true, of_side, [codes.true, codes.pred])
            return self._of_image(true, pred, wanted, shape, codes.true)

        values = np.reshape(
            map_beside(codes.true, of_image, range(n)),
            (n, len(self.measures), len(wanted) if self.per_class else 1),
        )
        return image_sums(values, batch)

    def _wanted(self, classes: HostArray, batch: Batch, is_declared: bool) -> list[int]:
        """The codes of the classes to score; -1 for one that the batch lacks."""
        if self.labels is None:
            if self.per_class and not is_declared:
                raise ValueError("For a value per class, pass labels=, which fixes their order.")
            unscored = [batch.options.ignore_index]
            if batch.layout.form != "matrix":
                unscored.append(classes[0] if batch.is_coded else 0)
            return [at for at, label in enumerate(classes.tolist()) if label not in unscored]
        labels = read_labels(self.labels)
        codes = positions(classes, labels)
        if not are_comparable(classes, labels) or (is_declared and (codes < 0).any()):
            raise ValueError(
                f"labels is {describe_classes(labels)}, but the classes are "
                f"{describe_classes(classes)}."
            )
        return codes.tolist()

    def _of_image(
        self,
        true: Boundaries,
        pred: Boundaries,
        wanted: list[int],
        shape: tuple[int, ...],
        beside: Array,
    ) -> HostArray:
        """NaN for a class that is on neither side, and for the average if all are."""
        spacing = np.ones(len(shape)) * self.spacing
        diagonal = math.hypot(*(spacing * shape))

        def of_class(at: int) -> list[float]:
            ours, theirs = true.get(wanted[at]), pred.get(wanted[at])
            if ours is None or theirs is None:
                return [0.0 if kind == "dice" else diagonal for kind, _ in self.measures]
            sides = [
                distances_to(*pair, shape, spacing) for pair in ((ours, theirs), (theirs, ours))
            ]
            return list(_measured(self.measures, sides, at))

        present = [at for at, code in enumerate(wanted) if code in true or code in pred]
        values = np.full((len(self.measures), len(wanted) if self.per_class else 1), np.nan)
        if present:
            found = np.transpose(map_beside(beside, of_class, present))
            values[:, present if self.per_class else [0]] = (
                found if self.per_class else found.mean(axis=1, keepdims=True)
            )
        return values

    def finish(self, state: ImageSums, layout: Layout, options: InputOptions) -> SurfaceTotals:
        return SurfaceTotals(self.measures, to_numpy(state.total), to_numpy(state.weight))


def _measured(measures: Sequence[Measure], sides: list[Array], at: int) -> Iterator[float]:
    """Of the distances from each boundary to the other, for the class at this place of `labels`."""
    xp = namespace(sides[0])
    both = xp.concat(sides)
    for kind, settings in measures:
        if kind == "hausdorff":
            yield max(_percentile(xp.sort(each, stable=False), settings[0]) for each in sides)
        elif kind == "average":
            yield float(xp.sum(both)) / both.shape[0]
        else:
            tolerance = settings[at % len(settings)] * (1 + _ROUNDING)
            yield int(xp.count_nonzero(both <= tolerance)) / both.shape[0]


def _percentile(ordered: Array, percent: float) -> float:
    place = percent / 100 * (ordered.shape[0] - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return low + (high - low) * (place % 1)


def _refuse_one_hot_images(true: Array, shape: tuple[int, ...]) -> None:
    """(N, C, H, W) has the axes of volumes, in which no structure is one voxel deep everywhere."""
    if not true.shape[0] or shape[0] < 2:
        return
    xp = namespace(true)
    first = xp.reshape(true[0, :], (shape[0], -1))
    if xp.all(xp.count_nonzero(first, axis=0) == 1):
        raise ValueError(
            "y_true has one-hot masks, but equal shapes are read as maps of labels. Pass their "
            "argmax, or use evaluate with task='multiclass' and predictions='probabilities'."
        )


def _image_shape(batch: Batch) -> tuple[int, ...]:
    shape = batch.true_shape[1:]
    if batch.layout.form == "matrix" and batch.samples.span > 1:
        given = tuple(np.shape(batch.samples.given[0]))
        shape = given[1:-1] if batch.class_axis == -1 else given[2:]
    if len(shape) > 2 and shape[0] == 1:  # a channel, as in (N, 1, H, W)
        shape = shape[1:]
    if len(shape) not in (2, 3):
        raise ValueError(
            f"Each row of y_true has shape {shape}, but surfaces need maps of labels, (N, H, W) or "
            "(N, D, H, W). For one image, pass y_true[None]."
        )
    return shape
