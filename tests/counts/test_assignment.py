"""cluster_accuracy finds the best matching, and leaves SciPy's quadratic solver little to do."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph

import gpumetrics as gm
from gpumetrics._metrics.label_clustering import assignment


@pytest.mark.parametrize("at_once", [1, 8, 1000])
def test_agrees_with_a_dense_assignment(at_once, monkeypatch):
    monkeypatch.setattr(assignment, "_EDGES_AT_ONCE", at_once)
    rng = np.random.default_rng(at_once)
    for _ in range(60):
        n, k, block = rng.integers(1, (300, 40, 12))
        y = rng.integers(k, size=n)
        p = y // block * block + rng.integers(block + rng.integers(2), size=n)
        table = gm.cluster.contingency_matrix(y, p)
        best = table[linear_sum_assignment(table, maximize=True)].sum()
        assert gm.cluster_accuracy(y, p) == best / n


ROWS = np.arange(60_000)


@pytest.mark.parametrize(
    ("y", "p", "expected"),
    [
        (ROWS // 2, ROWS // 2, 1),
        (ROWS // 2, (ROWS + 1) // 2, 1 / 2),
        (ROWS // 2, np.random.default_rng(0).permutation(ROWS) // 2, None),
        (ROWS // 3, ROWS // 6 * 2 + ROWS % 2, 2 / 3),
    ],
    ids=["equal", "one chain", "shuffled", "pairs of clusters"],
)
def test_the_solver_s_work_is_linear(y, p, expected, monkeypatch):
    solve, work = csgraph.min_weight_full_bipartite_matching, []

    def counted(graph, **options):
        work.append(graph.shape[0] * graph.shape[1])
        return solve(graph, **options)

    monkeypatch.setattr(csgraph, "min_weight_full_bipartite_matching", counted)
    # With two rows in each, every class gets a cluster with one of its rows, or with both.
    if expected is None:
        expected = (len(y) - np.unique(y * len(y) + p).size + len(y) // 2) / len(y)
    assert gm.cluster_accuracy(y, p) == expected
    assert sum(work) < 500 * len(y)
