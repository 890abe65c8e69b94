// Scales by factors that the first lanes hold. The faulty kernel fetches them again in every trip.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  const float mine = real(in, 8);
  float values[8], factors[8];
  EACH(i, 8) values[i] = real(in, i);
  if (!Faulty) EACH(i, 8) factors[i] = __shfl_sync(~0u, mine, i);
  auto body = [&](int) { EACH(i, 8) values[i] = values[i] * (Faulty ? __shfl_sync(~0u, mine, i) : factors[i]) + mine; };
  LOOP(body, checksum(values));
}
PAIR
