import functools

import numpy as np

from tests.cases import FLOATS, Case
from tests.retrieval.reference import AT_R, NAMES, brute_force, trec_eval


def short_tied_lists(rng, n):
    gains = rng.integers(-1, 4, (n, 6)) * rng.binomial(1, 0.5, (n, 6))
    gains[0], gains[1] = 0, 2
    return gains, rng.integers(-1, 3, (n, 6)) / 2


def lists(items, relevant):
    def data(rng, n):
        gains = rng.integers(1, 4, (n, items)) * (rng.random((n, items)) < relevant / items)
        places = np.argsort(np.argsort(rng.normal(size=(n, items)) + gains / 2))
        gains[0] = 0
        return gains, places - items / 2

    data.__name__ = f"{relevant}_relevant_of_{items}"
    return data


def weighted_mean(name, gains, scores, *, sample_weight, **options):
    rows = zip(gains[:, None], scores[:, None], strict=True)
    values = [brute_force(name, *row, **options) for row in rows]
    return float(np.average(values, weights=sample_weight))


def _case(name, reference, data, options=None, **settings):
    settings = {"sizes": (19,), "real_size": 1201, **settings}
    reference = functools.partial(reference, name)
    return Case(f"retrieval.{name}", data, options or {}, reference=reference, **settings)


CASES = [
    *(_case(name, brute_force, short_tied_lists, {"k": 3}) for name in NAMES),
    *(_case(name, trec_eval, lists(33, 4), {"k": 5}) for name in NAMES if name != "auc"),
    _case("r_precision", trec_eval, lists(33, 4)),
    *(_case(name, brute_force, short_tied_lists) for name in AT_R),
    _case("ndcg", weighted_mean, short_tied_lists, {"k": 4}, weighted=True),
    _case("auc", brute_force, short_tied_lists, {"empty": "zero"}, dtypes=(*FLOATS, "int8")),
    _case("recall", brute_force, short_tied_lists, {"k": 2, "empty": "skip"}),
    _case("precision", trec_eval, lists(7, 2), {"k": 10}, dtypes=("bool",)),
    _case("reciprocal_rank", trec_eval, lists(257, 3), dtypes=("float32",)),
    # More relevant rows than a warp, and then a block, has room for.
    _case("average_precision", trec_eval, lists(400, 170), sizes=(9,)),
    # Not against pytrec_eval, in which AddressSanitizer stops: it frees memory from `new`.
    _case("ndcg", brute_force, lists(2600, 1100), {"k": 600}, sizes=(4,), sanitize=True),
]
