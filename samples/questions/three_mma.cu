// Three independent MMAs a trip, with FP32 accumulators and then with FP16 ones.
// listing: sm_86
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(512, 1) accumulate_f32(ARGUMENTS) {
  unsigned a[12], b[6];
  float c[12];
  EACH(i, 12) a[i] = input(in, i);
  EACH(i, 6) b[i] = input(in, 40 + i);
  EACH(i, 12) c[i] = __uint_as_float(input(in, 80 + i));
  auto body = [&](int) {
    EACH(i, 3)
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(c[4 * i]), "+f"(c[4 * i + 1]), "+f"(c[4 * i + 2]), "+f"(c[4 * i + 3])
                 : "r"(a[4 * i]), "r"(a[4 * i + 1]), "r"(a[4 * i + 2]), "r"(a[4 * i + 3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(c); });
}

extern "C" __global__ void __launch_bounds__(512, 1) accumulate_f16(ARGUMENTS) {
  unsigned a[12], b[6], c[6];
  EACH(i, 12) a[i] = input(in, i);
  EACH(i, 6) b[i] = input(in, 40 + i);
  EACH(i, 6) c[i] = input(in, 80 + i);
  auto body = [&](int) {
    EACH(i, 3)
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
                 : "+r"(c[2 * i]), "+r"(c[2 * i + 1])
                 : "r"(a[4 * i]), "r"(a[4 * i + 1]), "r"(a[4 * i + 2]), "r"(a[4 * i + 3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(c); });
}
