"""The other libraries, each in its fastest form.

A peer's module has `TASKS`, and may have `GPU_TASKS` to use instead on a GPU. A task takes the
device and a workload's arguments, and returns calls to time, of which the fastest counts. What it
does before it returns, such as making tensors, is not timed.
"""

import importlib
import importlib.util
import inspect

# The name in the tables: the package that must be installed, and our module for it.
_ON_BOTH = {
    "scikit-learn": ("sklearn", "with_sklearn"),
    "torchmetrics": ("torchmetrics", "with_torchmetrics"),
    "torch": ("torch", "with_torch"),
    "torch.topk": ("torch", "with_topk"),
}
_ON_CPU = {
    "torcheval": ("torcheval", "with_torcheval"),
    "rapidstats": ("rapidstats", "with_rapidstats"),
    "scors": ("scors", "with_scors"),
    "hdbscan": ("hdbscan", "with_hdbscan"),
    "SciPy": ("scipy", "with_scipy"),
    "Polars": ("polars", "with_polars"),
    "trec_eval": ("pytrec_eval", "with_trec_eval"),
    "pandas": ("pandas", "with_pandas"),
    "seqeval": ("seqeval", "with_seqeval"),
    "MONAI": ("monai", "with_monai"),
    "pytorch-metric-learning": ("faiss", "with_metric_learning"),
}
_ON_GPU = {
    "chunked torch": ("torch", "with_chunks"),
    "torch.cdist": ("torch", "with_cdist"),
    "cuML": ("cuml", "with_cuml"),
}


def installed(device):
    """Our module for each installed peer, by the peer's name."""
    known = _ON_BOTH | (_ON_GPU if device.is_gpu else _ON_CPU)
    return {
        name: adapter
        for name, (package, adapter) in known.items()
        if importlib.util.find_spec(package)
    }


def prepare(adapter, task, device, arrays, options):
    """A peer's calls; none if it lacks the metric, an option or the kind of label."""
    module = importlib.import_module(f"{__name__}.{adapter}")
    tasks = getattr(module, "GPU_TASKS" if device.is_gpu else "TASKS", module.TASKS)
    if task not in tasks:
        return []
    try:
        inspect.signature(tasks[task]).bind(device, *arrays, **options)
    except TypeError:
        return []
    return tasks[task](device, *arrays, **options)
