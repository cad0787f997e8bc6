"""What an `update` adds to a training step in torch: forward, backward and the optimiser."""

import math
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import ours
from benchmarks.measure import agree, flat_values, timed
from benchmarks.results import Timing

BATCH, CLASSES = 256, 10
_STEPS, _ROUNDS = 100, 7
_TINY_STEPS, _TINY_WIDTH = 2, 4
_TOLERANCE = 1e-4  # torchmetrics divides in float32


class Model(NamedTuple):
    name: str
    layers: Callable  # from torch.nn and the width
    width: int


def _dense(nn, width):
    hidden = nn.Linear(64, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Flatten(), *hidden, nn.Linear(width, CLASSES)


def _convolutional(nn, width):
    layers = [nn.Upsample((32, 32))]
    for channels in (1, width, width, width):
        layers += nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()
    return *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES)


# The first keeps the host busy, so each call shows. The second keeps the GPU busy, so a wait does.
MODELS = [
    Model("3 dense layers of width 512", _dense, 512),
    Model("4 convolutions of 64 channels, on 32×32", _convolutional, 64),
]


def compare(runner, section, model):
    """`baseline` is the bare step. The three loops take turns, and share the model."""
    from benchmarks.peers.with_torchmetrics import counting_metrics

    device, steps = runner.device, _TINY_STEPS if runner.tiny else _STEPS
    train = _trainer(model._replace(width=_TINY_WIDTH) if runner.tiny else model, device, steps)
    accumulator = ours.accumulator_for("counts")
    collection, their_values = counting_metrics(CLASSES, device.torch_device)

    def update_theirs(true, logits):
        collection.update(logits, true)

    train(accumulator.update, update_theirs)  # warms up, and gives both the same logits
    agrees = bool(agree(flat_values(accumulator.compute()), flat_values(their_values), _TOLERANCE))

    result = runner.blank(section, model.name, unit="the bare step")
    bare = result.baseline[ours.GPU] = Timing(math.inf)
    with_ours = result.ours[ours.GPU] = Timing(math.inf)
    with_theirs = result.peers["torchmetrics"] = Timing(math.inf, agrees=agrees)
    loops = [
        (bare, train),
        (with_ours, lambda: train(accumulator.update)),
        (with_theirs, lambda: train(update_theirs)),
    ]
    for timing, loop in loops * (1 if runner.tiny else _ROUNDS):
        timing.seconds = min(timing.seconds, timed(loop, device)[0] / steps)
    return result


def _trainer(model, device, steps):
    """A function that trains on scikit-learn's digits, and calls the given updates in each step."""
    import torch
    from sklearn.datasets import load_digits

    torch.manual_seed(0)
    digits, place = load_digits(), device.torch_device
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32, device=place)
    labels = torch.tensor(digits.target, device=place)
    batches = [(images[rows], labels[rows]) for rows in torch.randint(len(labels), (steps, BATCH))]
    network = torch.nn.Sequential(*model.layers(torch.nn, model.width)).to(place)
    optimizer = torch.optim.AdamW(network.parameters())

    def train(*updates):
        for inputs, true in batches:
            logits = network(inputs)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, true).backward()
            optimizer.step()
            for update in updates:
                update(true, logits)

    return train
