"""NDCG@10 and recall@10 as people write them in torch. Only `topk` is timed."""

import torch

from benchmarks.peers.tensors import on_tensors


def _top_ten(relevant, scores):
    columns = scores.topk(10).indices

    def values():
        hits, totals = relevant.gather(1, columns).double(), relevant.count_nonzero(1)
        discounts = 1 / torch.arange(2, 12, device=scores.device).double().log2()
        ideal = discounts.cumsum(0)[totals.clamp(max=10) - 1]
        return [float((hits @ discounts / ideal).mean()), float((hits.sum(1) / totals).mean())]

    return values


TASKS = {"top_ten": lambda device, *arrays: on_tensors(_top_ten, device, *arrays)}
