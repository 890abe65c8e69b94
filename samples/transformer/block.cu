// The forward pass of one transformer block, in half precision. README.md finds its slowest kernel;
// -DFIXED builds it with the fix.
//   nvcc -arch=sm_90 -lineinfo block.cu -o block
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>
#include <vector>

namespace wmma = nvcuda::wmma;

constexpr int kBatch = 4, kLength = 1024, kHeads = 8, kDepth = 64, kLayers = 4;
constexpr int kWidth = kHeads * kDepth, kTokens = kBatch * kLength;

__device__ float warp_sum(float value) {
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

// A warp takes a row.
__global__ void layer_norm(half* y, const half* x) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * kWidth + threadIdx.x % 32;
    float values[kWidth / 32], sum = 0, squares = 0;
    for (int i = 0; i < kWidth / 32; ++i) sum += values[i] = x[first + 32 * i];
    float mean = warp_sum(sum) / kWidth;
    for (float value : values) squares += (value - mean) * (value - mean);
    float scale = rsqrtf(warp_sum(squares) / kWidth + 1e-5f);
    for (int i = 0; i < kWidth / 32; ++i) y[first + 32 * i] = (values[i] - mean) * scale;
}

#ifndef FIXED
// A thread takes a row. The scores are small enough to need no shift by their maximum.
__global__ void softmax(half* scores, int length) {
    half* row = scores + size_t(blockIdx.x * blockDim.x + threadIdx.x) * length;
    float sum = 0;
    for (int i = 0; i < length; ++i) sum += __expf(row[i]);
    float scale = 1 / sum;
    for (int i = 0; i < length; ++i) row[i] = __expf(row[i]) * scale;
}
constexpr int kThreadsPerRow = 1;
#else
// A warp takes a row, so that neighbouring lanes read neighbouring scores.
__global__ void softmax(half* scores, int length) {
    half* row = scores + size_t(blockIdx.x * blockDim.x + threadIdx.x) / 32 * length;
    float sum = 0;
    for (int i = threadIdx.x % 32; i < length; i += 32) sum += __expf(row[i]);
    float scale = 1 / warp_sum(sum);
    for (int i = threadIdx.x % 32; i < length; i += 32) row[i] = __expf(row[i]) * scale;
}
constexpr int kThreadsPerRow = 32;
#endif

// A matrix for each head of each sequence. The strides count elements.
struct Matrix {
    half* data;
    int row, head = 0, sequence = 0;
    __device__ half* at(int y, int x) const {
        return data + blockIdx.z / kHeads * sequence + blockIdx.z % kHeads * head + y * row + x;
    }
};

enum Epilogue { kStore, kGelu, kAdd };
constexpr int kRows = 128, kColumns = 64, kStep = 64, kPitch = kStep + 8;

// c = scale * a * transpose(b). Each of four warps takes 32 rows of the block's tile.
template <Epilogue epilogue>
__global__ void __launch_bounds__(128) matmul(Matrix c, Matrix a, Matrix b, int depth, float scale) {
    __shared__ alignas(32) half tiles[kRows + kColumns][kPitch];
    int top = blockIdx.y * kRows, left = blockIdx.x * kColumns, warp = threadIdx.x / 32 * 32;
    int y = threadIdx.x / 8, x = threadIdx.x % 8 * 8;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][4] = {};
    for (int start = 0; start < depth; start += kStep) {
        for (int i = 0; i < kRows + kColumns; i += 16) {
            half* from = i < kRows ? a.at(top + i + y, start + x) : b.at(left + i - kRows + y, start + x);
            *reinterpret_cast<uint4*>(&tiles[i + y][x]) = __ldg(reinterpret_cast<uint4*>(from));
        }
        __syncthreads();
        for (int k = 0; k < kStep; k += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> rows[2];
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> columns;
            for (int i = 0; i < 2; ++i) wmma::load_matrix_sync(rows[i], &tiles[warp + 16 * i][k], kPitch);
            for (int j = 0; j < 4; ++j) {
                wmma::load_matrix_sync(columns, &tiles[kRows + 16 * j][k], kPitch);
                for (int i = 0; i < 2; ++i) wmma::mma_sync(sums[i][j], rows[i], columns, sums[i][j]);
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < 2; ++i) {
        for (int j = 0; j < 4; ++j) {
            half* to = c.at(top + warp + 16 * i, left + 16 * j);
            wmma::fragment<wmma::accumulator, 16, 16, 16, half> result;
            if (epilogue == kAdd) wmma::load_matrix_sync(result, to, c.row, wmma::mem_row_major);
            for (int e = 0; e < result.num_elements; ++e) {
                float value = scale * sums[i][j].x[e];
                if (epilogue == kGelu) value = __fdividef(value, 1 + __expf(-1.702f * value));
                result.x[e] = epilogue == kAdd ? value + float(result.x[e]) : value;
            }
            wmma::store_matrix_sync(to, result, c.row, wmma::mem_row_major);
        }
    }
}

template <Epilogue epilogue = kStore>
void multiply(Matrix c, Matrix a, Matrix b, int m, int n, int k, int batches = 1) {
    matmul<epilogue><<<dim3(n / kColumns, m / kRows, batches), 128>>>(c, a, b, k, 1 / sqrtf(k));
}

half* random_buffer(size_t count) {
    static unsigned state = 1;
    std::vector<half> values(count);
    for (half& value : values) value = ((state = state * 1664525 + 1013904223) >> 8) / 8388608.f - 1;
    half* data;
    cudaMalloc(&data, count * sizeof(half));
    cudaMemcpy(data, values.data(), count * sizeof(half), cudaMemcpyHostToDevice);
    return data;
}

int main() {
    constexpr int kAll = kBatch * kHeads, kScores = kLength * kLength, kHidden = 4 * kWidth;
    auto matrix = [](int rows, int columns) { return Matrix{random_buffer(rows * columns), columns}; };
    Matrix x = matrix(kTokens, kWidth), normed = matrix(kTokens, kWidth), mixed = matrix(kTokens, kWidth);
    Matrix qk = matrix(kTokens, 2 * kWidth), v = matrix(kWidth, kTokens), hidden = matrix(kTokens, kHidden);
    Matrix to_qk = matrix(2 * kWidth, kWidth), to_v = matrix(kWidth, kWidth), to_x = matrix(kWidth, kWidth);
    Matrix up = matrix(kHidden, kWidth), down = matrix(kWidth, kHidden);
    Matrix scores{random_buffer(kAll * kScores), kLength, kScores, kHeads * kScores};
    auto heads = [](half* data, int row) { return Matrix{data, row, kDepth, kLength * row}; };
    Matrix q = heads(qk.data, qk.row), k = heads(qk.data + kWidth, qk.row);

    for (int layer = 0; layer < kLayers; ++layer) {
        layer_norm<<<kTokens / 8, 256>>>(normed.data, x.data);
        multiply(qk, normed, to_qk, kTokens, 2 * kWidth, kWidth);
        multiply(v, to_v, normed, kWidth, kTokens, kWidth);  // Transposed, as the product with it needs.
        multiply(scores, q, k, kLength, kLength, kDepth, kAll);
        softmax<<<kAll * kLength * kThreadsPerRow / 256, 256>>>(scores.data, kLength);
        Matrix values{v.data, kTokens, kDepth * kTokens, kLength};
        multiply(heads(mixed.data, kWidth), scores, values, kLength, kDepth, kLength, kAll);
        multiply<kAdd>(x, mixed, to_x, kTokens, kWidth, kWidth);
        layer_norm<<<kTokens / 8, 256>>>(normed.data, x.data);
        multiply<kGelu>(hidden, normed, up, kTokens, kHidden, kWidth);
        multiply<kAdd>(x, hidden, down, kTokens, kWidth, kHidden);
    }

    std::vector<half> result(kTokens * kWidth);
    if (auto error =
            cudaMemcpy(result.data(), x.data, result.size() * sizeof(half), cudaMemcpyDeviceToHost)) {
        return fprintf(stderr, "%s\n", cudaGetErrorString(error)), 1;
    }
    double squares = 0;
    for (float value : result) squares += value * value;
    printf("root mean square of the output: %.4f\n", sqrt(squares / result.size()));
}
