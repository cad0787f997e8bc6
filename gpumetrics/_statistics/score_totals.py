"""The total of a term that compares each sample's class scores with its true class."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_floating, namespace, to_numpy
from gpumetrics._errors import warn
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import (
    SOFT_TARGETS,
    describe_classes,
    positions,
    read_labels,
    unite_classes,
)
from gpumetrics._inputs.targets import NAME_THE_CLASSES
from gpumetrics._kernels.scores.reduction import RowRequest
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.scores.totals import (
    TermSums,
    screen_terms,
    sum_one_hot_terms,
    sum_terms,
    term_adder,
)
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, OneLabelRows, Resampling, Statistic, Takes
from gpumetrics._statistics.class_counts import sum_of_others
from gpumetrics._statistics.classes import (
    ClassStatistic,
    check_scored_class,
    declared_classes,
    require_positive_class,
    scored_classes,
)
from gpumetrics._statistics.ranking import check_named_labels

EPSILONS = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}
_FLOAT64_EPSILON = 2.0**-52
_SOFT = (TermKind.LOG, TermKind.BRIER)
# Finishes "contains a value that is not ...".
PROBABILITY_IN_ROW = (
    "a probability, or a row that does not sum to 1. For logits, use gpumetrics.evaluate or an "
    "Accumulator with predictions='logits'"
)


class LossTotals(NamedTuple):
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
        return sum_of_others(self.inside) if self.zeros is None else self.zeros


@dataclasses.dataclass(eq=False)
class ClassTermSums(TermSums):
    """`totals` is (roles, variants): one for each way in which a single score may yet be read.

    In a stream whose labels are not declared there are two roles: the smallest label so far is
    taken as negative, and as positive. Only top-k has variants.
    """

    classes: Any = stored("classes", labels=True)  # sorted; None unless they were found in the data

    def under(self, classes: HostArray) -> "ClassTermSums":
        """If its only label turns out to be the greater of two, its roles are exchanged."""
        state = self.replace(classes=classes)
        if len(self.classes) and positions(classes, self.classes)[0]:
            flip = namespace(self.totals).flip
            state.totals = flip(self.totals, axis=-2)
            state.counts, state.weights = flip(self.counts, axis=-1), flip(self.weights, axis=-1)
        return state


@dataclasses.dataclass(frozen=True)
class ScoreTotals(ClassStatistic[LossTotals]):
    """What the terms in `score_terms.py` share."""

    name = "score_totals"
    takes_groups = True
    key_options = ("term", "labels", "pos_label", "k")
    resampling = Resampling(sum_axis=0)
    state_type = ClassTermSums
    takes = Takes(class_scores=True, bfloat16_bits=True)
    cost = 10
    kind: ClassVar[TermKind]
    kind_of_logits: ClassVar[TermKind]

    term: str = dataclasses.field(init=False)
    labels: tuple[Any, ...] | None = None  # sorted
    pos_label: Any = None
    k: int = 1
    # The formula has no value for one sample, so the classes that it lacks are no error.
    needs_two_samples: bool = dataclasses.field(default=False, compare=False)
    # Soft targets count as their labels, as a baseline made of the labels' frequencies needs.
    rounds_targets: bool = dataclasses.field(default=False, compare=False)
    # Rows of probabilities that do not sum to 1 are refused. scikit-learn's metrics only warn.
    requires_unit_sum: bool = dataclasses.field(default=False, compare=False)
    # What to say of labels that were given unsorted, unless the columns go by name.
    misorder: str | None = dataclasses.field(default=None, compare=False)

    @property
    def key(self) -> str:
        return super().key + " of labels" * self.rounds_targets

    def for_options(self, options: InputOptions) -> Self:
        is_skill_score = self.needs_two_samples
        return dataclasses.replace(self, rounds_targets=is_skill_score and bool(options.task))

    def sharing(self, others: Sequence[Statistic[Any]]) -> Self:
        """One state takes a batch for all its metrics, or refuses it for all."""
        sharers = [cast(ScoreTotals, other) for other in others if other.key == self.key]
        is_strict = any(other.requires_unit_sum for other in sharers)
        return dataclasses.replace(self, requires_unit_sum=self.requires_unit_sum or is_strict)

    def check(self, batch: Batch) -> None:
        batch.pred.require_numbers()
        check_scored_class(batch, self.pos_label)
        if self.needs_positive_class and self.pos_label is None:
            require_positive_class(batch)

    def known_classes(self, layout: Layout, options: InputOptions) -> HostArray | None:
        if layout.form == "matrix":
            return np.arange(2)
        if self.labels is not None:
            check_named_labels(self.labels, options)
        return (
            declared_classes(layout, options) if self.labels is None else read_labels(self.labels)
        )

    def explain(self, faults: Faults, known: HostArray | None, layout: Layout) -> None:
        is_strict = self.requires_unit_sum and layout.form != "vector"
        faults.pred_allowed = PROBABILITY_IN_ROW if is_strict else "a probability between 0 and 1"
        if layout.form == "matrix":
            faults.true_allowed = "0 or 1, as a matrix with one column per label needs"
            faults.advice = faults.advice or SOFT_TARGETS
        elif known is not None:
            classes = describe_classes(known)
            faults.true_allowed = f"one of the classes {classes}"
            if self.labels is not None:
                faults.true_allowed += ". List every class in labels"
            else:
                faults.advice = faults.advice or NAME_THE_CLASSES

    def may_guess_classes(self, batch: Batch) -> bool:
        return not batch.options.streamed

    def for_two_codes(self, classes: HostArray | None) -> Self:
        positive = self.pos_label not in (0, -1) if classes is None else self.positive(classes)
        return dataclasses.replace(self, pos_label=int(positive))

    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> ClassTermSums:
        terms, one_hot = self._terms(batch, classes), is_one_hot(batch.layout, batch.options)
        sums = _sum_each(terms, one_hot, faults, batch.samples)
        are_known = self.known_classes(batch.layout, batch.options) is not None
        return ClassTermSums(**vars(sums), classes=None if are_known else classes)

    def bind_codes(
        self, batch: Batch, classes: HostArray, faults: Faults, state: ClassTermSums | None
    ) -> Bound:
        terms, one_hot = self._terms(batch, classes), is_one_hot(batch.layout, batch.options)
        term, shape = terms[0][0], (len(terms), len(terms[0]))
        sums = state or ClassTermSums.zeros(batch.samples, term, shape)
        if shape == (1, 1) and not one_hot:
            return Bound(sums, term_adder(batch.samples, term, faults, sums))
        return Bound(sums, sums.adder(functools.partial(_sum_each, terms, one_hot, faults)))

    def screen_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> Array:
        return screen_terms(batch.samples, self._terms(batch, classes)[0][0], faults)

    def row_request(self, batch: Batch) -> RowRequest | None:
        return self._term(batch).request if batch.layout.form == "classes" else None

    def merge(self, state: ClassTermSums, other: ClassTermSums) -> ClassTermSums:
        if state.classes is not None:
            classes = unite_classes(state.classes, other.classes)
            _refuse_extra_classes(classes, state.counts.shape[-1])
            state, other = state.under(classes), other.under(classes)
        return super().merge(state, other)

    def finish(self, state: ClassTermSums, layout: Layout, options: InputOptions) -> LossTotals:
        totals, irregular, counts, weights = map(to_numpy, state.arrays().values())
        if self.misorder and not options.by_name:
            warn(self.misorder)
        role = 0
        if layout.form != "matrix":
            known = self.known_classes(layout, options)
            classes = state.classes if known is None else known
            if self.needs_every_class(layout):
                self._require_classes(classes, counts, were_found=known is None)
            role = int(totals.shape[-2] == 2 and self.positive(classes) == 0)
            counts, weights = counts[..., None, :], weights[..., None, :]
        total = self.total(totals[..., role, :], irregular[..., 0], layout, options)
        weight, rows = weights.sum(axis=(-2, -1)), counts.sum(axis=-1).max(axis=-1)
        zeros = None
        if is_one_hot(layout, options):
            weight = weight / layout.width
            weights, zeros = weights[..., None, :, 1], weights[..., None, :, 0]
        unnormalized = 0 if self.kind == TermKind.TOP_K else int(irregular.sum())
        return LossTotals(total, weight, rows, weights, unnormalized, zeros)

    def one_label_rows(self, state: ClassTermSums, width: int) -> OneLabelRows:
        counts = to_numpy(state.counts)
        rows = int(counts.sum(axis=-1).max())
        return OneLabelRows(rows if counts[..., 1].sum() == rows else 0, is_sure=False)

    def variants(self, term: ScoreTerm, batch: Batch) -> list[ScoreTerm]:
        """The term in each of the forms that the data may turn out to need."""
        return [term]

    def total(
        self, variants: HostArray, irregular: HostArray, layout: Layout, options: InputOptions
    ) -> HostArray:
        return variants[..., 0]

    def needs_every_class(self, layout: Layout) -> bool:
        """Without a label for each column, nothing says which column is whose."""
        return True

    def positive(self, classes: HostArray) -> int:
        """The index of the class that a single score speaks for, which may be past the end."""
        if self.pos_label is not None:
            return int(positions(classes, read_labels([self.pos_label], "pos_label"))[0])
        return 0 if len(classes) == 1 and self.is_positive_alone(classes.tolist()[0]) else 1

    def is_positive_alone(self, label: Any) -> bool:
        return bool(label == 1)

    def _term(self, batch: Batch) -> ScoreTerm:
        layout, logits = batch.layout, batch.options.predictions == "logits"
        rounding = _epsilon_of(batch.pred.stored_as)
        soft, takes_soft = batch.samples.soft, self.kind in _SOFT and not self.rounds_targets
        return ScoreTerm(
            self.kind_of_logits if logits else self.kind,
            epsilon=min(rounding, EPSILONS["float32"]),  # a narrow dtype's own would flatter
            k=min(self.k, layout.width + 1),
            is_soft=takes_soft and soft is not None and is_floating(soft),
            rules_out=logits and layout.form == "classes",
            rounding=rounding,
            requires_unit_sum=self.requires_unit_sum and not logits,
            per_label=layout.form == "matrix",
        )

    def _terms(self, batch: Batch, classes: HostArray) -> list[list[ScoreTerm]]:
        """The term behind each of the state's totals, by role and variant."""
        layout, options, term = batch.layout, batch.options, self._term(batch)
        _refuse_extra_classes(classes, scored_classes(layout))
        if layout.form == "classes":
            return [[term]]
        if is_one_hot(layout, options):
            return [[term._replace(only_positives=term.kind == TermKind.LOG)]]
        term = term._replace(requires_unit_sum=False)  # each label is a problem of its own
        is_open = options.streamed and self.known_classes(layout, options) is None
        roles = (1, 0) if is_open and self.pos_label is None else (self.positive(classes),)
        return [self.variants(term._replace(positive=role), batch) for role in roles]

    def _require_classes(self, classes: HostArray, counts: HostArray, *, were_found: bool) -> None:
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


def _sum_each(
    terms: list[list[ScoreTerm]], one_hot: bool, faults: Faults, samples: Samples
) -> TermSums:
    """With a total for each of the terms."""
    if one_hot:
        return sum_one_hot_terms(samples, terms[0][0], faults)
    parts = [[sum_terms(samples, term, faults) for term in role] for role in terms]
    if len(parts) == len(parts[0]) == 1:
        return parts[0][0]
    xp = namespace(samples.true)
    by_role = [xp.concat([part.totals for part in role], axis=-1) for role in parts]
    return parts[0][0].replace(totals=xp.concat(by_role, axis=-2))


def _epsilon_of(dtype: str) -> float:
    """The narrowest floats are named after their bits, as in float8_e4m3fn."""
    if mantissa := re.search(r"_e\dm(\d)", dtype):
        return 2.0 ** -int(mantissa[1])
    return EPSILONS.get(dtype, _FLOAT64_EPSILON)


def is_one_hot(layout: Layout, options: InputOptions) -> bool:
    return layout.form == "matrix" and options.predictions is None and options.task is None


def _refuse_extra_classes(classes: HostArray, count: int) -> None:
    if len(classes) > count:
        raise ValueError(
            f"y_true or labels has {len(classes)} classes, {describe_classes(classes)}, but the "
            f"predictions are for {count}. Pass one column of predictions per class."
        )
