// Multiply-adds of vectors. A vector load fills four registers in a row, so like components share a bank.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  float4 a[4], b[4], c[4];
  const float4* vectors = (const float4*)in + threadIdx.x;
  EACH(i, 4) a[i] = vectors[512 * i], b[i] = vectors[512 * (4 + i)], c[i] = vectors[512 * (8 + i)];
  auto body = [&](int) {
    // The clean kernel's data has the components of each pair of `b` swapped.
    EACH(i, 4) add_product(c[i].x, a[i].x, Faulty ? b[i].x : b[i].y), add_product(c[i].z, a[i].z, Faulty ? b[i].z : b[i].w);
    EACH(i, 4) add_product(c[i].y, a[i].y, Faulty ? b[i].y : b[i].x), add_product(c[i].w, a[i].w, Faulty ? b[i].w : b[i].z);
  };
  auto stored = [&] {
    EACH(i, 4) ((float4*)out)[512 * (i + 1) + threadIdx.x] = c[i];
    return 0u;
  };
  timed_loop(out, clocks, trips, body, stored);
}
PAIR
