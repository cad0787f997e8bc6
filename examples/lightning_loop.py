"""Train on the digits in Lightning, with a checkpoint and a resume in mid-epoch.

Every row counts once on any number of ranks: `python -m examples.lightning_loop 2`.
"""

import sys
import tempfile

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from sklearn.datasets import load_digits

from gpumetrics.distributed import all_reduce, shard
from gpumetrics.integrations.lightning import Metrics

METRICS = ["accuracy", "f1_macro", "roc_auc_ovr", "log_loss"]


class Classifier(lightning.LightningModule):
    def __init__(self, on_batch):
        super().__init__()
        self.layer = torch.nn.Linear(64, 10)
        self.metrics = Metrics(METRICS, predictions="logits")
        self.on_batch = on_batch

    def training_step(self, batch):
        images, labels = batch
        logits = self.layer(images)
        self.metrics.update(logits, labels)
        self.log_dict(self.metrics, on_step=False, on_epoch=True)
        self.on_batch(labels, logits)
        return torch.nn.functional.cross_entropy(logits, labels)

    def train_dataloader(self):
        return Batches()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


class ResumeMetrics(lightning.Callback):
    """Lightning saves rank 0's checkpoint and gives it to every rank.

    So all ranks' data goes into it, and one rank takes that data back.
    """

    def on_save_checkpoint(self, trainer, module, checkpoint):
        checkpoint["metrics"] = all_reduce(module.metrics.accumulator).state_dict()

    def on_load_checkpoint(self, trainer, module, checkpoint):
        module.metrics.reset()
        if trainer.is_global_zero:
            module.metrics.accumulator.load_state_dict(checkpoint["metrics"])

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        if batch_idx == 0:  # a checkpoint from the end of an epoch holds that epoch
            module.metrics.reset()


class Batches:
    """This rank's rows, in a loader that Lightning can checkpoint and resume."""

    def __init__(self):
        images, labels = load_digits(return_X_y=True)
        rows = shard(len(labels))
        count = 28  # of batches: in training, all ranks must take as many steps
        self.images = torch.tensor(images[rows] / 16, dtype=torch.float32).tensor_split(count)
        self.labels = torch.tensor(labels[rows]).tensor_split(count)
        self.served = 0

    def __len__(self):
        return len(self.labels)

    def __iter__(self):
        for index in range(self.served % len(self), len(self)):
            self.served = index + 1
            yield self.images[index], self.labels[index]

    def state_dict(self):
        return {"served": self.served}

    def load_state_dict(self, state):
        self.served = state["served"]


def main(on_batch=lambda labels, logits: None, ranks=1, stop_at=20, epochs=1):
    torch.manual_seed(0)
    options = {
        "accelerator": "cpu",
        "devices": ranks,
        "max_epochs": epochs,
        "logger": False,
        "enable_progress_bar": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        saver = ModelCheckpoint(folder, every_n_train_steps=stop_at)
        interrupted = lightning.Trainer(
            max_steps=stop_at, callbacks=[saver, ResumeMetrics()], **options
        )
        interrupted.fit(Classifier(on_batch))

        resumed = lightning.Trainer(
            enable_checkpointing=False, callbacks=[ResumeMetrics()], **options
        )
        resumed.fit(Classifier(on_batch), ckpt_path=saver.best_model_path)  # as a new process would
    return {name: value.item() for name, value in resumed.callback_metrics.items()}


if __name__ == "__main__":
    print(main(ranks=int(sys.argv[1]) if sys.argv[1:] else 1))
