"""Train on the digits in plain PyTorch, with a checkpoint and a resume in mid-epoch."""

import tempfile
from pathlib import Path

import torch
from sklearn.datasets import load_digits

import gpumetrics

METRICS = ["accuracy", "f1_macro", "roc_auc_ovr", "log_loss"]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def digit_batches():
    images, labels = load_digits(return_X_y=True)
    images, labels = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
    return list(zip(images.split(32), labels.split(32), strict=True))


def start():
    model = torch.nn.Linear(64, 10).to(DEVICE)
    return {
        "model": model,
        "optimizer": torch.optim.Adam(model.parameters(), lr=0.02),
        "metrics": gpumetrics.Accumulator(METRICS, predictions="logits"),
    }


def train(run, batches, on_batch):
    for images, labels in batches:
        images, labels = images.to(DEVICE), labels.to(DEVICE)
        logits = run["model"](images)
        run["optimizer"].zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        run["optimizer"].step()
        run["metrics"].update(labels, logits)  # no detach, softmax, argmax or sync
        on_batch(labels, logits)


def main(on_batch=lambda labels, logits: None):
    torch.manual_seed(0)
    batches = digit_batches()
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "checkpoint.pt")
        run = start()
        train(run, batches[:20], on_batch)
        torch.save({name: part.state_dict() for name, part in run.items()}, checkpoint)

        run = start()  # as a new process would
        for name, state in torch.load(checkpoint, weights_only=True).items():
            run[name].load_state_dict(state)
    train(run, batches[20:], on_batch)
    return run["metrics"].compute()


if __name__ == "__main__":
    print(main())
