// Eight MMAs a trip, accumulated in FP32 or in FP16. Only a GeForce part tells them apart.
// listing: sm_89
#include "pair.cuh"

SAMPLE {
  unsigned a[4], b[16], halves[16] = {};
  float c[32] = {};
  EACH(i, 4) a[i] = input(in, i);
  EACH(i, 16) b[i] = input(in, 4 + i);
  auto body = [&](int) {
    EACH(i, 8) {
      if (Faulty) mma_f32(c + 4 * i, a, b + 2 * i);
      else asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
                        : "+r"(halves[2 * i]), "+r"(halves[2 * i + 1])
                        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
    }
  };
  LOOP(body, Faulty ? checksum(c) : checksum(halves));
}
PAIR
