"""The measures by their definitions, on every order of the ties, and as trec_eval gives them."""

import itertools

import numpy as np
import pytest

NAMES = ("ndcg", "precision", "recall", "hit_rate", "reciprocal_rank", "average_precision", "auc")


def of_one_order(name, gains, k):
    """Of gains from the first place to the last, with some relevant. NaN if it has no value."""
    k, relevant = k or len(gains), gains > 0
    ranks = np.flatnonzero(relevant[:k]) + 1
    if name == "ndcg":
        discounts = 1 / np.log2(np.arange(len(gains))[:k] + 2)
        return gains[:k] @ discounts / (np.sort(gains)[::-1][:k] @ discounts)
    if name == "auc":
        places = np.minimum(np.arange(len(gains)), k)
        wins = np.sign(places[~relevant] - places[relevant, None])
        return (1 + wins.mean()) / 2 if wins.size else np.nan
    return {
        "precision": len(ranks) / k,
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


def brute_force(name, y_true, y_score, *, query=None, k=None, empty="skip"):
    def over_all_orders(gains, scores):
        ties = (gains[scores == score] for score in np.unique(scores)[::-1])
        orders = itertools.product(*(set(itertools.permutations(tie)) for tie in ties))
        return np.mean([of_one_order(name, np.concatenate(order), k) for order in orders])

    queries = queries_of(y_true, y_score, query)
    return mean_of([over_all_orders(*each) for each in queries if each[0].any()], queries, empty)


def trec_eval(name, y_true, y_score, *, query=None, k=None, empty="skip"):
    """For whole gains and no ties, which it would break by the documents' names."""
    pytrec_eval, queries = pytest.importorskip("pytrec_eval"), queries_of(y_true, y_score, query)
    measure = {
        "ndcg": f"ndcg_cut_{k}" if k else "ndcg",
        "precision": f"P_{k}" if k else "set_P",
        "recall": f"recall_{k}" if k else "set_recall",
        "hit_rate": f"success_{k}",
        "reciprocal_rank": "recip_rank",
        "average_precision": f"map_cut_{k}" if k else "map",
    }[name]
    judgements, run = {}, {}
    for index, (gains, scores) in enumerate(queries):
        if gains.any():
            judgements[str(index)] = {str(row): int(gain) for row, gain in enumerate(gains)}
            ranked = np.argsort(-scores)[: k if name == "reciprocal_rank" else None]
            run[str(index)] = {str(row): -float(place) for place, row in enumerate(ranked)}
    results = pytrec_eval.RelevanceEvaluator(judgements, {measure}).evaluate(run)
    return mean_of([each[measure] for each in results.values()], queries, empty)
