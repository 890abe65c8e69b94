// The inner loops of small algorithms. `in` holds floats between 0.5 and 1.
#include "common.cuh"
#ifndef BLOCKS
#define BLOCKS 1  // 4 blocks of 512 threads leave each thread 32 registers.
#endif
#define KERNEL(NAME) extern "C" __global__ void __launch_bounds__(512, BLOCKS) \
  NAME(const unsigned* __restrict__ in, unsigned* out, long long* clocks, int n)
#define U(k) (in[threadIdx.x + 512 * (k)])
#define F(k) __uint_as_float(U(k))
#define ROTR(x, r) __funnelshift_r(x, x, r)
#define SHARED(TYPE, NAME, COUNT) __shared__ __align__(128) TYPE NAME[COUNT]; \
  _Pragma("unroll 1") for (int i = threadIdx.x; i < (COUNT); i += blockDim.x) NAME[i] = ((const TYPE*)in)[i]
#define TIMED(it) const int tid = threadIdx.x, lane = tid % 32; __syncthreads(); const long long start = clock64(); TRIPS(it, n)

template <class T, int N> INLINE void finish(const T (&x)[N], unsigned* out, long long* clocks, long long start) {
  unsigned sum = 0;
  EACH(i, N) sum += bits(x[i]);
  out[threadIdx.x] = sum;
  stamp(clocks, start);
}
#define FINISH(x) finish(x, out, clocks, start)

KERNEL(sha256_rounds) {
  unsigned x[24];  // The state, then the message schedule.
  EACH(i, 24) x[i] = U(i);
  unsigned* w = x + 8;
  TIMED(it) EACH(r, 16) {
    unsigned &a = x[(16 - r) % 8], &b = x[(17 - r) % 8], &c = x[(18 - r) % 8], &d = x[(19 - r) % 8];
    unsigned &e = x[(20 - r) % 8], &f = x[(21 - r) % 8], &g = x[(22 - r) % 8], &h = x[(23 - r) % 8];
    const unsigned p = w[(r + 1) % 16], q = w[(r + 14) % 16];
    w[r] += (ROTR(p, 7) ^ ROTR(p, 18) ^ p >> 3) + w[(r + 9) % 16] + (ROTR(q, 17) ^ ROTR(q, 19) ^ q >> 10);
    const unsigned t = h + (ROTR(e, 6) ^ ROTR(e, 11) ^ ROTR(e, 25)) + ((e & f) ^ (~e & g)) + 0x428a2f98u * (r + 1) + w[r];
    d += t;
    h = t + (ROTR(a, 2) ^ ROTR(a, 13) ^ ROTR(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
  }
  FINISH(x);
}

KERNEL(keccak_theta_chi) {
  u64 x[25];
  EACH(i, 25) x[i] = (u64)U(i) << 32 | U(25 + i);
  TIMED(it) {
    u64 c[5];
    EACH(i, 5) c[i] = x[i] ^ x[i + 5] ^ x[i + 10] ^ x[i + 15] ^ x[i + 20];
    EACH(i, 25) x[i] ^= c[(i + 4) % 5] ^ (c[(i + 1) % 5] << 1 | c[(i + 1) % 5] >> 63);
    EACH(row, 5) {
      EACH(i, 5) c[i] = x[5 * row + i];
      EACH(i, 5) x[5 * row + i] = c[i] ^ (~c[(i + 1) % 5] & c[(i + 2) % 5]);
    }
  }
  FINISH(x);
}

KERNEL(montgomery_multiply) {
  u64 x[4];
  EACH(i, 4) x[i] = (u64)U(i) << 32 | U(4 + i);
  const u64 modulus = x[0] | 1, inverse = x[1] * 3;
  TIMED(it) EACH(i, 4) {
    const u64 high = __umul64hi(x[i], x[i]), reduced = __umul64hi(x[i] * x[i] * inverse, modulus);
    x[i] = high - reduced + (high < reduced ? modulus : 0);
  }
  FINISH(x);
}

KERNEL(black_scholes) {
  float x[4];
  EACH(i, 4) x[i] = F(i);
  auto normal = [](float d) {
    const float k = __fdividef(1, 1 + 0.2316419f * fabsf(d));
    const float tail = 0.3989423f * __expf(-0.5f * d * d) * k * (0.3193815f + k * (-0.3565638f + k * (1.781478f + k * (-1.821256f + k * 1.330274f))));
    return d > 0 ? 1 - tail : tail;
  };
  TIMED(it) EACH(i, 2) {
    const float years = x[2 + i], spread = 0.3f * __fdividef(1, rsqrtf(years)), d = __fdividef(__logf(x[i]) + 0.065f * years, spread);
    x[i] = 0.7f + 0.5f * (x[i] * normal(d) - __expf(-0.02f * years) * normal(d - spread));
    x[2 + i] = 0.5f * (years + x[i]);
  }
  FINISH(x);
}

KERNEL(fft16) {
  float x[32];
  EACH(i, 32) x[i] = F(i);
  const float c = F(32), s = F(33);
  TIMED(it) EACH(level, 4) EACH(i, 16) if (!(i >> level & 1)) {
    float *a = x + 2 * i, *b = a + (2 << level);
    const float re = b[0] * c - b[1] * s, im = b[0] * s + b[1] * c;
    b[0] = a[0] - re; b[1] = a[1] - im; a[0] += re; a[1] += im;
  }
  FINISH(x);
}

KERNEL(fir_filter) {
  SHARED(float, samples, 2048);
  float x[8] = {}, taps[24];
  EACH(i, 24) taps[i] = F(i);
  TIMED(it) EACH(i, 31) {
    const float sample = samples[(it & 3) * 320 + lane * 9 + i];
    EACH(o, 8) if (i >= o && i - o < 24) x[o] += sample * taps[i - o];
  }
  FINISH(x);
}

KERNEL(lennard_jones_f64) {
  SHARED(double, atoms, 1024);
  double x[6];
  EACH(i, 6) x[i] = F(i);
  TIMED(it) EACH(j, 2) {
    double d[3], square = 0.01;
    EACH(i, 3) { d[i] = atoms[(it & 127) * 8 + 4 * j + i] - x[i]; square += d[i] * d[i]; }
    const double inverse = __fdividef(1, (float)square), sixth = inverse * inverse * inverse;
    EACH(i, 3) x[3 + i] += d[i] * inverse * sixth * (48 * sixth - 24);
  }
  FINISH(x);
}

KERNEL(bitonic_warp_sort) {
  unsigned x[2] = {U(0), U(1)};
  TIMED(it) {
    EACH(size, 5) EACH(step, size + 1) EACH(i, 2) {
      const unsigned other = __shfl_xor_sync(~0u, x[i], 1 << (size - step));
      x[i] = (lane >> (size + 1) ^ lane >> (size - step)) & 1 ? max(x[i], other) : min(x[i], other);
    }
    EACH(i, 2) x[i] *= 0x9e3779b9u;
  }
  FINISH(x);
}

KERNEL(smith_waterman) {
  int x[36];  // Scores, gap scores and the query of twelve cells.
  EACH(i, 36) x[i] = U(i) & 3;
  TIMED(it) {
    int diagonal = __shfl_up_sync(~0u, x[11], 1), gap = 0;
    EACH(i, 12) {
      const int score = max(max(diagonal + (x[24 + i] == (it & 3) ? 2 : -3), 0), max(gap, x[12 + i]));
      diagonal = x[i];
      x[i] = score;
      gap = max(gap - 1, score - 5);
      x[12 + i] = max(x[12 + i] - 1, score - 5);
    }
  }
  FINISH(x);
}

KERNEL(hamming_nearest) {
  SHARED(uint4, codes, 512);
  unsigned x[9];
  EACH(i, 9) x[i] = U(i);
  TIMED(it) EACH(j, 4) {
    unsigned distance = 0;
    EACH(h, 2) {
      const uint4 c = codes[(it & 63) * 8 + 2 * j + h];
      distance += __popc(c.x ^ x[4 * h]) + __popc(c.y ^ x[4 * h + 1]) + __popc(c.z ^ x[4 * h + 2]) + __popc(c.w ^ x[4 * h + 3]);
    }
    x[8] = min(x[8], distance << 20 | (4 * it + j));
  }
  FINISH(x);
}

KERNEL(kmeans_half) {
  SHARED(uint2, centres, 1024);
  half2 x[33];
  EACH(i, 33) x[i] = __float2half2_rn(F(i));
  TIMED(it) {
    half2 distance[2] = {};
    EACH(i, 16) {
      const uint2 c = centres[(it & 63) * 16 + i];
      const half2 d[2] = {x[2 * i] - as_half2(c.x), x[2 * i + 1] - as_half2(c.y)};
      EACH(h, 2) distance[h] = __hfma2(d[h], d[h], distance[h]);
    }
    x[32] = __hmin2(x[32], distance[0] + distance[1]);
  }
  FINISH(x);
}

KERNEL(rotary_embedding) {
  float x[8];
  EACH(i, 8) x[i] = F(i);
  TIMED(it) EACH(i, 4) {
    const float angle = it * __expf(-0.14f * (4 * lane + i)), s = __sinf(angle), c = __cosf(angle), first = x[2 * i];
    x[2 * i] = __half2float(__float2half(first * c - x[2 * i + 1] * s));
    x[2 * i + 1] = first * s + x[2 * i + 1] * c;
  }
  FINISH(x);
}

// The kernels below synchronise their block, so it matters how an SM's warps are divided into blocks.

KERNEL(barrier_reduction) {
  SHARED(float, partial, 64);
  float x[1] = {F(0)};
  TIMED(it) {
    float sum = x[0] * x[0];
    EACH(s, 5) sum += __shfl_xor_sync(~0u, sum, 1 << s);
    if (lane == 0) partial[(it & 1) * 32 + tid / 32] = sum;
    __syncthreads();
    sum = partial[(it & 1) * 32 + lane];
    EACH(s, 4) sum += __shfl_xor_sync(~0u, sum, 1 << s);
    x[0] *= rsqrtf(sum);
  }
  FINISH(x);
}

KERNEL(barrier_transpose) {
  SHARED(float, tile, 64 * 33);
  float x[4];
  EACH(i, 4) x[i] = F(i);
  TIMED(it) {
    EACH(i, 4) tile[(tid / 32 * 4 + i) * 33 + lane] = x[i];
    __syncthreads();
    EACH(i, 4) x[i] += tile[lane * 33 + tid / 32 * 4 + i];
    __syncthreads();
  }
  FINISH(x);
}

KERNEL(barrier_scan) {
  SHARED(unsigned, sums, 2048);
  unsigned x[1] = {U(0)};
  TIMED(it) EACH(s, 6) {
    sums[s % 2 * 1024 + 32 + tid] = x[0];
    __syncthreads();
    x[0] += sums[s % 2 * 1024 + 32 + tid - (1 << s)];
  }
  FINISH(x);
}

KERNEL(barrier_sgemm) {
  SHARED(float4, tiles, 1024);
  float x[32] = {};
  TIMED(it) {
    tiles[tid] = ((const float4*)in)[(it & 1) * 512 + tid];
    __syncthreads();
    EACH(k, 8) {
      const float4 p = tiles[k * 64 + tid / 16], q = tiles[k * 64 + 32 + tid / 16], r = tiles[512 + k * 16 + tid % 16];
      const float a[8] = {p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w}, b[4] = {r.x, r.y, r.z, r.w};
      EACH(i, 8) EACH(j, 4) x[4 * i + j] += a[i] * b[j];
    }
    __syncthreads();
  }
  FINISH(x);
}

KERNEL(barrier_mma) {
  SHARED(uint4, tiles, 1024);
  float x[16] = {};
  TIMED(it) {
    tiles[tid] = ((const uint4*)in)[(it & 1) * 512 + tid];
    __syncthreads();
    EACH(k, 4) {
      unsigned a[2][4], b[4];
      const unsigned at = shared_address(tiles) + lane % 16 * 128 + ((2 * k + lane / 16) ^ (lane & 7)) * 16;
      EACH(m, 2) ldsm(a[m], at + m * 2048);
      ldsm(b, at + 8192);
      EACH(m, 2) EACH(j, 2) mma(x + 8 * m + 4 * j, a[m], b + 2 * j);
    }
    __syncthreads();
  }
  FINISH(x);
}
