// What the samples in this folder share. Each kernel stores every warp's first and last clock value.
#pragma once
#include <cuda_fp16.h>

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
#define ARGUMENTS const unsigned* __restrict__ in, unsigned* out, long long* clocks, int trips

// Runs `body` in the loop that sassperf estimates, then stores `result()` so that it is not optimised away.
template <class Body, class Result>
__device__ __forceinline__ void timed_loop(unsigned* out, long long* clocks, int trips, Body body, Result result) {
  const int thread = threadIdx.x;
  __syncthreads();
  const long long start = clock64();
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) body(trip);
  out[thread] = result();
  const long long end = clock64();
  if ((thread & 31) == 0) {
    clocks[2 * (thread >> 5)] = start;
    clocks[2 * (thread >> 5) + 1] = end;
  }
}

__device__ __forceinline__ unsigned bits(unsigned value) { return value; }
__device__ __forceinline__ unsigned bits(float value) { return __float_as_uint(value); }

template <class Value, int Count>
__device__ __forceinline__ unsigned checksum(const Value (&values)[Count]) {
  unsigned sum = 0;
  EACH(i, Count) sum += bits(values[i]);
  return sum;
}

__device__ __forceinline__ unsigned input(const unsigned* in, int index) {
  const int thread = threadIdx.x;
  return in[thread + 512 * index];
}

// Fills 32 KB of shared memory and returns its address.
__device__ __forceinline__ unsigned filled_shared(const unsigned* in) {
  __shared__ __align__(1024) unsigned tile[8192];
#pragma unroll 1
  for (int i = threadIdx.x; i < 8192; i += blockDim.x) tile[i] = in[i];
  return (unsigned)__cvta_generic_to_shared(tile);
}

__device__ __forceinline__ void load_four_matrices(unsigned* r, unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(address));
}
