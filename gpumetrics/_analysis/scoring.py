"""Reading data that is all in memory, and `Model`: one metric of one model's predictions."""

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._analysis.subjects import Subjects, numbered_subjects
from gpumetrics._arrays.context import DeviceContext
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, is_sparse, namespace
from gpumetrics._inputs.batch import Arguments, Batch
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.group_labels import GroupLabels, read_group_labels
from gpumetrics._inputs.normalisation import read_batch
from gpumetrics._inputs.objects import missing
from gpumetrics._inputs.operands import Operand
from gpumetrics._inputs.shapes import without_ones
from gpumetrics._kernels.counts.sparse import rows_alone, true_labels
from gpumetrics._metrics.ranking.areas import gini, roc_auc_score
from gpumetrics._metrics.registry import DECLARED_SO_FAR
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN
from gpumetrics._metrics.value import Metric
from gpumetrics._state.samples import Samples, chunk_elements
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._statistics.screening import checked_screen
from gpumetrics._streaming.options import read_options
from gpumetrics._streaming.plan import Plan, may_be_one_hot, refuse_one_hot_rows
from gpumetrics._streaming.requests import Metrics, Request


def plan_for(metrics: Metrics, options: Mapping[str, Any]) -> Plan:
    """With all the data in memory, nothing is approximated and no later batch adds a class."""
    return Plan(metrics, read_options(**options)._replace(exact=True, streamed=False))


def checked_batch(plan: Plan, arguments: Arguments, context: DeviceContext) -> Batch:
    batch = make_batch(arguments, context, plan.options_for(arguments), sparse=plan.takes.sparse)
    if not batch.true_shape[0]:
        raise ValueError(f"y_true and {batch.pred.name} are empty. Pass at least one sample.")
    plan.check(batch)
    batch = checked_screen(batch, plan.statistics.values())
    reads_labels = not (plan.options.gains or plan.options.any_shape)
    if reads_labels and may_be_one_hot(batch.layout, plan.options):
        refuse_one_hot_rows(_one_label_rows(batch.samples))
    return batch


def _one_label_rows(samples: Samples) -> int:
    """The number of rows, if each has exactly one true label; else 0."""
    if is_sparse(samples.true):
        keep, labels = rows_alone(samples).mask, np.diff(true_labels(samples).indptr)
        labels = labels if keep is None else labels[keep[:, 0]]
        return len(labels) if (labels == 1).all() else 0
    xp, rows = namespace(samples.true), 0
    for part in samples.chunks():
        keep = xp.ones_like(part.true, dtype=xp.bool) if (kept := part.kept()) is None else kept
        is_kept = xp.any(keep, axis=1)
        labels = xp.count_nonzero(keep & xp.astype(part.true, xp.bool), axis=1)
        if xp.any(is_kept & (labels != 1)):
            return 0
        rows += int(xp.count_nonzero(is_kept))
    return rows


def checked_state(statistic: Statistic[Any], batch: Batch) -> State:
    state = statistic.collect(batch, faults := batch.faults())
    faults.check()
    return state


@dataclasses.dataclass(frozen=True)
class Model:
    """One metric of one model's predictions."""

    key: str
    request: Request
    metric: Metric
    statistic: Statistic[Any]  # the metric's, under the call's options
    batch: Batch
    subjects: Subjects | None = None
    # The caller's metric is `scale` times this one, plus `offset`.
    scale: float = 1
    offset: float = 0
    # What was found of this batch and these subjects, for other metrics and questions about them.
    shared: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def sharing(self, shared: dict[Any, Any]) -> "Model":
        vars(self)["shared"] = shared
        return self

    @property
    def n_rows(self) -> int:
        return self.batch.true_shape[0]

    @property
    def has_independent_rows(self) -> bool:
        """Whether each row is one label or score of its own subject; it may have a weight."""
        samples = self.batch.samples
        is_one_sample = self.batch.layout.form != "matrix" and samples.true.shape[1] == 1
        return is_one_sample and samples.span == 1 and not self.subjects

    @property
    def is_plain(self) -> bool:
        """Whether each row is one independent sample that counts once, and not an image."""
        samples = self.batch.samples
        is_one_sample = samples.true.shape[1] == 1 or self.batch.layout.form == "matrix"
        return is_one_sample and samples.span == 1 and samples.weights is None and not self.subjects

    @functools.cached_property
    def rows(self) -> Samples:
        """The samples, for their number, weights and mask: dense even if the data is sparse."""
        return rows_alone(self.batch.samples)

    def block(self, per_replicate: int) -> int:
        """How many replicates of this many elements to take at a time."""
        return chunk_elements(self.rows.pred) // per_replicate

    @functools.cached_property
    def state(self) -> State:
        if self.statistic.key not in self.shared:
            self.shared[self.statistic.key] = checked_state(self.statistic, self.batch)
        return self.shared[self.statistic.key]

    @functools.cached_property
    def summary(self) -> Any:
        return self.statistic.finish(self.state, self.batch.layout, self.batch.options)

    @property
    def trials(self) -> tuple[float, float] | None:
        """If the metric is a share of samples: the weight of those in it, and of the rest."""
        counts = self.metric.trials(self.summary) if self.metric.trials else None
        return None if counts is None else (float(counts[0]), float(counts[1]))

    def estimate(self, summary: Any = None) -> float:
        """The function's value on all the data, whose summary may be known already."""
        return self._one_number(self.metric.result(self.summary if summary is None else summary))

    def defined(self, summary: Any = None) -> float:
        """`estimate`, or NaN where that is only a convention."""
        summary = self.summary if summary is None else summary
        return self._one_number(self.metric.result(summary, undefined=AS_NAN))

    def _one_number(self, value: Any) -> float:
        if isinstance(value, int):
            raise ValueError(f"{self.key} is a count of the data, which has no interval.")
        if not isinstance(value, float):
            raise ValueError(
                f"An interval is for one number, but {self.key} gives several. Choose an average, "
                "one class or one output."
            )
        return value


class Data(NamedTuple):
    """All of a call's data but the predictions, as it was passed."""

    y_true: ArrayLike
    sample_weight: ArrayLike = None
    mask: ArrayLike = None
    query: ArrayLike = None
    values: Mapping[str, ArrayLike] | None = None
    subjects: ArrayLike = None
    groups: ArrayLike = None


class PlacedModels(NamedTuple):
    batches: list[Batch]  # one for each model
    subjects: Subjects | None
    groups: GroupLabels | None
    context: DeviceContext


def interval_plan(metrics: Metrics, options: Mapping[str, Any]) -> Plan:
    plan = plan_for(metrics, options)
    for key, request in plan.requests.items():
        if request.declaration.family == "clustering":
            raise ValueError(
                f"{key} is a clustering score, which the repeated rows of a resample would bias. "
                "Use cluster_stability to see how much a clustering varies."
            )
    return plan


@contextlib.contextmanager
def placed_models(
    plan: Plan, data: Data, predictions: Mapping[str, ArrayLike]
) -> Iterator[PlacedModels]:
    """Inside the device context that holds them. Errors call the predictions by their keys."""
    everyone = [
        read_batch(
            (data.y_true, y_pred, data.sample_weight, data.mask, data.query),
            plan.options,
            ("y_true", name),
        ).with_values(data.values)
        for name, y_pred in predictions.items()
    ]
    subjects, groups = _read_subjects(data.subjects, everyone[0], plan), None
    if data.groups is not None:
        groups = read_group_labels(data.groups, "groups", everyone[0], plan.options)
    arrays = [array for each in (*everyone, subjects, groups) if each for array in each.arrays]
    plan.options = plan.options._replace(num_groups=None)  # which only `groups` is read by
    with choose_device(arrays, cost=plan.cost) as context:
        batches = _without_any_invalid([checked_batch(plan, each, context) for each in everyone])
        numbered = _numbered(subjects, batches[0], context) if subjects else None
        yield PlacedModels(batches, numbered, groups, context)


def _without_any_invalid(batches: list[Batch]) -> list[Batch]:
    """Models are compared on the same samples, so one that any of them skips is left out of all."""
    masks = [batch.samples.mask for batch in batches if batch.samples.invalid is not None]
    if not masks:
        return batches
    mask = functools.reduce(operator.and_, masks)
    return [batch._replace(samples=batch.samples._replace(mask=mask)) for batch in batches]


def models_of(plan: Plan, batch: Batch, subjects: Subjects | None) -> list[Model]:
    """One for each of the plan's `keys`."""
    models, shared = [], dict[Any, Any]()
    for key, request in plan.requests.items():
        metric, parts = plan.metrics[key], request.parts(key)
        each = {name: metric.then(operator.itemgetter(at)) for at, name in enumerate(parts)}
        for name, own in (each or {key: metric}).items():
            model = Model(
                name, request.under(plan.options), own, plan.serving[key], batch, subjects
            )
            models.append(_gini_as_auc(model).sharing(shared))
    return models


def _gini_as_auc(model: Model) -> Model:
    """So that it gets the methods for areas."""
    if model.request.declaration.function is not gini:
        return model
    request = model.request._replace(declaration=DECLARED_SO_FAR[roc_auc_score.__name__])
    metric = model.metric.then(lambda value: (value + 1) / 2)
    return dataclasses.replace(model, request=request, metric=metric, scale=2, offset=-1)


def _read_subjects(subjects: ArrayLike, data: Arguments, plan: Plan) -> GroupLabels | None:
    """Without `subjects`, each query is one."""
    if subjects is None:
        return GroupLabels([data.query]) if data.query else None
    labels = read_group_labels(subjects, "subjects", data, plan.options)
    shape, n = tuple(labels.arrays[0].shape), data.true.values.shape[0]
    if shape[0] != n or without_ones(shape[1:]):
        raise ValueError(f"subjects has shape {shape}, but needs one label for each of {n} rows.")
    return labels


def _numbered(labels: GroupLabels, batch: Batch, context: DeviceContext) -> Subjects:
    names, codes = labels.encode(context)
    if names[-1] is None:
        raise missing(labels.columns[0].name)
    codes = namespace(codes).reshape(codes, (-1,))
    if batch.query and labels.columns[0].name != "query":
        _check_queries_are_whole(batch.query, codes, len(names), context)
    return numbered_subjects(codes, len(names), batch.samples.span)


def _check_queries_are_whole(
    query: Operand, subjects: Array, number: int, context: DeviceContext
) -> None:
    queries, codes = GroupLabels([query]).encode(context)
    pairs = namespace(codes).unique_values(codes[:, 0] * number + subjects)
    if pairs.shape[0] > len(queries):
        raise ValueError(
            "A query has rows of several subjects, so neither can be drawn whole. Give each "
            "subject's queries ids of their own, or leave subjects out."
        )
