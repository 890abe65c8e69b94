// A fill. The faulty kernel fences after each store, and the clean kernel after the last.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
#pragma unroll 1
  for (int n = 0; n < 32; ++n) {
    out[n * gridDim.x * 256 + i] = n;
    if (Faulty || n == 31) __threadfence();
  }
}

extern "C" __global__ void faulty(float* out) { sample<true>(out); }
extern "C" __global__ void clean(float* out) { sample<false>(out); }
