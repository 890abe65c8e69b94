// Five loops over `n` elements, each unrolled UNROLL times by the compiler. README.md says how they are timed.
constexpr int FACTOR = UNROLL;
#define ELEMENTS(i) _Pragma("unroll FACTOR") for (int i = 0; i < n; ++i)
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(256) \
  name(const float* __restrict__ in, float* out, long long* clocks, int n)

__device__ __forceinline__ void finish(float* out, float result, long long* clocks, long long start) {
  out[threadIdx.x] = result;
  long long end = clock64();
  if (threadIdx.x % 32 == 0) { clocks[threadIdx.x / 32 * 3] = start; clocks[threadIdx.x / 32 * 3 + 1] = end; }
}

// Waits for global loads that hit L1.
KERNEL(dot) {
  float sum = 0;
  long long start = clock64();
  ELEMENTS(i) sum += in[(i & 15) * 256 + threadIdx.x] * in[4096 + (i & 15) * 256 + threadIdx.x];
  finish(out, sum, clocks, start);
}

// Has neither multiply-adds nor loads: only its counter tells how far it is unrolled.
KERNEL(xorshift) {
  unsigned x = __float_as_uint(in[threadIdx.x]);
  long long start = clock64();
  ELEMENTS(i) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
  finish(out, __uint_as_float(x), clocks, start);
}

// Has bytes, but no multiply-adds.
KERNEL(maximum) {
  __shared__ float values[4096];
  for (int i = threadIdx.x; i < 4096; i += 256) values[i] = in[i];
  float top = 0;
  __syncthreads();
  long long start = clock64();
  ELEMENTS(i) top = fmaxf(top, ((volatile float*)values)[(i & 15) * 256 + threadIdx.x]);
  finish(out, top, clocks, start);
}

// Bound by the FP64 pipe, so unrolling should change little.
KERNEL(horner) {
  double x = in[threadIdx.x], y[16];
  for (int j = 0; j < 16; ++j) y[j] = in[threadIdx.x + 256 * j];
  long long start = clock64();
  ELEMENTS(i) for (int j = 0; j < 16; ++j) y[j] = y[j] * x + 0.25;
  for (int j = 1; j < 16; ++j) y[0] += y[j];
  finish(out, y[0], clocks, start);
}

// Feeds the tensor cores from shared memory.
KERNEL(tiles) {
  __shared__ float values[4096];
  for (int i = threadIdx.x; i < 4096; i += 256) values[i] = in[i];
  unsigned a = __float_as_uint(in[threadIdx.x]), b[4];
  unsigned base = __cvta_generic_to_shared(values) + threadIdx.x % 32 * 16;
  float c[2][4] = {};
  __syncthreads();
  long long start = clock64();
  ELEMENTS(i) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3]) : "r"(base + (i & 31) * 512));
    for (int j = 0; j < 2; ++j)
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%5,%6}, {%0,%1,%2,%3};"
          : "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3]) : "r"(a), "r"(b[2 * j]), "r"(b[2 * j + 1]));
  }
  float sum = 0;
  for (int j = 0; j < 8; ++j) sum += c[j / 4][j % 4];
  finish(out, sum, clocks, start);
}
