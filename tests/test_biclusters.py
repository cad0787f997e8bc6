import numpy as np
import pytest
import sklearn.metrics

from gpumetrics import consensus_score
from tests.agreement import assert_agrees
from tests.backends import column


def biclusters(count, rows=700):
    rng = np.random.default_rng(count)
    return rng.random((count, rows)) < 0.4, rng.random((count, 9)) < 0.5


def shared_rows(a_rows, a_columns, b_rows, b_columns):
    return int((a_rows & b_rows).sum()) / len(a_rows)


def test_a_callable_similarity(backend):
    a, b = biclusters(3), biclusters(5)
    ours = consensus_score(*(tuple(map(backend.array, x)) for x in (a, b)), similarity=shared_rows)
    assert_agrees(ours, sklearn.metrics.consensus_score(a, b, similarity=shared_rows))


@pytest.mark.parametrize("backend", [column("numpy"), column("strict")], indirect=True)
def test_more_rows_than_one_block(backend, monkeypatch):
    monkeypatch.setattr("gpumetrics._metrics.biclusters.chunk_elements", lambda array: 1)
    a, b = biclusters(3), biclusters(2)
    ours = consensus_score(*(tuple(map(backend.array, x)) for x in (a, b)))
    assert_agrees(ours, sklearn.metrics.consensus_score(a, b))


def test_empty_biclusters_share_nothing():
    a = [[True], [False]], [[True], [False]]
    assert consensus_score(a, a) == 0.5


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (list(biclusters(2)), "b must be a tuple"),
        (biclusters(2, rows=5), "same matrix"),
        ((biclusters(2)[0], biclusters(3)[1]), "b holds arrays of shapes"),
        ((np.full((1, 700), np.nan), np.ones((1, 9))), "b contains a value that is not 0 or 1"),
    ],
)
def test_bad_input(b, message):
    with pytest.raises(ValueError, match=message):
        consensus_score(biclusters(2), b)
