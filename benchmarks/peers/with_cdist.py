"""The silhouette as people write it in torch: `cdist` of a chunk of rows against all."""

import torch

from benchmarks.peers.tensors import on_tensors

_DISTANCES_PER_CHUNK = 1 << 30


def _silhouette(points, labels):
    members = torch.nn.functional.one_hot(labels).to(points.dtype)
    chunk = max(1, _DISTANCES_PER_CHUNK // len(points))
    sums = torch.cat([torch.cdist(rows, points) @ members for rows in points.split(chunk)])
    sizes = members.sum(0)
    own = (sums * members).sum(1) / (sizes[labels] - 1)
    nearest = (sums / sizes).masked_fill(members > 0, torch.inf).amin(1)
    return ((nearest - own) / torch.maximum(own, nearest)).mean()


def _task(device, points, labels, metric):
    return on_tensors(_silhouette, device, points, labels) if metric == "euclidean" else []


TASKS = {"silhouette_score": _task}
