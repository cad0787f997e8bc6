"""Exact metrics over the ranks of torch.distributed. Dask needs nothing from here."""

from gpumetrics.distributed._ranks import shard
from gpumetrics.distributed._reduce import all_reduce

__all__ = ["all_reduce", "shard"]

for _name in __all__:  # so that they pickle by these names
    globals()[_name].__module__ = __name__
