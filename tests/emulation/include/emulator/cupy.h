// The headers that start every kernel CuPy generates, precompiled.
#pragma once

#include "emulator/cuda.h"

#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>
