// The faulty kernel keeps its B fragments in FP32, and permutes and converts them before every MMA.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  unsigned a[4], b[16];
  float wide[32], c[32] = {};
  EACH(i, 4) a[i] = input(in, i);
  EACH(i, 16) b[i] = input(in, 4 + i);
  EACH(i, 32) wide[i] = real(in, 20 + i);
  auto body = [&](int trip) {
    // The permutation depends on the trip, as fragments that were just loaded would.
    if (Faulty) EACH(i, 16) asm volatile("{ .reg .b32 t; prmt.b32 t, %1, %2, %3; cvt.rn.f16x2.f32 %0, t, %2; }"
                                         : "=r"(b[i]) : "r"(bits(wide[2 * i])), "r"(bits(wide[2 * i + 1])), "r"(trip));
    EACH(i, 8) mma_f32(c + 4 * i, a, b + 2 * i);
  };
  LOOP(body, checksum(c));
}
PAIR
