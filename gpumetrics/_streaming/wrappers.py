"""The base of the metrics that are made of another metric."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

from gpumetrics._inputs.batch import InputOptions
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._streaming.requests import MetricLike, Request, read_request


class Wrapper(OwnMetric):
    """By default it is named after both, as "dice_per_image" is."""

    def __init__(self, made_by: Callable[..., Any], metric: MetricLike, name: str | None) -> None:
        self.request = request = read_request(metric)
        own_name = metric if isinstance(metric, str) else request.name
        name = f"{own_name}_{made_by.__name__}" if name is None else name
        super().__init__(made_by, request.make, name, request.declaration.greater_is_better)
        self.description = request.describe()

    def under(self, options: InputOptions) -> Self:
        """With a call's options, such as pos_label, handed to the metric inside."""
        return self._with(request=self.request.under(options))

    def around(self, request: Request) -> Self:
        """The same wrapper around another metric."""
        return self._with(request=request, description=request.describe())

    def _with(self, **changes: Any) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        changed.declaration = dataclasses.replace(
            self.declaration, function=changed, maker=changed.make
        )
        return changed
