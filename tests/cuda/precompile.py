"""Fill CuPy's disk cache with every variant of every kernel, or of the kernels that are named.

Otherwise ci/gpu's processes would all compile the same ones at once.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from gpumetrics._arrays.cuda_status import cuda_problem
from gpumetrics._kernels.core.threads import worker_count
from tests.emulation import device, inventory

MOST_PROCESSES = 16  # each holds a CUDA context


def build(job):
    """The CPU seconds that it took."""
    index, variant = job
    kernel, start = inventory.kernels()[index], time.process_time()
    kernel._load(variant)
    return time.process_time() - start


def main(names):
    if problem := cuda_problem():
        return str(problem)
    jobs = [
        (index, variant)
        for index, kernel in enumerate(inventory.kernels())
        for variant in kernel._expressions
        if not names or kernel.name in names
    ]
    with ProcessPoolExecutor(
        min(worker_count(), MOST_PROCESSES, len(jobs)),
        multiprocessing.get_context("spawn"),
        initializer=device.install if device.is_installed() else None,
    ) as pool:
        seconds = list(pool.map(build, jobs))
    print(
        f"{len(jobs)} variants in {sum(seconds):.0f} CPU seconds, at most {max(seconds):.1f} each"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
