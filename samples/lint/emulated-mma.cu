// A 64x64x64 FP8 product for each four warps: with mma.sync, which Hopper emulates, or with wgmma.
// listing: sm_90a
#include "pair.cuh"

SAMPLE {
  unsigned a[4], b[32];
  float c[32];
  const unsigned long long shared_b = filled_descriptor(in);
  EACH(i, 4) a[i] = input(in, i);
  EACH(i, 32) b[i] = input(in, 4 + i), c[i] = real(in, 40 + i);
  auto emulated = [&](int) {
    EACH(k, 2) EACH(i, 8)
    asm volatile("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(c[4 * i]), "+f"(c[4 * i + 1]), "+f"(c[4 * i + 2]), "+f"(c[4 * i + 3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[16 * k + 2 * i]), "r"(b[16 * k + 2 * i + 1]));
  };
  auto native = [&](int) {
    WGMMA_FENCE;
    EACH(k, 2) WGMMA("m64n64k32.f32.e4m3.e4m3", shared_b + 2 * k, "1, 1, 1");
    WGMMA_WAIT(1);
  };
  if (Faulty) LOOP(emulated, checksum(c));
  else LOOP(native, drained_checksum(c));
}
PAIR
