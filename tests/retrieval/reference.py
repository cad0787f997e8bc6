"""The measures by their definitions, on every order of the ties, and as trec_eval gives them."""

import itertools

import numpy as np
import pytest

NAMES = ("ndcg", "precision", "recall", "hit_rate", "reciprocal_rank", "average_precision", "auc")
AT_R = {"r_precision": "precision", "map_at_r": "average_precision"}


def of_one_order(name, gains, k, retrieved):
    """Of gains from the first place to the last, with some relevant. NaN if it has no value."""
    if name in AT_R:
        return of_one_order(AT_R[name], gains, np.count_nonzero(gains), retrieved)
    relevant, reach = gains > 0, min(k or retrieved, retrieved)
    ranks = np.flatnonzero(relevant[:reach]) + 1
    if name == "ndcg":
        discounts = 1 / np.log2(np.arange(len(gains)) + 2)
        return gains[:reach] @ discounts[:reach] / (np.sort(gains)[::-1][:k] @ discounts[:k])
    if name == "auc":
        places = np.minimum(np.arange(len(gains)), reach)
        wins = np.sign(places[~relevant] - places[relevant, None])
        return (1 + wins.mean()) / 2 if wins.size else np.nan
    return {
        "precision": len(ranks) / (k or retrieved or 1),
        "recall": len(ranks) / relevant.sum(),
        "hit_rate": float(len(ranks) > 0),
        "reciprocal_rank": 1 / ranks[0] if len(ranks) else 0.0,
        "average_precision": ((np.arange(len(ranks)) + 1) / ranks).sum() / relevant.sum(),
    }[name]


def queries_of(y_true, y_score, query):
    gains, scores = np.maximum(np.asarray(y_true, float), 0), np.asarray(y_score, float)
    if query is None:
        return list(zip(gains, scores, strict=True))
    return [(gains[query == each], scores[query == each]) for each in np.unique(query)]


def mean_of(values, queries, empty):
    values = [*values, *[0.0] * sum(empty == "zero" and not gains.any() for gains, _ in queries)]
    return float(np.nanmean(values))


def brute_force(name, y_true, y_score, *, query=None, k=None, empty=None):
    def over_all_orders(gains, scores):
        ties = (gains[scores == score] for score in np.unique(scores)[::-1])
        orders = itertools.product(*(set(itertools.permutations(tie)) for tie in ties))
        retrieved = np.count_nonzero(scores > -np.inf)
        return np.mean([of_one_order(name, np.concatenate(each), k, retrieved) for each in orders])

    queries = queries_of(y_true, y_score, query)
    empty = empty or ("skip" if name == "auc" else "zero")
    return mean_of([over_all_orders(*each) for each in queries if each[0].any()], queries, empty)


def trec_eval(name, y_true, y_score, *, query=None, k=None):
    """With its defaults. For whole gains and no ties, which it breaks by the documents' names."""
    pytrec_eval, queries = pytest.importorskip("pytrec_eval"), queries_of(y_true, y_score, query)
    measure = {
        "ndcg": f"ndcg_cut_{k}" if k else "ndcg",
        "precision": f"P_{k}" if k else "set_P",
        "recall": f"recall_{k}" if k else "set_recall",
        "hit_rate": f"success_{k or 10**6}",
        "reciprocal_rank": "recip_rank",
        "r_precision": "Rprec",
        "average_precision": f"map_cut_{k}" if k else "map",
    }[name]
    judgements, run = {}, {}
    for index, (gains, scores) in enumerate(queries):
        judgements[str(index)] = {str(row): int(gain) for row, gain in enumerate(gains)}
        ranked = np.argsort(-scores)[: np.count_nonzero(scores > -np.inf)]
        ranked = ranked[: k if name == "reciprocal_rank" else None]
        run[str(index)] = {str(row): -float(place) for place, row in enumerate(ranked)}
    results = pytrec_eval.RelevanceEvaluator(judgements, {measure}).evaluate(run)
    assert len(results) == len(queries)
    return float(np.mean([each[measure] for each in results.values()]))
