constexpr int kTile = 32;

struct Transpose {
  const float* in;
  float* out;
  int size;
};

__global__ void transpose(Transpose job) {
  __shared__ float tile[kTile][kTile + 1];
  int x = blockIdx.x * kTile, y = blockIdx.y * kTile;
#pragma unroll
  for (int row = 0; row < kTile; row += 8) {
    tile[threadIdx.y + row][threadIdx.x] = job.in[(y + threadIdx.y + row) * job.size + x + threadIdx.x];
  }
  __syncthreads();
#pragma unroll
  for (int row = 0; row < kTile; row += 8) {
    job.out[(x + threadIdx.y + row) * job.size + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y + row];
  }
}

__global__ void column_dot(const float* __restrict__ a, const float* __restrict__ b, float* out, int rows) {
  float sum = 0;
#pragma unroll 8
  for (int row = 0; row < rows; ++row) sum += a[row * 256 + threadIdx.x] * b[row * 256 + threadIdx.x];
  out[threadIdx.x] = sum;
}

void step(const float* in, float* turned, float* out, int size) {
  Transpose job;
  job.in = in, job.out = turned, job.size = size;
  transpose<<<dim3(size / kTile, size / kTile), dim3(kTile, 8)>>>(job);
  column_dot<<<1, 256>>>(in, turned, out, size);
}
