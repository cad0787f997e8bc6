"""Checks and copies a batch in one launch."""

from collections.abc import Mapping
from typing import Any

import cupy

from gpumetrics._kernels.rows.appending import KeptRows
from gpumetrics._kernels.rows.keep import (
    Kept,
    Numbers,
    Rules,
    ScoreRules,
    keeps_pred,
    kept_shape,
    label_dtype,
    pred_rows,
)
from gpumetrics._kernels.shared.keys import bit_width
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._runtime.launches import Appended, Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

_KEEP_ROWS = Kernel(
    "_kernels/rows/keep.cu", "keep_rows", [("int8",), ("int16",), ("int32",), ("int64",)]
)


def keep_rows(
    samples: Samples, rules: Rules, faults: Faults, *, matrix: bool = False, copy: bool
) -> Kept:
    rows, entries = shape = kept_shape(samples, matrix)
    shapes = {"true": shape, "pred": (rows, entries * samples.pred.shape[1]), "dropped": shape}
    columns = {} if copy else _views(samples, rules, matrix)
    written = {
        field: cupy.empty(shapes.get(field, rows), dtype)
        for field, dtype in _dtypes(samples, rules).items()
        if field not in columns and (field != "weights" or samples.weights is not None)
    }
    if rows:
        seen_as = _parameter_dtypes(samples)
        outputs = {field: array.view(seen_as[field]) for field, array in written.items()}
        _KEEP_ROWS(
            blocks_for(samples.true.size * team_size(samples)),
            _with_query(samples),
            *_arguments(samples, rules, faults, matrix, outputs),
            variant=(seen_as["pred"],),
        )
    return Kept(**columns, **written)


def row_appender(
    samples: Samples, rules: Rules, faults: Faults, state: KeptRows, *, matrix: bool
) -> Step:
    entries, seen_as = samples.true.shape[1], _parameter_dtypes(samples)
    outputs = {
        field: Appended(state, field, dtype, 1 if matrix else entries, seen_as[field])
        for field, dtype in _dtypes(samples, rules).items()
        if getattr(state, field) is not None
    }
    launch = bind_launch(
        _KEEP_ROWS,
        Grid(entries * team_size(samples)),
        samples,
        *_arguments(samples, rules, faults, matrix, outputs),
        variant=(seen_as["pred"],),
    )
    return launch if samples.query is None else lambda batch: launch(_with_query(batch))


def _with_query(samples: Samples) -> Samples:
    """The kernel reads the queries' ids in the place of the groups."""
    return samples._replace(groups=samples.query)


def _dtypes(samples: Samples, rules: Rules) -> dict[str, Any]:
    """Of each column that these rules can give."""
    dtypes = {"true": samples.true.dtype, "weights": cupy.dtype("float64")}
    if isinstance(rules, ScoreRules):
        dtypes["true"] = cupy.dtype(label_dtype(rules.n_classes))
    else:
        dtypes["dropped"] = cupy.dtype("bool")
    if rules is Numbers.ERRORS:
        dtypes["true"] = cupy.dtype("float64")
    if rules is Numbers.GAINS:
        dtypes["query"] = samples.query.dtype
    if keeps_pred(rules):
        dtypes["pred"] = samples.pred.dtype
    return dtypes


def _parameter_dtypes(samples: Samples) -> dict[str, str]:
    as_bytes = dict.fromkeys(Kept._fields, "uint8")
    return as_bytes | {"pred": f"int{bit_width(samples.pred)}", "weights": "float64"}


def _views(samples: Samples, rules: Rules, matrix: bool) -> dict[str, Any]:
    """The columns that are kept as they came."""
    views = {"pred": pred_rows(samples, matrix)} if keeps_pred(rules) else {}
    if isinstance(rules, Numbers) and rules is not Numbers.ERRORS:
        views["true"] = samples.true.reshape(kept_shape(samples, matrix))
    if rules is Numbers.GAINS:
        views["query"] = samples.query[:, 0]
    return views


def _arguments(
    samples: Samples, rules: Rules, faults: Faults, matrix: bool, outputs: Mapping[str, Any]
) -> tuple[Any, ...]:
    """All that follow the samples."""
    checks = (0, *rules) if isinstance(rules, ScoreRules) else (rules, *ScoreRules(0, False))
    true_bytes = _dtypes(samples, rules)["true"].itemsize
    return team_size(samples), *checks, faults, *map(outputs.get, Kept._fields), true_bytes, matrix
