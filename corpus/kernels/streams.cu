// Loops that stream global memory. Block b works `stride` * b bytes into the buffers, and wraps after `wrap` + 1 bytes.
#include "common.cuh"
#define KERNEL(NAME) extern "C" __global__ void __launch_bounds__(1024) \
  NAME(const char* __restrict__ in, char* __restrict__ out, u64 stride, unsigned wrap, long long* clocks, int n)
#define ARGUMENTS in + blockIdx.x * stride, out + blockIdx.x * stride, wrap, clocks, n

// Where this warp's `bytes` of a trip begin. Blocks start apart, so that those that share a buffer do not move in step.
INLINE unsigned piece(int it, unsigned bytes, unsigned wrap) {
  return ((it + blockIdx.x * 97) * (blockDim.x / 32) + threadIdx.x / 32) * bytes & wrap;
}
INLINE float fold(float x) { return x; }
INLINE float fold(float2 x) { return x.x + x.y; }
INLINE float fold(float4 x) { return x.x + x.y + x.z + x.w; }

template <class T, int COUNT, int WORK, int SPREAD>
INLINE void read(const char* in, char* out, unsigned wrap, long long* clocks, int n) {
  float v[COUNT] = {};
  __syncthreads();
  const long long start = clock64();
  TRIPS(it, n) {
    const T* from = (const T*)(in + piece(it, 32 * COUNT * SPREAD * sizeof(T), wrap)) + threadIdx.x % 32 * SPREAD;
    T got[COUNT];
    EACH(i, COUNT) got[i] = __ldg(from + 32 * SPREAD * i);
    EACH(i, COUNT) { float x = fold(got[i]); EACH(r, WORK) v[i] = fmaf(v[i], 0.5f, x); }
  }
  EACH(i, COUNT - 1) v[0] += v[i + 1];
  ((float*)out)[threadIdx.x] = v[0];
  stamp(clocks, start);
}

template <class T, int COUNT, bool LOADS>
INLINE void write(const char* in, char* out, unsigned wrap, long long* clocks, int n) {
  T got[COUNT] = {};
  __syncthreads();
  const long long start = clock64();
  TRIPS(it, n) {
    const unsigned at = piece(it, 32 * COUNT * sizeof(T), wrap) + threadIdx.x % 32 * sizeof(T);
    if (LOADS) EACH(i, COUNT) got[i] = __ldg((const T*)(in + at) + 32 * i);
    EACH(i, COUNT) ((T*)(out + at))[32 * i] = got[i];
  }
  stamp(clocks, start);
}

template <int STAGES> INLINE void staged(const char* in, char* out, unsigned wrap, long long* clocks, int n) {
  extern __shared__ float4 ring[];
  float total = 0;
  __syncthreads();
  const long long start = clock64();
  TRIPS(it, n) {
    copy_async(shared_address(ring + (it & (STAGES - 1)) * blockDim.x + threadIdx.x), in + piece(it, 512, wrap) + threadIdx.x % 32 * 16);
    commit_copies();
    wait_copies<STAGES - 1>();
    total += fold(ring[((it + 1) & (STAGES - 1)) * blockDim.x + threadIdx.x]);
  }
  wait_copies<0>();
  ((float*)out)[threadIdx.x] = total;
  stamp(clocks, start);
}

#define READ(T, COUNT, WORK, SPREAD) \
  KERNEL(read_##T##_count##COUNT##_work##WORK##_spread##SPREAD) { read<T, COUNT, WORK, SPREAD>(ARGUMENTS); }
READ(float, 1, 1, 1)
READ(float, 4, 1, 1)
READ(float, 8, 16, 1)
READ(float2, 2, 8, 1)
READ(float4, 1, 1, 1)
READ(float4, 4, 1, 1)
READ(float4, 2, 64, 1)
READ(float4, 8, 4, 1)
READ(float, 2, 1, 8)
READ(float, 1, 1, 32)
KERNEL(copy_float_count1) { write<float, 1, true>(ARGUMENTS); }
KERNEL(copy_float4_count4) { write<float4, 4, true>(ARGUMENTS); }
KERNEL(fill_float4_count2) { write<float4, 2, false>(ARGUMENTS); }
KERNEL(staged_stages2) { staged<2>(ARGUMENTS); }
KERNEL(staged_stages8) { staged<8>(ARGUMENTS); }
