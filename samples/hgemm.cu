// C = A * B^T in half precision with FP32 accumulation: 128 x 128 x 32 tiles on 8 warps, two cp.async stages.
// A swizzle keeps shared memory free of bank conflicts; the `unswizzled` variant shows what they cost.
// listing: sm_80 sm_90
// listing unswizzled: sm_80 -- -DSWIZZLE=0
#include <cuda_fp16.h>

#ifndef SWIZZLE
#define SWIZZLE 3
#endif

// Where a tile keeps the 8 halves that are a row's `chunk`.
__device__ __forceinline__ int place(int row, int chunk) { return row * 32 + (chunk ^ (row >> 1 & SWIZZLE)) * 8; }

__device__ __forceinline__ unsigned shared_address(const half* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ void copy_tile(half* tile, const half* matrix, int depth) {
  const int row = threadIdx.x / 4, chunk = threadIdx.x % 4;
#pragma unroll
  for (int first = 0; first < 128; first += 64)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(tile + first * 32 + place(row, chunk))),
                 "l"(matrix + (first + row) * depth + chunk * 8));
}

__device__ __forceinline__ void load_fragment(unsigned (&r)[4], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(shared_address(row)));
}

__device__ __forceinline__ void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__global__ void __launch_bounds__(256) hgemm(const half* a, const half* b, float* c, int columns, int depth) {
  __shared__ __align__(128) half a_tiles[2][128 * 32], b_tiles[2][128 * 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int warp_row = warp / 4 * 64, warp_column = warp % 4 * 32;
  a += blockIdx.y * 128 * depth;
  b += blockIdx.x * 128 * depth;
  float total[4][4][4] = {};

  copy_tile(a_tiles[0], a, depth);
  copy_tile(b_tiles[0], b, depth);
#pragma unroll 1
  for (int step = 0; step < depth / 32; ++step) {
    asm volatile("cp.async.wait_all;");
    __syncthreads();
    const int next = min(32 * (step + 1), depth - 32);
    copy_tile(a_tiles[~step & 1], a + next, depth);
    copy_tile(b_tiles[~step & 1], b + next, depth);
#pragma unroll
    for (int chunk = 0; chunk < 4; chunk += 2) {
      unsigned left[4][4], right[2][4];
      const half* a_row = a_tiles[step & 1] + place(warp_row + lane % 16, chunk + lane / 16);
      const half* b_row = b_tiles[step & 1] + place(warp_column + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2);
#pragma unroll
      for (int m = 0; m < 4; ++m) load_fragment(left[m], a_row + 16 * 32 * m);
#pragma unroll
      for (int n = 0; n < 2; ++n) load_fragment(right[n], b_row + 16 * 32 * n);
#pragma unroll
      for (int m = 0; m < 4; ++m)
#pragma unroll
        for (int n = 0; n < 4; ++n) multiply(total[m][n], left[m], right[n / 2][n % 2 * 2], right[n / 2][n % 2 * 2 + 1]);
    }
  }
  asm volatile("cp.async.wait_all;");

  c += (blockIdx.y * 128 + warp_row + lane / 4) * columns + blockIdx.x * 128 + warp_column + lane % 4 * 2;
#pragma unroll
  for (int m = 0; m < 4; ++m)
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      float* corner = c + 16 * m * columns + 8 * n;
      *reinterpret_cast<float2*>(corner) = {total[m][n][0], total[m][n][1]};
      *reinterpret_cast<float2*>(corner + 8 * columns) = {total[m][n][2], total[m][n][3]};
    }
}
