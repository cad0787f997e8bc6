"""The loss and accuracy of logits, as training loops write them."""

from functools import partial

from torch.nn.functional import cross_entropy

from benchmarks.peers.tensors import on_tensors


def _loss_and_accuracy(true, logits):
    return [float(cross_entropy(logits, true)), float((logits.argmax(1) == true).float().mean())]


def _loss_and_top_five(true, logits):
    hits = (logits.topk(5).indices == true[:, None]).float().mean(0)
    return [float(cross_entropy(logits, true)), float(hits[0]), float(hits.sum())]


def _soft_update(targets, logits, updates):
    return float(sum(cross_entropy(logits, targets) for _ in range(updates)) / updates)


TASKS = {
    "soft_update": partial(on_tensors, _soft_update),
    "loss_and_accuracy": partial(on_tensors, _loss_and_accuracy),
    "loss_and_top_five": partial(on_tensors, _loss_and_top_five),
}
