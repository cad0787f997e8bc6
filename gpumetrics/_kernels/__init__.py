"""The primitives that read the data, and the only layer that picks a back end.

`name.py` holds each primitive's contract and its portable Array API body. `cpu/name.py` (Numba)
and `cuda/name.py` may override one by defining a function of the same name.
"""
