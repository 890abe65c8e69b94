// The MMA thread of an NVFP4 GEMM on a pair of blocks: a 256x256x256 step a trip, with the operands taken
// to be in shared memory already and their scale factors in tensor memory. Launch in clusters of 2, 4 or 8.
// listing: sm_110a

// E2M1 operands, UE4M3 scale factors, N = 256 and M = 256.
constexpr unsigned kProduct = 1u << 7 | 1u << 10 | (256u >> 3) << 17 | (256u >> 7) << 27;

__device__ __forceinline__ bool elect() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

extern "C" __global__ void __launch_bounds__(32, 1) nvfp4_pair(int steps) {
  extern __shared__ __align__(1024) unsigned char stages[];  // Six stages of 32 KB.
  __shared__ unsigned slot;
  __shared__ unsigned long long done;
  const unsigned barrier = (unsigned)__cvta_generic_to_shared(&done);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier));
  asm volatile("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%0], 512;" ::"r"(
      (unsigned)__cvta_generic_to_shared(&slot)) : "memory");
  sync_cluster();
  const unsigned sums = slot, scales = sums + 256;
  // 128-byte swizzle, and 1024 bytes between groups of eight rows.
  const unsigned long long first =
      2ull << 61 | 1ull << 46 | 64ull << 32 | 1ull << 16 | (__cvta_generic_to_shared(stages) >> 4 & 0x3fff);
  if (blockIdx.x % 2 == 0 && elect()) {
#pragma unroll 1
    for (int step = 0, stage = 0; step < steps; ++step, stage = stage == 5 ? 0 : stage + 1) {
      const unsigned long long a = first + 2048 * stage, b = a + 1024;
#pragma unroll
      for (int k = 0; k < 4; ++k)
        asm volatile("tcgen05.mma.cta_group::2.kind::mxf4nvf4.block_scale.block16 [%0], %1, %2, %3, [%4], [%5], 1;" ::"r"(sums),
                     "l"(a + 2 * k), "l"(b + 2 * k), "r"(kProduct), "r"(scales + 4 * k), "r"(scales + 16 + 8 * k));
    }
    asm volatile("tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(barrier));
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier));
  }
  __syncwarp();
  sync_cluster();
  asm volatile("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %0, 512;" ::"r"(sums));
}
