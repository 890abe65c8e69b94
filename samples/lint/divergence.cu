// Two kinds of work. The faulty kernel gives them to alternate lanes, and the clean kernel to alternate warps.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(float* values) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float x = values[i];
  if ((Faulty ? i : i / 32) % 2) {
#pragma unroll 8
    for (int step = 0; step < 1024; ++step) x = x * x + 0.25f;
  } else {
#pragma unroll 8
    for (int step = 0; step < 512; ++step) x = 3.5f * x * (1 - x);
  }
  values[i] = x;
}

extern "C" __global__ void faulty(float* values) { sample<true>(values); }
extern "C" __global__ void clean(float* values) { sample<false>(values); }
