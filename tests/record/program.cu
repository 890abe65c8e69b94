// The program of test_no_gpu.py. Its first argument names what it does.
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)

__constant__ int stride;
KERNEL scale(float* x, int n) {
    if (I < n) x[I] *= 2;
}
KERNEL count(int* total) { atomicAdd(total, 1); }
KERNEL gather(const int* ids, const float* in, float* out) { out[I] = in[ids[I] * stride]; }
KERNEL range(const float* begin, const float* end, float* out) {
    if (I < end - begin) out[I] = begin[I];
}
KERNEL with_map(const __grid_constant__ CUtensorMap map) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];" ::"l"(&map), "r"(0));
}

template <class T>
T* allocate(size_t count) {
    T* start;
    cudaMalloc(&start, count * sizeof(T));
    return start;
}

template <class T>
T read(const T* from) {
    T value;
    cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

void kinds(float* x) {
    cudaDeviceProp gpu;
    cudaGetDeviceProperties(&gpu, 0);
    int blocks = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, 256, 0);
    printf("%s %d.%d\n", gpu.name, gpu.major, gpu.minor);
    scale<<<gpu.multiProcessorCount * blocks, 256>>>(x, 1);
    scale<<<1, 2048>>>(x, 99);
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));

    cudaStream_t main, side;
    cudaEvent_t fork;
    cudaStreamCreate(&main), cudaStreamCreate(&side), cudaEventCreate(&fork);
    cudaGraph_t graph;
    cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal);
    scale<<<1, 32, 0, main>>>(x, 2);
    cudaEventRecord(fork, main), cudaStreamWaitEvent(side, fork);
    scale<<<1, 32, 0, side>>>(x, 3);
    cudaEventRecord(fork, side), cudaStreamWaitEvent(main, fork);
    cudaStreamEndCapture(main, &graph);
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    for (int n = 0; n < 3; ++n) cudaGraphLaunch(executable, main);

    int n = 4;
    void* values[] = {&x, &n};
    cudaLaunchCooperativeKernel((void*)scale, 2, 32, values);
    cudaFuncSetAttribute(scale, cudaFuncAttributePreferredSharedMemoryCarveout, 25);
    cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeClusterDimension}, {cudaLaunchAttributeProgrammaticStreamSerialization},
                                        {cudaLaunchAttributePreferredClusterDimension}};
    attributes[2].val.preferredClusterDim = {4, 1, 1};
    attributes[0].val.clusterDim = {2, 1, 1};
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{4, 32, 0, side, attributes, 3};
    cudaLaunchKernelEx(&config, scale, x, 5);

    decltype(&cuTensorMapEncodeTiled) encode;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault);
    CUtensorMap map;
    cuuint64_t shape[] = {64, 16}, pitch[] = {256};
    cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
    encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x, shape, pitch, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
           CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    with_map<<<1, 1>>>(map);
    decltype(&cuTensorMapEncodeIm2col) im2col;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", (void**)&im2col, 12000, cudaEnableDefault);
    cuuint64_t images[] = {8, 8, 4, 4}, pitches[] = {32, 256, 1024};
    cuuint32_t strides[] = {1, 2, 1, 1};
    int lower[] = {-1, 0}, upper[] = {-2, 1};
    im2col(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4, x, images, pitches, lower, upper, 8, 16, strides,
           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
           CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    with_map<<<1, 1>>>(map);
    range<<<1, 32>>>(x, x + 1024, allocate<float>(32));
}

void contents(float* x) {
    std::vector<int> ids(256, 0x01020304);
    std::vector<float> weights(1024, 1);
    int *first = allocate<int>(256), *second = allocate<int>(256), zero = 0;
    cudaMemcpy(x, weights.data(), 4096, cudaMemcpyHostToDevice);
    cudaMemcpy(first, ids.data(), 1024, cudaMemcpyHostToDevice);
    cudaMemcpy(second, first, 512, cudaMemcpyDeviceToDevice);
    decltype(&cuMemsetD32Async) fill;
    cudaGetDriverEntryPointByVersion("cuMemsetD32Async", (void**)&fill, 12000, cudaEnableDefault);
    fill(CUdeviceptr(second + 128), ids[0], 128, nullptr);
    cudaMemcpyToSymbol(stride, &zero, 4);
    float* out = allocate<float>(256);
    gather<<<1, 256>>>(first, x, out);
    gather<<<2, 128>>>(second, x, out);
    count<<<1, 1>>>(first);
    gather<<<4, 64>>>(first, x, out);
}

int main(int, char** arguments) {
    std::string what = arguments[1];
    float* x = allocate<float>(1024);
    int* total = allocate<int>(1);
    if (what == "kinds") kinds(x);
    if (what == "contents") contents(x);
    if (what == "depends") {
        count<<<1, 1>>>(total);
        int found = read(total);
        scale<<<1, 32>>>(x, found + 1);
        if (found) gather<<<1, 32>>>(total, x, x);
        do scale<<<2, 32>>>(x, 2);
        while (read(x) > 1e-3f);
        scale<<<3, 32>>>(x, 3);
    }
    if (what == "managed") {
        cudaMallocManaged(&total, 4);
        count<<<1, 1>>>(total);
        cudaDeviceSynchronize();
        scale<<<1, 32>>>(x, *total);
    }
    if (what == "check") {
        scale<<<1, 32>>>(x, 1);
        if (read(x) != 42) return 3;
        scale<<<2, 32>>>(x, 2);
    }
    while (what == "endless" && read(x) != 42) scale<<<1, 32>>>(x, 1);
    if (what == "texture") {
        cudaArray_t array;
        cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
        return cudaMallocArray(&array, &format, 16) ? 4 : 0;
    }
    if (what == "fails") {
        scale<<<1, 32>>>(x, 1);
        return 5;
    }
}
