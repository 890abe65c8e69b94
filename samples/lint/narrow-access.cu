// Each thread sums 16 neighbouring floats: one at a time, or four.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  float sums[4] = {};
  auto body = [&](int trip) {
    const float* mine = (const float*)in + 4 * threadIdx.x + 8192 * (trip % 2u);
    EACH(row, 4) {
      const float* at = mine + 2048 * row;
      const float4 four = Faulty ? make_float4(at[0], at[1], at[2], at[3]) : *(const float4*)at;
      sums[0] += four.x, sums[1] += four.y, sums[2] += four.z, sums[3] += four.w;
    }
  };
  LOOP(body, checksum(sums));
}
PAIR
