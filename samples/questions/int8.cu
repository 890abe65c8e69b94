// Eight independent INT8 MMAs a trip, in two shapes.
// listing: sm_80 sm_87
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(512, 1) m8n8k16(ARGUMENTS) {
  unsigned a = input(in, 0), b = input(in, 1), c[16];
  EACH(i, 16) c[i] = input(in, 2 + i);
  auto body = [&](int) {
    EACH(i, 8)
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+r"(c[2 * i]), "+r"(c[2 * i + 1])
                 : "r"(a), "r"(b));
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(c); });
}

extern "C" __global__ void __launch_bounds__(512, 1) m16n8k16(ARGUMENTS) {
  unsigned a[2] = {input(in, 0), input(in, 1)}, b = input(in, 2), c[32];
  EACH(i, 32) c[i] = input(in, 3 + i);
  auto body = [&](int) {
    EACH(i, 8)
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+r"(c[4 * i]), "+r"(c[4 * i + 1]), "+r"(c[4 * i + 2]), "+r"(c[4 * i + 3])
                 : "r"(a[0]), "r"(a[1]), "r"(b));
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(c); });
}
