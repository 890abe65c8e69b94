// Four ldmatrix.x4 loads a trip. Rows 48 bytes apart have no bank conflicts.
// listing: sm_80 sm_87 sm_90
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(512, 1) ldmatrix_loop(ARGUMENTS) {
  const int lane = threadIdx.x & 31;
  const unsigned tile = filled_shared(in);
  unsigned sums[4];
  EACH(i, 4) sums[i] = input(in, i);
  auto body = [&](int trip) {
    EACH(i, 4) {
      unsigned r[4];
      load_four_matrices(r, tile + (trip & 1) * 16384 + lane * 48 + i * 1024);
      sums[i] += r[0] ^ r[1] ^ r[2] ^ r[3];
    }
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(sums); });
}
