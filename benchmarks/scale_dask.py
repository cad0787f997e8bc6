"""Metrics of more rows than two Dask workers could hold, checked against closed forms.

python -m benchmarks.scale_dask [--tiny]
"""

import argparse
import functools
import math
import os
import platform
import resource
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import gpumetrics
from benchmarks.measure import REPOSITORY

PAGE = REPOSITORY / "docs" / "distributed.md"
MEMORY_LIMIT = "1 GB"
CHUNK = 4_000_000
# Dask's default of 0.6 leaves too little of so small a limit for Python, its libraries and a task.
SPILL_ABOVE = {"distributed.worker.memory.target": 0.3}
TINY_SHARE = 5000  # of the rows

_SCRAMBLE = 2_654_435_761  # a prime, so multiplying by it permutes the rows
_LOWEST_SCORE_BITS = 0x30000000


def labels(rows, n):
    """Ten classes. One row in five of each is taken for the next class."""
    true = (rows % 10).astype(np.int32)
    return true, np.where(rows % 50 < 10, (true + 1) % 10, true)


def targets(rows, n):
    """0..n-1, each predicted n/10 too high or too low."""
    true = rows.astype(np.float64)
    return true, true + np.where(rows & 1, n / 10, -n / 10)


def scores(rows, n):
    """Float32 scores in scrambled order and with no ties, which would shrink what travels.

    Every fourth is positive in the lower half, and all but every fourth in the upper.
    """
    ranks = rows * _SCRAMBLE % n
    is_positive = (ranks % 4 == 0) == (ranks < n // 2)
    return is_positive, (ranks + _LOWEST_SCORE_BITS).astype(np.int32).view(np.float32)


def exact_auc(n):
    """From the sum of the positives' ranks. Half of the rows are positive."""

    def total(ranks):
        return len(ranks) * (ranks[0] + ranks[-1]) // 2

    half = n // 2
    ranks = total(range(0, half, 4)) + total(range(half, n)) - total(range(half, n, 4))
    return (ranks - total(range(half))) / half**2


class Workload(NamedTuple):
    name: str
    rows: int
    metric: Callable
    generate: Callable  # (row numbers, n) -> their truth and predictions
    exact: Callable  # of n


WORKLOADS = (
    Workload(
        "Macro F1",
        10**9,
        functools.partial(gpumetrics.f1_score, average="macro"),
        labels,
        lambda n: 0.8,
    ),
    Workload("R²", 10**9, gpumetrics.r2_score, targets, lambda n: 1 - 0.12 * n**2 / (n**2 - 1)),
    Workload("Exact ROC AUC", 2 * 10**8, gpumetrics.roc_auc_score, scores, exact_auc),
)


def generated(workload, n, chunk):
    """Both arrays, made chunk by chunk on the workers."""
    generate = functools.partial(workload.generate, n=n)
    dtypes = [array.dtype for array in generate(np.arange(1))]
    return da.apply_gufunc(generate, "()->(),()", da.arange(n, chunks=chunk), output_dtypes=dtypes)


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(client, workload, n, chunk):
    """A row of the table. Raises if the value is wrong, or a worker was lost on the way."""
    data, workers = generated(workload, n, chunk), client.run(os.getpid)
    began = time.perf_counter()
    value = workload.metric(*data)
    seconds, exact = time.perf_counter() - began, workload.exact(n)
    if not math.isclose(value, exact, rel_tol=1e-9):
        raise AssertionError(f"{workload.name} is {value!r}, and should be {exact!r}.")
    if client.run(os.getpid) != workers:
        raise AssertionError(f"A worker was lost during {workload.name}.")
    peak = max(client.run(peak_bytes).values())
    return (
        f"| {workload.name} | {n:,} | {sum(array.nbytes for array in data) / 1e9:.2g} GB "
        f"| {seconds:.1f} s | {peak / 1e6:.0f} MB | {abs(value - exact):.0e} |"
    )


def two_workers():
    with dask.config.set(SPILL_ABOVE):
        return LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
        )


def write(table):
    start, end = "<!-- scale_dask -->", "<!-- /scale_dask -->"
    before, _, rest = PAGE.read_text("utf-8").partition(start)
    PAGE.write_text(f"{before}{start}\n{table}\n{end}{rest.partition(end)[2]}", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tiny", action="store_true", help="few rows, and only print")
    share = TINY_SHARE if parser.parse_args().tiny else 1
    lines = [
        f"{platform.machine()} {platform.system()}, {os.cpu_count()} cores, Dask {dask.__version__}"
        f". Two workers, each with one thread and a limit of {MEMORY_LIMIT}.\n",
        "| Metric | Rows | Input | Time | Peak memory of a worker | Error |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    print(*lines, sep="\n")
    for workload in WORKLOADS:
        with two_workers() as cluster, Client(cluster) as client:  # anew, for a peak of its own
            lines.append(
                measure(client, workload, workload.rows // share, max(CHUNK // share, 10_000))
            )
        print(lines[-1], flush=True)
    if share == 1:
        write("\n".join(lines))


if __name__ == "__main__":
    main()
