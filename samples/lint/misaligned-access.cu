// Passes over an array that starts one word into a line in the faulty kernel, and at a line in the clean kernel.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(const float* in, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float sum = 0;
#pragma unroll 4
  for (int n = 0; n < 256; ++n) sum += __ldcg(in + (Faulty ? 1 : 32) + n * 4096 + i);
  out[i] = sum;
}

extern "C" __global__ void faulty(const float* in, float* out) { sample<true>(in, out); }
extern "C" __global__ void clean(const float* in, float* out) { sample<false>(in, out); }
