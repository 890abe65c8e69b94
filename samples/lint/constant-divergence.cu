// Each lane has weights of its own, in constant memory in the faulty kernel and in global memory in the clean one.
// listing: sm_90 -- -lineinfo
__constant__ float table[512];

template <bool Faulty> __device__ void sample(float* values, const float* weights) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float x = values[i];
#pragma unroll 4
  for (int n = threadIdx.x % 32; n < 512; n += 32) x = x * x + (Faulty ? table[n] : weights[n]);
  values[i] = x;
}

extern "C" __global__ void faulty(float* values, const float* weights) { sample<true>(values, weights); }
extern "C" __global__ void clean(float* values, const float* weights) { sample<false>(values, weights); }
