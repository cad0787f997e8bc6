"""Checks of a metric's options."""

import math
import numbers
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from gpumetrics._errors import InvalidArgumentError


def invalid_option(name: str, value: object, expected: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} must be {expected}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise invalid_option(name, value, "one of " + ", ".join(map(repr, choices)))


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise invalid_option(name, value, "True or False")


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    ends: Literal["[]", "[)", "(]", "()"] = "[]",
    integer: bool = False,
) -> None:
    """`ends` says which of `low` and `high` are themselves allowed."""
    if not (
        isinstance(value, numbers.Integral if integer else numbers.Real)
        and (low <= float(value) if ends[0] == "[" else low < float(value))
        and (float(value) <= high if ends[1] == "]" else float(value) < high)
    ):
        kind = "an integer" if integer else "a number"
        raise invalid_option(name, value, f"{kind} in {ends[0]}{low:g}, {high:g}{ends[1]}")


def legacy_generator(random_state: Any) -> Any:
    """The stream that scikit-learn draws from, so that a seed picks the same samples."""
    if random_state is None:
        return np.random  # its functions share the global RandomState
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return random_state
    check_number("random_state", random_state, 0, 2**32 - 1, integer=True)
    return np.random.RandomState(random_state)
