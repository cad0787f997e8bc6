import collections
import functools

import mpmath
import numpy as np
import pytest
import scipy.sparse

import gpumetrics as gm
from gpumetrics.cluster import contingency_matrix
from tests.agreement import assert_agrees


def test_pair_counts_do_not_overflow(backend):
    y = np.repeat([0, 0, 1, 1], [75000, 25000, 25000, 75000])
    p = np.repeat([0, 1, 0, 1], [75000, 25000, 25000, 75000])
    y, p = backend.array(y, "int32"), backend.array(p, "int32")
    assert gm.adjusted_rand_score(y, p) == pytest.approx(0.2499962499624996, rel=1e-15)
    assert gm.fowlkes_mallows_score(y, p) == pytest.approx(0.6249962499624996, rel=1e-15)
    assert gm.rand_score(y, p) == pytest.approx(0.6249981249906249, rel=1e-15)


def test_pairs_of_more_samples_than_int64_can_square():
    accumulator = gm.Accumulator(["adjusted_rand_score", "pair_confusion_matrix"])
    accumulator.update([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1, 1, 1])
    for _ in range(40):
        accumulator.merge(accumulator)
    results, n = accumulator.compute(), 8 * 2**40
    assert results["adjusted_rand_score"] == pytest.approx(0.25, rel=1e-11)
    assert results["pair_confusion_matrix"].sum() == pytest.approx(n * (n - 1), rel=1e-15)


@pytest.mark.parametrize("score", [gm.normalized_mutual_info_score, gm.adjusted_mutual_info_score])
def test_trivial_partitions(backend, score):
    assert score(backend.array([4, 4, 4]), backend.array([9, 9, 9])) == 1
    assert score(backend.array([4, 4, 4]), backend.array([1, 2, 9])) == 0
    assert score(backend.array([0, 1, 2]), backend.array([1, 2, 9])) == 1


@mpmath.workdps(40)
def exact_information(y, p):
    """Mutual information, its expectation, and the two entropies."""
    n, log = len(y), mpmath.log
    true, pred = (collections.Counter(labels.tolist()) for labels in (y, p))
    cells = collections.Counter(zip(y.tolist(), p.tolist(), strict=True))

    def term(overlap, a, b):
        return mpmath.mpf(overlap) / n * log(mpmath.mpf(n * overlap) / (a * b))

    @functools.cache
    def expected(a, b):
        overlaps = range(max(1, a + b - n), min(a, b) + 1)
        ways = (mpmath.binomial(a, i) * mpmath.binomial(n - a, b - i) for i in overlaps)
        return sum(
            w * term(i, a, b) for i, w in zip(overlaps, ways, strict=True)
        ) / mpmath.binomial(n, b)

    true_sizes, pred_sizes = (collections.Counter(sizes.values()) for sizes in (true, pred))
    mutual = sum(term(count, true[i], pred[j]) for (i, j), count in cells.items())
    chance = sum(
        r * s * expected(a, b) for a, r in true_sizes.items() for b, s in pred_sizes.items()
    )
    entropies = (sum(term(size, size, size) for size in sizes.values()) for sizes in (true, pred))
    return mutual, chance, *entropies


def ordinary(rng):
    y = rng.integers(4, size=600)
    return y, np.where(rng.random(600) < 0.5, y, rng.integers(6, size=600))


def nearly_one_cluster(rng):
    y, p = np.zeros((2, 300_000), int)
    y[:3], p[1:6] = 1, 1
    return y, p


def nearly_all_singletons(rng):
    y, p = np.arange(20_000), np.arange(20_000)
    y[:3], p[1:5] = 0, 1
    return y, p


@pytest.mark.parametrize("data", [ordinary, nearly_one_cluster, nearly_all_singletons])
def test_information_against_forty_digits(data):
    y, p = data(np.random.default_rng(0))
    mutual, chance, true, pred = exact_information(y, p)
    assert_agrees(gm.mutual_info_score(y, p), float(mutual), atol=0)
    with mpmath.workdps(40):
        means = {
            "arithmetic": (true + pred) / 2,
            "geometric": mpmath.sqrt(true * pred),
            "min": min(true, pred),
            "max": max(true, pred),
        }
        for method, mean in means.items():
            adjusted = float((mutual - chance) / (mean - chance))
            assert_agrees(gm.adjusted_mutual_info_score(y, p, average_method=method), adjusted)
            normalized = gm.normalized_mutual_info_score(y, p, average_method=method)
            assert_agrees(normalized, float(mutual / mean))


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array, lambda rows: rows])
def test_mutual_information_of_a_given_table(container):
    y, p = ordinary(np.random.default_rng(1))
    table = container(contingency_matrix(y, p).tolist())
    assert_agrees(gm.mutual_info_score(None, None, contingency=table), gm.mutual_info_score(y, p))


def test_many_clusters_need_no_dense_table():
    y = np.arange(200_000)
    assert contingency_matrix(y, y // 2, sparse=True).nnz == len(y)
    assert gm.adjusted_rand_score(y // 2, y // 2 + 7) == 1
    assert gm.cluster_accuracy(y[:20_000] // 2, y[:20_000]) == 0.5


def test_scores_as_labels_warn():
    with pytest.warns(UserWarning, match="labels_pred has fractions"):
        assert gm.adjusted_rand_score([0, 0, 1, 1], [0.5, 0.5, 0.7, 0.7]) == 1
