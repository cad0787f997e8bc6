"""The Accumulator."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np

from gpumetrics._arrays.libraries import copy_beside, is_foreign, size_of
from gpumetrics._arrays.placement import choose_place
from gpumetrics._errors import warn
from gpumetrics._inputs.batch import Arguments, Batch, make_batch, read_arguments
from gpumetrics._kernels.core import dispatch
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._streaming import checkpoint
from gpumetrics._streaming.plan import Collected, Plan, describe_difference, read_options
from gpumetrics._streaming.requests import Metrics
from gpumetrics._streaming.shortcut import find_shortcut
from gpumetrics._streaming.store import DataKind, Store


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
    num_classes : int, optional
        Labels are 0..num_classes-1; taken from the scores' shape where there is one. Otherwise
        labels are discovered, which on a GPU costs a sync per batch.
    threshold : float
        A binary or multilabel prediction is positive when its probability is above this.
    ignore_index : int, optional
        Samples with this true label are dropped, and predicting it is a miss.
    exact : bool
        False gives AUC and average precision in fixed memory, within `error_bounds()`.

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
        predictions: Literal["logits", "probabilities"] | None = None,
        num_classes: int | None = None,
        threshold: float = 0.5,
        ignore_index: int | None = None,
        exact: bool = True,
    ) -> None:
        self._options: dict[str, Any] = {
            "predictions": predictions,
            "num_classes": num_classes,
            "threshold": threshold,
            "ignore_index": ignore_index,
            "exact": exact,
        }
        self._plan = Plan(metrics, read_options(**self._options))
        self._elements = 0  # over all epochs: small batches repay compiled kernels in the end
        self.reset()

    def reset(self) -> None:
        """Forget all data."""
        self._store = Store()
        self._accepted: object = None  # the traits of the last batch, which need no second check
        self._like: Any = None  # an empty array beside the predictions

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike = None,
        mask: ArrayLike = None,
    ) -> None:
        """Add a batch, on its device and without waiting for it.

        A batch that raises leaves the state as it was. On a GPU, bad values do not raise here
        but in `compute`. No reference to the arguments is kept.

        Parameters
        ----------
        y_true, y_pred : array-like
        sample_weight, mask : array-like, optional
            Per row, `(N,)`, or per pixel, `(N, H, W)`. The mask is true for samples that count.
        """
        shortcut = self._store.shortcut if sample_weight is None and mask is None else None
        size = shortcut and shortcut.take(y_true, y_pred)
        size = size or self._add(
            read_arguments(y_true, y_pred, sample_weight, mask), y_true, y_pred
        )
        if self._elements < dispatch.COMPILED_FROM <= self._elements + size:
            self._store.shortcut = None  # the next one gets the compiled kernels
        self._elements += size
        self._store.batches += 1

    def _add(
        self, arguments: Arguments, y_true: ArrayLike, y_pred: ArrayLike, cost: float = 1
    ) -> int:
        """Returns the number of predicted values."""
        if not (arguments.true.values.shape[0] or arguments.pred.values.shape[0]):
            return 0
        plan, store = self._plan, self._store
        token = dispatch.earlier_work.set(self._elements)
        try:
            with choose_place(arguments.arrays, cost=cost, may_wait=False) as place:
                batch = make_batch(arguments, place, plan.options, sparse=plan.takes_sparse)
                kind = self._check(batch, y_pred)
                store.move_to(place)
                store.add(plan.statistics, batch)
            store.kind = kind
            if place.is_host and arguments.weights is None and arguments.mask is None:
                store.shortcut = find_shortcut(plan.statistics, store.states, batch, y_true, y_pred)
        finally:
            dispatch.earlier_work.reset(token)
        return size_of(batch.samples.pred)

    def _score_once(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike
    ) -> dict[str, Any]:
        """For `evaluate`, where a copy to a GPU can pay, and errors are as a function's."""
        self._add(read_arguments(y_true, y_pred, sample_weight), y_true, y_pred, self._plan.cost)
        for message in self._store.faults():
            raise ValueError(message)
        return self._per_result(self._plan.result)

    def _check(self, batch: Batch, y_pred: ArrayLike) -> DataKind:
        kind = DataKind.of(batch)
        types = batch.true.stored_as, batch.pred.stored_as, batch.samples.weights is None
        traits = kind, self._store.kind, types, type(y_pred), getattr(y_pred, "device", None)
        if traits != self._accepted:
            self._plan.check(batch)
            self._store.require_kind(kind, "This batch")
            self._accepted, self._like = traits, _empty_beside(y_pred)
        return kind

    def compute(self, *, skip_invalid: bool = False) -> dict[str, Any]:
        """The metrics of all the data so far, in this process. The state stays as it is.

        Parameters
        ----------
        skip_invalid : bool
            If a GPU found bad samples, warn and score the rest instead of raising ValueError.
        """
        faults = self._store.faults()
        if faults:
            causes = " ".join(
                f"In batch {batch} (counting from 1): {message}"
                for message, batch in sorted(faults.items(), key=lambda fault: fault[1])
            )
            if not skip_invalid:
                raise ValueError(f"{causes} compute(skip_invalid=True) scores the other samples.")
            warn(f"Bad samples were left out. {causes}")
        return self._per_result(self._plan.result)

    def error_bounds(self) -> dict[str, Any]:
        """Per result, how far it can be from the exact value: 0.0 unless `exact=False`."""
        return self._per_result(self._plan.error_bound)

    def _per_result(self, find: Callable[[str, Collected], Any]) -> dict[str, Any]:
        store = self._store
        if store.kind is None:
            raise ValueError(
                "There are no samples to score: no batch was given, or all were empty."
            )
        with store.place.now() as place:
            store.move_to(place)
            collected = Collected(store.states, store.kind.layout, self._like)
            return {key: find(key, collected) for key in self._plan.requests}

    def merge(self, other: "Accumulator") -> Self:
        """Add the data of an accumulator with the same configuration, which stays as it is."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}.")
        ours, theirs = self._plan.configuration(), other._plan.configuration()
        if difference := describe_difference(ours, theirs):
            raise ValueError(
                f"Accumulators of different configurations do not merge: {difference}."
            )
        self._store.merge(self._plan.statistics, other._store)
        self._like = other._like if self._like is None else self._like
        return self

    def state_dict(self) -> dict[str, Any]:
        """The whole state and configuration in plain Python values, free of any device."""
        return checkpoint.save(self._store, self._plan)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the state. One that is truncated, newer or configured otherwise is refused."""
        self._store = checkpoint.load(state, self._plan)

    def __getstate__(self) -> dict[str, Any]:
        metrics = {key: request.given for key, request in self._plan.requests.items()}
        return {"metrics": metrics, "options": self._options, "state": self.state_dict()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        Accumulator.__init__(self, pickled["metrics"], **pickled["options"])
        self.load_state_dict(pickled["state"])

    def __repr__(self) -> str:
        return f"<Accumulator of {list(self._plan.requests)} after {self._store.batches} batches>"


def _empty_beside(array: ArrayLike) -> Any:
    return copy_beside(np.empty(0, np.float32), array) if is_foreign(array) else None
