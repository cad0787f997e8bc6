"""Every instantiation that the package may launch builds for every supported GPU."""

import pytest

from tests.emulation import inventory, nvrtc

pytestmark = pytest.mark.cuda

STATIC_SHARED_BYTES = 48 * 1024


def test_every_global_function_has_a_launcher():
    assert {kernel.name for kernel in inventory.kernels()} == inventory.global_functions()


@pytest.mark.parametrize("architecture", nvrtc.ARCHITECTURES)
@pytest.mark.parametrize("file", inventory.SOURCE_FILES)
def test_every_variant_compiles(file, architecture):
    kernels = [kernel for kernel in inventory.kernels() if kernel.file == file]
    assert kernels, f"no Kernel launches anything in {file}"
    names = sorted({name for kernel in kernels for name in kernel.variants})

    used = nvrtc.resources(kernels[0].source, names, architecture)

    assert [name for name in names if used[name].shared_bytes > STATIC_SHARED_BYTES] == []
    if architecture == nvrtc.TUNED_FOR:
        assert {name: used[name] for name in names if used[name].spilled_bytes} == {}
