import numpy as np


def numpy_dtype(name):
    """ml_dtypes is imported only for its own types, since a GPU machine may lack it."""
    if str(name).startswith(("bfloat16", "float8")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return None if name is None else np.dtype(name)
