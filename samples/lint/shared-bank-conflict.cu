// Each lane sums its own row of a tile. With rows of 32 floats, all lanes read one bank.
// listing: sm_90 -- -lineinfo
#include "pair.cuh"

SAMPLE {
  constexpr int pitch = Faulty ? 32 : 33;
  __shared__ float tile[32 * pitch];
#pragma unroll 1
  for (int i = threadIdx.x; i < 32 * pitch; i += blockDim.x) tile[i] = __uint_as_float(in[i]);
  const volatile float* row = tile + threadIdx.x % 32 * pitch;
  float sums[8] = {};
  auto body = [&](int trip) { EACH(i, 8) sums[i] += row[4 * i + trip % 4u]; };
  LOOP(body, checksum(sums));
}
PAIR
