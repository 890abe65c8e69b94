// Sums from a table in shared memory. In the faulty kernel, the pointer might also be to global memory.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  __shared__ unsigned table[4096];
#pragma unroll 1
  for (int i = threadIdx.x; i < 4096; i += blockDim.x) table[i] = in[i];
  const unsigned* source = Faulty && gridDim.y > 1 ? in : table;
  unsigned sums[8] = {};
  auto body = [&](int trip) { EACH(i, 8) sums[i] += source[threadIdx.x + 32 * ((trip + 7 * i) % 64u)]; };
  LOOP(body, checksum(sums));
}
PAIR
