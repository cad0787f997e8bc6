"""From each sample's class scores to its predicted label, its loss and its calibration bin."""
