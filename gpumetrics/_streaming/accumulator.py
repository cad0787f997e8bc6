"""The Accumulator."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self

from gpumetrics._errors import warn
from gpumetrics._inputs.scales import with_scale
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._statistics.base import State
from gpumetrics._statistics.groups import by_group
from gpumetrics._streaming import checkpoint
from gpumetrics._streaming.binding import add_batch
from gpumetrics._streaming.data_kind import DataKind
from gpumetrics._streaming.group_scores import GroupScores, score_groups, scorers_of
from gpumetrics._streaming.options import read_options
from gpumetrics._streaming.plan import (
    Collected,
    Plan,
    describe_difference,
    may_be_one_hot,
    refuse_one_hot_rows,
)
from gpumetrics._streaming.requests import Metrics
from gpumetrics._streaming.store import Store
from gpumetrics._streaming.window import Window

# `add_batch` as a call that torch.compile does not trace. It would trace through functools.cache.
_UNTRACED: list[Callable[..., None]] = []


class Accumulator:
    """Metrics over batches, equal to the functions on all the data at once.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Each is a gpumetrics function, a `functools.partial` of one, a function's name, or a
        scikit-learn scorer name without "neg_".
    predictions : {"logits", "probabilities"}, optional
        Say what model outputs are, and each metric gets the label, probability or score that it
        needs. By default `y_pred` goes to each metric as it would go to the function.
    task : {"multiclass", "multilabel", "binary"}, optional
        One class per sample, with targets that may be one-hot or soft; a label at each position
        along the class axis; or a sample in every element. By default the shapes decide.
    class_axis : {1, -1}, optional
        Where the classes, labels or regression outputs lie. Needed if the first batch's shapes
        allow both.
    classes : array-like, optional
        The labels of the scores' columns, in their order, such as `model.classes_`. For
        one score per sample, `[negative, positive]`.
    pos_label : label, optional
        The positive class, for every metric that has none of its own. One score per sample rises
        with it. Needed for such scores unless the labels are numbers or `classes` is given.
    num_classes : int, optional
        Labels are 0..num_classes-1; taken from the scores' shape where there is one. Otherwise
        labels are discovered, which on a GPU costs a sync per batch.
    threshold : float, or one per label
        A binary or multilabel prediction is positive when its probability is above this.
    ignore_index : int, optional
        Samples with this true label are dropped, and predicting it is a miss.
    exact : bool
        False gives AUC and average precision in fixed memory, within `error_bounds()`.
    empty : {"zero", "skip"}, optional
        For every retrieval metric but AUC: whether a query with nothing relevant counts as 0, the
        default, or is left out.
    num_groups : int, optional
        The `groups` of `update` are 0..num_groups-1. Otherwise they are discovered, which costs a
        sync per batch if they are on a GPU.
    invalid : {"raise", "skip"}
        What becomes of a bad sample, such as one with a NaN. "skip" leaves it out of every metric,
        and the name "n_invalid" counts those.
    window : int, optional
        Results cover only this many of the latest updates, at most 10,000.

    Examples
    --------
    >>> from gpumetrics import Accumulator
    >>> accumulator = Accumulator(["accuracy", "roc_auc"], predictions="logits")
    >>> accumulator.update([0, 1], [-2.0, 3.0])
    >>> accumulator.update([0, 1], [0.5, 1.5])
    >>> accumulator.compute()
    {'accuracy': 0.75, 'roc_auc': 1.0}
    """

    __module__ = "gpumetrics"

    def __init__(
        self,
        metrics: Metrics,
        *,
        predictions: Literal["logits", "probabilities", "ids"] | None = None,
        task: Literal["multiclass", "multilabel", "binary"] | None = None,
        class_axis: Literal[1, -1] | None = None,
        classes: ArrayLike = None,
        pos_label: Any = None,
        num_classes: int | None = None,
        threshold: float | ArrayLike = 0.5,
        ignore_index: int | None = None,
        exact: bool = True,
        empty: Literal["zero", "skip"] | None = None,
        num_groups: int | None = None,
        invalid: Literal["raise", "skip"] = "raise",
        window: int | None = None,
    ) -> None:
        options = read_options(
            predictions=predictions,
            task=task,
            class_axis=class_axis,
            classes=classes,
            pos_label=pos_label,
            num_classes=num_classes,
            threshold=threshold,
            ignore_index=ignore_index,
            exact=exact,
            empty=empty,
            num_groups=num_groups,
            invalid=invalid,
            window=window,
        )
        self._plan = Plan(metrics, options)
        self.reset()

    def reset(self) -> None:
        """Forget all data."""
        statistics, window = self._plan.statistics, self._plan.options.window
        self._store = Window(statistics, window) if window else Store(statistics)

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike = None,
        mask: ArrayLike = None,
        query: ArrayLike = None,
        groups: ArrayLike = None,
        values: Mapping[str, ArrayLike] | None = None,
        scale: ArrayLike = None,
    ) -> None:
        """Add a batch, on its device and without waiting for it.

        A batch counts wholly or not at all, whatever interrupts it. On a GPU, bad values do not
        raise here but in `compute`. No reference to the arguments is kept.

        Parameters
        ----------
        y_true, y_pred : array-like
        sample_weight, mask : array-like, optional
            Per row, `(N,)`, or per pixel or token. The mask is true for samples that count, and
            the others may hold anything.
        query : array-like, optional
            For retrieval metrics on flat rows: the id of each row's query, whose other rows may
            come in any batch.
        groups : array-like, optional
            Labels as `evaluate_groups` takes them, for `compute_groups`; with every batch or none.
        values : dict, optional
            For each `mean(name)`: a value per row, or one number that counts once per row.
        scale : array-like, optional
            For MASE or RMSSE, each row's divisor; for both, a dict by "mase" and "rmsse".
        """
        given, values = (y_true, y_pred, sample_weight, mask, query), with_scale(values, scale)
        if "torch._dynamo" not in sys.modules or not sys.modules["torch"].compiler.is_compiling():
            return add_batch(self._plan, self._store, given, groups, values)
        if not _UNTRACED:
            _UNTRACED.append(sys.modules["torch"].compiler.disable(add_batch))
        return _UNTRACED[0](self._plan, self._store, given, groups, values)

    def compute(self, *, skip_invalid: bool = False) -> dict[str, Any]:
        """The metrics of all the data so far, in this process. The state stays as it is.

        Parameters
        ----------
        skip_invalid : bool
            If a GPU found bad samples, warn and score the rest instead of raising ValueError.
        """
        store = self._store.whole()
        states = _checked_states(self._plan, store, skip_invalid)
        return per_result(self._plan, store, states, self._plan.result)

    def compute_groups(self, *, skip_invalid: bool = False) -> GroupScores:
        """The metrics of each group, as `evaluate_groups` gives them for all the data so far.

        Parameters
        ----------
        skip_invalid : bool
            As for `compute`.
        """
        plan, store = self._plan, self._store.whole()
        states, kind = _checked_states(plan, store, skip_invalid), _kind_of_data(store)
        if not kind.groups:
            raise ValueError("There are no groups to score. Pass groups= to update.")
        with store.entered():
            if may_be_one_hot(kind.layout, plan.options):
                refuse_one_hot_rows(plan.one_hot_rows(_pooled(store, states), kind.layout))
            scorers = scorers_of(plan, states, kind.layout, kind.settling(plan.options))
            return score_groups(plan, scorers, kind.groups, store.like)

    def error_bounds(self) -> dict[str, Any]:
        """Per result, how far it can be from the exact value: 0.0 unless `exact=False`."""
        store = self._store.whole()
        return per_result(self._plan, store, store.fetched()[1], self._plan.error_bound)

    def merge(self, other: "Accumulator") -> Self:
        """Add the data of an accumulator with the same configuration, which stays as it is."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}.")
        ours, theirs = self._plan.configuration(), other._plan.configuration()
        if difference := describe_difference(ours, theirs):
            raise ValueError(
                f"Accumulators of different configurations do not merge: {difference}."
            )
        self._store.merge(other._store)
        return self

    def state_dict(self) -> dict[str, Any]:
        """The whole state and configuration in plain Python values, free of any device."""
        return checkpoint.save(self._store, self._plan)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the state. One that is truncated, newer or configured otherwise is refused."""
        store = checkpoint.load(state, self._plan, self._store)
        store.like = self._store.like
        self._store = store

    def _emptied(self) -> "Accumulator":
        """Another with this configuration, and no data."""
        other = Accumulator.__new__(Accumulator)
        vars(other).update(vars(self), _store=self._store.empty())
        return other

    def __getstate__(self) -> dict[str, Any]:
        metrics = {key: request.given for key, request in self._plan.requests.items()}
        return {
            "metrics": metrics,
            "options": self._plan.given_options(),
            "state": self.state_dict(),
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        metrics, options = checkpoint.pickled_arguments(pickled)
        Accumulator.__init__(self, metrics, **options)
        self.load_state_dict(pickled["state"])

    def __repr__(self) -> str:
        return f"<Accumulator of {self._plan.keys} after {self._store.batches} batches>"


def _checked_states(plan: Plan, store: Store, skip_invalid: bool) -> dict[str, State]:
    faults, states = store.fetched()
    if not faults:
        return states
    causes = " ".join(
        f"In batch {batch} (counting from 1): {message}"
        for message, batch in sorted(faults.items(), key=lambda fault: fault[1])
    )
    if any(request.name == "n_invalid" for request in plan.requests.values()):
        raise ValueError(f"{causes} Only invalid='skip' counts bad samples for n_invalid.")
    if not skip_invalid:
        raise ValueError(f"{causes} compute(skip_invalid=True) scores the other samples.")
    warn(f"Bad samples were left out. {causes}")
    return states


def _kind_of_data(store: Store) -> DataKind:
    if store.kind is None:
        raise ValueError("There are no samples to score: no batch was given, or all were empty.")
    return store.kind


def _pooled(store: Store, states: Mapping[str, State]) -> dict[str, State]:
    return {key: by_group(store.ungrouped[key]).pooled(state) for key, state in states.items()}


@contextlib.contextmanager
def _collected(plan: Plan, store: Store, states: Mapping[str, State]) -> Iterator[Collected]:
    kind = _kind_of_data(store)
    with store.entered():
        states = _pooled(store, states) if kind.groups else states
        refuse_one_hot_rows(plan.one_hot_rows(states, kind.layout))
        yield Collected(states, kind.layout, kind.settling(plan.options), store.like)


def collected_states(accumulator: Accumulator) -> contextlib.AbstractContextManager[Collected]:
    """What `compute` reads, inside the context of its device."""
    plan, store = accumulator._plan, accumulator._store.whole()
    return _collected(plan, store, _checked_states(plan, store, skip_invalid=False))


def per_result(
    plan: Plan, store: Store, states: Mapping[str, State], find: Callable[[str, Collected], Any]
) -> dict[str, Any]:
    with _collected(plan, store, states) as collected:
        return plan.named({key: find(key, collected) for key in plan.requests})
