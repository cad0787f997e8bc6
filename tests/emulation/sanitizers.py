"""Runs a function in a process whose emulated device builds our kernels with a sanitizer.

"address" finds accesses out of bounds and undefined behaviour; "thread" finds races in a block,
and "blocks" races between blocks.
"""

import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from tests.emulation import device

REPOSITORY = Path(__file__).parents[2]

# AddressSanitizer must find the C++ library at start-up to intercept exceptions.
PRELOADED = {
    "address": ("libasan.so", "libubsan.so", "libstdc++.so"),
    "thread": ("libtsan.so",),
    "blocks": (),
}
SANITIZERS = tuple(PRELOADED)

ENVIRONMENT = {
    "ASAN_OPTIONS": "detect_leaks=0:detect_odr_violation=0:malloc_context_size=0",
    "TSAN_OPTIONS": "halt_on_error=1",
    # The threads of uninstrumented libraries would look like races.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def run(sanitizer, function, *arguments):
    """Call `function` with string arguments. The first finding ends the returned process."""
    libraries = " ".join(map(_library_path, PRELOADED[sanitizer]))
    # ThreadSanitizer before g++ 14 cannot start under the address randomisation of new kernels.
    command = ["setarch", "-R", "env", f"LD_PRELOAD={libraries}", sys.executable, "-m", __name__]
    return subprocess.run(
        [*command, sanitizer, f"{function.__module__}:{function.__name__}", *arguments],
        cwd=REPOSITORY,
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        text=True,
    )


def _library_path(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def _main(sanitizer, function_name, *arguments):
    device.install(sanitizer)
    pkgutil.resolve_name(function_name)(*arguments)
    device.check()


if __name__ == "__main__":
    _main(*sys.argv[1:])
