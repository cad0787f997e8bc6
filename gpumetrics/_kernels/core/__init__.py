"""What every family shares: dispatch, samples, faults, threads, and the CUDA launcher."""
