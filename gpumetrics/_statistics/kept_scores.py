"""Every sample's score and label, for exact curves and areas."""

import dataclasses
from typing import ClassVar

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, dtype_name, namespace
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import find_classes, positions, unite_classes, with_codes
from gpumetrics._kernels.core.faults import Faults, speculate
from gpumetrics._kernels.core.labels import look_up
from gpumetrics._kernels.ranking.kept_scores import ScoreRules, keep_scores, label_dtype
from gpumetrics._kernels.ranking.keys import as_float64
from gpumetrics._statistics.base import State
from gpumetrics._statistics.ranking import (
    Curve,
    RankedAreas,
    RankingStatistic,
    WantedCurve,
    counted_columns,
    describe_allowed,
    require_class_per_column,
)
from gpumetrics._statistics.score_histogram import ScoreHistogram
from gpumetrics._statistics.score_table import ScoreTable


@dataclasses.dataclass(frozen=True)
class KeptScores(RankingStatistic):
    """The samples as they came, in chunks. A row is a sample, or a pixel of one.

    State:
    scores -- (rows, columns) chunks, each in its own dtype. Logits are kept as they are.
    labels -- (rows, 1) chunks, or (rows, columns) for multilabel data: indices into `classes` in
        the narrowest signed type, or -1 where a sample was masked, ignored or bad.
    weights -- (rows,) float64 chunks; absent until a batch has weights.
    classes -- the sorted labels. Some may not occur.

    With groups there are also `groups`, (rows,) chunks, and `n_groups`.
    """

    name: ClassVar[str] = "kept_scores"
    cost: ClassVar[float] = 40
    keeps_samples: ClassVar[bool] = True

    def for_options(self, options: InputOptions) -> RankingStatistic:
        wanted = self.wanted
        if options.exact:
            return self
        if isinstance(wanted, WantedCurve):
            refused = "A curve"
        elif wanted.multi_class == "ovo":
            refused = "multi_class='ovo'"
        elif wanted.average == "samples":
            refused = "average='samples'"
        else:
            return ScoreHistogram(wanted, self.labels)
        raise ValueError(f"{refused} needs every sample's score. Accumulate it with exact=True.")

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        state = self._collect(batch, faults)
        return state if into is None else self.merge(into, state)

    def _collect(self, batch: Batch, faults: Faults) -> State:
        classes = self.known_classes(batch.layout, batch.options)
        describe_allowed(faults, classes)
        if classes is not None:
            return _keep(batch, classes, faults)
        if batch.true.vocabulary is None and batch.samples.true.shape[0]:
            guess = np.arange(batch.layout.width if batch.layout.form == "classes" else 2)
            if state := speculate(lambda trial: _keep(batch, guess, trial)):
                return state
        return _keep(batch, find_classes(batch.true, batch.samples.kept(), faults), faults)

    def merge(self, state: State, other: State) -> State:
        classes = state["classes"]
        if not np.array_equal(classes, other["classes"]):
            classes = unite_classes(classes, other["classes"])
            state, other = _recoded(state, classes), _recoded(other, classes)
        if "weights" in state or "weights" in other:
            state, other = _weighted(state), _weighted(other)
        for name in state.keys() - {"classes"}:
            state[name].extend(other[name])
        return state

    def finish(self, state: State, layout: Layout, options: InputOptions) -> RankedAreas | Curve:
        self.check_layout(layout, options, weighted="weights" in state)
        table, wanted = self.table(state, layout, options), self.wanted
        if isinstance(wanted, WantedCurve):
            return table.curve()
        if layout.form == "classes" and wanted.multi_class and not options.predictions:
            table.require_probabilities()
        return table.areas(wanted, layout, options)

    def table(self, state: State, layout: Layout, options: InputOptions) -> ScoreTable:
        """The state in one piece, and what is positive in it."""
        classes = state["classes"]
        table = ScoreTable(
            _joined_scores(state["scores"]),
            labels=_joined(state["labels"]),
            weights=_joined(state.get("weights")),
            groups=_joined(state.get("groups")),
            n_groups=state.get("n_groups", 0),
            positive=None,
            counted=counted_columns(classes, layout, options),
            logits=layout.form == "classes" and options.predictions == "logits",
        )
        if layout.form != "classes":
            code = self.positive_code(classes, lambda: table.occurring(len(classes)))
            return table._replace(positive=code, is_binary=len(classes) <= 2)
        is_guess = self.known_classes(layout, options) is None
        n_classes = int(table.occurring(len(classes)).sum()) if is_guess else len(classes)
        require_class_per_column(n_classes, layout.width)
        if isinstance(self.wanted, WantedCurve):
            code = self.positive_code(classes, lambda: np.ones(len(classes), bool))
            return table.one_class(code)
        return table


def _keep(batch: Batch, classes: HostArray, faults: Faults) -> State:
    samples, options = with_codes(batch, classes), batch.options
    rules = ScoreRules(len(classes), options.predictions == "probabilities")
    # A function is done with the state before its caller can change the scores.
    kept = keep_scores(samples, rules, faults, copy=options.streamed)
    xp = namespace(kept.scores)
    labels_per_row = batch.layout.width if batch.layout.form == "matrix" else 1
    rows = kept.labels.shape[0] // labels_per_row
    state: State = {
        "scores": [xp.reshape(kept.scores, (rows, batch.layout.width))],
        "labels": [xp.reshape(kept.labels, (rows, labels_per_row))],
        "classes": classes,
    }
    if kept.weights is not None:
        state["weights"] = [xp.reshape(kept.weights, (rows, labels_per_row))[:, 0]]
    if samples.groups is not None:
        state["groups"] = [xp.reshape(samples.groups, (rows, labels_per_row))[:, 0]]
        state["n_groups"] = samples.n_groups
    return state


def _recoded(state: State, classes: HostArray) -> State:
    codes = positions(classes, state["classes"])
    if np.array_equal(codes, np.arange(len(codes))):
        return {**state, "classes": classes}

    def recode(labels: Array) -> Array:
        xp, old = namespace(labels), np.arange(len(codes))
        found = look_up(xp.astype(labels, xp.int64), old, codes)
        return xp.astype(found, getattr(xp, label_dtype(len(classes))))

    return {**state, "labels": list(map(recode, state["labels"])), "classes": classes}


def _weighted(state: State) -> State:
    if "weights" in state:
        return state
    first = state["labels"][0]
    xp, device = namespace(first), device_of(first)
    ones = [xp.ones(part.shape[0], dtype=xp.float64, device=device) for part in state["labels"]]
    return {**state, "weights": ones}


def _joined(chunks: list[Array] | None) -> Array:
    if chunks is None:
        return None
    return chunks[0] if len(chunks) == 1 else namespace(chunks[0]).concat(chunks)


def _joined_scores(chunks: list[Array]) -> Array:
    """An empty chunk has no say in the dtype: that of `[]` is float64."""
    chunks = [chunk for chunk in chunks if chunk.shape[0]] or chunks[:1]
    xp, names = namespace(chunks[0]), {dtype_name(chunk) for chunk in chunks}
    if len(names) == 1:
        return _joined(chunks)
    if any("float" in name or name == "uint64" for name in names):
        return _joined([as_float64(chunk) for chunk in chunks])
    return _joined([xp.astype(chunk, xp.int64) for chunk in chunks])
