"""One declaration per metric, which the Accumulator, the tests and the docs all read."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from gpumetrics._exports import public
from gpumetrics._metrics.value import Metric

F = TypeVar("F", bound=Callable[..., Any])

Family = Literal["classification", "ranking", "retrieval", "regression", "clustering"]


@dataclasses.dataclass(frozen=True)
class Declaration:
    function: Callable[..., Any]
    family: Family | None  # None for a user's own
    # Checks the function's options, which it takes by the same names. None if it cannot stream.
    maker: Callable[..., Metric] | None = None
    cannot_stream: str | None = None  # the reason, to follow "<name> cannot be accumulated: "
    on_host: str | None = None  # what runs on the host even for GPU input
    over_dask: str | None = None  # how one that cannot stream takes Dask collections, if it does
    # None for a matrix, a curve, values that point both ways, or a user's that does not say.
    greater_is_better: bool | None = None

    @property
    def name(self) -> str:
        """Below `gpumetrics`."""
        return "retrieval." * (self.family == "retrieval") + self.function.__name__

    @functools.cached_property
    def takes_weights(self) -> bool:
        return "sample_weight" in inspect.signature(self.function).parameters

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        """Of the function's options; `inspect.Parameter.empty` for one that has none."""
        _, _, *rest = inspect.signature(self.function).parameters.values()
        return {each.name: each.default for each in rest if each.name not in _DATA}

    def for_call(self, **settings: Any) -> "Declaration":
        """With a call's settings that the maker takes, though the function has no such option."""
        given = {name: value for name, value in settings.items() if value is not None}
        if not (given and self.maker):
            return self
        taken = given.keys() & inspect.signature(self.maker).parameters.keys()
        maker = functools.partial(self.maker, **{name: given[name] for name in taken})
        return dataclasses.replace(self, maker=maker) if taken else self

    def make(self, options: Mapping[str, Any]) -> Metric:
        """The metric that the function would score if it were called with these options."""
        name, options = self.name, {**self.defaults, **options}
        if isinstance(options.get("y_pred"), str):  # the default of that deprecated keyword
            del options["y_pred"]
        if self.maker is None:
            raise ValueError(
                f"{name} cannot be accumulated: {self.cannot_stream}. Call it on all the data."
            )
        for option, value in options.items():
            if option not in self.defaults:
                known = ", ".join(self.defaults) or "none"
                raise TypeError(f"{name} has no option {option!r}. It has {known}.")
            if value is inspect.Parameter.empty:
                raise TypeError(f"{name} needs the option {option!r}. Pass a functools.partial.")
        return self.maker(**options)


# Keywords that hold data or say what it is. The last is a deprecated one of the log losses.
_DATA = ("sample_weight", "query", "predictions", "y_train", "y_pred")

DECLARED_SO_FAR: dict[str, Declaration] = {}


def metric(
    family: Family,
    maker: Callable[..., Metric] | None = None,
    *,
    greater_is_better: bool | None,
    cannot_stream: str | None = None,
    on_host: str | None = None,
    over_dask: str | None = None,
) -> Callable[[F], F]:
    """Declare a public metric, with either its maker or the reason why it has none."""
    assert (maker is None) != (cannot_stream is None)

    def declare(function: F) -> F:
        declaration = Declaration(
            function, family, maker, cannot_stream, on_host, over_dask, greater_is_better
        )
        DECLARED_SO_FAR[declaration.name] = declaration
        if family != "retrieval":
            return public(function)
        function.__module__ = "gpumetrics.retrieval"
        return function

    return declare
