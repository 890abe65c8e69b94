// Warp-specialised GEMMs: one warp copies tiles with TMA, and one or two warpgroups multiply them with wgmma.
// Block b computes tile (b / divisor, b % modulus) of A times B transposed. K wraps after `wrap` + 1 trips.
#include "hopper.cuh"
constexpr int TRIPS_PER_TILE = 64;  // Of a ping-pong consumer, which then writes its tile out while the other multiplies.

template <int M, int N, int CONSUMERS, int STAGES, bool PINGPONG, int PENDING>
INLINE void gemm(const TensorMap& a, const TensorMap& b, float* out, int divisor, int modulus, int wrap, long long* clocks, int n) {
  constexpr int SHARING = PINGPONG ? 1 : CONSUMERS, SLABS = M / 64 / SHARING, STAGE_BYTES = (M + N) * 128;
  constexpr bool REALLOCATE = CONSUMERS == 2 && SLABS * N >= 256;
  extern __shared__ __align__(1024) char memory[];
  const unsigned tiles = shared_address(memory);
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), consumer = warp / 4 - 1;
  Ring<STAGES> ring{tiles + STAGES * STAGE_BYTES};
  if (threadIdx.x == 0) ring.init(4 * SHARING);
  __syncthreads();
  const long long start = clock64();
  if (consumer < 0) {
    if (REALLOCATE) give_registers();
    if (warp == 0 && elected()) {
      const int row = blockIdx.x / divisor * M, column = blockIdx.x % modulus * N;
      TRIPS(it, PINGPONG ? 2 * n : n) {
        barrier_wait(ring.empty(), ring.phase ^ 1);
        barrier_expect(ring.full(), STAGE_BYTES);
        load_tile(tiles + ring.stage * STAGE_BYTES, a, (it & wrap) * 64, row, ring.full());
        load_tile(tiles + ring.stage * STAGE_BYTES + M * 128, b, (it & wrap) * 64, column, ring.full());
        ring.advance();
      }
    }
  } else {
    if (REALLOCATE) take_registers();
    const int first_row = PINGPONG ? 0 : consumer * SLABS * 64, tile_count = PINGPONG ? n / TRIPS_PER_TILE : 1;
    if (PINGPONG && consumer == 1) pass_turn(1);
    TRIPS(tile, tile_count) {
      float c[SLABS][N / 2] = {};
      EACH(m, SLABS) pin(c[m]);
      if (PINGPONG) { ring.seek((2 * tile + consumer) * TRIPS_PER_TILE); await_turn(consumer); }
      unsigned finished = 0;
      TRIPS(it, PINGPONG ? TRIPS_PER_TILE : n) {
        barrier_wait(ring.full(), ring.phase);
        const unsigned stage = tiles + ring.stage * STAGE_BYTES;
        const u64 left = descriptor(stage + first_row * 128), right = descriptor(stage + M * 128);
        wgmma_fence();
        EACH(k, 4) EACH(m, SLABS) wgmma(c[m], left + m * 512 + 2 * k, right + 2 * k, 1);
        wgmma_commit();
        wgmma_wait<PENDING>();
        if (threadIdx.x % 32 == 0 && it >= PENDING) barrier_arrive(PENDING ? finished : ring.empty());
        finished = ring.empty();
        ring.advance();
      }
      if (PINGPONG && (consumer == 0 || tile + 1 < tile_count)) pass_turn(consumer);
      wgmma_wait<0>();
      if (PENDING && threadIdx.x % 32 == 0) barrier_arrive(finished);
      EACH(m, SLABS) {
        pin(c[m]);
        store_rows<N>(out + (blockIdx.x * M + first_row + m * 64 + warp % 4 * 16) * N, c[m]);
      }
    }
    stamp(clocks, start);
  }
}

constexpr bool cooperative = false, pingpong = true;
#define GEMM(SCHEDULE, M, N, CONSUMERS, STAGES, PENDING)                                                   \
  extern "C" __global__ void __launch_bounds__(128 + 128 * CONSUMERS, 1)                                   \
  SCHEDULE##_m##M##_n##N##_consumers##CONSUMERS##_stages##STAGES##_pending##PENDING(                       \
      MAP a, MAP b, float* out, int divisor, int modulus, int wrap, long long* clocks, int n) {            \
    gemm<M, N, CONSUMERS, STAGES, SCHEDULE, PENDING>(a, b, out, divisor, modulus, wrap, clocks, n);        \
  }
GEMM(cooperative, 128, 256, 2, 4, 1)
GEMM(cooperative, 256, 128, 2, 4, 1)
GEMM(cooperative, 128, 256, 2, 2, 1)
GEMM(cooperative, 128, 128, 2, 6, 1)
GEMM(cooperative, 128, 128, 2, 3, 0)
GEMM(cooperative, 128, 64, 2, 4, 1)
GEMM(cooperative, 128, 128, 1, 5, 1)
GEMM(cooperative, 128, 128, 1, 2, 0)
GEMM(cooperative, 64, 256, 1, 4, 1)
GEMM(cooperative, 64, 128, 1, 3, 1)
GEMM(cooperative, 64, 64, 1, 8, 1)
GEMM(cooperative, 64, 64, 1, 2, 1)
GEMM(cooperative, 64, 32, 1, 6, 0)
GEMM(cooperative, 64, 64, 1, 1, 0)
GEMM(pingpong, 64, 256, 2, 5, 1)
GEMM(pingpong, 128, 128, 2, 6, 1)
GEMM(pingpong, 64, 128, 2, 4, 1)
