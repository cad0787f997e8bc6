"""The total of a term that compares each sample's class scores with its true class."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import (
    declared_classes,
    describe_classes,
    find_classes,
    is_numeric,
    positions,
    read_labels,
    unite_classes,
    with_codes,
)
from gpumetrics._kernels.core.faults import Faults, speculate
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.scores.totals import count_unnormalized_rows, reduce_rows, zero_sums
from gpumetrics._statistics.base import State, Statistic

_KINDS = {
    "log": TermKind.LOG,
    "brier": TermKind.BRIER,
    "hinge": TermKind.HINGE,
    "top_k": TermKind.TOP_K,
}
_KINDS_OF_LOGITS = {**_KINDS, "log": TermKind.LOG_OF_LOGITS, "brier": TermKind.BRIER_OF_LOGITS}
_EPSILONS = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}
_FLOAT64_EPSILON = 2.0**-52
_SUMS = ("totals", "irregular", "counts", "weights")


class TermTotals(NamedTuple):
    """Any axes before those given here are groups."""

    total: HostArray  # of the weighted terms; a Brier term covers every class, also of two
    weight: HostArray  # what the total is a mean over
    rows: HostArray  # the number of samples, whatever their weights
    # (problems, classes): the weight of the samples in each class. There is one problem, except
    # that a multilabel task has one per label.
    inside: HostArray
    unnormalized: int  # rows of probabilities that do not sum to 1
    zeros: HostArray | None = None  # for a one-hot y_true, the weight of each column's zeros

    def outside(self) -> HostArray:
        """The weight of the samples outside each class."""
        return _sum_of_others(self.inside) if self.zeros is None else self.zeros


@dataclasses.dataclass(frozen=True)
class ScoreTotals(Statistic[TermTotals]):
    """State, with K classes (2 for a single score), or (L, 2) in place of K for L label columns:

    totals     float64 (R, T)  the weighted sum of the terms, under each reading still possible
    counts     int64 (K,)      the samples of each true class
    weights    float64 (K,)    their weights
    irregular  int64 (1,)      rows of probabilities that do not sum to 1; for top-k, single
                               scores outside [0, 1]
    classes    (at most K,)    only if the labels were found in the data

    R and T are 1, with two exceptions for a single score. In a stream whose labels are not
    declared R is 2: the smallest label so far is taken as negative, and as positive. For top-k
    without `predictions` T is 2: the cutoff is 0.5, and 0; one call leaves out the second if it
    cannot apply.
    """

    name = "score_totals"
    cost = 10
    needs_classes = True

    term: Literal["log", "brier", "hinge", "top_k"]
    labels: tuple[Any, ...] | None = None  # sorted
    pos_label: Any = None
    k: int = 1
    # The formula has no value for one sample, so the classes that it lacks are no error.
    needs_two_samples: bool = dataclasses.field(default=False, compare=False)

    def for_options(self, options: InputOptions) -> "ScoreTotals":
        if self.term == "hinge" and options.predictions == "probabilities":
            raise ValueError(
                "hinge_loss measures the margin of raw decision values, which probabilities do "
                "not have. Pass the model's raw outputs with predictions='logits'."
            )
        return self

    def check(self, batch: Batch) -> None:
        batch.pred.require_numbers()
        (form, width), pred = batch.layout, batch.pred.name
        as_given = batch.options.predictions is None
        if form == "matrix" and (self.term == "top_k" or (self.term == "hinge" and as_given)):
            raise ValueError(f"{batch.describe_shapes()}. Pass one true label per sample.")
        if self.term in ("hinge", "top_k") and as_given and width == 2:
            raise ValueError(
                f"{pred} has 2 columns, but two classes take one score per sample, that of the "
                "greater label. For more classes, pass one column for each."
            )

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        classes = self._known_classes(batch.layout, batch.options)
        if classes is not None:
            faults.true_allowed = _describe_allowed(classes, batch.layout)
            return self._sum(batch, classes, faults, into)
        if not batch.options.streamed and batch.true.vocabulary is None:
            guess = np.arange(_class_count(batch.layout))
            if state := speculate(lambda trial: self._sum(batch, guess, trial)):
                return self._with_classes(state, guess, into)
        classes = find_classes(batch.true, batch.samples.kept(), faults)
        return self._with_classes(self._sum(batch, classes, faults), classes, into)

    def merge(self, state: State, other: State) -> State:
        if "classes" not in state:
            return super().merge(state, other)
        classes = unite_classes(state["classes"], other["classes"])
        _refuse_extra_classes(classes, state["counts"].shape[-1])
        state, other = _aligned(state, classes), _aligned(other, classes)
        return {"classes": classes, **{name: state[name] + other[name] for name in _SUMS}}

    def finish(self, state: State, layout: Layout, options: InputOptions) -> TermTotals:
        totals, irregular, counts, weights = (to_numpy(state[name]) for name in _SUMS)
        role = 0
        if layout.form != "matrix":
            known = self._known_classes(layout, options)
            classes = state["classes"] if known is None else known
            self._require_classes(classes, counts, layout, were_found=known is None)
            role = int(totals.shape[-2] == 2 and self._positive(classes) == 0)
            counts, weights = counts[..., None, :], weights[..., None, :]
        total = totals[..., role, 0]
        if totals.shape[-1] > 1:
            total = np.where(irregular[..., 0] > 0, totals[..., role, 1], total)
        weight, rows = weights.sum(axis=(-2, -1)), counts.sum(axis=-1).max(axis=-1)
        zeros = None
        if _is_one_hot(layout, options):
            weight = weight / layout.width
            weights, zeros = weights[..., None, :, 1], weights[..., None, :, 0]
        elif self.term == "brier" and layout.form != "classes":
            total = 2 * total
        unnormalized = 0 if self.term == "top_k" else int(irregular.sum())
        return TermTotals(total, weight, rows, weights, unnormalized, zeros)

    def _known_classes(self, layout: Layout, options: InputOptions) -> HostArray | None:
        if layout.form == "matrix":
            return np.arange(2)
        # scikit-learn's Brier score of a single column goes by pos_label alone.
        ignores_labels = self.term == "brier" and layout.width == 1 and not options.predictions
        if self.labels is None or ignores_labels:
            return declared_classes(layout, options)
        return read_labels(self.labels)

    def _with_classes(self, state: State, classes: HostArray, into: State | None) -> State:
        state = {"classes": classes, **state}
        return state if into is None else self.merge(into, state)

    def _sum(
        self, batch: Batch, classes: HostArray, faults: Faults, into: State | None = None
    ) -> State:
        _refuse_extra_classes(classes, _class_count(batch.layout))
        faults.pred_allowed = "a probability between 0 and 1"
        samples, xp = with_codes(batch, classes), namespace(batch.samples.pred)

        def add(term: ScoreTerm, sums: State | None = None) -> State:
            sums = sums or zero_sums(samples, term)
            reduce_rows(samples, term, faults, sums)
            if _is_one_hot(batch.layout, batch.options):
                count_unnormalized_rows(samples, term, sums)
            return sums

        terms = self._terms(batch, classes)
        if len(terms) == len(terms[0]) == 1:
            return add(terms[0][0], into)
        first = add(terms[0][0])
        if xp is np and not (batch.options.streamed or first["irregular"].any()):
            return first  # all scores are in [0, 1], and no more will come: the cutoff is 0.5
        parts = [[first if term is terms[0][0] else add(term) for term in role] for role in terms]
        by_role = [xp.concat([part["totals"] for part in role], axis=-1) for role in parts]
        state = {**first, "totals": xp.concat(by_role, axis=-2)}
        if into is None:
            return state
        for name in _SUMS:
            into[name] += state[name]
        return into

    def _terms(self, batch: Batch, classes: HostArray) -> list[list[ScoreTerm]]:
        """The term behind each of the state's totals."""
        layout, options = batch.layout, batch.options
        kind = (_KINDS_OF_LOGITS if options.predictions == "logits" else _KINDS)[self.term]
        epsilon = _EPSILONS.get(batch.pred.stored_as, _FLOAT64_EPSILON)
        term = ScoreTerm(
            kind, epsilon, min(self.k, layout.width + 1), per_label=layout.form == "matrix"
        )
        if layout.form == "classes":
            return [[term]]
        if _is_one_hot(layout, options):
            return [[term._replace(only_positives=kind == TermKind.LOG)]]
        is_open = options.streamed and self._known_classes(layout, options) is None
        roles = (1, 0) if is_open and self.pos_label is None else (self._positive(classes),)
        cutoffs = _cutoffs(options) if kind == TermKind.TOP_K else (0.0,)
        return [[term._replace(positive=role, cutoff=at) for at in cutoffs] for role in roles]

    def _positive(self, classes: HostArray) -> int:
        """The index of the class that a single score speaks for, which may be past the end."""
        if self.pos_label is not None:
            return int(positions(classes, read_labels([self.pos_label], "pos_label"))[0])
        if self.term == "brier" and len(classes) and not is_numeric(classes):
            raise ValueError(
                f"y_true has the labels {describe_classes(classes)}. "
                "Pass the one that y_proba is the probability of as pos_label."
            )
        if len(classes) != 1:
            return 1
        (label,) = classes.tolist()
        return 0 if label == 1 or (self.term == "brier" and label not in (0, -1)) else 1

    def _require_classes(
        self, classes: HostArray, counts: HostArray, layout: Layout, *, were_found: bool
    ) -> None:
        """Without a label for each column, nothing says which column is whose."""
        if layout.width == 1 and self.term in ("brier", "hinge"):
            return
        if np.count_nonzero(counts) == counts.size and len(classes) == counts.shape[-1]:
            return
        seen = counts.reshape(-1, counts.shape[-1]).sum(axis=0)
        if were_found:
            if seen.sum() < 1 + self.needs_two_samples:
                return
            classes = classes[seen[: len(classes)] > 0]
        if len(classes) < len(seen):
            raise ValueError(
                f"The predictions are for {len(seen)} classes, but the only labels are "
                f"{describe_classes(classes)}. List every class in labels, in column order."
            )


def _is_one_hot(layout: Layout, options: InputOptions) -> bool:
    return layout.form == "matrix" and options.predictions is None


def _class_count(layout: Layout) -> int:
    return layout.width if layout.form == "classes" else 2


def _refuse_extra_classes(classes: HostArray, count: int) -> None:
    if len(classes) > count:
        raise ValueError(
            f"y_true or labels has {len(classes)} classes, {describe_classes(classes)}, but the "
            f"predictions are for {count}. Pass one column of predictions per class."
        )


def _describe_allowed(classes: HostArray, layout: Layout) -> str:
    if layout.form == "matrix":
        return "0 or 1, as a matrix with one column per label needs"
    return f"one of the classes {describe_classes(classes)}. List the classes in labels"


def _cutoffs(options: InputOptions) -> tuple[float, ...]:
    """Where a single score starts to predict the positive class."""
    threshold = options.threshold
    if options.predictions is None:
        return 0.5, 0.0
    if options.predictions == "probabilities":
        return (threshold,)
    if threshold in (0, 1):
        return (math.inf if threshold else -math.inf,)
    return (math.log(threshold / (1 - threshold)),)


def _aligned(state: State, classes: HostArray) -> State:
    """A state whose only label turns out to be the greater of two has its roles exchanged."""
    if not len(state["classes"]) or positions(classes, state["classes"])[0] == 0:
        return state
    xp = namespace(state["totals"])
    axes = {"totals": -2, "counts": -1, "weights": -1}
    return {**state, **{name: xp.flip(state[name], axis=axis) for name, axis in axes.items()}}


def _sum_of_others(weights: HostArray) -> HostArray:
    """Along the last axis. Subtracting from the whole would cancel when one class dominates."""
    others = np.zeros_like(weights)
    others[..., 1:] += np.cumsum(weights[..., :-1], axis=-1)
    others[..., :-1] += np.cumsum(weights[..., :0:-1], axis=-1)[..., ::-1]
    return others
