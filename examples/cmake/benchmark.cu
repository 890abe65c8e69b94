// Any program that launches the kernels will do: a benchmark, a test, or the application itself.
void step(const float* in, float* turned, float* out, int size);

int main() {
  constexpr int kSize = 2048;
  float *in, *turned, *out;
  cudaMalloc(&in, sizeof(float) * kSize * kSize);
  cudaMalloc(&turned, sizeof(float) * kSize * kSize);
  cudaMalloc(&out, sizeof(float) * 256);
  for (int round = 0; round < 10; ++round) step(in, turned, out, kSize);
  return cudaDeviceSynchronize();
}
