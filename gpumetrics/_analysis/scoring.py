"""Data that is all at hand, and a metric's value on any summary of it."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

from gpumetrics._arrays.placement import Place, choose_place
from gpumetrics._inputs.batch import Arguments, Batch, make_batch
from gpumetrics._inputs.loose_batches import read_batch
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.samples import Samples, chunk_elements
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._streaming.plan import Plan, check_option_names, read_options
from gpumetrics._streaming.requests import MetricLike, Metrics, Request


def plan_for(metrics: Metrics, options: Mapping[str, Any]) -> Plan:
    """With all the data at hand there is nothing to approximate, and no class is still to come."""
    check_option_names(options)
    return Plan(metrics, read_options(**options)._replace(exact=True, streamed=False))


def checked_batch(plan: Plan, arguments: Arguments, place: Place, *, sparse: bool = False) -> Batch:
    batch = make_batch(arguments, place, plan.options, sparse=sparse)
    if not batch.true_shape[0]:
        raise ValueError(f"y_true and {batch.pred.name} are empty. Pass at least one sample.")
    plan.check(batch)
    return batch


def faults_of(batch: Batch) -> Faults:
    return batch.faults()


def checked_state(statistic: Statistic[Any], batch: Batch) -> State:
    state = statistic.collect(batch, faults := faults_of(batch))
    faults.check()
    return state


def holding(batch: Batch, samples: Samples) -> Batch:
    """The batch with other samples of the same kind."""
    true, pred = batch.true.holding(samples.true), batch.pred.holding(samples.pred)
    return batch._replace(samples=samples, true=true, pred=pred)


@dataclasses.dataclass(frozen=True)
class Model:
    """One metric of one model's predictions."""

    key: str
    request: Request
    metric: Metric
    statistic: Statistic[Any]  # the metric's, under the call's options
    batch: Batch

    @property
    def n_rows(self) -> int:
        return self.batch.true_shape[0]

    @property
    def is_plain(self) -> bool:
        """Whether each row is one sample that counts once, and not a weighted one or an image."""
        samples = self.batch.samples
        is_one_sample = samples.true.shape[1] == 1 or self.batch.layout.form == "matrix"
        return is_one_sample and samples.span == 1 and samples.weights is None

    def block(self, per_replicate: int) -> int:
        """How many replicates of this many elements to take at a time."""
        return chunk_elements(self.batch.samples.pred) // per_replicate

    @functools.cached_property
    def state(self) -> State:
        return checked_state(self.statistic, self.batch)

    def finish(self, state: State) -> Any:
        return self.statistic.finish(state, self.batch.layout, self.batch.options)

    def estimate(self, summary: Any = None) -> float:
        """The function's value on all the data, whose summary may be known already."""
        value = self.metric.result(self.finish(self.state) if summary is None else summary)
        if not isinstance(value, float):
            raise ValueError(
                f"An interval is for one number, but {self.key} gives several. Choose an average, "
                "one class or one output."
            )
        return value


@contextlib.contextmanager
def placed_models(
    metric: MetricLike,
    y_true: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    sample_weight: ArrayLike,
    mask: ArrayLike,
    options: Mapping[str, Any],
) -> Iterator[list[Model]]:
    """A Model for each of the named predictions, inside the place where they all are."""
    if not (isinstance(metric, str) or callable(metric)):
        raise TypeError(f"metric must be one name or function, not {type(metric).__name__}.")
    plan = plan_for([metric], options)
    ((key, request),) = plan.requests.items()
    if request.declaration.family == "clustering":
        raise ValueError(
            f"{key} is a clustering score, which the repeated rows of a resample would bias. "
            "Use cluster_stability to see how much a clustering varies."
        )
    everyone = [
        read_batch((y_true, y_pred, sample_weight, mask), plan.options, ("y_true", name))
        for name, y_pred in predictions.items()
    ]
    arrays = [array for arguments in everyone for array in arguments.arrays]
    with choose_place(arrays, cost=plan.cost) as place:
        batches = [checked_batch(plan, arguments, place) for arguments in everyone]
        yield [
            Model(key, request, plan.metrics[key], plan.serving[key], batch) for batch in batches
        ]
