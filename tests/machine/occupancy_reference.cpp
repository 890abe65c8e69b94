// Answers with NVIDIA's calculator. Each line of input is a device and a launch.
#include <cuda_occupancy.h>

#include <cstdio>

int main() {
    cudaOccDeviceProp device;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    device.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.sharedMemPerBlock = 48 * 1024;
    device.numSms = 1;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    int threads;
    while (scanf("%d %d %d %zu %zu %d %d %zu %d", &device.computeMajor, &device.computeMinor,
                 &device.maxThreadsPerMultiprocessor, &device.sharedMemPerMultiprocessor,
                 &device.sharedMemPerBlockOptin, &threads, &kernel.numRegs, &kernel.maxDynamicSharedSizeBytes,
                 &kernel.numBlockBarriers) == 9) {
        device.reservedSharedMemPerBlock = device.sharedMemPerMultiprocessor - device.sharedMemPerBlockOptin;
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads,
                                                    kernel.maxDynamicSharedSizeBytes))
            return 1;
        printf("%d %u\n", result.activeBlocksPerMultiprocessor, result.limitingFactors);
    }
}
