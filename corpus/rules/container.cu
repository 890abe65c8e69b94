// The kernel whose code each experiment replaces. It never runs: it only makes the compiler declare
// 128 registers, a stack frame, shared memory and barriers, and leave room for the longest loop.
extern "C" __global__ void __launch_bounds__(512, 1) container(unsigned* data, long long* clocks, int trips) {
  constexpr int kValues = 140;  // More than fit, so that all registers are used.
  __shared__ __align__(1024) unsigned shared[11264];
  volatile unsigned frame[256];
  unsigned x[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) x[i] = static_cast<volatile unsigned*>(data)[threadIdx.x + 512 * i];
  shared[x[0]] = frame[x[1]];
  __syncthreads();
  frame[x[2]] = shared[x[3]];
#pragma unroll
  for (int i = 0; i < 6000; ++i) asm volatile("pmevent 0;");
#pragma unroll
  for (int i = 0; i < kValues; ++i) static_cast<volatile unsigned*>(data)[threadIdx.x + 512 * i] = x[i];
}

// Forms that the assembler needs an example of, and that the corpus's kernels lack.
extern "C" __global__ void forms(int4* data) {
  int4 value = data[threadIdx.x];
  value.x = __dp4a(value.y, value.z, value.x);
  data[value.w] = value;
}
