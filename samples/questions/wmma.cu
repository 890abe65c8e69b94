// One 16x16x16 WMMA a trip into one accumulator, or one into each of several.
// listing: sm_70 sm_90
// listing eight: sm_90 -- -DACCUMULATORS=8
#include <mma.h>

#include "common.cuh"
using namespace nvcuda::wmma;

#ifndef ACCUMULATORS
#define ACCUMULATORS 1
#endif

extern "C" __global__ void __launch_bounds__(512, 1) wmma_loop(ARGUMENTS) {
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c[ACCUMULATORS];
#if ACCUMULATORS == 1
  fill_fragment(c[0], 0.f);
#else
  // Different values, or the compiler would merge the accumulators.
  EACH(i, ACCUMULATORS) load_matrix_sync(c[i], (const float*)in + 256 * i, 16, mem_row_major);
#endif
  fill_fragment(a, __float2half(1.f));
  fill_fragment(b, __float2half(1.f));
  auto body = [&](int) { EACH(i, ACCUMULATORS) mma_sync(c[i], a, b, c[i]); };
  timed_loop(out, clocks, trips, body, [&] {
    unsigned sum = 0;
    EACH(i, ACCUMULATORS) EACH(j, 8) sum += bits(c[i].x[j]);
    return sum;
  });
}
