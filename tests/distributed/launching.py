"""Real processes that talk over the loopback interface only."""

import os
import pickle
import subprocess
import sys

from tests.subprocesses import REPOSITORY

TIMEOUT = 240  # seconds, after which a run counts as hung

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def environment():
    paths = filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")])
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": _LOOPBACK,
        "NCCL_SOCKET_IFNAME": _LOOPBACK,
        "NCCL_IB_DISABLE": "1",
    }


def output_of(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=REPOSITORY, env=environment(), capture_output=True, text=True, timeout=TIMEOUT
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_on_ranks(jobs, folder, *, size, backend="gloo", emulated=False):
    """Per job, what it returned or raised on each rank. The ranks meet through a file."""
    setup = {"jobs": jobs, "size": size, "backend": backend, "emulated": emulated}
    (folder / "setup").write_bytes(pickle.dumps(setup))
    command = [sys.executable, "-m", "tests.distributed.rank", str(folder)]
    ranks = [
        subprocess.Popen([*command, str(rank)], cwd=REPOSITORY, env=environment())
        for rank in range(size)
    ]
    try:
        assert [rank.wait(TIMEOUT) for rank in ranks] == [0] * size
    finally:
        for rank in ranks:
            rank.kill()
    outcomes = [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(size)]
    return {name: [of_rank[name] for of_rank in outcomes] for name in jobs}
