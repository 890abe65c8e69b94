// Three kernels without tensor work: a loop bound by the FMA pipe, one bound by a dependency, and no loop at all.
// listing: sm_80 sm_90

__global__ void eight_polynomials(float* values, float coefficient, int degree) {
  float x[8], total[8] = {};
#pragma unroll
  for (int i = 0; i < 8; ++i) x[i] = values[threadIdx.x + i * blockDim.x];
#pragma unroll 1
  for (int term = 0; term < degree; term += 8)
#pragma unroll
    for (int i = 0; i < 64; ++i) total[i % 8] = total[i % 8] * x[i % 8] + coefficient;
#pragma unroll
  for (int i = 0; i < 8; ++i) values[threadIdx.x + i * blockDim.x] = total[i];
}

__global__ void logistic_map(float* values, float rate, int steps) {
  float x = values[threadIdx.x];
#pragma unroll 1
  for (int step = 0; step < steps; step += 8)
#pragma unroll
    for (int i = 0; i < 8; ++i) x = rate * x * (1 - x);
  values[threadIdx.x] = x;
}

__global__ void scale(float* values, float factor) { values[blockIdx.x * blockDim.x + threadIdx.x] *= factor; }
