// A dot product, with one accumulator or with four.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  constexpr int ways = Faulty ? 1 : 4;
  float a[32], b[2], sums[ways] = {};
  EACH(i, 32) a[i] = real(in, i);
  EACH(i, 2) b[i] = real(in, 32 + i);
  auto body = [&](int) { EACH(i, 32) add_product(sums[i % ways], a[i], b[i / 16]); };
  LOOP(body, checksum(sums));
}
PAIR
