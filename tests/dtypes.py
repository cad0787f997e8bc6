import numpy as np


def numpy_dtype(name):
    """ml_dtypes is imported only for bfloat16, since a GPU machine may lack it."""
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return None if name is None else np.dtype(name)
