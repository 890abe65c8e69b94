// Ways of waiting and of holding tensor memory. blackwell.cu has the helpers.
#include "blackwell.cu"

__device__ void commit(unsigned barrier) {
  ASM("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(barrier));
}
__device__ void multiply(unsigned sums) {
  const unsigned long long tile = 2ull << 61 | 1ull << 46 | 64ull << 32 | at(0) >> 4;
  ASM("{ .reg .pred p; setp.ne.u32 p, 1, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %1, %2, p; }" ::"r"(sums), "l"(tile),
      "r"(1 << 4 | 1 << 7 | 1 << 10 | 64 / 8 << 17 | 128 / 16 << 24));
}
__device__ void relinquish() { asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"); }

enum When { kEarly, kLate, kNever };

// One thread loads and multiplies, but all warps wait for both, and nothing waits for the onlookers.
template <When when, int allocations>
__device__ void one_tile(const Map& map, int steps, int columns) {
  const unsigned full = at(kTile), empty = full + 8, slot = full + 16;
  if (threadIdx.x == 0) init(full, 1), init(empty, 1);
  if (threadIdx.x < 32) {
    for (int n = 0; n < allocations; ++n)
      ASM("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(slot + 4 * n), "r"(columns));
    if (when == kEarly) relinquish();
  }
  __syncthreads();
  const unsigned* sums = (unsigned*)(memory + kTile + 16);
#pragma unroll 4
  for (int step = 0; step < steps; ++step) {
    if (threadIdx.x == 0) expect(full, kTile), load(at(0), &map, 0, 64 * step, full);
    wait(full, step);
    if (threadIdx.x == 0) multiply(sums[0]), commit(empty);
    wait(empty, step);
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;
  if (when == kLate) relinquish();
  for (int n = 0; n < allocations; ++n) ASM("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(sums[n]), "r"(columns));
}

KERNEL early(MAP map, int steps) { one_tile<kEarly, 1>(map, steps, 128); }
KERNEL twice(MAP map, int steps) { one_tile<kEarly, 2>(map, steps, 128); }
KERNEL late(MAP map, int steps) { one_tile<kLate, 1>(map, steps, 128); }
KERNEL never(MAP map, int steps) { one_tile<kNever, 1>(map, steps, 128); }
KERNEL by_pointer(const Map* map, int steps) { one_tile<kEarly, 1>(*map, steps, 128); }
KERNEL moves_its_map(Map* maps, char* data, int steps) {
  Map* own = maps + blockIdx.x;
  if (threadIdx.x == 0) {
    ASM("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;" ::"l"(own), "l"(data + (blockIdx.x << 21)));
    ASM("fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(own));
  }
  one_tile<kEarly, 1>(*own, steps, 128);
}
KERNEL any_size(MAP map, int steps) { one_tile<kEarly, 1>(map, steps, 2 * steps); }

// Warps without a role leave as soon as they have arrived. The first block then waits for the second.
KERNEL __cluster_dims__(2) leave_early() {
  if (threadIdx.x == 96) init(at(0), 1);
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  if (threadIdx.x < 96) return;
  asm volatile("barrier.cluster.wait;" ::: "memory");
  if (blockIdx.x % 2 == 0) wait(at(0), 0);
  else if (threadIdx.x == 96) expect(at(0) & kLeader, 0);
}

// The first warp waits in a loop that also does something else. The second only looks, before it arrives.
KERNEL looks_ahead(int* tries, int arrives) {
  if (threadIdx.x == 0) init(at(0), 1), init(at(8), 1);
  __syncthreads();
  auto look = [](unsigned barrier) {
    int done;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier));
    return done;
  };
  if (threadIdx.x == 0) {
    for (int seen = 0; seen < 2; *(volatile int*)tries = seen) seen += look(at(0));
  } else if (threadIdx.x == 32) {
    tries[1] = look(at(8));
    if (arrives) ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(0)));
  }
}

// Persistent blocks take tiles in groups of rows, so their addresses never move evenly.
KERNEL __cluster_dims__(2) swizzled(MAP map, float* c, int side, int steps) {
  const unsigned full = at(kTile), empty = full + 8, done = full + 16;
  for (unsigned tile = blockIdx.x / 2; tile < side * side; tile += gridDim.x / 2) {
    if (threadIdx.x == 32) init(full, 1), init(empty, 1), init(done, 1);
    sync_cluster();
    const unsigned first = tile / (8 * side) * 8, within = tile % (8 * side), rows = min(8, side - first);
    const unsigned row = first + within % rows, column = within / rows;
    if (threadIdx.x == 0) {
#pragma unroll 1
      for (int step = 0; step < steps; ++step)
        wait(empty, step + 1), expect(full, kTile), load(at(0), &map, 0, 64 * (row * steps + step), full);
    } else if (threadIdx.x == 32) {
#pragma unroll 1
      for (int step = 0; step < steps; ++step) wait(full, step), multiply(0), commit(empty);
      commit(done);
    }
    wait(done, 0);
#pragma unroll 1
    for (int part = 0; part < 8 && blockIdx.x % 2 == 0; ++part) c[((row * side + column) * 8 + part) * 128 + threadIdx.x] = 0;
    sync_cluster();
  }
}

// Each of the first lanes sets up the mbarrier of one warp, which then streams its own boxes.
KERNEL own_barriers(MAP map, int steps) {
  if (threadIdx.x < 4) init(at(kTile + 8 * threadIdx.x), 1);
  __syncthreads();
  const unsigned warp = threadIdx.x / 32, barrier = at(kTile + 8 * warp);
  for (int step = 0; step < steps; ++step) {
    if (threadIdx.x % 32 == 0) expect(barrier, kTile), load(at(0), &map, 0, 64 * ((4 * blockIdx.x + warp) * steps + step), barrier);
    wait(barrier, step);
  }
}
