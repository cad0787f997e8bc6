"""Booleans as Pillow and other libraries written in C may store them."""

import numpy as np


def any_bytes(flags):
    """The same booleans, with every byte that means True."""
    return (flags * np.resize(np.arange(255, 0, -1, np.uint8), flags.shape)).view(bool)
