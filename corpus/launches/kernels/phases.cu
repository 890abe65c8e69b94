// Blocks that have their SMs to themselves, and take turns at loading and at working.
#include "launch.cuh"
extern __shared__ __align__(128) char tile[];
INLINE float worked(float x, int steps) {
#pragma unroll 1
  for (int step = 0; step < steps; ++step) { EACH(i, 32) x = fmaf(x, x, .25f); }
  return x;
}

// Each warp copies its quarter of a tile and waits for it. With `fenced`, a fence comes before the block's barrier.
KERNEL copied(const char* in, float* out, int bytes, int tiles, int steps, bool fenced) {
  __shared__ u64 arrived[4];
  unsigned warp = threadIdx.x / 32, barrier = __cvta_generic_to_shared(arrived + warp), part = bytes / 4;
  if (threadIdx.x % 32 == 0) barrier_init(barrier, 1);
  __syncthreads();
  float x = threadIdx.x;
#pragma unroll 1
  for (int n = 0; n < tiles; ++n) {
    if (threadIdx.x % 32 == 0)
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
                   "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
                   "r"(unsigned(__cvta_generic_to_shared(tile + warp * part))), "l"(in + size_t(n * gridDim.x + blockIdx.x) * bytes + warp * part),
                   "r"(part), "r"(barrier) : "memory");
    barrier_wait(barrier, n & 1);
    if (fenced) asm volatile("fence.acq_rel.gpu;" ::: "memory");
    __syncthreads();
    x = worked(x, steps);
  }
  out[THREAD] = x;
}
// The same by cp.async.
KERNEL fetched(const char* in, float* out, int bytes, int tiles, int steps) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int n = 0; n < tiles; ++n) {
    const char* from = in + size_t(n * gridDim.x + blockIdx.x) * bytes;
#pragma unroll 4
    for (int at = 16 * threadIdx.x; at < bytes; at += 16 * 256)
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(tile + at))), "l"(from + at) : "memory");
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    x = worked(x, steps);
  }
  out[THREAD] = x;
}

int main() {
  char* in = (char*)buffer(128 * MEGA);
  float* out = buffer(MEGA);
  for (int kilobytes : {4, 16, 64, 192}) {
    int bytes = kilobytes << 10, tiles = kilobytes < 64 ? 100 : 3072 / kilobytes;
    auto name = [&](const char* kind, int steps) { return kind + std::to_string(kilobytes) + "_" + std::to_string(steps); };
    for (int steps : {0, 8, 32, 128}) run(name("copied", steps), copied, {132, 128, 200 << 10}, in, out, bytes, tiles, steps, false);
    run(name("fenced", 0), copied, {132, 128, 200 << 10}, in, out, bytes, tiles, 0, true);
    for (int steps : {8, 32}) run(name("fetched", steps), fetched, {132, 256, 200 << 10}, in, out, bytes, tiles, steps);
  }
}
