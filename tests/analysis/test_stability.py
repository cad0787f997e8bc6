import math

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from gpumetrics import cluster_stability
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees

X = np.concatenate([np.linspace(0, 1, 40), np.linspace(100, 101, 20)])[:, None]


def split_at_mean(rows):
    """The far group is always one cluster; where the near one is cut depends on the sample."""
    values = np.asarray(rows)[:, 0]
    return np.where(values > 50, 9, values > values[values < 50].mean())


def test_equals_the_definition(backend):
    def fit_predict(rows):
        assert backend.owns(rows)
        return backend.array(split_at_mean(to_numpy(rows)))

    result = cluster_stability(backend.array(X), fit_predict, n_resamples=4, random_state=1)
    rng, full = np.random.RandomState(1), split_at_mean(X)
    parts = [np.sort(rng.permutation(60)[:48]) for _ in range(4)]
    pairs = [(full[part], split_at_mean(X[part])) for part in parts]

    def best_jaccard(members, labels):
        others = (labels == label for label in set(labels))
        return max((members & other).sum() / (members | other).sum() for other in others)

    expected = {c: np.mean([best_jaccard(a == c, b) for a, b in pairs]) for c in (0, 1, 9)}
    assert_agrees(result.per_cluster, expected)
    assert_agrees(result.score, np.mean([adjusted_rand_score(*pair) for pair in pairs]))
    assert result.per_cluster[0] < result.per_cluster[9] == 1


def test_a_model_may_reuse_its_buffer():
    buffer = np.empty(len(X), int)

    def fit_predict(rows):
        buffer[: len(rows)] = rows[:, 0] > 50
        return buffer[: len(rows)]

    assert cluster_stability(X, fit_predict, n_resamples=2, random_state=0).score == 1


def test_a_cluster_that_is_never_drawn_gets_nan(capsys):
    def first_alone(rows):
        return ["first" if value == 0 else "rest" for (value,) in rows]

    options = {"n_resamples": 1, "fraction": 0.1, "random_state": 0, "progress": True}
    result = cluster_stability(X, first_alone, **options)
    assert math.isnan(result.per_cluster["first"])
    assert (
        repr(result)
        == "cluster  jaccard\nfirst        nan\nrest           1\nmean adjusted Rand: 1"
    )
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fit_predict": "kmeans"}, "fit_predict must be a function"),
        ({"fit_predict": lambda rows: np.zeros(60)}, r"fit_predict\(X\) has shape"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"fraction": 80}, "fraction must be"),
        ({"fraction": 0.01}, "fewer than 2"),
        ({"random_state": "seed"}, "random_state"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        cluster_stability(X, **{"fit_predict": split_at_mean} | options)


def test_noise_is_no_cluster_and_losses_to_it_show(backend):
    X = backend.array(np.arange(12.0)[:, None])
    full = [0] * 4 + [1] * 4 + [2] * 2 + [-1] * 2
    part = [7] * 4 + [8] * 3 + [-1] * 5
    fits = iter(map(backend.array, [full, part]))
    result = cluster_stability(X, lambda rows: next(fits), n_resamples=1, fraction=1)
    assert (result.score, result.per_cluster) == (7 / 10, {0: 1, 1: 0.75, 2: 0})


def test_a_part_in_which_nothing_is_clustered_counts_as_zero():
    fits = iter([[0, 0, 1, 1], [1, 1, 0, 0], [-1] * 4])
    result = cluster_stability(np.eye(4), lambda rows: next(fits), n_resamples=2, fraction=1)
    assert (result.score, result.per_cluster) == (0.5, {0: 0.5, 1: 0.5})


@pytest.mark.parametrize(("noise", "options"), [(-1, {}), ("?", {"noise_label": "?"})])
def test_nothing_but_noise_has_no_stability(noise, options):
    result = cluster_stability(np.eye(5), lambda rows: [noise] * len(rows), **options)
    assert np.isnan(result.score)
    assert result.per_cluster == {}
