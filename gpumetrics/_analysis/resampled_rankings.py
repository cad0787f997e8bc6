"""Resampled areas under curves. A resample changes how often a sample counts, not the order."""

from collections.abc import Iterator
from typing import Any

from gpumetrics._analysis.bootstrap import Resampler
from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, namespace, size_of, to_numpy
from gpumetrics._kernels.ranking.areas import FlatRankings, as_segments
from gpumetrics._kernels.ranking.steps import DROPPED, Areas, sort_into_steps
from gpumetrics._kernels.resampling.areas import Ranking, resampled_areas, split_by_side
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.ranking import RankedAreas, WantedAreas, ranked_areas
from gpumetrics._statistics.score_table import ScoreTable

_MAX_PAIRED_CLASSES = 32  # with more, a call per pair costs more than sorting again


def wanted_areas(model: Model) -> WantedAreas | None:
    """None unless the model's metric is an exact area under a curve."""
    statistic: Any = model.statistic
    wanted = statistic.wanted if statistic.holds is Holds.SCORES else None
    return wanted if isinstance(wanted, WantedAreas) else None


def table_of(model: Model) -> ScoreTable:
    statistic: Any = model.statistic
    return statistic.table(model.state, model.batch.layout, model.batch.options)


def sorted_once(model: Model, work: int) -> Resampler | None:
    """None for other metrics, and where each row is a ranking of its own."""
    if (wanted := wanted_areas(model)) is None:
        return None
    layout, table = model.batch.layout, table_of(model)
    xp, width, arrangement = namespace(table.scores), layout.width, wanted.arrangement(layout)
    is_pairwise = arrangement == "pairs"
    if arrangement == "rows" or (is_pairwise and width > _MAX_PAIRED_CLASSES):
        return None

    def sort(samples: Samples) -> list[Ranking]:
        rankings = []
        for scores, sides, weights, *_ in columns_of(samples):
            steps, per_row = sort_into_steps(scores), scores.shape[0] // model.n_rows
            contests = _against_each(sides, table.labels[:, 0], width) if is_pairwise else [sides]
            rankings += [split_by_side(steps, each, weights, per_row) for each in contests]
        return rankings

    rankings = [ranking for block in table.map_rankings(sort, arrangement) for ranking in block]
    areas_of = resampled_areas.for_work(work)

    def summarize(times: Array) -> RankedAreas:
        columns = [xp.stack(areas_of(times, each, wanted.max_fpr)) for each in rankings]
        areas = Areas(*to_numpy(xp.stack(columns, axis=-1)))
        return ranked_areas(areas, wanted, table.classes, layout, model.batch.options)

    longest = size_of(table.scores) if arrangement == "pooled" else table.scores.shape[0]
    return Resampler(summarize, model.block(max(longest, len(rankings))))


def columns_of(rankings: Samples) -> Iterator[FlatRankings]:
    for column in range(rankings.true.shape[1]):
        yield as_segments(rankings.part(slice(None), slice(column, column + 1)))


def _against_each(sides: Array, labels: Array, n_classes: int) -> Iterator[Array]:
    """The sides with each class in turn as the only negatives. The positive class gives none."""
    xp = namespace(sides)
    for negative in range(n_classes):
        yield xp.where((sides == 1) | (labels == negative), sides, xp.full_like(sides, DROPPED))
