"""`python -m tests.emulation MODULE [ARGUMENTS]` runs a module on the emulated device."""

import runpy
import sys

from tests.emulation import device

device.install()
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
device.check()
