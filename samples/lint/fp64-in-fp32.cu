// A moving average of floats. The faulty kernel's constants lack their f.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  float values[8], latest = real(in, 8);
  EACH(i, 8) values[i] = real(in, i);
  auto body = [&](int) {
    EACH(i, 8) values[i] = Faulty ? values[i] * 0.99 + latest * 0.01 : values[i] * 0.99f + latest * 0.01f;
  };
  LOOP(body, checksum(values));
}
PAIR
