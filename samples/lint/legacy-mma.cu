// A 64x64x64 FP16 product for each four warps: with mma.sync, or with wgmma.
// listing: sm_90a
#include "pair.cuh"

SAMPLE {
  unsigned a[4], b[16];
  float c[32];
  const unsigned long long shared_b = filled_descriptor(in);
  EACH(i, 4) a[i] = input(in, i);
  EACH(i, 16) b[i] = input(in, 4 + i);
  EACH(i, 32) c[i] = real(in, 20 + i);
  auto legacy = [&](int) { EACH(k, 4) EACH(i, 8) mma_f32(c + 4 * i, a, b + 2 * i); };
  auto native = [&](int) {
    WGMMA_FENCE;
    EACH(k, 4) WGMMA("m64n64k16.f32.f16.f16", shared_b + 2 * k, "1, 1, 1, 0");
    WGMMA_WAIT(1);
  };
  if (Faulty) LOOP(legacy, checksum(c));
  else LOOP(native, drained_checksum(c));
}
PAIR
