"""A short run of every kernel, for sanitizers: the rows of the table marked `sanitize`.

`python -m tests.cuda.workload` runs it on the GPU if there is one, else on the emulated device.
"""

import warnings

from tests import emulation
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.cases import all_cases
from tests.emulation import device


def rows():
    """Each marked case in its first dtype, at its last size."""
    return [(case, case.dtypes[0], case.sizes[-1]) for case in all_cases() if case.sanitize]


def run():
    import cupy

    cupy.cuda.set_allocator(None)  # the pool would hide a small overrun
    warnings.simplefilter("ignore", UserWarning)
    for case, dtype, size in rows():
        print(case.id, dtype, size, flush=True)
        result = case.run(BACKENDS["cupy"], dtype, size)
        assert_agrees(result, case.expected(dtype, size), rtol=case.rtol, atol=case.atol)


if __name__ == "__main__":
    if not emulation.has_real_gpu():
        device.install()
    run()
    device.check()
