"""From a function's data, in memory or in Dask collections, to a statistic's summary."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.download import Download
from gpumetrics._arrays.lazy import any_dask
from gpumetrics._inputs.batch import AS_FUNCTION, Batch, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.named_columns import read_by_name
from gpumetrics._kernels.shared.scans import nonzero_range
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import NO_WEIGHT, State, Statistic, Summary, function_options

ArrayLike: TypeAlias = Any  # an array of any library, a list, or a dataframe or its column
Names: TypeAlias = tuple[str, str]

_FIRST_WEIGHTS = 1024  # nearly always enough to show that some sample counts


def summarize(
    statistic: Statistic[Summary],
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike = None,
    names: Names = ("y_true", "y_pred"),
    then: Callable[[Summary], Any] = lambda summary: summary,
    query: ArrayLike = None,
    values: Mapping[str, ArrayLike] | None = None,
) -> Any:
    """The summary, or `then` of it, which runs on the device and stream that hold the data."""
    if any_dask(y_true, y_pred, sample_weight, query):
        from gpumetrics._dask.summaries import summarize_collections  # slow to import

        summary = summarize_collections(
            statistic, y_true, y_pred, sample_weight, names, query, values or {}
        )
        return then(summarize(statistic, [], [], names=names) if summary is None else summary)
    arguments = read_arguments(
        y_true, y_pred, sample_weight, None, names, statistic.takes.bfloat16_bits
    )
    if query is not None:
        arguments = arguments.with_query(query)
    arguments, options = arguments.with_values(values), function_options(statistic)
    if not statistic.takes.numbers:
        arguments = read_by_name(arguments, y_true, y_pred, options)
    with choose_device(arguments.arrays, cost=statistic.cost) as context:
        batch = make_batch(arguments, context, options, sparse=statistic.takes.sparse)
        _require_samples(batch, statistic)
        statistic.check(batch)
        faults = Faults(names, download=None if context.is_host else Download())
        state = _collect(statistic, batch, faults)
        return then(
            statistic.finish(state, batch.layout, AS_FUNCTION.naming(arguments.pred.columns))
        )


def _require_samples(batch: Batch, statistic: Statistic[Any]) -> None:
    if not batch.samples.true.shape[0] and not statistic.takes.no_rows:
        raise ValueError(
            f"{batch.true.name} and {batch.pred.name} are empty. Pass at least one sample."
        )


def _collect(statistic: Statistic[Any], batch: Batch, faults: Faults) -> State:
    """The state, unless the data has a bad value or no weight. Adds one wait for a GPU."""
    download, weights = faults.download, batch.samples.weights
    rows = 0 if weights is None else weights.shape[0]
    first = weights[: min(rows, _FIRST_WEIGHTS), 0] if rows else None
    coming = download.add(first) if download and first is not None else None
    state = statistic.collect(batch, faults)
    if download:
        state = faults.fetch(state)
    if first is not None:
        first = coming() if coming else first
        if not (first.any() or nonzero_range(weights[:, 0])):
            raise ValueError(NO_WEIGHT)
    faults.check()
    return state
