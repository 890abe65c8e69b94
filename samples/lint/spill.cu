// A 5x5 outer product. The faulty kernel asks for two blocks of 1024 threads, which leaves it 32 registers.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  float a[5], b[5], c[25] = {};
  EACH(i, 5) a[i] = real(in, i), b[i] = real(in, 5 + i);
  auto body = [&](int) { EACH(i, 5) EACH(j, 5) add_product(c[5 * i + j], a[i], b[j]); };
  LOOP(body, checksum(c));
}
KERNEL(faulty, true, __launch_bounds__(1024, 2))
KERNEL(clean, false, __launch_bounds__(512, 1))
