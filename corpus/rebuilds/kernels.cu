// Ordinary kernels that are rebuilt in many ways, to score the gate. Their results are not checked.
// The line above each is its launch: the grid, the block, and each argument. `*N` is a buffer of N bytes.
#include <cuda_fp16.h>
#include <mma.h>

#define PRAGMA(text) _Pragma(#text)
#define EXPANDED(text) PRAGMA(text)
#ifdef UNROLL
#define MAIN_LOOP EXPANDED(unroll UNROLL)
#else
#define MAIN_LOOP
#endif
#ifdef BLOCKS
#define KERNEL extern "C" __global__ void __launch_bounds__(256, BLOCKS)
#else
#define KERNEL extern "C" __global__ void
#endif

template <class T>
__device__ T warp_sum(T value) {
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

template <class T>
__device__ T block_sum(T value) {
    __shared__ T sums[8];
    value = warp_sum(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < 8 ? sums[threadIdx.x % 32] : T(0));
}

// 16 x 16 threads, each with M x N results, which lie 16 apart.
template <class T, class Sum, int M, int N, int K, class Step>
__device__ void tiled_product(const T* a, const T* b, Sum* c, int n, int k, Step step) {
    __shared__ T left[K][16 * M + 4], right[K][16 * N];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    a += blockIdx.y * 16 * M * k;
    b += blockIdx.x * 16 * N;
    Sum sums[M][N] = {};
    for (int start = 0; start < k; start += K) {
#pragma unroll
        for (int i = threadIdx.x, part = 0; part < M * K / 16; ++part, i += 256)
            left[i % K][i / K] = a[i / K * k + start + i % K];
#pragma unroll
        for (int i = threadIdx.x, part = 0; part < N * K / 16; ++part, i += 256)
            right[i / (16 * N)][i % (16 * N)] = b[(start + i / (16 * N)) * n + i % (16 * N)];
        __syncthreads();
        MAIN_LOOP
        for (int inner = 0; inner < K; ++inner)
#pragma unroll
            for (int i = 0; i < M; ++i)
#pragma unroll
                for (int j = 0; j < N; ++j)
                    sums[i][j] = step(left[inner][y * M + i], right[inner][x + 16 * j], sums[i][j]);
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < M; ++i)
#pragma unroll
        for (int j = 0; j < N; ++j)
            c[(blockIdx.y * 16 * M + y * M + i) * n + blockIdx.x * 16 * N + x + 16 * j] = sums[i][j];
}

struct MultiplyAdd {
    template <class T>
    __device__ T operator()(T a, T b, T sum) const { return a * b + sum; }
};

// 32,33; 256; *8650752 *16777216 *69206016 4096 512
KERNEL sgemm_8x8(const float* a, const float* b, float* c, int n, int k) {
    tiled_product<float, float, 8, 8, 8>(a, b, c, n, k, MultiplyAdd());
}

// 48,44; 256; *5767168 *6291456 *34603008 3072 512
KERNEL sgemm_4x4(const float* a, const float* b, float* c, int n, int k) {
    tiled_product<float, float, 4, 4, 16>(a, b, c, n, k, MultiplyAdd());
}

// 32,33; 256; *8650752 *8388608 *34603008 2048 512
KERNEL dgemm_4x4(const double* a, const double* b, double* c, int n, int k) {
    tiled_product<double, double, 4, 4, 16>(a, b, c, n, k, MultiplyAdd());
}

// 32,22; 256; *8650752 *8388608 *34603008 2048 512
KERNEL dgemm_6x4(const double* a, const double* b, double* c, int n, int k) {
    tiled_product<double, double, 6, 4, 8>(a, b, c, n, k, MultiplyAdd());
}

// 32,33; 256; *8650752 *4194304 *34603008 2048 512
KERNEL dp4a_gemm(const int* a, const int* b, int* c, int n, int k) {
    tiled_product<int, int, 8, 4, 16>(a, b, c, n, k, [](int p, int q, int sum) { return __dp4a(p, q, sum); });
}

// 32,33; 256; *4325376 *8388608 *34603008 4096 512
KERNEL max_plus_product(const float* a, const float* b, float* c, int n, int k) {
    tiled_product<float, float, 4, 8, 8>(a, b, c, n, k, [](float p, float q, float best) { return fmaxf(p + q, best); });
}

// 32,132; 256; *2162688 *2097152 *4325376 1024 512
KERNEL untiled_sgemm(const float* a, const float* b, float* c, int n, int k) {
    int column = blockIdx.x * 32 + threadIdx.x % 32, row = blockIdx.y * 8 + threadIdx.x / 32;
    float sum = 0;
    MAIN_LOOP
    for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}

// 16,33; 256; *8650752 *4194304 *34603008 2048 1024
KERNEL wmma_gemm(const half* a, const half* b, float* c, int n, int k) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half left[128][40], right[128][40];
    int warp = threadIdx.x / 32, row = threadIdx.x / 4, part = threadIdx.x % 4 * 8;
    fragment<accumulator, 16, 16, 16, float> sums[2][4];
    for (int i = 0; i < 8; ++i) fill_fragment(sums[i / 4][i % 4], 0);
    MAIN_LOOP
    for (int start = 0; start < k; start += 32) {
#pragma unroll
        for (int r = 0; r < 128; r += 64) {
            *(int4*)&left[row + r][part] = *(const int4*)&a[(blockIdx.y * 128 + row + r) * k + start + part];
            *(int4*)&right[row + r][part] = *(const int4*)&b[(blockIdx.x * 128 + row + r) * k + start + part];
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 16; ++i) {
            fragment<matrix_a, 16, 16, 16, half, row_major> p;
            fragment<matrix_b, 16, 16, 16, half, col_major> q;
            load_matrix_sync(p, &left[warp / 2 * 32 + i / 4 % 2 * 16][i / 8 * 16], 40);
            load_matrix_sync(q, &right[warp % 2 * 64 + i % 4 * 16][i / 8 * 16], 40);
            mma_sync(sums[i / 4 % 2][i % 4], p, q, sums[i / 4 % 2][i % 4]);
        }
        __syncthreads();
    }
    c += (blockIdx.y * 128 + warp / 2 * 32) * n + blockIdx.x * 128 + warp % 2 * 64;
#pragma unroll
    for (int i = 0; i < 8; ++i) store_matrix_sync(c + i / 4 * 16 * n + i % 4 * 16, sums[i / 4][i % 4], n, mem_row_major);
}

// 1056; 256; *8650752 *6488064 512
KERNEL coulomb_f64(const double* bodies, double* forces, int n) {
    __shared__ double tile[256][4];
    int own = blockIdx.x * 256 + threadIdx.x;
    double x = bodies[4 * own], y = bodies[4 * own + 1], z = bodies[4 * own + 2], f[3] = {};
    for (int start = 0; start < n; start += 256) {
        for (int i = 0; i < 4; ++i) tile[threadIdx.x][i] = bodies[4 * (start + threadIdx.x) + i];
        __syncthreads();
        MAIN_LOOP
        for (int j = 0; j < 256; ++j) {
            double dx = tile[j][0] - x, dy = tile[j][1] - y, dz = tile[j][2] - z;
            double inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01), pull = tile[j][3] * inverse * inverse * inverse;
            f[0] += dx * pull, f[1] += dy * pull, f[2] += dz * pull;
        }
        __syncthreads();
    }
    for (int i = 0; i < 3; ++i) forces[3 * own + i] = f[i];
}

// 2112; 256; *34603008 64
KERNEL lorenz96_f64(double* state, int steps) {
    constexpr int n = 8;
    int own = blockIdx.x * 256 + threadIdx.x, all = gridDim.x * 256;
    double x[n], trial[n], slope[n], total[n];
    for (int i = 0; i < n; ++i) x[i] = state[i * all + own];
    MAIN_LOOP
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int stage = 0; stage < 4; ++stage) {
#pragma unroll
            for (int i = 0; i < n; ++i) trial[i] = stage ? x[i] + (stage == 3 ? 0.002 : 0.001) * slope[i] : x[i];
#pragma unroll
            for (int i = 0; i < n; ++i) {
                slope[i] = (trial[(i + 1) % n] - trial[(i + n - 2) % n]) * trial[(i + n - 1) % n] - trial[i] + 0.5;
                total[i] = stage ? total[i] + (stage == 3 ? 1 : 2) * slope[i] : slope[i];
            }
        }
#pragma unroll
        for (int i = 0; i < n; ++i) x[i] += 0.002 / 6 * total[i];
    }
    for (int i = 0; i < n; ++i) state[i * all + own] = x[i];
}

// 2112; 256; *4096 *17301504 *17301504 384
KERNEL clenshaw_f64(const double* terms, const double* in, double* out, int n) {
    int first = blockIdx.x * 1024 + threadIdx.x;
    double x[4], last[4] = {}, before[4] = {};
    for (int i = 0; i < 4; ++i) x[i] = in[first + 256 * i];
    MAIN_LOOP
    for (int k = n - 1; k >= 0; --k)
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            double next = x[i] * last[i] - before[i] + terms[k];
            before[i] = last[i], last[i] = next;
        }
    for (int i = 0; i < 4; ++i) out[first + 256 * i] = last[i];
}

// 1056; 256; *54067200 *10813440 12
KERNEL jacobi_5x5_f64(const double* matrices, double* vectors, int sweeps) {
    int own = blockIdx.x * 256 + threadIdx.x, all = gridDim.x * 256;
    double a[5][5], b[5], x[5] = {};
    for (int i = 0; i < 25; ++i) a[i / 5][i % 5] = 0.1 * matrices[i * all + own];
    for (int i = 0; i < 5; ++i) b[i] = matrices[i * all + own];
    MAIN_LOOP
    for (int sweep = 0; sweep < 16 * sweeps; ++sweep) {
        double next[5];
#pragma unroll
        for (int i = 0; i < 5; ++i) {
            next[i] = b[i];
#pragma unroll
            for (int j = 0; j < 5; ++j) next[i] -= a[i][j] * x[j];
        }
        for (int i = 0; i < 5; ++i) x[i] = next[i];
    }
    for (int i = 0; i < 5; ++i) vectors[i * all + own] = x[i];
}

// 16,66; 256; *140000000 *140000000 520 532 60
KERNEL heat_3d_f64(const double* __restrict__ in, double* __restrict__ out, int width, int height, int depth) {
    int plane = width * height, at = (blockIdx.y * 8 + threadIdx.x / 32 + 1) * width + blockIdx.x * 32 + threadIdx.x % 32 + 4;
    double below = in[at], here = in[at + plane];
    MAIN_LOOP
    for (int z = 0; z < depth; ++z) {
        at += plane;
        double above = in[at + plane];
        out[at] = 0.4 * here + 0.1 * (below + above + in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
        below = here, here = above;
    }
}

// 16,66; 256; *90000000 *90000000 544 536 64
KERNEL wave_3d(const float* __restrict__ in, float* __restrict__ out, int width, int height, int depth) {
    int plane = width * height, at = (blockIdx.y * 8 + threadIdx.x / 32 + 4) * width + blockIdx.x * 32 + threadIdx.x % 32 + 16;
    float column[9];
    for (int i = 1; i < 9; ++i) column[i] = in[at + (i - 1) * plane];
    at += 3 * plane;
    MAIN_LOOP
    for (int z = 0; z < depth; ++z) {
        at += plane;
        for (int i = 0; i < 8; ++i) column[i] = column[i + 1];
        column[8] = in[at + 4 * plane];
        float sum = -0.8f * column[4];
#pragma unroll
        for (int r = 1; r <= 4; ++r)
            sum += 0.1f / r * (column[4 - r] + column[4 + r] + in[at - r] + in[at + r] + in[at - r * width] + in[at + r * width]);
        out[at] = sum;
    }
}

// 8,132; 256; *36000000 *256 *36000000 2080 32
KERNEL blur_7x7(const float* __restrict__ in, const float* __restrict__ weights, float* __restrict__ out, int width, int rows) {
    int at = blockIdx.y * rows * width + blockIdx.x * 256 + threadIdx.x;
    float w[49], sums[7] = {};
    for (int i = 0; i < 49; ++i) w[i] = weights[i];
    MAIN_LOOP
    for (int row = 0; row < rows; ++row, at += width) {
#pragma unroll
        for (int i = 0; i < 49; ++i) sums[i % 7] += w[i] * in[at + i / 7];
        out[at] = sums[0];
        for (int i = 0; i < 6; ++i) sums[i] = sums[i + 1];
        sums[6] = 0;
    }
}

// 4,264; 256; *36000000 *65536 *17301504 1056 32
KERNEL conv_3x3(const float* __restrict__ in, const float* __restrict__ weights, float* __restrict__ out, int width, int channels) {
    int at = blockIdx.y * width + blockIdx.x * 256 + threadIdx.x;
    float sums[16] = {};
    MAIN_LOOP
    for (int c = 0; c < channels; ++c)
#pragma unroll
        for (int tap = 0; tap < 9; ++tap) {
            float x = in[c * 266 * width + at + tap / 3 * width + tap % 3];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                float4 w = ((const float4*)weights)[(c * 9 + tap) * 4 + i];
                sums[4 * i] += x * w.x, sums[4 * i + 1] += x * w.y, sums[4 * i + 2] += x * w.z, sums[4 * i + 3] += x * w.w;
            }
        }
    for (int i = 0; i < 16; ++i) out[(i * 264 + blockIdx.y) * 1024 + blockIdx.x * 256 + threadIdx.x] = sums[i];
}

// 528; 256; *134217728 *134217728 *8192 16777216
KERNEL kahan_dot_f64(const double* a, const double* b, double* out, int n) {
    double sum = 0, lost = 0;
    MAIN_LOOP
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) {
        double term = a[i] * b[i] - lost, next = sum + term;
        lost = next - sum - term, sum = next;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// 4224; 256; *138412032 *32768 *138412032 8192
KERNEL rms_norm_rows(const float* __restrict__ in, const float* __restrict__ gain, float* __restrict__ out, int n) {
    in += blockIdx.x * (size_t)n, out += blockIdx.x * (size_t)n;
    float sum = 0;
    MAIN_LOOP
    for (int i = threadIdx.x; i < n; i += 256) sum += in[i] * in[i];
    float scale = rsqrtf(block_sum(sum) / n + 1e-6f);
    MAIN_LOOP
    for (int i = threadIdx.x; i < n; i += 256) out[i] = in[i] * scale * gain[i];
}

// 264; 256; *276824064 *270336 1024
KERNEL column_moments(const float* __restrict__ in, float* __restrict__ out, int rows) {
    int column = blockIdx.x * 256 + threadIdx.x, width = gridDim.x * 256;
    float sum = 0, squares = 0;
    MAIN_LOOP
    for (int row = 0; row < rows; ++row) {
        float x = in[row * width + column];
        sum += x, squares += x * x;
    }
    out[column] = squares / rows - sum * sum / rows / rows;
}

// 528; 256; *17301504 *65536 *65536 *17301504 512
KERNEL scalar_attention(const float* q, const float* k, const float* v, float* out, int keys) {
    constexpr int d = 32;
    __shared__ float key[32][d], value[32][d];
    int own = blockIdx.x * 256 + threadIdx.x, all = gridDim.x * 256;
    float query[d], sums[d] = {}, most = -1e30f, total = 0;
    for (int i = 0; i < d; ++i) query[i] = q[i * all + own];
    for (int start = 0; start < keys; start += 32) {
        for (int i = threadIdx.x; i < 32 * d; i += 256) key[i / d][i % d] = k[start * d + i], value[i / d][i % d] = v[start * d + i];
        __syncthreads();
        MAIN_LOOP
        for (int j = 0; j < 32; ++j) {
            float score = 0;
#pragma unroll
            for (int i = 0; i < d; ++i) score += query[i] * key[j][i];
            float next = fmaxf(most, score), fade = __expf(most - next), weight = __expf(score - next);
            total = total * fade + weight, most = next;
#pragma unroll
            for (int i = 0; i < d; ++i) sums[i] = sums[i] * fade + weight * value[j][i];
        }
        __syncthreads();
    }
    for (int i = 0; i < d; ++i) out[i * all + own] = sums[i] / total;
}

// 528; 256; *2162688 *138412032 *138412032 *2162688 128
KERNEL decode_attention(const float4* q, const uint2* __restrict__ k, const uint2* __restrict__ v, float4* out, int keys) {
    int head = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
    float4 query = q[head * 32 + lane], sums = {};
    float most = -1e30f, total = 0;
    MAIN_LOOP
    for (int j = 0; j < keys; ++j) {
        uint2 key = k[(head * keys + j) * 32 + lane], value = v[(head * keys + j) * 32 + lane];
        float2 a = __half22float2(*(half2*)&key.x), b = __half22float2(*(half2*)&key.y);
        float score = warp_sum(query.x * a.x + query.y * a.y + query.z * b.x + query.w * b.y);
        float next = fmaxf(most, score), fade = __expf(most - next), weight = __expf(score - next);
        a = __half22float2(*(half2*)&value.x), b = __half22float2(*(half2*)&value.y);
        sums = {sums.x * fade + weight * a.x, sums.y * fade + weight * a.y, sums.z * fade + weight * b.x, sums.w * fade + weight * b.y};
        total = total * fade + weight, most = next;
    }
    out[head * 32 + lane] = {sums.x / total, sums.y / total, sums.z / total, sums.w / total};
}

// 528; 256; *69206016 *69206016 *16384 *69206016 128
KERNEL selective_scan(const float* __restrict__ u, const float* __restrict__ delta, const float* __restrict__ bc, float* __restrict__ y, int steps) {
    int own = blockIdx.x * 256 + threadIdx.x, all = gridDim.x * 256;
    float state[16] = {}, decay[16];
    for (int i = 0; i < 16; ++i) decay[i] = -delta[i * all + own];
    MAIN_LOOP
    for (int t = 0; t < steps; ++t) {
        float dt = delta[t * all + own], x = dt * u[t * all + own], sum = 0;
#pragma unroll
        for (int i = 0; i < 16; ++i) {
            state[i] = state[i] * __expf(dt * decay[i]) + x * bc[32 * t + i];
            sum += state[i] * bc[32 * t + 16 + i];
        }
        y[t * all + own] = sum;
    }
}

// 2112; 256; *34603008 24
KERNEL blake2s_rounds(unsigned* words, int rounds) {
    int own = blockIdx.x * 256 + threadIdx.x, all = gridDim.x * 256;
    unsigned v[16], m[16];
    for (int i = 0; i < 16; ++i) m[i] = words[i * all + own], v[i] = m[i] * 0x6a09e667u + i;
    MAIN_LOOP
    for (int round = 0; round < 4 * rounds; ++round)
#pragma unroll
        for (int g = 0; g < 8; ++g) {
            int turn = g / 4;
            unsigned &a = v[g % 4], &b = v[4 + (g + turn) % 4], &c = v[8 + (g + 2 * turn) % 4], &d = v[12 + (g + 3 * turn) % 4];
            a += b + m[2 * g], d = __funnelshift_r(d ^ a, d ^ a, 16), c += d, b = __funnelshift_r(b ^ c, b ^ c, 12);
            a += b + m[2 * g + 1], d = __funnelshift_r(d ^ a, d ^ a, 8), c += d, b = __funnelshift_r(b ^ c, b ^ c, 7);
        }
    for (int i = 0; i < 16; ++i) words[i * all + own] = v[i];
}

// 1056; 256; *17301504 *16384 *1081344 256
KERNEL nearest_centre(const float* __restrict__ points, const float* __restrict__ centres, int* nearest, int n) {
    int own = blockIdx.x * 256 + threadIdx.x, all = gridDim.x * 256, best = 0;
    float point[16], least = 1e30f;
    for (int i = 0; i < 16; ++i) point[i] = points[i * all + own];
    MAIN_LOOP
    for (int c = 0; c < n; ++c) {
        float distance = 0;
#pragma unroll
        for (int i = 0; i < 16; ++i) distance += (point[i] - centres[16 * c + i]) * (point[i] - centres[16 * c + i]);
        best = distance < least ? c : best, least = fminf(distance, least);
    }
    nearest[own] = best;
}
