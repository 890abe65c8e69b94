// A warp's 16 x 16 tile of an FP16 product, on FMAs in the faulty kernel and on the tensor cores in the clean one.
// listing: sm_90 -- -lineinfo
#include <mma.h>
using namespace nvcuda::wmma;
constexpr int N = 512;

template <bool Faulty> __device__ void sample(const half* a, const half* b, float* c) {
  a += blockIdx.y * 16 * N, b += blockIdx.x * 16, c += blockIdx.y * 16 * N + blockIdx.x * 16;
  if (Faulty) {
    const int row = threadIdx.x / 16 * 8, column = threadIdx.x % 16;
    float sums[8] = {};
#pragma unroll 1
    for (int k = 0; k < N; ++k)
      for (int i = 0; i < 8; ++i) sums[i] += float(a[(row + i) * N + k]) * float(b[k * N + column]);
    for (int i = 0; i < 8; ++i) c[(row + i) * N + column] = sums[i];
    return;
  }
  fragment<matrix_a, 16, 16, 16, half, row_major> x;
  fragment<matrix_b, 16, 16, 16, half, row_major> y;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0);
#pragma unroll 1
  for (int k = 0; k < N; k += 16) {
    load_matrix_sync(x, a + k, N), load_matrix_sync(y, b + k * N, N);
    mma_sync(sums, x, y, sums);
  }
  store_matrix_sync(c, sums, N, mem_row_major);
}

extern "C" __global__ void faulty(const half* a, const half* b, float* c) { sample<true>(a, b, c); }
extern "C" __global__ void clean(const half* a, const half* b, float* c) { sample<false>(a, b, c); }
