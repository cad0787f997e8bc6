"""A short run of every kernel, for sanitizers: the rows of the table marked `sanitize`.

`python -m tests.cuda.workload` runs it on the GPU if there is one, else on the emulated device.
"""

import warnings

from tests import emulation
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.cases import all_cases
from tests.emulation import device
from tests.regression.feeding import run_grouped

CASES = [case for case in all_cases() if case.sanitize]


def check(case):
    dtype, size = case.dtypes[0], case.sizes[-1]
    print(case.id, dtype, size, flush=True)
    result = case.run(BACKENDS["cupy"], dtype, size)
    assert_agrees(result, case.expected(dtype, size), rtol=case.rtol, atol=case.atol)


def run():
    import cupy

    cupy.cuda.set_allocator(None)  # the pool would hide a small overrun
    warnings.simplefilter("ignore", UserWarning)
    for case in CASES:
        check(case)
    print("kernels that no plain function launches", flush=True)
    run_grouped(BACKENDS["cupy"])


if __name__ == "__main__":
    if not emulation.has_real_gpu():
        device.install()
    run()
    device.check()
