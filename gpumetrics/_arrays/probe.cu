// Builds only where NVRTC and every header that the real kernels need are installed.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/limits>

extern "C" __global__ void probe(int* answer) { *answer = cuda::std::numeric_limits<int>::max(); }
