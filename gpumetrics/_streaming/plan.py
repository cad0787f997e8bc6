"""Which statistics a set of metrics needs, and how their states become results."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import convert_like, to_numpy
from gpumetrics._errors import warn
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.options import check_choice, check_flag, check_number
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._streaming.requests import Metrics, read_requests


def read_options(
    *,
    predictions: Any = None,
    num_classes: int | None = None,
    threshold: float = 0.5,
    ignore_index: int | None = None,
    exact: bool = True,
) -> InputOptions:
    check_choice("predictions", predictions, ("logits", "probabilities", None))
    check_number("threshold", threshold, 0, 1)
    check_flag("exact", exact)
    if num_classes is not None:
        check_number("num_classes", num_classes, 1, 2**31, integer=True)
        num_classes = int(num_classes)
    if ignore_index is not None:
        check_number("ignore_index", ignore_index, -(2**62), 2**62, integer=True)
        ignore_index = int(ignore_index)
    return InputOptions(predictions, num_classes, float(threshold), ignore_index, bool(exact), True)


_OPTION_NAMES = frozenset(inspect.signature(read_options).parameters)


def check_option_names(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - _OPTION_NAMES:
        raise TypeError(
            f"{min(unknown)} is not an option of Accumulator. To give a metric its own options, "
            "pass it as a functools.partial."
        )


class Collected(NamedTuple):
    """All that results are computed from."""

    states: Mapping[str, State]  # by the key of their statistic
    layout: Layout
    like: Any = None  # an array in the library, and on the device, of array results


class Plan:
    """Metrics share a state by their configurations, never by the values that they saw."""

    def __init__(self, metrics: Metrics, options: InputOptions) -> None:
        self.requests = read_requests(metrics)
        self.metrics = {key: request.make(key) for key, request in self.requests.items()}
        self._wanted = {
            key: metric.statistic.for_options(options) for key, metric in self.metrics.items()
        }
        by_key = sorted(self._wanted.values(), key=lambda statistic: statistic.key)
        # Per result, the statistic that finishes it.
        self.serving = {
            key: next(filter(None, map(statistic.served_by, by_key)), statistic)
            for key, statistic in self._wanted.items()
        }
        self.statistics = {statistic.key: statistic for statistic in self.serving.values()}
        any_shape = all(statistic.takes_any_shape for statistic in self.statistics.values())
        self.options = options._replace(any_shape=any_shape)
        self.takes_sparse = all(statistic.takes_sparse for statistic in self.statistics.values())
        self.cost = sum(statistic.cost for statistic in self.statistics.values())

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers. Formulas are closures, so they are made again there."""
        return Plan, ({key: request.given for key, request in self.requests.items()}, self.options)

    def configuration(self) -> dict[str, Any]:
        """What two accumulators must have in common to be merged, in plain values."""
        options = self.options._asdict()
        del options["streamed"], options["classes"], options["any_shape"]
        metrics = {str(key): request.describe() for key, request in self.requests.items()}
        return {"metrics": metrics, **options}

    def check(self, batch: Batch) -> None:
        """Refuse a batch for its layout, its kind of labels, or its having weights."""
        (form, width), options = batch.layout, self.options
        has_scores = options.predictions and not options.any_shape
        if options.num_classes is not None and (form != "vector" or has_scores):
            fitting = (1, 2) if form == "vector" else (width,)
            if options.num_classes not in fitting:
                raise ValueError(
                    f"num_classes is {options.num_classes}, but {batch.describe_shapes()}."
                )
        if batch.layout == ("classes", 2) and options.predictions and options.threshold != 0.5:
            warn(
                "threshold is not used: with two columns of scores, the label is the larger one's. "
                "Pass one column: the positive class's probability, or its logit minus the other's."
            )
        for key, request in self.requests.items():
            if batch.samples.weights is not None and not request.declaration.takes_weights:
                raise ValueError(
                    f"{key} takes no sample_weight. Accumulate it apart from the rest."
                )
            try:
                self._wanted[key].check(batch)
            except (ValueError, TypeError) as error:
                raise type(error)(f"For {key}: {error}") from None

    def result(
        self, key: str, collected: Collected, statistic: Statistic[Any] | None = None
    ) -> Any:
        """Call inside the place that holds the states."""
        statistic = statistic or self.serving[key]
        summary = statistic.finish(collected.states[statistic.key], collected.layout, self.options)
        return self.metrics[key].result(summary, collected.like)

    def error_bound(self, key: str, collected: Collected) -> Any:
        extremes = self.serving[key].bounding()
        if not extremes:
            return 0.0
        value, *others = (self.result(key, collected, variant) for variant in (None, *extremes))
        bound = np.max([np.abs(to_numpy(other) - to_numpy(value)) for other in others], axis=0)
        return convert_like(bound, collected.like) if bound.ndim else float(bound)


def describe_difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str | None:
    """How two configurations differ, if they do."""
    differences = [
        f"{name} is {ours[name]!r} here and {theirs.get(name)!r} there"
        for name in ours
        if ours[name] != theirs.get(name)
    ]
    return "; ".join(differences) or None
