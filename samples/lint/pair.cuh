// Each sample is a function template `sample<Faulty>`. PAIR makes the kernels `faulty` and `clean` of it, whose
// loops do the same work in a trip. `in` holds floats between 0.5 and 1.
#pragma once
#include "../questions/common.cuh"

// One more slot for each warp gives the clock values the layout that sassperf's stopwatch reads.
#define KERNEL(name, is_faulty, bounds)                             \
  extern "C" __global__ void bounds name(ARGUMENTS) {               \
    __builtin_assume(trips > 0);                                    \
    sample<is_faulty>(in, out, clocks + (threadIdx.x >> 5), trips); \
  }
#define PAIR KERNEL(faulty, true, __launch_bounds__(512, 1)) KERNEL(clean, false, __launch_bounds__(512, 1))
#define SAMPLE template <bool Faulty> __device__ __forceinline__ void sample(ARGUMENTS)
#define LOOP(body, result) timed_loop(out, clocks, trips, body, [&] { return result; })

__device__ __forceinline__ float real(const unsigned* in, int index) { return __uint_as_float(input(in, index)); }

// The compiler would move a product of two loop-invariant values out of the loop.
__device__ __forceinline__ void add_product(float& sum, float a, float b) {
  asm volatile("fma.rn.f32 %0, %1, %2, %0;" : "+f"(sum) : "f"(a), "f"(b));
}

__device__ __forceinline__ void mma_f32(float* c, const unsigned* a, const unsigned* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#define EIGHT(n) "+f"(c[n]), "+f"(c[n + 1]), "+f"(c[n + 2]), "+f"(c[n + 3]), "+f"(c[n + 4]), "+f"(c[n + 5]), "+f"(c[n + 6]), "+f"(c[n + 7])
#define ACCUMULATORS "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}"
// A 64x64 wgmma on `c`, with A in the registers `a` and B in shared memory.
#define WGMMA(form, b, scales)                                                                        \
  asm volatile("wgmma.mma_async.sync.aligned." form " " ACCUMULATORS ", {%32,%33,%34,%35}, %36, " scales ";" \
               : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)                                             \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
#define WGMMA_FENCE asm volatile("wgmma.fence.sync.aligned;")
#define WGMMA_WAIT(groups) asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned " #groups ";")

// 128-byte swizzle, and 1024 bytes between groups of eight rows.
__device__ __forceinline__ unsigned long long filled_descriptor(const unsigned* in) {
  const unsigned address = __shfl_sync(~0u, filled_shared(in), 0);
  asm volatile("fence.proxy.async;");
  return 1ull << 62 | 64ull << 32 | 1ull << 16 | (address >> 4 & 0x3fff);
}

__device__ __forceinline__ unsigned drained_checksum(float (&c)[32]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  asm volatile("" : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24));
  return checksum(c);
}
