// Each block's largest value. One thread of the faulty kernel looks for it, and one warp of the clean kernel.
// listing: sm_90 -- -lineinfo
template <bool Faulty> __device__ void sample(const int* in, int* out) {
  __shared__ int values[256];
  values[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
  __syncthreads();
  if (threadIdx.x < (Faulty ? 1 : 32)) {
    int most = 0;
#pragma unroll 1
    for (int n = threadIdx.x; n < 256; n += Faulty ? 1 : 32) most = max(most, values[n]);
    values[0] = Faulty ? most : __reduce_max_sync(~0u, most);
  }
  __syncthreads();
  out[blockIdx.x * 256 + threadIdx.x] = values[0];
}

extern "C" __global__ void faulty(const int* in, int* out) { sample<true>(in, out); }
extern "C" __global__ void clean(const int* in, int* out) { sample<false>(in, out); }
