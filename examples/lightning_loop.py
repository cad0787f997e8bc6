"""Train on the digits in Lightning, with a checkpoint and a resume in mid-epoch."""

import tempfile
from pathlib import Path

import lightning
import torch
from sklearn.datasets import load_digits

import gpumetrics

METRICS = ["accuracy", "f1_macro", "roc_auc_ovr", "log_loss"]


class Classifier(lightning.LightningModule):
    def __init__(self, on_batch):
        super().__init__()
        self.layer = torch.nn.Linear(64, 10)
        self.metrics = gpumetrics.Accumulator(METRICS, predictions="logits")
        self.on_batch = on_batch

    def training_step(self, batch):
        images, labels = batch
        logits = self.layer(images)
        self.metrics.update(labels, logits)
        self.on_batch(labels, logits)
        return torch.nn.functional.cross_entropy(logits, labels)

    def on_train_epoch_end(self):
        self.scores = gpumetrics.distributed.all_reduce(self.metrics).compute()
        self.log_dict(self.scores)
        self.metrics.reset()

    # With these two, the accumulator is part of the module's state_dict.
    def get_extra_state(self):
        return self.metrics.state_dict()

    def set_extra_state(self, state):
        self.metrics.load_state_dict(state)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


class Batches:
    """A loader that Lightning can checkpoint, so that a resumed epoch goes on where it was."""

    def __init__(self):
        images, labels = load_digits(return_X_y=True)
        self.images = torch.tensor(images / 16, dtype=torch.float32).split(32)
        self.labels = torch.tensor(labels).split(32)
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


def main(on_batch=lambda labels, logits: None):
    torch.manual_seed(0)
    options = {"max_epochs": 1, "devices": 1, "logger": False, "enable_progress_bar": False}
    with tempfile.TemporaryDirectory() as folder:
        saver = lightning.pytorch.callbacks.ModelCheckpoint(folder, "mid", every_n_train_steps=20)
        interrupted = lightning.Trainer(max_steps=20, callbacks=[saver], **options)
        interrupted.fit(Classifier(on_batch), Batches())

        model = Classifier(on_batch)  # as a new process would
        resumed = lightning.Trainer(enable_checkpointing=False, **options)
        resumed.fit(model, Batches(), ckpt_path=Path(folder, "mid.ckpt"))
    return model.scores


if __name__ == "__main__":
    print(main())
