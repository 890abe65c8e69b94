// The runtime's calls about the GPU, its errors, streams and events.
#pragma once

#include "streams.h"

namespace sassperf {

inline void Unhex(const std::string& hex, void* bytes) {
    for (size_t at = 0; at + 1 < hex.size(); at += 2) {
        static_cast<char*>(bytes)[at / 2] = static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    }
}

API(cudaGetDeviceCount)(int* count) { return Give(count, 1); }

API(cudaGetDevice)(int* device) { return Give(device, 0); }
ALSO(cudaChooseDevice, cudaGetDevice)
ALSO(cudaGetDeviceFlags, cudaGetDevice)
ALSO(cudaDeviceCanAccessPeer, cudaGetDevice)
ALSO(cudaDeviceGetCacheConfig, cudaGetDevice)

API(cudaSetDevice)(int device) { return device ? last_error = kInvalidDevice : kSuccess; }
ALSO(cudaInitDevice, cudaSetDevice)

API(cudaDriverGetVersion)(int* version) { return Give(version, 13090); }

API(cudaDeviceGetAttribute)(int* value, int attribute, int device) {
    return Call([&](Runtime& runtime) {
        Require(device == 0, kInvalidDevice);
        *value = runtime.Attribute(attribute);
    });
}

inline int Properties(void* properties, int device, int version) {
    return Call([&](Runtime& runtime) {
        Require(device == 0, kInvalidDevice);
        Unhex(runtime.Recall("properties", Field("version", version)).str(), properties);
    });
}

API(cudaGetDeviceProperties)(void* properties, int device) { return Properties(properties, device, 13); }
API(cudaGetDeviceProperties_v2)(void* properties, int device) { return Properties(properties, device, 12); }

API(cudaMemGetInfo)(size_t* free, size_t* total) {
    return Call([&](Runtime& runtime) {
        size_t bytes = 0;
        runtime.Recall("memory") >> bytes;
        for (size_t* each : {free, total}) {
            if (each) *each = bytes;
        }
    });
}

API(cudaDeviceGetLimit)(size_t* value, int limit) {
    // The stack, printf's buffer and the heap, as the programming guide gives them.
    constexpr size_t kDefaults[] = {1 << 10, 1 << 20, 8 << 20};
    return Give(value, static_cast<unsigned>(limit) < std::size(kDefaults) ? kDefaults[limit] : 0);
}

API(cudaGetLastError)() { return std::exchange(last_error, kSuccess); }
API(cudaPeekAtLastError)() { return last_error; }

inline std::pair<const char*, const char*> Describe(int error) {
    switch (error) {
        case kSuccess:
            return {"cudaSuccess", "no error"};
        case kInvalidValue:
            return {"cudaErrorInvalidValue", "invalid argument"};
        case kOutOfMemory:
            return {"cudaErrorMemoryAllocation", "out of memory"};
        case kInvalidConfiguration:
            return {"cudaErrorInvalidConfiguration", "invalid configuration argument"};
        case kInvalidSymbol:
            return {"cudaErrorInvalidSymbol", "invalid device symbol"};
        case kInvalidFunction:
            return {"cudaErrorInvalidDeviceFunction", "invalid device function"};
        case kNoDevice:
            return {"cudaErrorNoDevice", "`sassperf record` cannot be reached"};
        case kInvalidDevice:
            return {"cudaErrorInvalidDevice", "invalid device ordinal"};
        case kNoCode:
            return {"cudaErrorNoKernelImageForDevice", "the kernel has no code for this GPU"};
        case kNotSupported:
            return {"cudaErrorNotSupported", "not supported by `sassperf record --no-gpu`"};
        case kGraphUpdateFailed:
            return {"cudaErrorGraphExecUpdateFailure", "the graph has other nodes"};
        default:
            return {"cudaErrorUnknown", "unknown error"};
    }
}

SASSPERF_EXPORT const char* cudaGetErrorName(int error) { return Describe(error).first; }
SASSPERF_EXPORT const char* cudaGetErrorString(int error) { return Describe(error).second; }

API(cudaProfilerStart)() {
    return Call([](Runtime& runtime) {
        runtime.profiler = kStarted;
        runtime.journal.Tell("started");
    });
}

API(cudaProfilerStop)() {
    return Call([](Runtime& runtime) { runtime.profiler = kStopped; });
}

API(cudaDeviceSynchronize)() {
    return Call([](Runtime& runtime) { runtime.Wait(); });
}
ALSO(cudaThreadSynchronize, cudaDeviceSynchronize)
ALSO(cudaStreamSynchronize, cudaDeviceSynchronize)
ALSO(cudaStreamQuery, cudaDeviceSynchronize)
ALSO(cudaEventSynchronize, cudaDeviceSynchronize)
ALSO(cudaEventQuery, cudaDeviceSynchronize)

// A stream or a pool is only a name, and is never used again once it has been destroyed.
API(cudaStreamCreate)(Handle* stream) { return Give(stream, new char); }
ALSO(cudaStreamCreateWithFlags, cudaStreamCreate)
ALSO(cudaStreamCreateWithPriority, cudaStreamCreate)
ALSO(cudaMemPoolCreate, cudaStreamCreate)
ALSO(cudaDeviceGetDefaultMemPool, cudaStreamCreate)
ALSO(cudaDeviceGetMemPool, cudaStreamCreate)

API(cudaStreamGetFlags)(Handle, unsigned* flags) { return Give(flags, 0); }
ALSO(cudaStreamGetPriority, cudaStreamGetFlags)
ALSO(cudaStreamGetDevice, cudaStreamGetFlags)

API(cudaStreamGetId)(Handle stream, uint64_t* id) { return Give(id, HostMemory::Number(stream)); }

API(cudaDeviceGetStreamPriorityRange)(int* least, int* greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return kSuccess;
}

API(cudaEventCreate)(Event** event) { return Give(event, new Event); }
ALSO(cudaEventCreateWithFlags, cudaEventCreate)

API(cudaEventDestroy)(Event* event) {
    delete event;
    return kSuccess;
}

API(cudaEventRecord)(Event* event, Handle stream) {
    return Call([&](Runtime&) {
        Require(event);
        event->capture = CaptureOf(stream);
    });
}
ALSO(cudaEventRecordWithFlags, cudaEventRecord)

API(cudaStreamWaitEvent)(Handle stream, Event* event) {
    return Call([&](Runtime&) {
        Require(event);
        if (CapturingStreams().count(event->capture)) JoinCapture(stream, event->capture);
    });
}

API(cudaEventElapsedTime)(float* milliseconds) {
    return Call([&](Runtime& runtime) { *milliseconds = runtime.Milliseconds(); });
}
ALSO(cudaEventElapsedTime_v2, cudaEventElapsedTime)

API(cudaLaunchHostFunc)(Handle stream, void (*function)(void*), void* data) {
    return Enqueue(stream, [&] { return Node{kHostNode, [=] { function(data); }}; });
}
ALSO(cudaLaunchHostFunc_v2, cudaLaunchHostFunc)

API(cudaStreamAddCallback)(Handle stream, void (*function)(Handle, int, void*), void* data) {
    return Enqueue(stream, [&] { return Node{kHostNode, [=] { function(stream, kSuccess, data); }}; });
}

}  // namespace sassperf
