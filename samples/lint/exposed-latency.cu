// Each trip loads a value from L2 and works on it. The clean kernel loads it one trip ahead.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  float sums[8] = {}, weight = real(in, 0), next = real(in, 1);
  auto load = [&](int trip) { return __uint_as_float(__ldcg(in + threadIdx.x + 512 * (trip % 64u))); };
  auto body = [&](int trip) {
    const float value = Faulty ? load(trip) : next;
    if (!Faulty) next = load(trip + 1);
    EACH(round, 12) EACH(i, 8) sums[i] = sums[i] * weight + value;
  };
  EACH(i, 8) sums[i] = real(in, 2 + i);
  LOOP(body, checksum(sums));
}
PAIR
