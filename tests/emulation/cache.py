"""Build products on disk, named by their inputs and shared between processes."""

import fcntl
import hashlib
import os
import tempfile
from pathlib import Path

DIRECTORY = Path(tempfile.gettempdir(), f"gpumetrics-emulation-{os.getuid()}")


def digest(*inputs):
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def cached_file(name, build):
    """The path of the file `name`, which `build(path)` writes unless some process already has."""
    path = DIRECTORY / name
    if path.exists():
        return path
    DIRECTORY.mkdir(mode=0o700, exist_ok=True)
    with open(DIRECTORY / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            unfinished = DIRECTORY / f"{name}.unfinished"
            build(unfinished)
            unfinished.replace(path)
    return path
