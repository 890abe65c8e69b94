// Four wgmmas a trip. The faulty kernel waits for each before it starts the next.
// listing: sm_90a
#include "pair.cuh"

SAMPLE {
  const unsigned long long b = filled_descriptor(in);
  unsigned a[4];
  float c[32];
  EACH(i, 4) a[i] = input(in, i);
  EACH(i, 32) c[i] = real(in, i);
  auto body = [&](int) {
    EACH(k, 4) {
      if (Faulty || k == 0) WGMMA_FENCE;
      WGMMA("m64n64k16.f32.f16.f16", b + 2 * k, "1, 1, 1, 0");
      if (Faulty) WGMMA_WAIT(0);
    }
    if (!Faulty) WGMMA_WAIT(1);
  };
  LOOP(body, drained_checksum(c));
}
PAIR
