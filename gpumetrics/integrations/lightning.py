"""An Accumulator in the place of a `torchmetrics.MetricCollection`."""

import copy
import math
import numbers
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpumetrics._arrays.libraries import convert_like, is_torch
from gpumetrics._errors import NO_SAMPLES, import_optional, warn_undefined
from gpumetrics._inputs.options import invalid_option
from gpumetrics._inputs.scales import with_scale
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import BY_CONVENTION, Undefined
from gpumetrics._streaming import requests
from gpumetrics._streaming.accumulator import Accumulator, per_result
from gpumetrics._streaming.binding import add_batch
from gpumetrics._streaming.group_scores import GroupScores
from gpumetrics._streaming.options import check_option_names
from gpumetrics._streaming.plan import Collected, Plan
from gpumetrics._streaming.store import Store
from gpumetrics._streaming.window import Window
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

Device = Callable[[], Any]  # gives the module's, which is slow to look up


class Metrics(torch.nn.Module):
    """Stands where a `torchmetrics.MetricCollection` stood, with its order, `(preds, target)`.

    Results are tensors, beside the predictions. Nothing is in the model's `state_dict`.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Functions, partials of them, or names, as for `Accumulator`.
    prefix, postfix : str
        Go before and after each result's name.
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

    postfix = ""  # for the pickles that have none
    __jit_unused_properties__ = ("accumulator",)

    def __init__(
        self, metrics: requests.Metrics, *, prefix: str = "", postfix: str = "", **options: Any
    ) -> None:
        super().__init__()
        check_option_names(options, Metrics, streams=True)
        self.prefix, self.postfix = (
            _checked_text("prefix", prefix),
            _checked_text("postfix", postfix),
        )
        self._epoch = epoch = _Epoch(Accumulator(metrics, **options))
        # Lightning logs only the metrics that it finds among the model's submodules.
        self._results = torch.nn.ModuleList(_Result(epoch, key) for key in epoch.keys)

    @property
    def accumulator(self) -> Accumulator:
        """This rank's data, for a checkpoint or for `error_bounds`."""
        return self._epoch.accumulators[-1]

    @torch.compiler.disable
    def update(self, preds: ArrayLike, target: ArrayLike, **keywords: ArrayLike) -> None:
        """Add a batch without waiting for its device. Keywords are `Accumulator.update`'s.

        `indexes=` is torchmetrics' name for `query=`.
        """
        for accumulator in self._epoch.accumulators:
            accumulator.update(target, preds, **_ours(keywords))
        self._epoch.forget_results()

    @torch.jit.unused
    @torch.compiler.disable
    def forward(self, preds: ArrayLike, target: ArrayLike, **keywords: ArrayLike) -> dict[str, Any]:
        """Add a batch, and give the metrics of that batch alone, on this rank."""
        return self._prefixed(self._epoch.step(target, preds, _ours(keywords), self._device))

    @torch.compiler.disable
    def compute(self) -> dict[str, Any]:
        """The metrics of all ranks' data. Every rank must call this, also one that has none."""
        return self._prefixed(self._epoch.compute(self._device))

    @torch.compiler.disable
    def compute_groups(self) -> GroupScores:
        """`Accumulator.compute_groups` of all ranks' data, under the results' plain names."""
        return _of_all_ranks(self.accumulator).compute_groups()

    def reset(self) -> None:
        """Forget all data. Lightning does so after each epoch for `self.log_dict(metrics)`."""
        self._epoch.reset()

    def clone(self, prefix: str | None = None, postfix: str | None = None) -> Self:
        """An independent copy, with the data so far."""
        clone = copy.deepcopy(self)
        if prefix is not None:
            clone.prefix = _checked_text("prefix", prefix)
        if postfix is not None:
            clone.postfix = _checked_text("postfix", postfix)
        return clone

    def items(self) -> ItemsView[str, Any]:
        """Each result's name, and what `self.log` takes for it."""
        return self._by_name().items()

    def keys(self) -> KeysView[str]:
        return self._by_name().keys()

    def values(self) -> ValuesView[Any]:
        return self._by_name().values()

    def __getitem__(self, name: str) -> Any:
        """By a result's name, with or without its prefix and postfix."""
        return ({result.key: result for result in self._results} | self._by_name())[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"Metrics({list(self)})"

    def _device(self) -> Any:
        return self._results[0].device

    def _by_name(self) -> dict[str, Any]:
        return self._prefixed({result.key: result for result in self._results})

    def _prefixed(self, values: dict[str, Any]) -> dict[str, Any]:
        return {f"{self.prefix}{key}{self.postfix}": value for key, value in values.items()}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Drop what a persistent torchmetrics collection saved under this attribute's name."""
        for key in [key for key in state_dict if key.startswith(prefix)]:
            del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _Epoch:
    """What a Metrics shares with its results. As a module, it would be their child many times."""

    def __init__(self, accumulator: Accumulator) -> None:
        self.keys = accumulator._plan.keys
        # Results share an accumulator until only some of them are reset. The latest comes last.
        self.accumulators, self._holding = [accumulator], dict.fromkeys(self.keys, accumulator)
        self._batch = Window(accumulator._plan.statistics, 1)
        self.forget_results()

    def __getstate__(self) -> dict[str, Any]:
        return {"accumulator": self.accumulators[-1], "holding": self._holding}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        _Epoch.__init__(self, pickled["accumulator"])
        self._hold(pickled.get("holding", {}), self.accumulators[-1])

    def forget_results(self) -> None:
        self.batch_values: dict[str, Any] = {}
        self._unread: dict[str, Any] = {}

    def reset(self) -> None:
        self.accumulators[-1].reset()
        self._hold(dict.fromkeys(self.keys, self.accumulators[-1]), self.accumulators[-1])
        self._batch = self._batch.empty()
        self.forget_results()

    def reset_one(self, key: str) -> None:
        latest = self.accumulators[-1]
        if latest._store.batches:
            latest = latest._emptied()
        self._hold({key: latest}, latest)
        self.batch_values.pop(key, None)
        self._unread.pop(key, None)
        if len(self.accumulators) == 1:
            self._batch = self._batch.empty()

    def _hold(self, changes: dict[str, Accumulator], latest: Accumulator) -> None:
        self._holding |= changes
        earlier = (each for each in self._holding.values() if each is not latest)
        self.accumulators = [*dict.fromkeys(earlier), latest]

    def step(self, target: Any, preds: Any, keywords: dict[str, Any], device: Device) -> Any:
        """Reads the batch once, for its own values and for the epoch's."""
        plan, window = self.accumulators[-1]._plan, self._batch
        window.kind = self.accumulators[-1]._store.kind or window.kind  # with its class axis
        add_batch(plan, window, *_arguments(target, preds, **keywords))
        batch = window.whole()
        values = _as_tensors(_values_of_batch(plan, batch), batch.like, device)
        batch.batches = 1
        for accumulator in self.accumulators:
            accumulator._store.add_update(batch)
        self.forget_results()
        self.batch_values = values
        return values

    def compute(self, device: Device) -> dict[str, Any]:
        results = {id(each): _computed(each, device) for each in self.accumulators}
        return {key: results[id(each)][key] for key, each in self._holding.items()}

    def read(self, key: str, device: Device) -> Any:
        """One sync serves each result once.

        A cache that lasted until the next update would let an idle rank skip a sync that the
        others wait in.
        """
        if key not in self._unread:
            source = self._holding[key]
            results = _computed(source, device).items()
            self._unread |= {
                name: value for name, value in results if self._holding[name] is source
            }
        return self._unread.pop(key)


def _of_all_ranks(accumulator: Accumulator) -> Accumulator:
    return all_reduce(accumulator) if has_process_group() else accumulator


def _computed(accumulator: Accumulator, device: Device) -> dict[str, Any]:
    whole = _of_all_ranks(accumulator)
    if whole._store.kind is None:  # as when Lightning resumes after an epoch's last batch
        warn_undefined("The metrics are NaN: no rank has had a sample since the last reset.")
        return _as_tensors(dict.fromkeys(whole._plan.keys, math.nan), None, device)
    return _as_tensors(whole.compute(), whole._store.like, device)


def _ours(keywords: dict[str, Any]) -> dict[str, Any]:
    if "indexes" not in keywords:
        return keywords
    if "query" in keywords:
        raise TypeError("indexes is another name for query. Pass only one of them.")
    return {"query" if name == "indexes" else name: value for name, value in keywords.items()}


def _arguments(
    target: Any,
    preds: Any,
    *,
    sample_weight: Any = None,
    mask: Any = None,
    query: Any = None,
    groups: Any = None,
    values: Any = None,
    scale: Any = None,
) -> tuple[tuple[Any, ...], Any, Any]:
    return (target, preds, sample_weight, mask, query), groups, with_scale(values, scale)


class _Result(torchmetrics.Metric):
    """One result, as Lightning logs it: `_forward_cache` on a step, `compute` on an epoch."""

    __jit_unused_properties__ = (*torchmetrics.Metric.__jit_unused_properties__, "_forward_cache")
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

    @torch.jit.unused
    def forward(self, *arguments: Any, **keywords: Any) -> None:
        self.update()

    def compute(self) -> Any:
        return self._epoch.read(self.key, lambda: self.device)

    def reset(self) -> None:
        self._epoch.reset_one(self.key)


class _Quietly(Undefined):
    """One small batch must not warn or stop a run: the conventional value, or else NaN."""

    def fill(
        self, values: Any, where: Any, fill: Any, message: str | None, warn: Any = None
    ) -> Any:
        return BY_CONVENTION.fill(values, where, fill, None)


_QUIETLY = _Quietly(is_nan=True)


def _values_of_batch(plan: Plan, batch: Store) -> dict[str, Any]:
    if not batch.stacks:
        return dict.fromkeys(plan.keys, math.nan)

    def value(key: str, collected: Collected) -> Any:
        try:
            return plan.result(key, collected, undefined=_QUIETLY)
        except ValueError as error:
            if str(error) != NO_SAMPLES:
                raise
            return math.nan

    return per_result(plan, batch, batch.faultless_states(), value)


def _as_tensors(values: dict[str, Any], like: Any, device: Device) -> dict[str, Any]:
    """Beside `like`, the latest predictions, or else on the module's device."""
    like = like if is_torch(like) else torch.empty(0, device=device())

    def converted(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(converted, value))
        if isinstance(value, numbers.Real):
            value = np.asarray(value)
            if like.is_cpu:  # several times as quick as the general way
                return torch.from_numpy(value)
        return convert_like(value, like) if hasattr(value, "__dlpack__") else value

    return {key: converted(value) for key, value in values.items()}


def _checked_text(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise invalid_option(name, text, "a string")
    return text
