"""How a kernel is chosen and run: dispatch, the JIT threshold, threads and the CUDA launcher."""
