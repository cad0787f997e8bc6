"""What the ranks run. A job takes its rank, and returns something that pickles."""

import contextlib
import dataclasses
import datetime
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch.distributed as dist

from gpumetrics import Accumulator, mean, use_device
from gpumetrics.distributed import all_reduce, shard
from tests.backends import BACKENDS


class Reduced(NamedTuple):
    values: dict
    state: dict
    local_is_unchanged: bool


@dataclasses.dataclass
class Reduce:
    """`batches` has, per rank, a list of (y_true, y_pred) or (y_true, y_pred, `third`)."""

    metrics: object
    batches: list
    options: dict = dataclasses.field(default_factory=dict)
    backend: str = "numpy"
    merge_on: str = "input"
    skip_invalid: bool = False
    third: str = "sample_weight"

    def __call__(self, rank):
        with BACKENDS[self.backend].active() as backend:
            local = Accumulator(self.metrics, **self.options)
            self._feed(local, rank, backend)
            before = local.state_dict()
            with use_device(self.merge_on):
                whole = all_reduce(local)
            values, state = whole.compute(skip_invalid=self.skip_invalid), whole.state_dict()
            self._feed(whole, rank, backend)  # which must not reach the local one
            return Reduced(values, state, local.state_dict() == before)

    def _feed(self, accumulator, rank, backend):
        for batch in self.batches[rank]:
            true, pred, *third = map(backend.array, batch)
            accumulator.update(true, pred, **{self.third: next(iter(third), None)})


@dataclasses.dataclass
class PerRank:
    jobs: list

    def __call__(self, rank):
        return self.jobs[rank](rank)


def windows_of_groups(rank):
    """Each rank has groups of its own, and an update that has left the window."""
    local = Accumulator(["accuracy", "roc_auc", mean("loss")], predictions="logits", window=2)
    groups = [("all", datetime.date(2024, 1, 1)), ("own", datetime.date(2024, 1, 1 + rank))]
    for step in range(3):
        local.update([0, 1], [step - 1.5, 1.0], groups=groups, values={"loss": step + rank})
    whole = all_reduce(local)
    return whole.compute(), {key: each["loss"] for key, each in whole.compute_groups().items()}


def reduce_no_accumulator(rank):
    return all_reduce({"accuracy": 1.0})


def shards(rank):
    return [shard(n) for n in (0, 2, 3, 11)]


def three_rows_on_the_last_two_ranks(rank):
    group = dist.new_group([1, 2])
    true, pred = np.array([1, 1, 1]), np.array([0, 1, 1])
    rows, local = shard(3, group), Accumulator(["accuracy"])
    local.update(true[rows], pred[rows])
    return all_reduce(local, group).compute()


def traffic(rank):
    """For one metric and for many: the bytes of each call that this rank made."""
    many = ["accuracy", "roc_auc", "log_loss", "brier_score", "matthews_corrcoef"]
    return [_traffic(metrics) for metrics in (["accuracy"], many)]


def _traffic(metrics):
    local = Accumulator(metrics, predictions="logits")
    local.update([0, 1], [-1.0, 2.0])
    with contextlib.ExitStack() as stack:
        spies = [
            stack.enter_context(mock.patch.object(dist, name, wraps=getattr(dist, name)))
            for name in ("send", "recv", "broadcast")
        ]
        all_reduce(local)
    return [call.args[0].nbytes for spy in spies for call in spy.call_args_list]
