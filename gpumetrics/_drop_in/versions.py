"""Whether the installed scikit-learn means by a name what we mean. We follow its release 1.9."""

import inspect
import re
from collections.abc import Callable
from typing import Any

# The release that last changed a function's values without giving it another default.
_SAME_VALUES_FROM = {
    "adjusted_mutual_info_score": (1, 7),  # 1 for equal partitions into single samples
    "det_curve": (1, 7),  # a threshold at infinity
    "median_absolute_error": (1, 8),  # the weighted median averages the two middle values
    "d2_absolute_error_score": (1, 9),  # so does the null model's quantile
    "d2_pinball_score": (1, 9),
}
_OLDEST_COMPARED = (1, 6)


def is_defined_alike(ours: Callable[..., Any], theirs: Callable[..., Any], version: str) -> bool:
    """Whether every call of `theirs`, from this version of scikit-learn, may go to `ours`."""
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    is_recent = release >= _SAME_VALUES_FROM.get(theirs.__name__, _OLDEST_COMPARED)
    return is_recent and _parameters(theirs) <= _parameters(ours)


def _parameters(function: Callable[..., Any]) -> set[tuple[Any, ...]]:
    """What a call relies on. Defaults are compared as text, since NaN is one."""
    return {
        (each.name, each.kind, repr(each.default), None if each.kind >= each.KEYWORD_ONLY else at)
        for at, each in enumerate(inspect.signature(function).parameters.values())
    }
