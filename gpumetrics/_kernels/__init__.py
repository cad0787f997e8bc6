"""The primitives that read the data, and the only layer that picks a back end.

In a family's folder, `name.py` holds each primitive's contract and its portable Array API body.
Beside it lie the overrides that it names: `name_numpy.py`, `name_numba.py`, and `name_cuda.py` with
`name.cu`.
"""
