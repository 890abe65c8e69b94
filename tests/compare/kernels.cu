// Kernels whose launches the tests store, each changed by a macro.
#ifndef ITEMS
#define ITEMS 4
#endif
#ifndef STEPS
#define STEPS 40
#endif
#ifndef STRIDE
#define STRIDE 1
#endif
#ifndef NAME
#define NAME scale
#endif
#ifndef PARAMETERS
#define PARAMETERS const float* in, float* out, int n
#endif
#ifndef FIELDS
#define FIELDS const float* in; float* out; int n; int rounds;
#endif

template <int Items>
__global__ void NAME(PARAMETERS) {
#pragma unroll
    for (int item = 0; item < Items; ++item) {
        int i = (blockIdx.x * Items + item) * blockDim.x + threadIdx.x;
        if (i >= n) return;
        float x = in[i];
#pragma unroll
        for (int step = 0; step < STEPS; ++step) x = x * x + 1;
        out[i] = x;
    }
}
template __global__ void NAME<ITEMS>(PARAMETERS);

struct Job { FIELDS };

extern "C" __global__ void repeat(Job job) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= job.n) return;
    float x = job.in[i];
#pragma unroll 1
    for (int round = 0; round < job.rounds; round += STRIDE) {
#pragma unroll
        for (int step = 0; step < STEPS; ++step) x = x * x + 1;
    }
    job.out[i] = x;
}

extern "C" __global__ void gather(const int* places, const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[places[i]];
}
