// 3,072 multiply-adds a trip: all unrolled, which is 48 KB of code, or in eight rounds of 6 KB.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  float values[8], weight = real(in, 8);
  EACH(i, 8) values[i] = real(in, i);
  auto body = [&](int) {
#pragma unroll(Faulty ? 8 : 1)
    for (int round = 0; round < 8; ++round) EACH(step, 48) EACH(i, 8) values[i] = values[i] * weight + 0.5f;
  };
  LOOP(body, checksum(values));
}
PAIR
