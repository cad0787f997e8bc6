"""CUDA arrays of torch and JAX on the emulated device, whose CPU builds cannot make any.

Both export device memory through DLPack under their library's rules, allocate and work on their own
streams, and go through the device's log when they are copied to or from the host.
"""

from tests.emulation.jax_stand_in import Jax, JaxArray
from tests.emulation.torch_stand_in import CudaTensor, torch_with_cuda

__all__ = ["CudaTensor", "Jax", "JaxArray", "torch_with_cuda"]
