"""Fill CuPy's disk cache for every family of kernels, or for those that are named.

Otherwise ci/gpu's processes would all compile the same kernels at once.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from gpumetrics._arrays.cuda_status import cuda_problem
from gpumetrics._check.backends import Gpu
from gpumetrics._check.trials import Trial
from gpumetrics._check.workloads import FAMILIES
from gpumetrics._runtime.threads import worker_count
from tests.emulation import device, inventory

MOST_PROCESSES = 16  # each holds a CUDA context


def build(index, variant):
    inventory.kernels()[index]._load(variant)


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def main(families):
    if problem := cuda_problem():
        return str(problem)
    variants = [
        partial(build, index, variant)
        for index, kernel in enumerate(inventory.kernels())
        for variant in kernel._expressions
        if kernel.file.split("/")[1] in ("labels", "shared", *families)
    ]
    # These compile the kernels of CuPy's own that we use. Their values are the next stage's matter.
    workloads = [
        Trial(Gpu(0), family, [workload.name], tiny=True).failures
        for family in families
        for workload in FAMILIES[family]
    ]
    with ProcessPoolExecutor(
        min(worker_count(), MOST_PROCESSES),
        multiprocessing.get_context("spawn"),
        initializer=device.install if device.is_installed() else None,
    ) as pool:
        for name, jobs in ("variants of our kernels", variants), ("workloads", workloads):
            seconds = list(pool.map(cpu_seconds, jobs))
            print(f"{len(jobs)} {name}: {sum(seconds):.0f} CPU seconds, at most {max(seconds):.1f}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(FAMILIES)))
