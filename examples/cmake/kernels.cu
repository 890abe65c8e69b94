__global__ void column_dot(const float* __restrict__ a, const float* __restrict__ b, float* out, int rows) {
  float sum = 0;
#pragma unroll 8
  for (int row = 0; row < rows; ++row) sum += a[row * 256 + threadIdx.x] * b[row * 256 + threadIdx.x];
  out[threadIdx.x] = sum;
}
