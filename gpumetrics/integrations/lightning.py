"""An Accumulator in the place of a `torchmetrics.MetricCollection`."""

import copy
import math
import numbers
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpumetrics._arrays.libraries import convert_like, is_torch
from gpumetrics._errors import NO_SAMPLES, import_optional, warn_undefined
from gpumetrics._inputs.options import invalid_option
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import BY_CONVENTION, Undefined
from gpumetrics._streaming import requests
from gpumetrics._streaming.accumulator import Accumulator, per_result
from gpumetrics._streaming.options import check_option_names
from gpumetrics._streaming.plan import Collected
from gpumetrics.distributed import all_reduce
from gpumetrics.distributed._ranks import has_process_group

if TYPE_CHECKING:
    import torch
    import torchmetrics
else:  # Lightning depends on both
    torch, torchmetrics = (
        import_optional(name, needed_for=__name__, install="gpumetrics with the extra lightning")
        for name in ("torch", "torchmetrics")
    )

__all__ = ["Metrics"]


class Metrics(torch.nn.Module):
    """Stands where a `torchmetrics.MetricCollection` stood, with its order, `(preds, target)`.

    Results are tensors, beside the predictions. Nothing is in the model's `state_dict`.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Functions, partials of them, or names, as for `Accumulator`.
    prefix : str
        Goes before each result's name.
    **options
        Those of `Accumulator`, such as `predictions="logits"`.

    Examples
    --------
    >>> import torch
    >>> from gpumetrics.integrations.lightning import Metrics
    >>> metrics = Metrics(["accuracy"], prefix="val_", predictions="logits")
    >>> metrics(torch.tensor([2.0, -1.0]), torch.tensor([1, 1]))
    {'val_accuracy': tensor(0.5000, dtype=torch.float64)}
    >>> metrics.update(torch.tensor([3.0, -2.0]), torch.tensor([1, 0]))
    >>> metrics.compute()
    {'val_accuracy': tensor(0.7500, dtype=torch.float64)}
    """

    def __init__(self, metrics: requests.Metrics, *, prefix: str = "", **options: Any) -> None:
        super().__init__()
        check_option_names(options, Metrics)
        self.prefix = _checked_prefix(prefix)
        self._epoch = epoch = _Epoch(Accumulator(metrics, **options))
        # Lightning logs only the metrics that it finds among the model's submodules.
        self._results = torch.nn.ModuleList(_Result(epoch, key) for key in epoch.keys)

    @property
    def accumulator(self) -> Accumulator:
        """This rank's data, for a checkpoint or for `error_bounds`."""
        return self._epoch.accumulator

    @torch.compiler.disable
    def update(self, preds: ArrayLike, target: ArrayLike, **keywords: ArrayLike) -> None:
        """Add a batch without waiting for its device. Keywords are `Accumulator.update`'s."""
        self.accumulator.update(target, preds, **keywords)
        self._epoch.forget_results()

    @torch.compiler.disable
    def forward(self, preds: ArrayLike, target: ArrayLike, **keywords: ArrayLike) -> dict[str, Any]:
        """Add a batch, and give the metrics of that batch alone, on this rank."""
        batch = self._epoch.batch
        batch._store.kind = self.accumulator._store.kind  # with the class axis that it settled
        try:
            batch.update(target, preds, **keywords)
            values = _as_tensors(_values_of_batch(batch), batch, self._results[0].device)
            self.accumulator.merge(batch)
        finally:
            batch.reset()
        self._epoch.forget_results()
        self._epoch.batch_values = values
        return self._prefixed(values)

    @torch.compiler.disable
    def compute(self) -> dict[str, Any]:
        """The metrics of all ranks' data. Every rank must call this, also one that has none."""
        return self._prefixed(self._epoch.compute(self._results[0].device))

    def reset(self) -> None:
        """Forget all data. Lightning does so after each epoch for `self.log_dict(metrics)`."""
        self._epoch.reset()

    def clone(self, prefix: str | None = None) -> Self:
        """An independent copy, with the data so far."""
        clone = copy.deepcopy(self)
        if prefix is not None:
            clone.prefix = _checked_prefix(prefix)
        return clone

    def items(self) -> ItemsView[str, Any]:
        """Each result's name, and what `self.log` takes for it."""
        return self._by_name().items()

    def keys(self) -> KeysView[str]:
        return self._by_name().keys()

    def values(self) -> ValuesView[Any]:
        return self._by_name().values()

    def __getitem__(self, name: str) -> Any:
        """By a result's name, with or without the prefix."""
        return ({result.key: result for result in self._results} | self._by_name())[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"Metrics({list(self)})"

    def _by_name(self) -> dict[str, Any]:
        return self._prefixed({result.key: result for result in self._results})

    def _prefixed(self, values: dict[str, Any]) -> dict[str, Any]:
        return {f"{self.prefix}{key}": value for key, value in values.items()}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Drop what a persistent torchmetrics collection saved under this attribute's name."""
        for key in [key for key in state_dict if key.startswith(prefix)]:
            del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _Epoch:
    """What a Metrics shares with its results. As a module, it would be their child many times."""

    def __init__(self, accumulator: Accumulator) -> None:
        self.accumulator, self.batch = accumulator, copy.deepcopy(accumulator)
        self.keys = list(accumulator._plan.requests)
        self.forget_results()

    def forget_results(self) -> None:
        self.batch_values: dict[str, Any] = {}
        self._unread: dict[str, Any] = {}

    def reset(self) -> None:
        self.accumulator.reset()
        self.forget_results()

    def compute(self, device: Any) -> dict[str, Any]:
        whole = all_reduce(self.accumulator) if has_process_group() else self.accumulator
        if whole._store.kind is None:  # as when Lightning resumes after an epoch's last batch
            warn_undefined("The metrics are NaN: no rank has had a sample since the last reset.")
            return _as_tensors(dict.fromkeys(self.keys, math.nan), whole, device)
        return _as_tensors(whole.compute(), whole, device)

    def read(self, key: str, device: Any) -> Any:
        """One sync serves each result once.

        A cache that lasted until the next update would let an idle rank skip a sync that the
        others wait in.
        """
        if key not in self._unread:
            self._unread = self.compute(device)
        return self._unread.pop(key)


class _Result(torchmetrics.Metric):
    """One result, as Lightning logs it: `_forward_cache` on a step, `compute` on an epoch."""

    update_called = True  # or torchmetrics would warn in `compute`

    def __init__(self, epoch: _Epoch, key: str) -> None:
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self._epoch, self.key = epoch, key

    @property
    def _forward_cache(self) -> Any:
        return self._epoch.batch_values.get(self.key)

    @_forward_cache.setter
    def _forward_cache(self, value: Any) -> None:
        """torchmetrics assigns this when it initializes or moves a metric."""

    def update(self, *arguments: Any, **keywords: Any) -> None:
        raise TypeError(
            f"{self.key} shares its data with the other results. Pass the batch to the Metrics."
        )

    forward = update

    def compute(self) -> Any:
        return self._epoch.read(self.key, self.device)

    def reset(self) -> None:
        self._epoch.reset()


class _Quietly(Undefined):
    """One small batch must not warn or stop a run: the conventional value, or else NaN."""

    def fill(
        self, values: Any, where: Any, fill: Any, message: str | None, warn: Any = None
    ) -> Any:
        return BY_CONVENTION.fill(values, where, fill, None)


def _values_of_batch(batch: Accumulator) -> dict[str, Any]:
    plan, store = batch._plan, batch._store
    if not store.stacks:
        return dict.fromkeys(plan.requests, math.nan)

    def value(key: str, collected: Collected) -> Any:
        try:
            return plan.result(key, collected, undefined=_Quietly(is_nan=True))
        except ValueError as error:
            if str(error) != NO_SAMPLES:
                raise
            return math.nan

    return per_result(plan, store, store.faultless_states(), value)


def _as_tensors(values: dict[str, Any], source: Accumulator, device: Any) -> dict[str, Any]:
    """Beside the latest predictions, or else on `device`."""
    like = source._store.like if is_torch(source._store.like) else torch.empty(0, device=device)

    def converted(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(converted, value))
        if isinstance(value, numbers.Real):
            value = np.asarray(value)
        return convert_like(value, like) if hasattr(value, "__dlpack__") else value

    return {key: converted(value) for key, value in values.items()}


def _checked_prefix(prefix: object) -> str:
    if not isinstance(prefix, str):
        raise invalid_option("prefix", prefix, "a string")
    return prefix
