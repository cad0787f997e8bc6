"""The one step from what format 1 stored to today's. Nothing else knows of old states.

Format 1 was written under other defaults. Most of its sums serve today's too. For the rest, an
option brings back the reading that made them: a pickle gets it here, and an error names it.
"""

import functools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpumetrics._inputs.batch import Layout
from gpumetrics._statistics.classes import negative_label, two_classes
from gpumetrics._streaming.options import read_options
from gpumetrics._streaming.plan import ONE_HOT_ROWS, Plan
from gpumetrics._streaming.requests import Request

Contents = Mapping[str, Any]  # a checkpoint whose arrays are decoded

_TWO_COLUMNS = ["classes", 2]
_CALIBRATION = ("calibration_error", "calibration_curve")
# By function, the options that upgrade steps add. The same sums serve with or without them.
_ADDED_OPTIONS = {
    "calibration_error": ("kind", "pos_label"),
    "calibration_curve": ("kind",),
    "weighted_absolute_percentage_error": ("multioutput",),
}
# Patterns in today's keys of statistics, and what format 1 had in their place.
_OLD_KEYS = (
    (r"^(calibration_bins\(n_bins=\d+\)) of .*", r"\1"),
    (r"^(score_totals\(.*pos_label=).*(, k=\d+\))$", r"\1None\2"),
    (r"^(image_means\(of=.).*?: (from_counts\()", r"\1\2"),
)
# Where a state has an entry for each of two labels: its arrays, and their axes.
_LABEL_AXES = {
    "score_totals": {"totals": -2, "counts": -1, "weights": -1},
    "score_histogram": {"weights": -2},
    "calibration_bins": {"sums": -2},
}


def from_format_1(old: Contents, plan: Plan) -> Contents:
    """The same data, as far as `plan` explains it under that plan's configuration and keys."""
    if (old["kind"] or [])[:2] == _TWO_COLUMNS:
        _require_top(plan)
    new = {**old, "configuration": _configuration(old, plan), "states": _states(old, plan)}
    if _has_unnamed_positive(old) and plan.needs_negative_class(Layout("vector", 1)):
        return new | _under_pos_label(new["states"], plan)
    return new


def arguments_from_format_1(
    old: Contents, metrics: dict[str, Any], options: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A pickled Accumulator's arguments, with those that it now needs to go on as it did."""
    if old["kind"] is None:
        return metrics, options
    plan, layout = Plan(metrics, read_options(**options)), Layout(*old["kind"][:2])
    if old["kind"][:2] == _TWO_COLUMNS:
        options = options | {"threshold": 0.5}  # any other had no effect
        metrics = metrics | {
            key: functools.partial(request.declaration.function, **request.options, kind="top")
            for key, request in plan.requests.items()
            if _needs_top(request)
        }
    states = _states(old, plan)
    if layout.form == "matrix":
        restored = {key: plan.statistics[key].restore(arrays) for key, arrays in states.items()}
        if plan.one_hot_rows(restored, layout) >= ONE_HOT_ROWS:
            options = options | {"task": "multilabel"}
    if _has_unnamed_positive(old) and len(labels := _scored_labels(states, plan)) == 2:
        named = {request.options.get("pos_label") for request in plan.requests.values()}
        if named <= {None, labels[1]} and isinstance(labels[1], str):
            options = options | {"pos_label": labels[1]}
    return metrics, options


def _require_top(plan: Plan) -> None:
    for key, request in plan.requests.items():
        if _needs_top(request):
            raise ValueError(
                f"The state has {key} of the top class, but two columns are read as one binary "
                "score. To open it, give that metric kind='top' with functools.partial."
            )


def _needs_top(request: Request) -> bool:
    return request.name in _CALIBRATION and request.options.get("kind") != "top"


def _has_unnamed_positive(old: Contents) -> bool:
    """Whether it may have taken the greater of two words as the class of a single score."""
    form, _, true, _ = old["kind"] or [None] * 4
    return (form, true) == ("vector", "strings") and "classes" not in old["configuration"]


def _configuration(old: Contents, plan: Plan) -> dict[str, Any]:
    """The stored one, with the plan's values wherever the sums fit those too."""
    stored, ours = old["configuration"], plan.configuration()
    form, _, _, _ = kind = old["kind"] or [None] * 4
    free = {
        "empty": True,
        "pos_label": _has_unnamed_positive(old) or form is None,
        "task": "task" not in stored
        and ours.get("task") == {"matrix": "multilabel", "vector": "binary"}.get(form or "", ""),
        "class_axis": ours.get("class_axis") == old.get("class_axis"),
        "threshold": kind[:2] == _TWO_COLUMNS,
    }
    metrics = dict(stored["metrics"])
    for key, request in plan.requests.items():
        added = "empty", *_ADDED_OPTIONS.get(request.name, ())
        options = {name: value for name, value in request.options.items() if name not in added}
        if metrics.get(str(key)) == request._replace(options=options).describe():
            metrics[str(key)] = request.describe()
    taken = {name: ours[name] for name, is_free in free.items() if is_free and name in ours}
    return {**stored, **taken, "metrics": metrics}


def _states(old: Contents, plan: Plan) -> dict[str, Any]:
    states, stored = {}, old["states"]
    for key in plan.statistics:
        was = key
        for new, old_form in _OLD_KEYS:
            was = re.sub(new, old_form, was)
        if arrays := stored.get(key, stored.get(was)):
            states[key] = _as_kept_rows(plan.statistics[key].name, arrays)
    return states


def _as_kept_rows(statistic: str, old: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 had a layout for each kind of kept rows. Other states pass as they are."""
    if not old.keys() & {"values", "gains", "marks"}:
        return old
    names = {"values": "true", "gains": "true", "scores": "pred", "ids": "query"}
    new = {(names | {"names": "query_classes"}).get(name, name): old[name] for name in old}
    for name in new.keys() & {"true", "pred"}:
        new[name] = [chunk[:, None] if chunk.ndim == 1 else chunk for chunk in new[name]]
    if "marks" in new:  # 1 for a row that counts, 2 if only a part of it does, else 0
        marks = np.concatenate(new.pop("marks"))[:, None]
        is_first = np.arange(new["true"][0].shape[1]) == 0
        new["dropped"] = [(marks == 0) | ((marks == 2) & is_first)]
    else:
        new["dropped"] = list(map(np.isnan, new["true"]))
    if "weights" in new:  # that of a dropped row could be anything
        new["weights"] = [np.where(np.isfinite(chunk), chunk, 0) for chunk in new["weights"]]
    if statistic == "row_counts":
        del new["pred"]  # which held zeros
    return _with_integers(new) if "remainders" in new else new


def _with_integers(arrays: dict[str, Any]) -> dict[str, Any]:
    """Rows of large 64-bit integers were stored as float64, and what rounding left over."""
    true, remainders = np.concatenate(arrays["true"]), np.concatenate(arrays.pop("remainders"))
    is_rounded = (remainders != 0).any(axis=1)
    to_integers = np.frompyfunc(int, 1, 1)
    exact = to_integers(np.nan_to_num(true[is_rounded])) + to_integers(remainders[is_rounded])
    is_unsigned, rounded = (exact >= 2**63).any(axis=1), np.flatnonzero(is_rounded)
    order = np.r_[np.flatnonzero(~is_rounded), rounded[~is_unsigned], rounded[is_unsigned]]
    for name in arrays.keys() & {"weights", "dropped"}:
        arrays[name] = [np.concatenate(arrays[name])[order]]
    integers = exact[~is_unsigned].astype(np.int64), exact[is_unsigned].astype(np.uint64)
    return arrays | {"true": [true[~is_rounded], *integers]}


def _scored_labels(states: Mapping[str, Any], plan: Plan) -> list[Any]:
    """Sorted."""
    of_scores = (
        arrays for key, arrays in states.items() if plan.statistics[key].takes.class_scores
    )
    return sorted({label for arrays in of_scores for label in arrays["classes"].tolist()})


def _under_pos_label(states: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    """From labels in sorted order to the negative one, and then the positive."""
    positive, labels = plan.options.pos_label, _scored_labels(states, plan)
    pair = negative_label(positive, np.array(labels, object)), positive
    states = dict(states)
    for key, statistic in plan.statistics.items():
        if not (statistic.takes.class_scores and key in states):
            continue
        states[key] = arrays = {**states[key], "classes": np.array(two_classes(*pair))}
        if labels[:1] == [positive]:
            for name, axis in _LABEL_AXES.get(statistic.name, {}).items():
                arrays[name] = np.flip(arrays[name], axis).copy()
            if statistic.name == "kept_scores":
                arrays["labels"] = [np.where(each < 0, each, 1 - each) for each in arrays["labels"]]
        if statistic.name == "score_totals":  # it had a total for either label as the positive one
            arrays["totals"] = arrays["totals"][:1]
            del arrays["classes"]
    return {"states": states, "pair": list(pair)}
