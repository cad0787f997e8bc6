"""`scale=`, the divisor of each series' MASE or RMSSE. It travels among a batch's `values`."""

from collections.abc import Collection, Mapping
from typing import Any

SCALES = {"mase": "scale['mase']", "rmsse": "scale['rmsse']"}
ONLY_SCALE = "scale="


def with_scale(values: Any, scale: Any) -> Any:
    if scale is None:
        return values
    if not isinstance(scale, Mapping):
        return {**(values or {}), ONLY_SCALE: scale}
    return {**(values or {}), **{f"scale[{name!r}]": each for name, each in scale.items()}}


def without_scales(wanted: Collection[str], given: Collection[str]) -> tuple[set[str], set[str]]:
    """Both sets of the names of values, once their scales have been checked."""
    needed = set(SCALES.values()).intersection(wanted)
    scales = {name for name in given if str(name).startswith(("scale[", ONLY_SCALE))}
    if scales and not needed:
        raise ValueError("scale is only for 'mase' and 'rmsse', and neither was named.")
    if not scales >= needed and not (scales == {ONLY_SCALE} and len(needed) == 1):
        raise ValueError(
            "Pass scale= with the data: for each row, the MAE (for MASE) or the RMSE (for RMSSE) "
            "of the naive forecast on its history. For both, pass {'mase': ..., 'rmsse': ...}."
        )
    return set(wanted) - needed, set(given) - scales
