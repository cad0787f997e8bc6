"""What the counting statistics share: how a batch's labels become the indices of a table."""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_host_array,
    is_sparse,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._errors import NO_SAMPLES
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import (
    describe_classes,
    encode_labels,
    find_classes,
    kind_of_labels,
    read_labels,
    unite_classes,
    with_codes,
)
from gpumetrics._inputs.targets import NAME_THE_CLASSES
from gpumetrics._kernels.counts.pairs import Coding, Rule, Tables, read_pairs
from gpumetrics._kernels.counts.sparse import canonical
from gpumetrics._kernels.labels.guesses import guess_label_range, try_on_device
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._state.faults import FaultError, Faults
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import State, screen_finite
from gpumetrics._statistics.classes import declared_count, score_cut

Count = Callable[..., State]  # of `samples`, `faults` and `coding`
TableKind = Literal["classes", "pairs"]


def require_samples(tables: Tables, options: InputOptions, *, axes: int) -> None:
    """A stream can end with nothing counted. Groups, on a further axis, give NaN instead."""
    if options.streamed and tables.counts.ndim == axes and not tables.sums().any():
        raise ValueError(NO_SAMPLES)


class Declared(NamedTuple):
    """Classes that are known without reading the data."""

    coding: Coding
    classes: HostArray  # by code
    true_allowed: str
    pred_allowed: str

    def explain_to(self, faults: Faults) -> Coding:
        faults.true_allowed, faults.pred_allowed = self.true_allowed, self.pred_allowed
        return self.coding


@functools.lru_cache(maxsize=64)
def declared_labels(layout: Layout, options: InputOptions) -> Declared | None:
    if layout.form == "matrix":
        k, allowed = 2, "0 or 1, as multilabel data must be"
    elif k := declared_count(layout, options) or 0:
        allowed = f"one of the labels 0..{k - 1}"
    else:
        return None
    classes, ignored = np.arange(k), options.ignore_index
    if not options.predictions:
        spare = layout.form != "matrix" and ignored is not None and not 0 <= ignored < k
        classes = np.append(classes, ignored) if spare and ignored else classes
        return Declared(Coding(k + spare, k + spare, spare=spare), classes, allowed, allowed)
    if options.classes and layout.form != "matrix":
        classes = read_labels(options.classes)
        allowed = f"one of the classes {describe_classes(classes)}"
    rule = Rule.ARGMAX if layout.form == "classes" else Rule.THRESHOLD
    probabilities = options.predictions == "probabilities"
    scores = "a probability, from 0 to 1. For raw model outputs, use predictions='logits'"
    return Declared(Coding(k, k, rule, score_cut(options), probabilities), classes, allowed, scores)


def label_decider(batch: Batch) -> Callable[[Samples], Samples] | None:
    """For a threshold per label: turns scores into 0 and 1, but leaves bad ones to be refused."""
    options, pred = batch.options, batch.samples.pred
    if not isinstance(options.threshold, tuple):
        return None
    cuts = [score_cut(options._replace(threshold=each)) for each in options.threshold]
    per_label = np.array(cuts) if is_sparse(pred) else copy_beside(np.array(cuts), pred)
    are_logits = options.predictions == "logits"

    def labels_of(scores: Array, cuts: Array) -> Array:
        xp, scores = namespace(scores), as_float64(scores)
        is_good = xp.isfinite(scores) if are_logits else (scores >= 0) & (scores <= 1)
        return xp.where(is_good, xp.astype(scores > cuts, xp.float64), scores)

    def decide(samples: Samples) -> Samples:
        if not is_sparse(samples.pred):
            return samples._replace(pred=labels_of(samples.pred, per_label))
        labels = canonical(samples.pred)
        labels.data = labels_of(labels.data, per_label[labels.indices])
        return samples._replace(pred=labels)

    return decide


def check_labels(batch: Batch, *, multilabel: bool, clusters: bool = False) -> None:
    """Refuse what cannot be read as a true and a predicted label per sample."""
    form, options = batch.layout.form, batch.options
    if form == "classes" and not options.predictions:
        raise ValueError(
            f"{batch.describe_shapes()}, but this metric compares labels. Take the argmax of the "
            "scores, or use gpumetrics.evaluate with predictions='logits' or 'probabilities'."
        )
    if form == "matrix" and not multilabel:
        raise ValueError(
            f"{batch.describe_shapes()}, but this metric takes one label per sample. Take the "
            "argmax of one-hot rows, or use a metric for multilabel data."
        )
    for operand in (batch.true, batch.pred):
        if operand.vocabulary is None:
            continue
        if operand is batch.true and form != "matrix" and options.predictions:
            raise ValueError(
                f"{operand.name} has labels such as {operand.vocabulary[:1].tolist()[0]!r:.60}, "
                f"and nothing says which score is whose. {NAME_THE_CLASSES}"
            )
        if form == "matrix" or options.predictions or options.num_classes:
            operand.require_numbers()
        if kind_of_labels(operand.vocabulary) == "bytes" and not clusters:
            raise TypeError(f"{operand.name} holds bytes. Decode them to strings first.")


def screen_pairs(batch: Batch, faults: Faults) -> Array:
    """As `Statistic.screen`. Unless the labels are declared, any finite one is a class."""
    if not (declared := declared_labels(batch.layout, batch.options)):
        return screen_finite(batch, faults)
    decide = label_decider(batch)
    samples = decide(batch.samples) if decide else batch.samples
    return read_pairs(samples, faults, declared.coding)[2]


def count_found_labels(
    batch: Batch,
    faults: Faults,
    count: Count,
    *,
    table: TableKind | None = None,
    clusters: bool = False,
) -> tuple[State, HostArray, HostArray]:
    """Count labels that are not declared. Also returns the true and the predicted classes.

    Those may include classes that do not occur, and are the same unless these are `clusters`.
    Name the `table` if `count` makes one with `count_labels`: that saves a GPU one wait.
    """
    are_numbers = batch.true.vocabulary is None and batch.pred.vocabulary is None
    if are_numbers and size_of(batch.samples.true):
        state, first, size = _count_in_guessed_range(batch, faults, count, table)
        if state:
            classes = np.arange(first, first + size).astype(_label_dtype(batch), copy=False)
            return state, classes, classes
    samples, true_classes, pred_classes = _find_and_encode(batch, faults, clusters)
    coding = Coding(len(true_classes), len(pred_classes))
    return count(samples, faults, coding), true_classes, pred_classes


def _find_and_encode(
    batch: Batch, faults: Faults, clusters: bool
) -> tuple[Samples, HostArray, HostArray]:
    """The samples with both labels as indices into their classes, and those classes."""
    keep = batch.samples.kept()
    pred = batch.pred.holding(batch.pred.values[:, 0, :])
    true_classes = find_classes(batch.true, keep, faults, fractions=clusters)
    pred_classes = find_classes(pred, keep, faults, predicted=True, fractions=clusters)
    if not clusters:
        names = batch.true.name, pred.name
        true_classes = pred_classes = unite_classes(true_classes, pred_classes, names)
    samples = with_codes(batch, true_classes)
    samples = samples._replace(pred=encode_labels(pred, pred_classes, narrow=True)[:, None, :])
    if not (len(true_classes) and len(pred_classes)):  # nothing is kept
        samples = samples.part(slice(0, 0))
    return samples, true_classes, pred_classes


def _count_in_guessed_range(
    batch: Batch, faults: Faults, count: Count, table: TableKind | None
) -> tuple[State | None, int, int]:
    """The state, or None if a label is outside the range; and the range's start and length."""
    samples = batch.samples
    guess = np.array([0, 2]) if _label_dtype(batch) == "bool" else guess_label_range(samples)
    if not is_host_array(samples.true):
        return _count_in_range_on_device(samples, guess, faults, count, table)
    first, size = guess.tolist()
    try:
        state = count(samples, faults, Coding(size, size, first=first)) if size else None
    except FaultError:  # if the value is really bad, finding the labels says why
        state = None
    return state, first, size


def _count_in_range_on_device(
    samples: Samples, guess: Array, faults: Faults, count: Count, table: TableKind | None
) -> tuple[State | None, int, int]:
    """If it can, the kernel reads the guess itself, and counts in a table of a fixed size."""
    if table and not is_host_array(guess) and not samples.n_groups:
        room = _most_classes(samples, table)
        collect = functools.partial(count, samples, coding=Coding(room, room, label_range=guess))
        state, guess = try_on_device(collect, faults, guess)
        first, size = guess.tolist()
        if size <= room:
            return _trimmed(state, size, table) if state and size else None, first, size
    guess = to_numpy(guess)
    first, size = guess.tolist()
    collect = functools.partial(count, samples, coding=Coding(size, size, first=first))
    return try_on_device(collect, faults, guess)[0] if size else None, first, size


def _most_classes(samples: Samples, table: TableKind) -> int:
    """For how many classes a table is made, and downloaded, before the host knows their number."""
    if table == "classes":
        return 1365  # 32 KiB
    return min(max(32, math.isqrt(size_of(samples.true) // 16)), 128)  # 8 to 128 KiB


def _trimmed(state: State, size: int, table: TableKind) -> State:
    shape = size, size if table == "pairs" else 3
    return state.map(lambda cells: cells.reshape(-1)[: math.prod(shape)].reshape(shape))


def _label_dtype(batch: Batch) -> str:
    """So that reports print labels as the caller wrote them: True, 1 or 1.0."""
    true, pred = batch.true.stored_as, batch.pred.stored_as
    if "float" in true + pred:
        return "float64"
    return "bool" if true == pred == "bool" else "int64"


def listed_classes(
    classes: HostArray, occurs: HostArray, layout: Layout, options: InputOptions
) -> HostArray:
    """Which classes a table or a per-class result has entries for."""
    if declared := declared_labels(layout, options):
        return np.arange(len(classes)) < declared.coding.n_true - declared.coding.spare
    if occurs.ndim > 1:  # in any group
        occurs = np.logical_or.reduce(occurs, axis=tuple(range(occurs.ndim - 1)))
    return unless_ignored(occurs, classes, options)


def unless_ignored(flags: HostArray, classes: HostArray, options: InputOptions) -> HostArray:
    """Flags per class, with that of ignore_index cleared."""
    if options.ignore_index is None or classes.dtype.kind not in "biuf":
        return flags
    return flags & (classes != options.ignore_index)


class Codes(NamedTuple):
    """(N, S) indices into the classes."""

    true: Array
    pred: Array
    keep: Array  # None for all


def read_codes(batch: Batch, faults: Faults) -> tuple[Codes, HostArray]:
    """Each sample's true and predicted class, and the classes, of which some may not occur."""

    def read(samples: Samples, faults: Faults, coding: Coding) -> Codes:
        return Codes(*read_pairs(samples, faults, coding))

    if declared := declared_labels(batch.layout, batch.options):
        decide = label_decider(batch)
        samples = decide(batch.samples) if decide else batch.samples
        return read(samples, faults, declared.explain_to(faults)), declared.classes
    # With faults of its own, so that a call's one download does not take the codes to the host.
    return count_found_labels(batch, batch.faults() if faults.download else faults, read)[:2]
