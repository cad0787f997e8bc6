"""One rank of `launching.run_on_ranks`."""

import datetime
import pickle
import sys
import warnings
from pathlib import Path

import torch
import torch.distributed as dist


def outcome_of(job, rank):
    try:
        return job(rank)
    except Exception as error:
        return error


def main(folder, rank):
    setup = pickle.loads((folder / "setup").read_bytes())
    if setup["emulated"]:
        from tests.emulation import device

        device.install()
    if setup["backend"] == "nccl":
        import cupy

        torch.cuda.set_device(rank)
        cupy.cuda.Device(rank).use()
    dist.init_process_group(
        setup["backend"],
        init_method=(folder / "rendezvous").as_uri(),
        rank=rank,
        world_size=setup["size"],
        timeout=datetime.timedelta(seconds=120),
    )
    warnings.simplefilter("ignore", UserWarning)
    outcomes = {name: outcome_of(job, rank) for name, job in setup["jobs"].items()}
    (folder / str(rank)).write_bytes(pickle.dumps(outcomes))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
