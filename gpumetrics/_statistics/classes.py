"""The one rule for which classes the labels of y_true and the columns of scores stand for.

They are a metric's `labels`, or else what the options declare, or else the labels that occur.
Without `predictions`, a stream's columns are 0..C-1, since any batch may lack some labels.
"""

import abc
import dataclasses
import functools
import math
from typing import Any, Self, cast

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, is_host_array, namespace, to_numpy
from gpumetrics._inputs.batch import Arguments, Batch, InputOptions, Layout
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.labels import (
    describe_classes,
    find_classes,
    is_numeric,
    is_range,
    read_labels,
    with_codes,
)
from gpumetrics._inputs.operands import Operand
from gpumetrics._kernels.labels.guesses import encode_two_labels, strided_sample, try_on_device
from gpumetrics._state.faults import Fault, Faults, LenientFaults
from gpumetrics._statistics.base import Bound, State, Statistic, Summary, Takes

# On a device, so many binary labels are encoded whether or not they are 0 and 1 already. For more,
# waiting to see a strided sample of them costs less than a pass that may be needless.
ALWAYS_ENCODED_UP_TO = 1 << 22


def scored_classes(layout: Layout) -> int:
    """How many classes a sample's scores tell apart."""
    return layout.width if layout.form == "classes" else 2


def declared_count(layout: Layout, options: InputOptions) -> int | None:
    """k, if the options say that the labels are 0..k-1."""
    if layout.form == "matrix":
        return 2 if options.predictions else None
    return scored_classes(layout) if options.predictions else options.num_classes


def declared_classes(layout: Layout, options: InputOptions) -> HostArray | None:
    """The classes if they are known without reading the data; None if they must be found."""
    if options.classes is not None and layout.form != "matrix":
        return read_labels(options.classes)
    if count := declared_count(layout, options):
        return np.arange(count)
    return np.arange(layout.width) if options.streamed and layout.form == "classes" else None


def labels_in(
    y_true: Operand, ignore_index: int | None = None, mask: Array = None, *, skips: bool = False
) -> HostArray:
    """All the labels of some data, from a pass of its own. It `skips` NaN, or else raises."""
    options = InputOptions(ignore_index=ignore_index, any_shape=True)
    with choose_device([y_true.values, mask]) as context:
        batch = make_batch(Arguments(y_true, y_true, mask=mask), context, options)
        faults = LenientFaults() if skips else batch.faults()
        labels = find_classes(batch.true, batch.samples.kept(), faults)
        faults.check()
    return labels


def with_all_labels(options: InputOptions, labels: HostArray, columns: int) -> InputOptions:
    """A stream's options, given every label of y_true. With too few, the columns stay 0..C-1."""
    return options._replace(classes=tuple(labels)) if len(labels) == columns else options


def negative_label(pos_label: Any, labels: HostArray) -> Any:
    """The one of y_true's labels that is not `pos_label`; None if there is none yet."""
    others = [label for label in labels.tolist() if label != pos_label]
    if len(others) > 1 or (others and isinstance(others[0], str) != isinstance(pos_label, str)):
        raise ValueError(
            f"pos_label is {pos_label!r}, but y_true has the labels {describe_classes(labels)}. "
            "One score per sample tells two labels apart: pass the one that it rises with."
        )
    return others[0] if others else None


def two_classes(negative: Any, positive: Any) -> tuple[Any, Any]:
    """With a placeholder for the negative label while none has occurred."""
    if negative is None:
        negative = f"not {positive}" if isinstance(positive, str) else type(positive)(not positive)
    return negative, positive


def with_positive_class(options: InputOptions, labels: HostArray) -> InputOptions:
    """The options for one score per sample, given every label of y_true."""
    if options.pos_label is None or options.classes:
        return options
    negative = negative_label(options.pos_label, labels)
    return options._replace(classes=two_classes(negative, options.pos_label))


def require_positive_class(batch: Batch) -> None:
    """A score rises with the greater of two numbers, but other labels have no such order."""
    labels, options = batch.true.vocabulary, batch.options
    if batch.layout.form != "vector" or labels is None or is_numeric(labels) or options.classes:
        return
    raise ValueError(
        f"{batch.true.name} has the labels {describe_classes(labels)}, and nothing says which of "
        "them the score rises with. Pass it as pos_label=, or pass classes=[negative, positive]."
    )


def check_scored_class(batch: Batch, pos_label: Any) -> None:
    """Refuse a `pos_label` that contradicts `classes` about which class a single score is for."""
    if batch.layout.form == "vector" and len(batch.options.classes or ()) == 2:
        first, second = batch.options.classes or ()
        if pos_label == first:
            raise ValueError(
                f"the positive label is {first!r}, but by classes a single score is that of "
                f"{second!r}. Pass pos_label={second!r}, or list the score's own class last."
            )


def score_cut(options: InputOptions) -> float:
    """Above which a single score predicts the positive class."""
    threshold = options.threshold
    if isinstance(threshold, tuple):
        return 0.5  # between the two values that `label_decider` gives
    if options.predictions == "probabilities":
        return threshold
    if threshold in (0, 1):
        return math.inf if threshold else -math.inf
    return math.log(threshold / (1 - threshold))


@dataclasses.dataclass(frozen=True)
class ClassStatistic(Statistic[Summary]):
    """Reads y_true as indices into the classes, which a state lists if they had to be found."""

    takes = Takes(class_scores=True)

    # Of two words, scikit-learn's functions take the later one for positive. Ours ask.
    needs_positive_class: bool = dataclasses.field(default=False, kw_only=True, compare=False)

    @abc.abstractmethod
    def known_classes(self, layout: Layout, options: InputOptions) -> HostArray | None:
        """`declared_classes`, unless this metric's own options name them."""

    @abc.abstractmethod
    def explain(self, faults: Faults, known: HostArray | None, layout: Layout) -> None:
        """Say what is allowed, for the errors about what is not."""

    @abc.abstractmethod
    def bind_codes(
        self, batch: Batch, classes: HostArray, faults: Faults, state: State | None
    ) -> Bound:
        """`bind`, for samples whose true values are indices into `classes`."""

    @abc.abstractmethod
    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> State:
        """`collect`, likewise."""

    @abc.abstractmethod
    def screen_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> Array:
        """`screen`, likewise."""

    def may_guess_classes(self, batch: Batch) -> bool:
        """Whether a state may list classes that do not occur."""
        return True

    def for_two_codes(self, classes: HostArray | None) -> Self:
        """The statistic for these two labels once they are encoded as 0 and 1.

        With None, the labels are not known yet, and it is the one for the likeliest two.
        """
        return self

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        classes = self._explained_classes(batch, faults)
        if classes is None or batch.true.vocabulary is not None:
            return None
        if not (batch.is_coded or is_range(classes)):
            return None
        return self.bind_codes(batch, classes, faults, state)

    def collect(self, batch: Batch, faults: Faults) -> State:
        classes = self._explained_classes(batch, faults)
        if classes is None:
            guesses = not is_host_array(batch.samples.true) and self._can_guess(batch)
            if guesses and (state := self._collect_on_a_guess(batch, faults)):
                return state
            classes = self._found_classes(batch, faults)
        return self.collect_codes(encoded_batch(batch, classes), classes, faults)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        samples = batch.samples
        if (classes := self._explained_classes(batch, faults)) is not None:
            return self.screen_codes(encoded_batch(batch, classes), classes, faults)
        # Any label may be a class, so the first stands in for each.
        keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, samples.true, samples.kept())
        codes = namespace(samples.true).zeros_like(samples.true)
        batch = batch._replace(samples=samples._replace(true=codes, mask=keep, ignore_index=None))
        return self.screen_codes(batch, np.arange(scored_classes(batch.layout)), faults)

    def _found_classes(self, batch: Batch, faults: Faults) -> HostArray:
        """Labels among 0..C-1 stand for all of those, and -1 for -1 and 1, as on a guess."""
        found = find_classes(batch.true, batch.samples.kept(), faults)
        if not self._can_guess(batch):
            return found
        count = scored_classes(batch.layout)
        if not len(found) or (found[0] >= 0 and found[-1] < count):
            return np.arange(count)
        if count == 2 and found.tolist() == [-1]:
            return _as_classes(np.array([-1, 1]), batch)
        return found

    def _can_guess(self, batch: Batch) -> bool:
        has_numbers = batch.true.vocabulary is None and batch.true_shape[0] > 0
        return has_numbers and self.may_guess_classes(batch)

    def _collect_on_a_guess(self, batch: Batch, faults: Faults) -> State | None:
        """Labels are nearly always 0..C-1 or two numbers, and finding them waits for a device."""
        samples, count = batch.samples, scored_classes(batch.layout)
        if count != 2 or samples.true.shape[1] > 1 or batch.true.stored_as == "bool":
            return self._try_classes(batch, np.arange(count), faults)
        if samples.true.shape[0] <= ALWAYS_ENCODED_UP_TO:
            return self._try_any_two_labels(batch, faults)
        if not (encoded := encode_two_labels(strided_sample(samples))):
            return None
        classes = _as_classes(to_numpy(encoded[1]), batch)
        if not is_range(classes) and (encoded := encode_two_labels(samples)):
            batch = batch._replace(samples=encoded[0])  # by the same sample, so the same labels
        return self._try_classes(batch, classes, faults)

    def _try_any_two_labels(self, batch: Batch, faults: Faults) -> State | None:
        """The host learns which they are along with the state, and collects again if it matters."""
        if not (encoded := encode_two_labels(batch.samples)):
            return None
        batch, likely = batch._replace(samples=encoded[0]), self.for_two_codes(None)
        collect = functools.partial(likely.collect_codes, batch, np.arange(2))
        state, pair = try_on_device(collect, faults, encoded[1])
        classes = _as_classes(pair, batch)
        if state and self.for_two_codes(classes) != likely:
            return self._try_classes(batch, classes, faults)
        return state and state.replace(classes=classes)

    def _try_classes(self, batch: Batch, classes: HostArray, faults: Faults) -> State | None:
        collect = functools.partial(self.collect_codes, batch, classes)
        return try_on_device(collect, faults, classes)[0]

    def _explained_classes(self, batch: Batch, faults: Faults) -> HostArray | None:
        known = self.known_classes(batch.layout, batch.options)
        if batch.is_coded and not np.array_equal(
            cast(HostArray, known), read_labels(batch.options.classes)
        ):
            raise ValueError("labels and classes name the columns differently. Drop labels.")
        self.explain(faults, known, batch.layout)
        return known


def _as_classes(pair: HostArray, batch: Batch) -> HostArray:
    """Messages print labels as the caller wrote them."""
    return pair.astype(np.float64) if "float" in batch.true.stored_as else pair


def encoded_batch(batch: Batch, classes: HostArray) -> Batch:
    samples = with_codes(batch, classes)
    return batch if samples is batch.samples else batch._replace(samples=samples)
