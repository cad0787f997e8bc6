"""A model whose logits are known in advance, and what two ranks do with it."""

import os
from unittest import mock

import lightning
import sklearn.metrics as sk
import torch
from torch.utils.data import DataLoader, TensorDataset

from examples import lightning_loop
from gpumetrics.distributed import shard
from gpumetrics.integrations import lightning as integration

NAMES = ["accuracy", "f1_macro", "log_loss"]


def rows(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(3, (count,), generator=generator)
    return TensorDataset(torch.randn(count, 3, generator=generator) + torch.eye(3)[labels], labels)


def expected(logits, labels, prefix="", suffix=""):
    values = {
        "accuracy": sk.accuracy_score(labels, logits.argmax(1)),
        "f1_macro": sk.f1_score(labels, logits.argmax(1), average="macro"),
        "log_loss": sk.log_loss(labels, logits.double().softmax(1), labels=range(logits.shape[1])),
    }
    return {prefix + name + suffix: value for name, value in values.items()}


def floats(values):
    return {name: float(value) for name, value in values.items()}


def metrics(prefix=""):
    return integration.Metrics(NAMES, prefix=prefix, predictions="logits")


def trainer(**options):
    quiet = ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"]
    defaults = dict.fromkeys(quiet, False) | {"accelerator": "cpu", "max_epochs": 2}
    return lightning.Trainer(**defaults | options)


class Echo(lightning.LightningModule):
    """Its input is its logits. It is written for a MetricCollection."""

    def __init__(self, collection, loaders=1):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.train_metrics = collection.clone(prefix="train_")
        self.val_metrics = torch.nn.ModuleList(
            collection.clone(prefix="val_") for _ in range(loaders)
        )

    def training_step(self, batch):
        self.train_metrics(batch[0] + 0 * self.weight, batch[1])
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        return self.weight.square().sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.val_metrics[dataloader_idx].update(*batch)
        self.log_dict(self.val_metrics[dataloader_idx])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class LogsAtTheEnd(Echo):
    def validation_step(self, batch):
        self.val_metrics[0].update(*batch)

    def on_validation_epoch_end(self):
        self.log_dict(self.val_metrics[0])


def _as_rank(rank):
    """Lightning then joins the processes that exist, and starts none."""
    os.environ["LOCAL_RANK"] = str(rank)
    return {"devices": 2, "use_distributed_sampler": False}


def fit_on_unequal_shards(rank):
    """17 rows in batches of 4: three batches on one rank, and two on the other."""

    class Sharded(Echo):
        def val_dataloader(self):
            return DataLoader(rows(17, seed=1), batch_size=4, sampler=shard(17))

    fitter = trainer(**_as_rank(rank))
    with mock.patch.object(integration, "all_reduce", wraps=integration.all_reduce) as sync:
        fitter.fit(Sharded(metrics()), DataLoader(rows(16), batch_size=4, sampler=shard(16)))
    return floats(fitter.callback_metrics), sync.call_count


def validate_with_lightnings_sampler(rank):
    validator = trainer(**_as_rank(rank) | {"use_distributed_sampler": True})
    return validator.validate(Echo(metrics()), DataLoader(rows(17, seed=1), 4), verbose=False)[0]


def validate_beside_an_idle_rank(rank):
    batches = (batch for batch in DataLoader(rows(17, seed=1), 4) if rank == 0)
    return trainer(**_as_rank(rank)).validate(LogsAtTheEnd(metrics()), batches, verbose=False)[0]


def compute_twice_while_one_rank_updates(rank):
    """Through `compute` and through the logged results, neither of which may skip a sync."""
    collection, seen = metrics(), []
    for batch in DataLoader(rows(16), batch_size=8):
        if rank == 1:
            collection.update(*batch)
        seen.append(floats({name: result.compute() for name, result in collection.items()}))
        seen.append(floats(collection.compute()))
    return seen


def resume_the_example(rank):
    _as_rank(rank)
    seen = []
    scores = lightning_loop.main(lambda y, logits: seen.append((logits.detach(), y)), ranks=2)
    return scores, seen
