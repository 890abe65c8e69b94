// Quantised matrix-vector products. Each warp takes one row of weights, which wraps after `wrap` + 1 pieces of 16 bytes.
// The vector is in shared memory, stored as the lanes read it, and repeats every VECTOR_BYTES.
#include "common.cuh"
constexpr int VECTOR_BYTES = 16384;
#define PARAMETERS const uint4* __restrict__ weights, const half* __restrict__ scales, const uint4* __restrict__ x, \
                   float* out, unsigned wrap, long long* clocks, int n

// Each of these gives the dot product of 16 bytes of weights with READS times 16 bytes of the vector.
struct int4_half {
  static constexpr int READS = 4;
  static INLINE float dot(const unsigned* w, const uint4* x) {
    half2 sum = {};
    EACH(i, 4) {
      const uint4 piece = x[32 * i];
      const unsigned v[4] = {piece.x, piece.y, piece.z, piece.w};
      // 0x6400 is 1024, whose last bit is worth 1.
      EACH(j, 4) sum = __hfma2(__hsub2(as_half2((w[i] >> 4 * j & 0x000f000f) | 0x64006400), as_half2(0x64086408)), as_half2(v[j]), sum);
    }
    return __low2float(sum) + __high2float(sum);
  }
};
struct int4_dp4a {
  static constexpr int READS = 2;
  static INLINE float dot(const unsigned* w, const uint4* x) {
    int sum = 0;
    EACH(h, 2) {
      const uint4 piece = x[32 * h];
      const unsigned v[4] = {piece.x, piece.y, piece.z, piece.w};
      EACH(i, 4) sum = __dp4a((int)(w[i] >> 4 * h & 0x0f0f0f0f), (int)v[i], sum);
    }
    return sum;
  }
};
struct int8_dp4a {
  static constexpr int READS = 1;
  static INLINE float dot(const unsigned* w, const uint4* x) {
    const uint4 piece = *x;
    const unsigned v[4] = {piece.x, piece.y, piece.z, piece.w};
    int sum = 0;
    EACH(i, 4) sum = __dp4a((int)w[i], (int)v[i], sum);
    return sum;
  }
};

template <class Format, int UNROLL> INLINE void gemv(PARAMETERS) {
  __shared__ uint4 vector[VECTOR_BYTES / 16];
  TRIPS(i, VECTOR_BYTES / 16 / blockDim.x) vector[i * blockDim.x + threadIdx.x] = x[i * blockDim.x + threadIdx.x];
  const unsigned lane = threadIdx.x % 32, row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  weights += row * (wrap + 1ull) + lane;
  scales += row * (wrap + 1ull) + lane;
  float total = 0;
  __syncthreads();
  const long long start = clock64();
  TRIPS(it, n) {
    const unsigned at = it * 32 * UNROLL & wrap;
    uint4 packed[UNROLL];
    half scale[UNROLL];
    EACH(u, UNROLL) { packed[u] = __ldcg(weights + at + 32 * u); scale[u] = __ldcg(scales + at + 32 * u); }
    EACH(u, UNROLL) {
      const unsigned w[4] = {packed[u].x, packed[u].y, packed[u].z, packed[u].w};
      total += __half2float(scale[u]) * Format::dot(w, vector + (at * Format::READS & (VECTOR_BYTES / 16 - 1)) + 32 * u * Format::READS + lane);
    }
  }
  EACH(s, 5) total += __shfl_xor_sync(~0u, total, 1 << s);
  if (lane == 0) out[row] = total;
  stamp(clocks, start);
}

#define GEMV(FORMAT, UNROLL) extern "C" __global__ void __launch_bounds__(256) FORMAT##_unroll##UNROLL(PARAMETERS) { \
  gemv<FORMAT, UNROLL>(weights, scales, x, out, wrap, clocks, n); }
GEMV(int4_half, 1)
GEMV(int4_half, 4)
GEMV(int4_dp4a, 2)
GEMV(int8_dp4a, 1)
GEMV(int8_dp4a, 4)
