"""The `multioutput` option: from one value per output to a result."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import numpy as np

from gpumetrics._arrays.libraries import HostArray, to_numpy
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.options import check_choice, invalid_option
from gpumetrics._metrics.summarize import ArrayLike


class _Shaped(Protocol):
    @property
    def shape(self) -> Any: ...


class Weighted(TypedDict, total=False):
    """For overloads: the keywords that have no say in the type of the result."""

    sample_weight: ArrayLike


class QuantileOptions(Weighted, total=False):
    alpha: float


Raw: TypeAlias = Literal["raw_values"]
Averaged: TypeAlias = Literal["uniform_average"] | Sequence[float] | _Shaped
Averaging: TypeAlias = str | HostArray  # a name, or one weight per output

PLAIN = ("raw_values", "uniform_average")
WITH_VARIANCE = (*PLAIN, "variance_weighted")


def read_multioutput(multioutput: Any, names: tuple[str, ...] = PLAIN) -> Averaging:
    if isinstance(multioutput, str):
        check_choice("multioutput", multioutput, names)
        return multioutput
    operand = as_operand(multioutput, "multioutput")
    operand.require_numbers()
    weights = to_numpy(operand.values).astype(np.float64)
    if weights.ndim != 1 or not np.isfinite(weights).all():
        raise invalid_option("multioutput", multioutput, "a name or one finite weight per output")
    return weights


def average_outputs(
    values: HostArray, averaging: Averaging, variances: Callable[[], HostArray] | None = None
) -> Any:
    outputs = values.shape[-1]
    if not isinstance(averaging, str):
        if outputs == 1 or outputs != len(averaging):
            raise ValueError(
                f"multioutput has {len(averaging)} weights and the data has {outputs} "
                f"output{'s' * (outputs > 1)}. Give one weight for each of two or more outputs."
            )
        return np.average(values, axis=-1, weights=averaging)
    if averaging == "raw_values":
        return values
    if outputs == 1:
        return values[..., 0]
    if averaging == "uniform_average":
        return values.sum(axis=-1) / outputs
    assert variances is not None
    weights = variances()
    weights = np.where(weights.any(axis=-1, keepdims=True), weights, 1)
    with np.errstate(invalid="ignore"):
        return (values * weights).sum(axis=-1) / weights.sum(axis=-1)
