// A sum. Every thread of the faulty kernel adds to the total, and one thread a block of the clean kernel.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(const float* in, float* total) {
  __shared__ float warps[8];
  float value = in[blockIdx.x * 256 + threadIdx.x];
  if (!Faulty) {
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    warps[threadIdx.x / 32] = value;
    __syncthreads();
    for (int warp = 1; warp < 8; ++warp) value += warps[warp];
  }
  if (Faulty || threadIdx.x == 0) atomicAdd(total, value);
}

extern "C" __global__ void faulty(const float* in, float* total) { sample<true>(in, total); }
extern "C" __global__ void clean(const float* in, float* total) { sample<false>(in, total); }
