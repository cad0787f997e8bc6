"""Groups of several columns, and tables of groups, on every back end."""

import numpy as np

from gpumetrics import evaluate_groups

COLUMNS = {"country": ["fr", "de", "fr", "de", "fr"], "tier": [2, 7, 1, 7, 2]}
Y, P = [1, 1, 1, 1, 1], [1, 0, 1, 0, 0]
BY_BOTH = {("de", 7): 0.0, ("fr", 1): 1.0, ("fr", 2): 0.5}


def test_several_columns_beside_the_data(backend):
    columns = backend.array(np.array([[1, 0, 1, 0, 1], COLUMNS["tier"], [5] * 5]).T)
    scores = evaluate_groups("accuracy", backend.array(Y), backend.array(P), columns)
    assert list(scores) == [(0, 7, 5), (1, 1, 5), (1, 2, 5)]
    assert [each["accuracy"] for each in scores.values()] == list(BY_BOTH.values())


def test_a_frame_holds_results_per_class_on_the_host(backend):
    metrics = ["accuracy", "confusion_matrix"]
    table = evaluate_groups(metrics, *map(backend.array, (Y, P)), COLUMNS["country"]).to_pandas()
    assert (table.index.name, list(table.index), list(table)) == ("group", ["de", "fr"], metrics)
    assert type(matrix := table.loc["fr", "confusion_matrix"]) is np.ndarray
    assert matrix.tolist() == [[0, 0], [1, 2]]
