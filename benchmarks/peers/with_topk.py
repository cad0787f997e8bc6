"""NDCG@10 and its kin as people write them in torch."""

from functools import partial

import torch

from benchmarks.peers.tensors import on_tensors


def _top_ten(relevant, scores, of_relevant=True):
    """Only `topk` is timed."""
    columns = scores.topk(10).indices

    def values():
        hits, totals = relevant.gather(1, columns).double(), relevant.count_nonzero(1)
        discounts = 1 / torch.arange(2, 12, device=scores.device).double().log2()
        ideal = discounts.cumsum(0)[totals.clamp(max=10) - 1]
        shares = hits.sum(1) / (totals if of_relevant else 10)
        return [float((hits @ discounts / ideal).mean()), float(shares.mean())]

    return values


def _precise_ten(relevant, scores):
    """All of it is timed."""
    return _top_ten(relevant, scores, of_relevant=False)()


TASKS = {"top_ten": partial(on_tensors, _top_ten), "precise_ten": partial(on_tensors, _precise_ten)}
