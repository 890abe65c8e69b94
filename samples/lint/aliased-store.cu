// Sums of columns. The faulty kernel keeps each in memory, and the clean kernel in a register.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(const float* in, float* out, int width) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float own = 0, &sum = Faulty ? out[i] : own;
#pragma unroll 8
  for (int row = 0; row < 64; ++row) sum += in[row * width + i];
  if (!Faulty) out[i] = sum;
}

extern "C" __global__ void faulty(const float* in, float* out, int width) { sample<true>(in, out, width); }
extern "C" __global__ void clean(const float* in, float* out, int width) { sample<false>(in, out, width); }
