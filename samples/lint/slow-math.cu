// Repeated powers, by powf in the faulty kernel and by __powf in the clean kernel.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(float* values) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float x = values[i];
#pragma unroll 1
  for (int step = 0; step < 64; ++step) x = 0.5f + (Faulty ? powf(x, 0.3f) : __powf(x, 0.3f));
  values[i] = x;
}

extern "C" __global__ void faulty(float* values) { sample<true>(values); }
extern "C" __global__ void clean(float* values) { sample<false>(values); }
