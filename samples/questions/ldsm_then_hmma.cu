// Six ldmatrix loads, then 64 m16n8k8 MMAs that use them.
// listing: sm_90
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(256, 1) ldsm_then_hmma(ARGUMENTS) {
  const int lane = threadIdx.x & 31;
  const unsigned tile = filled_shared(in);
  float c[128] = {};
  auto body = [&](int trip) {
    unsigned r[6][4];
    EACH(i, 6) load_four_matrices(r[i], tile + (trip & 1) * 16384 + lane * 16 + i * 512);
    EACH(k, 2) EACH(m, 4) EACH(n, 8) {
      float* sum = c + (m * 8 + n) * 4;
      const unsigned* a = r[3 * k + m / 2] + m % 2 * 2;
      asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                   : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                   : "r"(a[0]), "r"(a[1]), "r"(r[n < 4 ? 2 : 5][n % 4]));
    }
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(c); });
}
