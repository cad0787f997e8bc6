"""Which statistics a set of metrics needs, and how their states become results."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, convert_like, to_numpy
from gpumetrics._inputs.batch import Arguments, Batch, InputOptions, Layout
from gpumetrics._inputs.scales import without_scales
from gpumetrics._inputs.shapes import shapes_of
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.undefined import BY_CONVENTION, NO_SAMPLES, Undefined
from gpumetrics._statistics.base import OneLabelRows, State, Statistic, Takes
from gpumetrics._statistics.classes import (
    check_scored_class,
    labels_in,
    require_positive_class,
    with_positive_class,
)
from gpumetrics._streaming.options import OPTION_NAMES
from gpumetrics._streaming.requests import Metrics, Request, read_requests

ONE_HOT_ROWS = 20  # fewer may have one label each by chance
_STORED_IF_SET = (
    "task",
    "class_axis",
    "classes",
    "pos_label",
    "empty",
    "num_groups",
    "invalid",
    "window",
)


class Collected(NamedTuple):
    """All that results are computed from."""

    states: Mapping[str, State]  # by the key of their statistic
    layout: Layout
    options: InputOptions  # with the classes that the data has settled
    like: Any = None  # an array in the library, and on the device, of array results


class Plan:
    """Metrics share a state by their configurations, never by the values that they saw."""

    def __init__(self, metrics: Metrics, options: InputOptions) -> None:
        self.requests = read_requests(metrics)
        for request in self.requests.values() if options.predictions == "ids" else ():
            _require_metric_of_lists(request)
        self.metrics = {key: each.under(options).make(key) for key, each in self.requests.items()}
        self._wanted = {
            key: metric.statistic.for_options(options) for key, metric in self.metrics.items()
        }
        by_key = sorted(self._wanted.values(), key=lambda statistic: statistic.key)
        # Per result, the statistic that finishes it.
        self.serving = {key: statistic.sharing(by_key) for key, statistic in self._wanted.items()}
        self.statistics = {statistic.key: statistic for statistic in self.serving.values()}
        self.takes = takes = Takes.together(each.takes for each in self.statistics.values())
        if takes.label_maps and not (options.task or options.predictions):
            options = options._replace(task="multiclass")
        self.options = options._replace(
            any_shape=takes.any_shape,
            whole_rows=takes.whole_rows,
            gains=takes.gains,
            regression=takes.numbers,
        )
        self.cost = sum(statistic.cost for statistic in self.statistics.values())
        self._value_names = {name for each in self._wanted.values() for name in each.value_names}
        self._parts = {key: each.parts(key) for key, each in self.requests.items()}
        self.keys = [name for key, parts in self._parts.items() for name in parts or [key]]
        if twice := [name for name, count in Counter(self.keys).items() if count > 1]:
            raise ValueError(f"Two results would both be called {twice[0]!r}. Rename one.")

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers. Formulas are closures, so they are made again there."""
        return Plan, ({key: request.given for key, request in self.requests.items()}, self.options)

    def given_options(self) -> dict[str, Any]:
        """In plain values."""
        options = {name: getattr(self.options, name) for name in OPTION_NAMES}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in options.items()
            if value is not None or name not in _STORED_IF_SET
        }

    def configuration(self) -> dict[str, Any]:
        """What two accumulators must have in common to be merged, in plain values."""
        metrics = {str(key): request.describe() for key, request in self.requests.items()}
        return {"metrics": metrics, **self.given_options()}

    def check(self, batch: Batch) -> None:
        """Refuse a batch for its layout, its kind of labels, or its having weights."""
        if not self.options.any_shape:
            _check_options(batch)
        if self.options.num_groups and batch.samples.groups is None:
            raise ValueError("num_groups is set, so pass groups= with the data.")
        self.check_values(batch.samples.given[2])
        for request in self.requests.values():
            if isinstance(function := request.declaration.function, OwnMetric):
                function.check(batch)
        if batch.query and not self.takes.queries:
            raise ValueError(
                "query is only for retrieval metrics, such as 'ndcg@10', 'map' or 'query_auc', and "
                "none was named. For any other metric per query, use evaluate_groups."
            )
        for key, request in self.requests.items():
            if batch.samples.weights is not None and not request.declaration.takes_weights:
                raise ValueError(
                    f"{key} takes no sample_weight. Accumulate it apart from the rest."
                )
            try:
                if self._wanted[key].takes.class_scores:
                    _refuse_maps_of_labels(batch)
                    if not request.names_positive_class:
                        require_positive_class(batch)
                self._wanted[key].check(batch)
            except (ValueError, TypeError) as error:
                raise type(error)(f"For {key}: {error}{_advice(batch)}") from None

    def check_values(self, values: Any) -> None:
        if not isinstance(values, Mapping | None):
            raise TypeError(f"values must be a dict by name, not {type(values).__name__}.")
        wanted, given = without_scales(self._value_names, values or ())
        for name in wanted - given:
            raise ValueError(f"mean({name!r}) needs values={{{name!r}: ...}} with the data.")
        for name in given - wanted:
            raise ValueError(f"values has {name!r}, which no metric reads. Add mean({name!r}).")

    def named(self, results: dict[str, Any]) -> dict[str, Any]:
        """From the results by metric to those by `keys`, where each class may have its own."""
        if not any(self._parts.values()):
            return results
        named: dict[str, Any] = {}
        for key, value in results.items():
            if parts := self._parts[key]:
                values = value if isinstance(value, tuple) else (value,) * len(parts)
                named.update(zip(parts, values, strict=True))
            else:
                named[key] = value
        return named

    def may_need_labels(self) -> bool:
        """Whether only the data can say which class each column of scores is for."""
        is_declared = self.options.predictions or self.options.num_classes or self.options.classes
        return not is_declared and self.takes.class_scores

    def needs_negative_class(self, layout: Layout) -> bool:
        """Whether pos_label names the class of a single score, and only the data has the other."""
        options = self.options
        if options.pos_label is None or options.classes or options.any_shape:
            return False
        return layout.form == "vector" and bool(self.takes.class_scores or options.predictions)

    def options_for(self, arguments: Arguments) -> InputOptions:
        """For data that is all at hand."""
        true, options = arguments.true, self.options
        if not self.needs_negative_class(shapes_of(true, arguments.pred, options).layout):
            return options
        return with_positive_class(options, self.labels_in(arguments))

    def labels_in(self, arguments: Arguments) -> HostArray:
        """Those of the samples that count. Waits for the device."""
        ignored, skips = self.options.ignore_index, bool(self.options.invalid)
        return labels_in(arguments.true, ignored, arguments.mask, skips=skips)

    def one_hot_rows(self, states: Mapping[str, State], layout: Layout) -> int:
        """The number of rows that were read as multilabel, if they all look one-hot; else 0."""
        if not may_be_one_hot(layout, self.options):
            return 0
        found = OneLabelRows(0)
        for key, statistic in self.statistics.items():
            if answer := statistic.one_label_rows(states[key], layout.width):
                found = answer
                if answer.is_sure or not answer.rows:
                    break
        return found.rows

    def result(
        self,
        key: str,
        collected: Collected,
        statistic: Statistic[Any] | None = None,
        undefined: Undefined = BY_CONVENTION,
    ) -> Any:
        """Call inside the device context that holds the states."""
        statistic = statistic or self.serving[key]
        state = collected.states[statistic.key]
        try:
            summary = statistic.finish(state, collected.layout, collected.options)
            return self.metrics[key].result(summary, collected.like, undefined)
        except ValueError as error:
            if not (self.options.invalid and str(error) == NO_SAMPLES):
                raise
        return float(undefined.fill(np.nan, True, np.nan, f"{key} is NaN: no good sample is left."))

    def error_bound(self, key: str, collected: Collected) -> Any:
        extremes = self.serving[key].bounding()
        if not extremes:
            return 0.0
        value, *others = (self.result(key, collected, variant) for variant in (None, *extremes))
        bound = np.max([np.abs(to_numpy(other) - to_numpy(value)) for other in others], axis=0)
        if self._parts[key]:
            return tuple(bound.tolist())
        return convert_like(bound, collected.like) if bound.ndim else float(bound)


def _require_metric_of_lists(request: Request) -> None:
    """AUC would need the number of items that were not retrieved."""
    declaration = request.declaration
    is_of_lists = declaration.family == "retrieval" and request.name != "auc"
    if not (is_of_lists or request.make("").statistic.value_names):
        raise ValueError(
            f"{declaration.name} cannot be found from lists of ids. predictions='ids' is for "
            "metrics such as 'ndcg@10', 'recall@10', 'mrr' and 'map'."
        )


def may_be_one_hot(layout: Layout, options: InputOptions) -> bool:
    """Whether the data is read as multilabel by its shapes alone."""
    return layout.form == "matrix" and bool(options.predictions) and not options.task


def refuse_one_hot_rows(rows: int) -> None:
    if rows >= ONE_HOT_ROWS:
        raise ValueError(
            f"y_true has {rows} rows and as many positives, so it may be one-hot or multilabel. "
            "Pass task='multiclass' for one class per sample, or else task='multilabel'."
        )


def _check_options(batch: Batch) -> None:
    (form, width), options = batch.layout, batch.options
    fitting = (1, 2) if form == "vector" else (width,)
    if form != "vector" or options.predictions:
        if options.num_classes not in (None, *fitting):
            raise ValueError(
                f"num_classes is {options.num_classes}, but {batch.describe_shapes()}."
                + _advice(batch)
            )
        if options.classes and len(options.classes) not in fitting:
            raise ValueError(
                f"classes lists {len(options.classes)} labels, but {batch.describe_shapes()}."
            )
    if form == "vector" and options.pos_label is not None:
        check_scored_class(batch, options.pos_label)
    if form == "matrix" and options.positive not in (None, 1):
        raise ValueError(
            f"The positive label is {options.positive!r}, but {batch.describe_shapes()}. Pass "
            "task='binary' if every element is a sample, or task='multilabel' and no pos_label."
        )
    if isinstance(options.threshold, tuple):
        if batch.layout != ("matrix", len(options.threshold)):
            raise ValueError(
                f"threshold is for {len(options.threshold)} labels, but {batch.describe_shapes()}. "
                "Pass one number, or task='multilabel' and one for each label."
            )
    elif batch.layout == ("classes", 2) and options.predictions and options.threshold != 0.5:
        raise ValueError(
            "threshold cuts one score per sample, and of two columns the larger one wins. "
            "Pass one column: the positive class's probability, or its logit minus the other's."
        )


def _refuse_maps_of_labels(batch: Batch) -> None:
    """For a metric of scores, which would take each element of a one-hot row as a binary sample."""
    options, samples = batch.options, batch.samples
    is_map = batch.layout.form == "vector" and samples.true.shape[1] * samples.span > 1
    if is_map and options.task == "multiclass" and not options.predictions:
        raise ValueError(
            "this metric needs scores, but under task='multiclass' equal shapes are maps of "
            "labels. For one-hot or soft targets add predictions='probabilities' or 'logits', or "
            "pass task='binary' if every element is a sample."
        )


def _advice(batch: Batch) -> str:
    """The other readings of shapes that were taken as multilabel."""
    options = batch.options
    if batch.layout.form != "matrix" or options.task or options.regression:
        return ""
    rows = "one-hot targets" if options.predictions else "a map of labels"
    return f" Pass task='multiclass' for {rows}, or task='binary' if every element is a sample."


def describe_difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str | None:
    """How two configurations differ, if they do."""
    differences = [
        f"{name} is {ours.get(name)!r} here and {theirs.get(name)!r} there"
        for name in {**ours, **theirs}
        if ours.get(name) != theirs.get(name)
    ]
    return "; ".join(differences) or None
