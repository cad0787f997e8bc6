"""Time a whole epoch's metrics in new processes with default settings, beside plain torch."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EPOCHS = ((40, 512, 50_257), (10_000, 256, 1000))  # batches, rows and classes
_REPOSITORY = Path(__file__).resolve().parents[1]


def with_torch(batches):
    from torch.nn.functional import cross_entropy

    loss = right = 0
    for true, logits in batches:
        loss += cross_entropy(logits, true).double()
        right += (logits.argmax(1) == true).sum()
    return [float(loss) / len(batches), int(right) / len(batches) / len(true)]


def with_ours(batches):
    import gpumetrics

    accumulator = gpumetrics.Accumulator(["log_loss", "accuracy"], predictions="logits")
    for true, logits in batches:
        accumulator.update(true, logits)
    return list(accumulator.compute().values())


def print_epoch(side, count, rows, classes):
    import torch

    torch.manual_seed(0)
    batches = [(torch.randint(classes, (rows,)), torch.randn(rows, classes))] * count
    start = time.perf_counter()
    values = globals()[side](batches)
    print(json.dumps([time.perf_counter() - start, values]))


def _in_new_process(side, epoch, cache=""):
    code = f"from {__spec__.name} import print_epoch; print_epoch({side!r}, *{epoch})"
    environment = os.environ | {"GPUMETRICS_JIT": "auto", "NUMBA_CACHE_DIR": cache}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=_REPOSITORY, env=environment)
    return json.loads(output)


def measure(epoch, rounds):
    """The best seconds of each column. Raises if a value is not torch's."""
    import numpy as np

    seconds = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            sides = "with_torch", "with_ours", "with_ours"
            times, values = zip(
                *(_in_new_process(each, epoch, cache) for each in sides), strict=True
            )
        np.testing.assert_allclose(values[1:], [values[0]] * 2, rtol=1e-5)
        seconds.append(times)
    return dict(zip(("torch", "First run", "Later runs"), np.min(seconds, axis=0), strict=True))


def main():
    # Here, so that the timed processes load nothing of gpumetrics early.
    from benchmarks import report, tables

    parser = argparse.ArgumentParser(prog="python -m benchmarks.epochs", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="rehearse, and leave the docs alone")
    tiny = parser.parse_args().tiny
    measured = {
        epoch: measure(epoch, 1 if tiny else 3) for epoch in ([(2, 4, 5)] if tiny else EPOCHS)
    }
    print(tables.epochs(measured))
    if not tiny:
        report.write_epochs(measured)


if __name__ == "__main__":
    main()
