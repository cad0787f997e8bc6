"""The first pass of an exact ranking: its classes, and a quantile sketch of its scores."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._kernels.ranking.steps import Areas, ratio
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import (
    Arrangement,
    RankedAreas,
    WantedAreas,
    counted_columns,
    with_shares,
)
from gpumetrics._statistics.score_table import ScoreTable

SKETCH_POINTS = 4096


class RankedSamples(NamedTuple):
    """1-D arrays of the samples that count."""

    scores: Array
    sides: Array
    weights: Array  # or None

    @classmethod
    def of_column(cls, columns: Samples, index: int) -> "RankedSamples":
        weights = None if columns.weights is None else columns.weights[:, index]
        whole = cls(columns.pred[:, 0, index], columns.true[:, index], weights)
        kept = whole.sides >= 0
        if namespace(kept).all(kept):
            return whole
        return cls(*(None if field is None else field[kept] for field in whole))


def rankings_in(table: ScoreTable, arrangement: Arrangement) -> Iterator[RankedSamples]:
    blocks = table.map_rankings(lambda block: block, arrangement)
    return (
        RankedSamples.of_column(block, index)
        for block in blocks
        for index in range(block.true.shape[1])
    )


class Sketch(NamedTuple):
    """Sorted scores that each stand for an equal share of a ranking's samples."""

    points: HostArray
    samples: int

    @classmethod
    def of(cls, scores: Array) -> "Sketch":
        samples = scores.shape[0]
        if samples > SKETCH_POINTS:  # at random, since the scores may be periodic
            drawn = np.random.default_rng(0).integers(samples, size=SKETCH_POINTS)
            scores = namespace(scores).take(scores, copy_beside(drawn, scores))
        return cls(np.sort(comparable(to_numpy(scores))), samples)  # NumPy can misorder float16

    def merge(self, other: "Sketch") -> "Sketch":
        if not (self.samples and other.samples):
            return self if self.samples else other
        points, samples = np.concatenate([self.points, other.points]), self.samples + other.samples
        counts = len(self.points), len(other.points)
        shares = np.repeat(np.divide([self.samples, other.samples], counts), counts)
        order, size = np.argsort(points), min(len(points), SKETCH_POINTS)
        middles = (np.arange(size) + 0.5) * samples / size
        return Sketch(points[order[np.cumsum(shares[order]).searchsorted(middles)]], samples)


class SketchSummary(NamedTuple):
    statistic: KeptScores
    layout: Layout
    sketches: list[Sketch]  # one per ranking
    positive: HostArray | None  # its label, or empty if absent; None if each column has its own
    counted: HostArray  # the columns that an average covers
    classes: HostArray
    by_rows: RankedAreas | None  # with average="samples": the result, as no second pass is needed
    sizes: Any = None  # of the classes, for pairs of them


@dataclasses.dataclass(eq=False)
class SketchState(Record):
    """On the host. It lives for one Dask call, and is in no checkpoint."""

    classes: HostArray
    present_classes: HostArray
    sketches: list[Sketch]
    rows: Any = None  # in place of sketches: per kind of row, its share and then its total Areas
    sizes: Any = None


@dataclasses.dataclass(frozen=True)
class ScoreSketch(Statistic[SketchSummary]):
    name: ClassVar[str] = "score_sketch"
    key_options = ("wanted", "labels")
    cost: ClassVar[float] = KeptScores.cost

    wanted: WantedAreas
    labels: tuple[Any, ...] | None

    @property
    def kept(self) -> KeptScores:
        return KeptScores(self.wanted, self.labels)

    def check(self, batch: Batch) -> None:
        self.kept.check(batch)

    def collect(self, batch: Batch, faults: Faults) -> SketchState:
        layout, options, kept = batch.layout, batch.options, self.kept.collect(batch, faults)
        faults.check()
        table, classes = self.kept.table(kept, layout, options), kept.classes
        if layout.form == "classes" and self.wanted.multi_class and not options.predictions:
            table.require_probabilities()
        state = SketchState(classes, classes[table.occurring(len(classes))], [])
        if (arrangement := self.wanted.arrangement(layout)) == "rows":
            ranked = table.areas(self.wanted, layout, options)
            assert ranked.shares is not None
            return state.replace(rows=np.stack([np.ones(3), *ranked.areas]) * ranked.shares)
        sketches = [Sketch.of(ranking.scores) for ranking in rankings_in(table, arrangement)]
        sizes = table.class_sizes() if arrangement == "pairs" else None
        return state.replace(sketches=sketches, sizes=sizes)

    def merge(self, state: SketchState, other: SketchState) -> SketchState:
        return SketchState(
            unite_classes(state.classes, other.classes),
            unite_classes(state.present_classes, other.present_classes),
            list(map(Sketch.merge, state.sketches, other.sketches)),
            None if state.rows is None else state.rows + other.rows,
            None if state.sizes is None else state.sizes + other.sizes,
        )

    def finish(self, state: SketchState, layout: Layout, options: InputOptions) -> SketchSummary:
        classes, positive = state.classes, None
        if layout.form != "classes":
            is_present = positions(state.present_classes, classes) >= 0
            code = self.kept.positive_code(classes, lambda: is_present)
            positive = classes[code : code + 1]
        counted = counted_columns(classes, layout, options)
        if state.rows is None:
            return SketchSummary(
                self.kept, layout, state.sketches, positive, counted, classes, None, state.sizes
            )
        shares, *totals = state.rows
        means = Areas(*(ratio(total, shares) for total in totals))
        return SketchSummary(
            self.kept, layout, [], positive, counted, classes, with_shares(means, shares)
        )
