// Four blocks read each tile of 128 MB. They are far apart in the faulty kernel, and neighbours in the clean kernel.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(const float4* in, float* out) {
  const int tile = Faulty ? blockIdx.x % 4096 : blockIdx.x / 4;
  float sum = 0;
#pragma unroll 4
  for (int n = 0; n < 8; ++n) {
    const float4 v = in[tile * 2048 + n * 256 + threadIdx.x];
    sum += v.x * v.y + v.z * v.w;
  }
  out[blockIdx.x * 256 + threadIdx.x] = sum;
}

extern "C" __global__ void faulty(const float4* in, float* out) { sample<true>(in, out); }
extern "C" __global__ void clean(const float4* in, float* out) { sample<false>(in, out); }
