// Four 64x64x16 warpgroup MMAs a trip, with both operands in shared memory.
// listing: sm_90a
#include "common.cuh"

#define EIGHT(n) "+f"(c[n]), "+f"(c[n + 1]), "+f"(c[n + 2]), "+f"(c[n + 3]), "+f"(c[n + 4]), "+f"(c[n + 5]), "+f"(c[n + 6]), "+f"(c[n + 7])

extern "C" __global__ void __launch_bounds__(256, 1) wgmma_loop(ARGUMENTS) {
  // 128-byte swizzle, and 1024 bytes between groups of eight rows.
  const unsigned long long a = 1ull << 62 | 64ull << 32 | 1ull << 16 | (filled_shared(in) >> 4 & 0x3fff), b = a + 512;
  asm volatile("fence.proxy.async;");
  float c[32] = {};
  auto body = [&](int) {
    asm volatile("wgmma.fence.sync.aligned;");
    EACH(k, 4)
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
                 "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, 1, 1, 0, 0;"
                 : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)
                 : "l"(a + 2 * k), "l"(b + 2 * k));
    asm volatile("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned 0;");
  };
  timed_loop(out, clocks, trips, body, [&] { return checksum(c); });
}
