"""What papers report, as people write it in torch: in chunks of rows where there are pairs."""

import math
from functools import partial

import torch
from torch.nn.functional import normalize, pad

from benchmarks.peers.tensors import on_tensors

_PAIRS_PER_CHUNK = 1 << 27


def _chunks(rows, columns, device):
    return torch.arange(rows, device=device).split(max(1, _PAIRS_PER_CHUNK // columns))


def _embeddings(points, labels):
    points, counts, totals = normalize(points), labels.bincount()[labels] - 1, 0
    ranks = torch.arange(1, int(counts.max()) + 1, device=points.device)
    for rows in _chunks(len(points), len(points), points.device):
        similarities = (points[rows] @ points.T).scatter_(1, rows[:, None], -math.inf)
        hits = labels[similarities.topk(len(ranks)).indices] == labels[rows, None]
        hits = (hits & (ranks <= counts[rows, None])).double()
        terms = hits[:, 0] * counts[rows], hits.sum(1), (hits * hits.cumsum(1) / ranks).sum(1)
        totals = totals + (torch.stack(terms) / counts[rows]).sum(1)
    return totals / len(points)


def _trustworthiness(points, projected, k=5):
    n, excess = len(points), 0
    for rows in _chunks(n, n * k, points.device):
        far, near = (
            torch.cdist(each[rows], each).scatter_(1, rows[:, None], math.inf)
            for each in (points, projected)
        )
        own = far.gather(1, near.topk(k, largest=False).indices)
        excess = excess + ((far[:, None] < own[..., None]).sum(2) + 1 - k).clamp(min=0).sum()
    return 1 - 2 * int(excess) / (n * k * (2 * n - 3 * k - 1))


def _boundary(mask):
    padded, inner = pad(mask, (1,) * 6), mask
    for axis in range(3):
        for shift in (-1, 1):
            inner = inner & padded.roll(shift, axis)[1:-1, 1:-1, 1:-1]
    return (mask & ~inner).nonzero().float()


def _hd95(true, pred):
    def directed(points, others):
        chunks = _chunks(len(points), len(others), points.device)
        return torch.cat([torch.cdist(points[rows], others).amin(1) for rows in chunks]).quantile(
            0.95
        )

    sides = (
        [_boundary(each == c) for each in pair]
        for pair in zip(true, pred, strict=True)
        for c in range(1, 5)
    )
    return torch.stack([torch.maximum(directed(a, b), directed(b, a)) for a, b in sides]).mean()


def _entity_f1(true, pred):
    """Of `data.TAGS`, in which the odd ids open an entity. Each is a key of its type and ends."""

    def entities(ids):
        ids = pad(ids, (0, 1)).flatten()
        types = (ids + 1) // 2
        goes_on = (ids % 2 == 0) & (types == types.roll(1))
        starts, ends = (
            ((types > 0) & ~each).nonzero()[:, 0] for each in (goes_on, goes_on.roll(-1))
        )
        return (starts * len(ids) + ends) * 8 + types[starts]

    true, pred = entities(true), entities(pred)
    return 2 * int(torch.isin(true, pred).sum()) / (len(true) + len(pred))


def _mase(true, pred, train):
    return ((true - pred).abs().mean(1) / train.diff().abs().mean(1)).mean()


_FUNCTIONS = _embeddings, _trustworthiness, _hd95, _entity_f1, _mase
TASKS = {each.__name__[1:]: partial(on_tensors, each) for each in _FUNCTIONS}
