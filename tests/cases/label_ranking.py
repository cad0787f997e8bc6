import numpy as np

from tests.cases import FLOATS, Case


def _rankings(name, labels, make_gains, *, tied):
    def data(rng, n):
        gains = make_gains(rng, (n, labels))
        gains[0] = 0
        gains[1] = 1
        scores = rng.normal(size=(n, labels))
        return gains, np.round(scores, 1) if tied else scores

    data.__name__ = f"{labels}_{'tied_' * tied}{name}"
    return data


def indicators(labels, *, tied=True):
    return _rankings("labels", labels, lambda rng, shape: rng.binomial(1, 0.3, shape), tied=tied)


def grades(labels, *, tied=True):
    return _rankings("grades", labels, lambda rng, shape: rng.integers(0, 4, shape), tied=tied)


def signed_gains(labels):
    return _rankings("gains", labels, lambda rng, shape: rng.normal(size=shape), tied=True)


def _case(metric, data, options=None, **settings):
    return Case(metric, data, options or {}, **{"sizes": (37,), "real_size": 3001, **settings})


CASES = [
    *(
        case
        for metric in (
            "coverage_error",
            "label_ranking_average_precision_score",
            "label_ranking_loss",
        )
        for case in (
            _case(metric, indicators(33), weighted=True, dtypes=("float32", "bool")),
            _case(metric, indicators(2), sizes=(257,)),
            _case(metric, indicators(513), sizes=(5,), dtypes=("float32",)),
        )
    ),
    _case("label_ranking_loss", indicators(512, tied=False), sizes=(5,)),
    _case("dcg_score", signed_gains(10), weighted=True, dtypes=FLOATS),
    _case("dcg_score", grades(32), {"k": 5, "log_base": 10}),
    _case("dcg_score", grades(31, tied=False), {"ignore_ties": True}),
    _case("dcg_score", signed_gains(40), {"k": 3}),
    _case("dcg_score", grades(600), {"k": 100}, sizes=(5,)),
    _case("ndcg_score", grades(40), weighted=True, dtypes=("float32", "uint8"), sanitize=True),
    _case("ndcg_score", grades(90), {"k": 7}, dtypes=("float64", "float32")),
    _case("ndcg_score", grades(90, tied=False), {"k": 1, "ignore_ties": True}),
    _case("ndcg_score", grades(5), {"k": 3}, sizes=(2, 257)),
    _case("ndcg_score", grades(70, tied=False), {"k": 100, "ignore_ties": True}),
    _case("ndcg_score", grades(600), sizes=(5,), dtypes=("bfloat16",)),
]
