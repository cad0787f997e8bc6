"""The package's kernels have no finding under AddressSanitizer, UBSan or ThreadSanitizer."""

import pytest

from tests.cuda import workload
from tests.emulation import device, inventory, sanitizers

pytestmark = pytest.mark.emulated


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_workload_launches_every_kernel():
    with device.recording() as log:
        workload.run()
    launched = {name.partition("<")[0] for name in log.launches}

    missed = inventory.global_functions() - launched
    assert not missed, "mark a case that launches each of these with sanitize=True"


@pytest.mark.parametrize("sanitizer", sanitizers.SANITIZERS)
def test_no_finding(sanitizer):
    process = sanitizers.run(sanitizer, workload.run)

    last_case = process.stdout.splitlines()[-1:]
    assert process.returncode == 0, f"in {last_case}:\n{process.stderr}"
