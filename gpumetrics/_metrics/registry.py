"""One declaration per metric, which the Accumulator, the tests and the docs all read."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

Family = Literal["classification", "ranking", "regression", "clustering"]


class Declaration(NamedTuple):
    function: Callable[..., Any]
    family: Family
    cannot_stream: str | None  # the reason, to follow "<name> cannot be accumulated: "
    on_host: str | None  # what runs on the host even for GPU input
    over_dask: str | None  # how one that cannot stream takes Dask collections, if it does

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in inspect.signature(self.function).parameters


DECLARED_SO_FAR: dict[str, Declaration] = {}


def metric(
    family: Family,
    *,
    cannot_stream: str | None = None,
    on_host: str | None = None,
    over_dask: str | None = None,
) -> Callable[[F], F]:
    """Declare a public metric. One that streams reads its data through one `summarize` call."""

    def declare(function: F) -> F:
        declaration = Declaration(function, family, cannot_stream, on_host, over_dask)
        DECLARED_SO_FAR[function.__name__] = declaration
        return function

    return declare
