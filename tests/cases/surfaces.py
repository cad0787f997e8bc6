"""Distances between boundaries, against MONAI, which measures them in float32."""

import functools

import numpy as np

from tests.cases import Case


def organs(rng, n, shape):
    """Two balls in each image, and the same moved a little."""
    grid = np.moveaxis(np.indices(shape), 0, -1)
    maps = np.zeros((2, n, *shape), np.int64)
    for image in range(n):
        for label in (1, 2):
            centre = np.array(shape) * rng.uniform(0.3, 0.7, len(shape))
            centre[-1] = shape[-1] * (label - 0.5) / 2
            for side in maps:
                distances = np.linalg.norm(grid - centre - rng.uniform(-1, 1, len(shape)), axis=-1)
                side[image][distances < rng.uniform(1.5, 3.5)] = label
    return tuple(maps)


def slices(rng, n):
    return organs(rng, n, (9, 14))


def volumes(rng, n):
    return organs(rng, n, (6, 7, 14))


def monai(name, y_true, y_pred, *, spacing=None, labels=(1, 2), average="macro", **options):
    import torch
    from monai import metrics

    true, pred = (
        torch.tensor(np.stack([each == c for c in labels], 1)) for each in (y_true, y_pred)
    )
    if "tolerance" in options:
        options = {"class_thresholds": np.broadcast_to(options["tolerance"], len(labels)).tolist()}
    options |= {"symmetric": True} if name == "average_surface_distance" else {}
    function = getattr(metrics, f"compute_{name}")
    values = function(pred, true, include_background=True, spacing=spacing, **options).double()
    return float(values.mean()) if average else values.mean(0).numpy()


def _case(name, data, options, **settings):
    reference = functools.partial(monai, name)
    return Case(
        name, data, options, reference=reference, sizes=(11,), real_size=40, rtol=1e-6, **settings
    )


CASES = [
    _case("hausdorff_distance", slices, {}, dtypes=("int64", "uint8")),
    _case("hausdorff_distance", volumes, {"percentile": 95, "spacing": (2.5, 0.7, 0.7)}),
    _case("hausdorff_distance", slices, {"percentile": 80, "labels": (2, 0), "average": None}),
    _case("average_surface_distance", volumes, {"spacing": (1.5, 1.0, 0.5)}),
    _case("surface_dice", slices, {"tolerance": 1}),
    _case("surface_dice", volumes, {"tolerance": (0, 1.5), "labels": (2, 1)}),
]
