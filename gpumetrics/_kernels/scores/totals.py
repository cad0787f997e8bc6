"""Totals of a term that compares one sample's class scores with its true class."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace, size_of
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.scores.targets import may_hold_fractions
from gpumetrics._kernels.scores.terms import (
    ScoreTerm,
    TermKind,
    binary_terms,
    class_terms,
    is_outside_unit,
    is_unnormalized,
    soft_binary_terms,
    soft_class_terms,
    working_scores,
)
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._kernels.shared.tables import (
    Sums,
    add_by_group,
    add_in_runs,
    add_table,
    adding_step,
)
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step


@dataclasses.dataclass(eq=False)
class TermSums(Record):
    """With K classes (2 for a single score), or (L, 2) in place of K for L label columns.

    With groups, each array has a leading axis for them.
    """

    totals: Array = stored("totals")  # float64 (1, 1): the weighted terms
    # int64 (1,): rows of probabilities that do not sum to 1; for TOP_K, scores outside [0, 1]
    irregular: Array = stored("irregular")
    counts: Array = stored("counts")  # int64 (K,): the samples of each true class
    weights: Array = stored("weights")  # float64 (K,)

    @classmethod
    def zeros(cls, samples: Samples, term: ScoreTerm, totals: tuple[int, int] = (1, 1)) -> Self:
        xp, device = namespace(samples.pred), device_of(samples.pred)
        _, columns, entries = samples.pred.shape
        groups = () if samples.groups is None else (samples.n_groups,)
        classes = (entries, 2) if term.per_label else (max(columns, 2),)
        return cls(
            xp.zeros((*groups, *totals), dtype=xp.float64, device=device),
            xp.zeros((*groups, 1), dtype=xp.int64, device=device),
            xp.zeros((*groups, *classes), dtype=xp.int64, device=device),
            xp.zeros((*groups, *classes), dtype=xp.float64, device=device),
        )


@primitive(numba="totals_numba", cuda="totals_cuda", gain=Gain(nanoseconds=6, compile_seconds=3))
def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Step:
    """Adds the kept samples, whose true values are class codes."""
    return adding_step(sums, functools.partial(_reduce, term, faults))


@primitive(cuda="targets_cuda")
def soft_term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Step:
    """As `term_adder`, but a log or Brier term is taken against `samples.soft`."""
    add_soft = adding_step(sums, functools.partial(_reduce, term, faults, is_soft=True))
    add_labels = term_adder(samples, term, faults, sums)
    return lambda samples: (add_soft if may_hold_fractions(samples) else add_labels)(samples)


def _reduce(
    term: ScoreTerm, faults: Faults, samples: Samples, sums: Sums, *, is_soft: bool = False
) -> None:
    samples = samples if is_soft or samples.soft is None else samples._replace(soft=None)

    def add(chunks: Sequence[Samples], own: Sums) -> None:
        with np.errstate(all="ignore"):  # samples that are not kept may hold anything
            for scored in _scored_runs(chunks, term, faults, at_least=size_of(own["counts"])):
                _add(scored, own, grouped=samples.groups is not None)

    if samples.pred.shape[0]:
        chunks = samples.chunks(split_rows=not term.per_label, as_stored=True)
        add_in_runs(list(chunks), sums, add)


def class_slots(part: Samples, term: ScoreTerm, faults: Faults) -> tuple[Array, Array, Array]:
    """Each entry's checked class code, its index in the flattened "counts", and those kept."""
    xp = namespace(part.pred)
    _, columns, entries = part.pred.shape
    per_group = max(columns, 2)
    codes, keep = checked_codes(part.true, per_group, part.kept(), faults)
    slots = codes
    if term.per_label:
        slots = slots + 2 * xp.arange(entries, dtype=xp.int64, device=device_of(codes))
        per_group *= entries
    if part.groups is not None:
        slots = slots + per_group * xp.astype(part.groups, xp.int64, copy=False)
    return codes, slots, keep


def count_unnormalized_rows(samples: Samples, term: ScoreTerm, sums: TermSums) -> None:
    """Add to `irregular` for a one-hot y_true, whose rows of probabilities lie along S."""
    xp = namespace(samples.pred)
    for part in samples.chunks():
        with np.errstate(all="ignore"):
            irregular = is_unnormalized(xp.astype(part.pred[:, 0, :], xp.float64), term)
        if (keep := part.kept()) is not None:
            irregular = irregular & xp.all(keep, axis=1)
        groups = None if part.groups is None else part.groups[:, 0]
        add_by_group(vars(sums), "irregular", irregular, groups)


class _Scored(NamedTuple):
    """Vectors with one value per entry. All but the slots are 0 where it is not kept."""

    slots: Array
    terms: Array  # weighted
    irregular: Array  # None if the term has no such samples
    kept: Array  # None for all
    weights: Array  # None for ones


def _scored_runs(
    chunks: Sequence[Samples], term: ScoreTerm, faults: Faults, at_least: int
) -> Iterator[_Scored]:
    """Chunks are joined until they outweigh the tables, which cost their size to add to."""
    run: list[_Scored] = []
    length = 0
    for part in chunks:
        run.append(_score(part.in_floats(), term, faults))
        length += size_of(part.true)
        if length >= at_least:
            yield _joined(run)
            run, length = [], 0
    if run:
        yield _joined(run)


def _joined(run: list[_Scored]) -> _Scored:
    if len(run) == 1:
        return run[0]
    xp = namespace(run[0].slots)
    fields = zip(*run, strict=True)
    return _Scored(*(None if parts[0] is None else xp.concat(parts) for parts in fields))


def _add(scored: _Scored, sums: Sums, *, grouped: bool) -> None:
    shape = sums["counts"].shape
    size = math.prod(shape)
    groups = scored.slots // (size // shape[0]) if grouped else None
    add_by_group(sums, "totals", scored.terms, groups)
    if scored.irregular is not None:
        add_by_group(sums, "irregular", scored.irregular, groups)
    counts = scatter_add(scored.slots, scored.kept, size)
    weights = counts if scored.weights is None else scatter_add(scored.slots, scored.weights, size)
    add_table(sums, "counts", counts)
    add_table(sums, "weights", weights)


def _score(part: Samples, term: ScoreTerm, faults: Faults) -> _Scored:
    xp = namespace(part.pred)
    codes, slots, keep = class_slots(part, term, faults)
    if term.rules_out:
        keep = faults.screen_logits(part.pred, keep)
    else:
        keep = faults.screen_finite(Fault.PRED_NOT_FINITE, part.pred, keep)
    keep = part.screen_weights(faults, keep)
    several = part.pred.shape[1] > 1
    scores = working_scores(part.pred, term)
    if term.takes_probabilities:
        keep = _screen_probabilities(scores, faults, keep)
    if part.soft is not None:
        terms = _soft_terms(scores, xp.astype(part.soft, xp.float64), codes, term)
    elif several:
        terms = class_terms(scores, codes, term)
    else:
        terms = binary_terms(scores[:, 0, :], codes == term.positive, term)
    if several:
        irregular = is_unnormalized(scores, term) if term.takes_probabilities else None
    else:
        irregular = is_outside_unit(scores[:, 0, :]) if term.kind == TermKind.TOP_K else None
    weights = None if part.weights is None else part.kept_weights(keep)
    if weights is not None:  # the loss of a class that is ruled out is infinite
        terms = (zero_unless(weights != 0, terms) if term.rules_out else terms) * weights
    terms = zero_unless(keep, terms)
    irregular = None if irregular is None else zero_unless(keep, irregular)
    kept = None if keep is None else xp.astype(keep, xp.float64)
    fields = slots, terms, irregular, kept, weights
    return _Scored(*[None if field is None else _flattened(field) for field in fields])


def _soft_terms(scores: Array, soft: Array, codes: Array, term: ScoreTerm) -> Array:
    xp = namespace(scores)
    if scores.shape[1] > 1:
        targets = soft if soft.shape[1] > 1 else xp.concat([1 - soft, soft], axis=1)
        return soft_class_terms(scores, targets, term)
    # The labels may be any two, so a fraction says how sure its own label is.
    soft = soft[:, 0, :]
    doubt = zero_unless((soft > 0) & (soft < 1), xp.minimum(soft, 1 - soft))
    truth = xp.where(codes == term.positive, 1 - doubt, doubt)
    return soft_binary_terms(scores[:, 0, :], truth, term)


def _flattened(values: Array) -> Array:
    xp = namespace(values)
    return values.ravel() if xp is np else xp.reshape(values, (-1,))


def _screen_probabilities(scores: Array, faults: Faults, keep: Array) -> Array:
    xp, outside = namespace(scores), is_outside_unit(scores)
    if xp is np and not outside.any():  # far cheaper than a reduction along a short axis
        return keep
    return faults.screen(Fault.PRED_NOT_ALLOWED, xp.any(outside, axis=1), keep)
