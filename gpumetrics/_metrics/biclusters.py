"""How alike two sets of biclusters are."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, is_sparse, namespace, to_numpy
from gpumetrics._errors import import_optional
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.options import invalid_option
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._state.samples import chunk_elements

Similarity: TypeAlias = Callable[[Array, Array, Array, Array], float]


@metric(
    "clustering",
    cannot_stream="it compares two whole sets of biclusters",
    on_host="the matching of the biclusters",
    greater_is_better=True,
)
def consensus_score(
    a: tuple[ArrayLike, ArrayLike],
    b: tuple[ArrayLike, ArrayLike],
    *,
    similarity: Literal["jaccard"] | Similarity = "jaccard",
) -> float:
    """The total similarity of the best one-to-one matching, over the size of the larger set.

    Needs SciPy.

    Parameters
    ----------
    a, b : tuple (rows, columns)
        Boolean arrays of shape (n_biclusters, n_rows) and (n_biclusters, n_columns).
    similarity : "jaccard" or callable, default="jaccard"
        "jaccard" is the share of two biclusters' cells that both hold, and is 0 for two empty
        ones. A callable gets the vectors ``a_rows, a_columns, b_rows, b_columns`` of each pair,
        on the device where the work runs.

    Returns
    -------
    float

    See Also
    --------
    cluster_accuracy : The best matching of ordinary clusters.

    References
    ----------
    * Hochreiter et al. (2010). FABIA: factor analysis for bicluster acquisition.

    Examples
    --------
    >>> from gpumetrics import consensus_score
    >>> a = [[True, False], [False, True]], [[True, False], [False, True]]
    >>> consensus_score(a, ([[True, False]], [[True, True]]))
    0.25
    """
    if not (callable(similarity) or (isinstance(similarity, str) and similarity == "jaccard")):
        raise invalid_option("similarity", similarity, "'jaccard' or a callable")
    optimize = import_optional("scipy.optimize", needed_for="consensus_score", install="scipy")
    indicators = [*_read_biclusters(a, "a"), *_read_biclusters(b, "b")]
    _require_one_matrix(*indicators)
    with choose_device(indicators, cost=indicators[0].shape[0]) as context:
        placed = list(map(context.take, indicators))
        _require_indicators(placed)
        table = _pairwise(similarity, *placed) if callable(similarity) else _jaccard(*placed)
    matched = table[optimize.linear_sum_assignment(table, maximize=True)]
    return float(matched.sum() / max(table.shape))


def _read_biclusters(biclusters: object, name: str) -> list[Array]:
    if not (isinstance(biclusters, tuple) and len(biclusters) == 2):
        raise invalid_option(name, type(biclusters), "a tuple of two arrays, (rows, columns)")
    operands = [as_operand(part, name) for part in biclusters]
    for operand in operands:
        operand.require_numbers()
    rows, columns = shapes = [tuple(operand.values.shape) for operand in operands]
    if any(len(shape) != 2 or 0 in shape for shape in shapes) or rows[0] != columns[0]:
        raise ValueError(
            f"{name} holds arrays of shapes {rows} and {columns}. They must be "
            "(n_biclusters, n_rows) and (n_biclusters, n_columns), and not empty."
        )
    arrays = [operand.values for operand in operands]
    return [array.toarray() if is_sparse(array) else array for array in arrays]


def _require_one_matrix(a_rows: Array, a_columns: Array, b_rows: Array, b_columns: Array) -> None:
    a_shape, b_shape = (a_rows.shape[1], a_columns.shape[1]), (b_rows.shape[1], b_columns.shape[1])
    if a_shape != b_shape:
        raise ValueError(
            f"a is of a matrix of shape {a_shape} and b of one of shape {b_shape}. "
            "Pass biclusters of the same matrix."
        )


def _require_indicators(indicators: list[Array]) -> None:
    for name, array in zip("aabb", indicators, strict=True):
        xp = namespace(array)
        if array.dtype != xp.bool and xp.any((array != 0) & (array != 1)):
            raise ValueError(f"{name} contains a value that is not 0 or 1. Pass booleans.")


def _pairwise(
    similarity: Similarity, a_rows: Array, a_columns: Array, b_rows: Array, b_columns: Array
) -> HostArray:
    table = np.empty((a_rows.shape[0], b_rows.shape[0]))
    for i, j in np.ndindex(table.shape):
        table[i, j] = float(
            similarity(a_rows[i, :], a_columns[i, :], b_rows[j, :], b_columns[j, :])
        )
    return table


def _jaccard(a_rows: Array, a_columns: Array, b_rows: Array, b_columns: Array) -> HostArray:
    shared = _overlaps(a_rows, b_rows) * _overlaps(a_columns, b_columns)
    either = _cells(a_rows, a_columns)[:, None] + _cells(b_rows, b_columns) - shared
    return shared / np.maximum(either, 1)


def _cells(rows: Array, columns: Array) -> HostArray:
    xp = namespace(rows)
    return to_numpy(xp.count_nonzero(rows, axis=1) * xp.count_nonzero(columns, axis=1))


def _overlaps(first: Array, second: Array) -> HostArray:
    """How many members each set of `first` shares with each of `second`."""
    xp, members = namespace(first), first.shape[1]
    step = max(256, chunk_elements(first) // (first.shape[0] + second.shape[0]))
    blocks = (slice(start, min(start + step, members)) for start in range(0, members, step))
    products = (
        xp.astype(first[:, block], xp.float64) @ xp.astype(second[:, block], xp.float64).T
        for block in blocks
    )
    return to_numpy(sum(products))
