"""Score a classifier exactly on any number of ranks, with GPUs or without.

    torchrun --nproc-per-node 3 --master-addr 127.0.0.1 --local-addr 127.0.0.1 \
        examples/torchrun_evaluation.py

Plain `python examples/torchrun_evaluation.py` prints the same values from one process.
"""

import json
import os

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

import gpumetrics
from gpumetrics.distributed import all_reduce, shard

METRICS = ["accuracy", "f1_macro", "roc_auc_ovr", "log_loss"]
ROWS, CLASSES = 1003, 5  # no even split: DistributedSampler would count some rows twice


def make_model_and_data():
    """A nearest-centre classifier, and points scattered around its centres."""
    generator = torch.Generator().manual_seed(0)
    centres = torch.randn(CLASSES, 8, generator=generator, dtype=torch.float64)
    labels = torch.randint(CLASSES, (ROWS,), generator=generator)
    points = centres[labels] + 1.5 * torch.randn(ROWS, 8, generator=generator)
    model = torch.nn.Linear(8, CLASSES, dtype=torch.float64)
    model.load_state_dict({"weight": centres, "bias": -centres.square().sum(1) / 2})
    return model, TensorDataset(points, labels)


@torch.no_grad()
def score(model, dataset, device):
    metrics = gpumetrics.Accumulator(METRICS, predictions="logits")
    for points, labels in DataLoader(dataset, batch_size=64, sampler=shard(len(dataset))):
        metrics.update(labels.to(device), model(points.to(device)))
    return all_reduce(metrics).compute()


def main():
    device = torch.device("cpu")
    if torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", "1")):
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if dist.is_torchelastic_launched():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

    model, dataset = make_model_and_data()
    scores = score(model.to(device), dataset, device)  # the same on every rank

    if os.environ.get("RANK", "0") == "0":
        print(json.dumps(scores))
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
