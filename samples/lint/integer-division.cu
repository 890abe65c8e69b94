// Splits indices into rows. The faulty kernel learns the row's length at run time.
// listing: sm_90
#include "pair.cuh"

SAMPLE {
  const int columns = Faulty ? input(in, 0) % 64 + 3 : 37;
  int indices[4];
  unsigned rows[4] = {};
  EACH(i, 4) indices[i] = input(in, 1 + i);
  auto body = [&](int trip) { EACH(i, 4) rows[i] += (indices[i] ^ trip) / columns; };
  LOOP(body, checksum(rows));
}
PAIR
