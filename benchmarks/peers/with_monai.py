"""MONAI, given its one-hot masks."""

import numpy as np


def _hd95(device, true, pred):
    from monai.metrics import compute_hausdorff_distance  # slow to import, and for this row alone

    masks = [
        device.tensor(np.stack([each == c for c in range(5)], axis=1)) for each in (pred, true)
    ]
    return [lambda: compute_hausdorff_distance(*masks, percentile=95).nanmean()]


TASKS = {"hd95": _hd95}
