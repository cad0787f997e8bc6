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
    source, names = inventory.compilation_unit(file)

    used = nvrtc.resources(source, names, architecture)

    assert [name for name in names if used[name].shared_bytes > STATIC_SHARED_BYTES] == []
    if architecture in nvrtc.TUNED_FOR:
        assert {name: used[name] for name in names if used[name].spilled_bytes} == {}
