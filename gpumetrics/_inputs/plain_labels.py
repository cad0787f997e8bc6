"""Labels of groups as values that JSON and torch's safe loader take, and back."""

import datetime
import importlib
from typing import Any

import numpy as np

_STANDARD = {"date": datetime.date, "datetime": datetime.datetime}


def to_plain(label: Any) -> Any:
    """A label of a type that is not known here stays as it is."""
    library, kind = type(label).__module__.partition(".")[0], type(label).__name__
    if type(label) is tuple:
        return {"tuple": list(map(to_plain, label))}
    if isinstance(label, np.datetime64 | np.timedelta64):
        return {kind: [int(label.astype(np.int64)), np.datetime_data(label.dtype)[0]]}
    if isinstance(label, np.generic):
        return label.item()
    if library == "datetime" and kind in _STANDARD:
        return {kind: [label.isoformat()]}
    if library != "pandas":
        return label
    if kind == "Interval":
        return {kind: [to_plain(label.left), to_plain(label.right), label.closed]}
    if kind == "Period":
        return {kind: [str(label.start_time), label.freqstr]}
    return {kind: [label.isoformat()]} if kind in ("Timestamp", "Timedelta") else label


def from_plain(plain: Any) -> Any:
    if not isinstance(plain, dict):
        return plain
    ((kind, parts),) = plain.items()
    parts = tuple(map(from_plain, parts))
    if kind in ("datetime64", "timedelta64"):
        return getattr(np, kind)(*parts)
    if kind in ("Interval", "Period", "Timestamp", "Timedelta"):
        return getattr(importlib.import_module("pandas"), kind)(*parts)
    return parts if kind == "tuple" else _STANDARD[kind].fromisoformat(*parts)
