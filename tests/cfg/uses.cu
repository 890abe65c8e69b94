// Kernels for test_data_uses.py.
#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL sparse(const int* rows, const int* columns, const float* values, const float* x, float* y) {
    float sum = 0;
    for (int at = rows[I]; at < rows[I + 1]; ++at) sum += values[at] * x[columns[at]];
    y[I] = sum;
}

KERNEL maths(const float* a, const float* b, float* out) { out[I] = sqrtf(a[I]) / sinf(b[I]) + powf(a[I], b[I]); }

KERNEL filter(const float* scores, const float* in, float* out) {
    if (scores[I] > 0.5f) out[I] = in[I];
}

KERNEL staged(const int* ids, const float* weights, const float* table, float* out) {
    __shared__ int own_ids[256];
    __shared__ float own_weights[256];
    own_ids[threadIdx.x] = ids[I];
    own_weights[threadIdx.x] = weights[I];
    __syncthreads();
    out[I] = own_weights[255 - threadIdx.x] * table[own_ids[255 - threadIdx.x]];
}

// Several threads share an id, and ptxas finds its place with LEA.HI.
KERNEL paged(const int* ids, const float* weights, const float* table, float* out) {
    extern __shared__ int own[];
    own[threadIdx.x] = __float_as_int(weights[I]);
    own[512 + threadIdx.x] = ids[I];
    __syncthreads();
    unsigned place;
    asm("{ .reg .u32 t; and.b32 t, %1, 0x70; shr.u32 t, t, 2; add.u32 %0, t, %2; }"
        : "=r"(place) : "r"(threadIdx.x), "r"(unsigned(__cvta_generic_to_shared(own))));
    int id;
    asm volatile("ld.shared.u32 %0, [%1+2048];" : "=r"(id) : "r"(place));
    out[I] = __int_as_float(own[255 - threadIdx.x]) * table[id];
}

struct Gather {
    const float* in;
    const int* ids;
    float* out;
};
__constant__ int order[32];
__constant__ float scales[32];
__device__ int limit;
KERNEL gather(Gather g) {
    if (I < limit) g.out[I] = g.in[g.ids[order[I % 32]]] * scales[I % 32];
}

struct Padded {
    bool flag;
    int count;
    char unused[8];
    struct {
        int size;
        char kind;
    } items[8];
    int* out;
};
KERNEL by_block(const __grid_constant__ Padded p) { p.out[I] = p.flag ? p.items[blockIdx.x].size : p.count; }

KERNEL by_count(Padded p) {
    int sum = I;
#pragma unroll
    for (int n = 0; n < 8; ++n) {
        if (n == p.count) break;
        sum = sum / p.items[n].size + I;
    }
    p.out[I] = sum;
}

__noinline__ __device__ int size_of(const Padded* p, int n) { return p->items[n].size + p->flag; }
KERNEL by_pointer(const __grid_constant__ Padded p, const Padded* other) {
    p.out[I] = size_of(other, 1) + size_of(&p, p.out[0]);
}

KERNEL mapped(const void* map, float* out) {
#if __CUDA_ARCH__ >= 900
    __shared__ __align__(128) float tile[256];
    tile[threadIdx.x] = out[threadIdx.x];
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];" ::"l"(map), "r"(blockIdx.x),
                 "r"((unsigned)__cvta_generic_to_shared(tile)) : "memory");
#endif
}
