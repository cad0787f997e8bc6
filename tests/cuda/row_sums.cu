// A correct kernel for test_planted_faults.py to break: the sum of each row, and of all rows.
constexpr int kThreads = 64;
constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

__global__ void row_sums(const float* values, int columns, long long first_row, double* sums,
                         long long* offsets, double* total) {
  __shared__ double partial[kThreads];
  extern __shared__ double warp_sums[];
  const int id = threadIdx.x;
  const float2* pairs = reinterpret_cast<const float2*>(values + blockIdx.x * columns);

  partial[id] = 0;
  for (int pair = id; pair < columns / 2; pair += kThreads) {
    const float2 loaded = pairs[pair];
    partial[id] += loaded.x + loaded.y;
  }
  __syncthreads();  // partial is complete

  double sum = partial[kThreads - 1 - id];
  for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_down_sync(kAllLanes, sum, step);
  if (id % kWarp == 0) {
    warp_sums[id / kWarp] = sum;
    atomicAdd(total, sum);
  }
  __syncthreads();  // warp_sums is complete

  if (id == 0) {
    const long long row = first_row + blockIdx.x;
    sums[blockIdx.x] = warp_sums[0] + warp_sums[1];
    offsets[blockIdx.x] = row * columns;
  }
}
