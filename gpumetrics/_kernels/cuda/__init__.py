"""CUDA overrides of the primitives: `name.py` launches the kernels of `name.cu`."""
