"""The primitives that read the data, and the only layer that picks a back end.

In a family's folder, `name.py` holds each primitive's contract and its portable Array API body.
Beside it, `name_numba.py` (Numba) and `name_cuda.py` with `name.cu` hold the overrides that it names.
"""
