// Values moved as integers of their size. Every thread takes the same branch.
#pragma once
#include "_kernels/shared/common.cuh"

__device__ inline int64 load_bits(const View& view, int bytes, int64 i) {
  switch (bytes) {
    case 1: return view.at<signed char>(i);
    case 2: return view.at<short>(i);
    case 4: return view.at<int>(i);
    default: return view.at<int64>(i);
  }
}

__device__ inline void store_bits(void* array, int bytes, int64 index, int64 value) {
  switch (bytes) {
    case 1: static_cast<signed char*>(array)[index] = (signed char)value; break;
    case 2: static_cast<short*>(array)[index] = (short)value; break;
    case 4: static_cast<int*>(array)[index] = (int)value; break;
    default: static_cast<int64*>(array)[index] = value;
  }
}
