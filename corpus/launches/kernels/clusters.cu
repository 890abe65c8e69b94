// Blocks that work together. Those named `probe` time one mechanism; in the last five, the blocks do different things.
#include <cooperative_groups.h>

#include "launch.cuh"
namespace cg = cooperative_groups;
#define SHARED(pointer) unsigned(__cvta_generic_to_shared(pointer))
#define RANK cg::this_cluster().block_rank()
#define SIZE cg::this_cluster().num_blocks()
extern __shared__ __align__(1024) float4 staged[];

INLINE void cluster_sync() { cg::this_cluster().sync(); }
template <class T> INLINE T* peer(T* own, unsigned rank) { return cg::this_cluster().map_shared_rank(own, rank); }
INLINE unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
INLINE void arrive_at(unsigned barrier, unsigned rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(in_block(barrier, rank)) : "memory");
}
INLINE void send(unsigned to, float value, unsigned barrier, unsigned rank) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" :: "r"(in_block(to, rank)), "f"(value), "r"(in_block(barrier, rank)) : "memory");
}
INLINE void send_bytes(unsigned to, unsigned from, int bytes, unsigned barrier, unsigned rank) {
  asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :: "r"(in_block(to, rank)), "r"(from), "r"(bytes), "r"(in_block(barrier, rank)) : "memory");
}
INLINE void multicast(unsigned to, const void* from, int bytes, unsigned barrier, unsigned short mask) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, [%3], %4;"
               :: "r"(to), "l"(from), "r"(bytes), "r"(barrier), "h"(mask) : "memory");
}
INLINE float work(float x, int steps) {
#pragma unroll 8
  for (int i = 0; i < steps; ++i) x = x * 0.999f + 0.001f;
  return x;
}

KERNEL probe_barrier(int n) {
#pragma unroll 1
  for (int i = 0; i < n; ++i) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}
KERNEL probe_sync(int n) {
#pragma unroll 1
  for (int i = 0; i < n; ++i) cluster_sync();
}
KERNEL probe_chase(int* out, int n) {
  __shared__ int next[32];
  int at = next[threadIdx.x] = threadIdx.x;
  cluster_sync();
  const volatile int* other = peer(next, (RANK + 1) % SIZE);
#pragma unroll 8
  for (int i = 0; i < n; ++i) at = other[at];
  cluster_sync();
  out[THREAD] = at;
}
template <class T> INLINE void read_peer(float* out, int n, int stride) {
  cluster_sync();
  const T* other = peer((T*)staged, (RANK + 1) % SIZE);
  float sum = 0;
#pragma unroll 8
  for (int i = 0; i < n; ++i) {
    const T value = other[(i * blockDim.x + threadIdx.x) * stride & 2047];
    EACH(word, sizeof(T) / 4) sum += ((float*)&value)[word];
  }
  cluster_sync();
  out[THREAD] = sum;
}
KERNEL probe_words(float* out, int n, int stride) { read_peer<float>(out, n, stride); }
KERNEL probe_vectors(float* out, int n, int stride) { read_peer<float4>(out, n, stride); }
KERNEL probe_stores(int n) {
  cluster_sync();
  float4* other = peer(staged, (RANK + 1) % SIZE);
#pragma unroll 8
  for (int i = 0; i < n; ++i) other[i * blockDim.x + threadIdx.x & 2047] = make_float4(i, i, i, i);
  cluster_sync();
}
// Each block sends to the next and waits for the one before: an arrival, a word from each lane, or a bulk copy.
template <int HOW> INLINE void pass_round(int n, int bytes) {
  __shared__ u64 barriers[8];
  if (threadIdx.x < 8) barrier_init(SHARED(barriers + threadIdx.x), 1);
  cluster_sync();
  const unsigned next = (RANK + 1) % SIZE;
#pragma unroll 1
  for (int i = 0; i < n; ++i) {
    const unsigned barrier = SHARED(barriers + i % 8);
    if (threadIdx.x == 0) HOW ? barrier_expect(barrier, bytes) : arrive_at(barrier, next);
    if (HOW == 1) send(SHARED(staged) + 4 * threadIdx.x, i, barrier, next);
    if (HOW == 2 && threadIdx.x == 0) send_bytes(SHARED(staged), SHARED(staged) + bytes, bytes, barrier, next);
    barrier_wait(barrier, i / 8 & 1);
  }
  cluster_sync();
}
KERNEL probe_arrivals(int n) { pass_round<0>(n, 0); }
KERNEL probe_sends(int n) { pass_round<1>(n, 128); }
KERNEL probe_copies(int n, int bytes) { pass_round<2>(n, bytes); }

// A row's sum of squares is shared among the blocks of a cluster.
KERNEL split_norm(const float4* in, float4* out) {
  __shared__ float part;
  float4 v[4];
  float sum = 0;
  EACH(i, 4) v[i] = in[(blockIdx.x * 4 + i) * blockDim.x + threadIdx.x], sum += v[i].x * v[i].x + v[i].y * v[i].y + v[i].z * v[i].z + v[i].w * v[i].w;
  part = block_sum(sum);
  cluster_sync();
  const float scale = rsqrtf(warp_sum(threadIdx.x % 32 < SIZE ? *peer(&part, threadIdx.x % 32) : 0));
  EACH(i, 4) out[(blockIdx.x * 4 + i) * blockDim.x + threadIdx.x] = make_float4(v[i].x * scale, v[i].y * scale, v[i].z * scale, v[i].w * scale);
  cluster_sync();
}
// A histogram whose bins are spread over the cluster.
KERNEL spread_histogram(const unsigned* values, unsigned* counts, int n) {
  unsigned* mine = (unsigned*)staged;
  for (int i = threadIdx.x; i < 8192; i += blockDim.x) mine[i] = 0;
  cluster_sync();
  for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) atomicAdd(peer(mine, values[i] >> 13 & SIZE - 1) + values[i] % 8192, 1);
  cluster_sync();
  for (int i = threadIdx.x; i < 8192; i += blockDim.x) counts[blockIdx.x * 8192 + i] = mine[i];
}
// Every block reads every tile. With `leader`, the first fetches them for all; else each fetches a part.
KERNEL shared_stream(const char* in, float* out, int tiles, int leader) {
  constexpr int BYTES = 16384;
  __shared__ u64 barriers[8];
  Ring<4> ring{SHARED(barriers)};
  if (threadIdx.x == 0) ring.init(8 * SIZE);
  cluster_sync();
  const int bytes = leader ? BYTES : BYTES / SIZE, offset = leader ? 0 : RANK * bytes;
  float sum = 0;
  if (threadIdx.x == 256) {
    for (int i = 0; i < tiles; ++i, ring.advance()) {
      barrier_wait(ring.empty(), ring.phase ^ 1), barrier_expect(ring.full(), BYTES);
      if (!leader || RANK == 0)
        multicast(SHARED(staged) + ring.stage * BYTES + offset, in + (size_t(blockIdx.x / SIZE) * tiles + i) * BYTES + offset, bytes, ring.full(), (1 << SIZE) - 1);
    }
  } else if (threadIdx.x < 256) {
    for (int i = 0; i < tiles; ++i, ring.advance()) {
      barrier_wait(ring.full(), ring.phase);
      EACH(j, 4) {
        const float4 v = staged[ring.stage * 1024 + j * 256 + threadIdx.x];
        sum += v.x * v.y + v.z * v.w;
      }
      __syncwarp();
      if (threadIdx.x % 32 < SIZE) arrive_at(ring.empty(), threadIdx.x % 32);
    }
  }
  cluster_sync();
  out[THREAD] = sum;
}
// The first block adds up what the others have worked out.
KERNEL gather_to_first(const float* in, float* out, int steps, int words) {
  float* mine = (float*)staged;
  const float x = work(in[THREAD], steps);
  for (int i = threadIdx.x; i < words; i += blockDim.x) mine[i] = x + i;
  cluster_sync();
  for (int i = threadIdx.x; RANK == 0 && i < words; i += blockDim.x) {
    float sum = 0;
#pragma unroll 1
    for (int rank = 0; rank < SIZE; ++rank) sum += peer(mine, rank)[i];
    out[blockIdx.x / SIZE * words + i] = sum;
  }
  cluster_sync();
}
// The last block has the most to do, and all wait for it.
KERNEL uneven(float* out, int rounds, int steps) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < rounds; ++i) x = work(x, steps * (1 + RANK * RANK)), cluster_sync();
  out[THREAD] = x;
}
// Each block is a stage of a pipeline with two places. With one item, the blocks run one after the other.
KERNEL stages(float* out, int items, int steps) {
  __shared__ u64 barriers[4];
  Ring<2> ring{SHARED(barriers)};
  if (threadIdx.x == 0) ring.init(1);
  cluster_sync();
  float x = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < items; ++i, ring.advance()) {
    float* place = (float*)staged + ring.stage * blockDim.x + threadIdx.x;
    if (RANK > 0) {
      if (threadIdx.x == 0) barrier_expect(ring.full(), 4 * blockDim.x);
      barrier_wait(ring.full(), ring.phase), x += *place;
      __syncthreads();
      if (threadIdx.x == 0) arrive_at(ring.empty(), RANK - 1);
    }
    x = work(x, steps);
    if (RANK + 1 < SIZE) barrier_wait(ring.empty(), ring.phase ^ 1), send(SHARED(place), x, ring.full(), RANK + 1);
  }
  cluster_sync();
  out[THREAD] = x;
}

int main() {
  float *in = buffer(64 * MEGA), *out = buffer(64 * MEGA);
  for (unsigned size : {2, 8}) {
    const std::string of = "_of" + std::to_string(size);
    run("probe_barrier" + of, probe_barrier, {size, 32, 0, size}, 500);
    run("probe_barrier_wide" + of, probe_barrier, {size, 512, 0, size}, 500);
    run("probe_sync" + of, probe_sync, {size, 128, 0, size}, 200);
    run("probe_chase" + of, probe_chase, {size, 32, 0, size}, (int*)out, 512);
    run("probe_words" + of, probe_words, {size, 1024, 32768, size}, out, 512, 1);
    run("probe_vectors" + of, probe_vectors, {size, 512, 32768, size}, out, 256, 1);
    run("probe_vectors_all" + of, probe_vectors, {120, 512, 131072, size}, out, 256, 1);
    run("probe_stores" + of, probe_stores, {size, 512, 32768, size}, 256);
    run("probe_arrivals" + of, probe_arrivals, {size, 32, 0, size}, 512);
    run("probe_sends" + of, probe_sends, {size, 32, 128, size}, 512);
    run("probe_copies_short" + of, probe_copies, {size, 32, 65536, size}, 256, 512);
    run("probe_copies_long" + of, probe_copies, {size, 32, 65536, size}, 128, 32768);
  }
  run("probe_words_strided2", probe_words, {2, 1024, 32768, 2}, out, 256, 2);
  run("probe_words_strided33", probe_words, {2, 1024, 32768, 2}, out, 64, 33);
  run("probe_words_same", probe_words, {2, 1024, 32768, 2}, out, 256, 0);
  for (unsigned size : {2, 4, 8}) {
    const std::string of = "_of" + std::to_string(size);
    run("split_norm" + of, split_norm, {8192, 256, 0, size}, (float4*)in, (float4*)out);
    run("spread_histogram" + of, spread_histogram, {240, 512, 32768, size}, buffer<unsigned>(4 * MEGA, 1 << 30), (unsigned*)out, 4 * MEGA);
    run("stream_parts" + of, shared_stream, {120, 288, 131072, size}, (char*)in, out, 256, 0);
    run("stream_leader" + of, shared_stream, {120, 288, 131072, size}, (char*)in, out, 256, 1);
    run("gather_to_first" + of, gather_to_first, {960, 256, 16384, size}, in, out, 256, 4096);
    run("uneven" + of, uneven, {120, 128, 131072, size}, out, 40, 32);
    run("stages" + of, stages, {120, 128, 131072, size}, out, 200, 64);
    run("stages_one_item" + of, stages, {120, 128, 131072, size}, out, 1, 4096);
  }
}
