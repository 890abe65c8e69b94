// The runtime's calls that allocate, copy and fill memory. A copy's direction follows from its addresses.
#pragma once

#include "streams.h"

namespace sassperf {

constexpr size_t kPitchUnit = 512;

inline int Allocate(void** start, size_t size, HostMemory::Kind kind) {
    return Call([&](Runtime& runtime) {
        Require(start);
        *start = size ? runtime.memory.Allocate(size, kind) : nullptr;
        Require(*start || !size, kOutOfMemory);
    });
}

API(cudaMalloc)(void** start, size_t size) { return Allocate(start, size, HostMemory::kDevice); }
ALSO(cudaMallocAsync, cudaMalloc)
ALSO(cudaMallocFromPoolAsync, cudaMalloc)

API(cudaMallocManaged)(void** start, size_t size) { return Allocate(start, size, HostMemory::kManaged); }

API(cudaMallocHost)(void** start, size_t size) { return Allocate(start, size, HostMemory::kHost); }
ALSO(cudaHostAlloc, cudaMallocHost)

API(cudaMallocPitch)(void** start, size_t* pitch, size_t width, size_t rows) {
    *pitch = (width + kPitchUnit - 1) / kPitchUnit * kPitchUnit;
    return cudaMalloc(start, *pitch * rows);
}

API(cudaMalloc3D)(Pitched* memory, Extent extent) {
    *memory = {nullptr, 0, extent.x, extent.y};
    return cudaMallocPitch(reinterpret_cast<void**>(&memory->start), &memory->pitch, extent.x,
                           extent.y * extent.z);
}

API(cudaHostRegister)(void* start, size_t size) {
    return Call([&](Runtime& runtime) { runtime.memory.Adopt(start, size, HostMemory::kHost); });
}

API(cudaFree)(void* start) {
    return Call([&](Runtime& runtime) { Require(!start || runtime.memory.Free(start)); });
}
ALSO(cudaFreeHost, cudaFree)
ALSO(cudaHostUnregister, cudaFree)

// What a graph frees, it uses again each time that it runs.
API(cudaFreeAsync)(void* start, Handle stream) {
    std::lock_guard lock(Registry::Get().mutex);
    return CaptureOf(stream) ? kSuccess : cudaFree(start);
}

API(cudaHostGetDevicePointer)(void** device, void* host) { return Give(device, host); }

struct PointerAttributes {  // What cudaPointerAttributes starts with in every version.
    int type, device;
    const void *on_device, *on_host;
};

API(cudaPointerGetAttributes)(PointerAttributes* attributes, const void* pointer) {
    return Call([&](Runtime& runtime) {
        const auto* allocation = runtime.memory.Find(HostMemory::Number(pointer)).first;
        *attributes = {0, -2, nullptr, pointer};
        if (allocation)
            *attributes = {allocation->kind, 0, pointer,
                           allocation->kind == HostMemory::kDevice ? nullptr : pointer};
    });
}

// A call without a stream is never captured, and the host waits for it.
template <class Make>
int AtOnce(Make make) {
    return Call([&](Runtime& runtime) {
        make().Run();
        runtime.Wait();
    });
}

API(cudaMemcpy2DAsync)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t rows, int, Handle stream) {
    return Enqueue(stream, [&] { return CopyNodeOf(to, to_pitch, from, from_pitch, width, rows); });
}

API(cudaMemcpy2D)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows) {
    return AtOnce([&] { return CopyNodeOf(to, to_pitch, from, from_pitch, width, rows); });
}

API(cudaMemcpyAsync)(void* to, const void* from, size_t size, int kind, Handle stream) {
    return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

API(cudaMemcpy)(void* to, const void* from, size_t size) {
    return cudaMemcpy2D(to, size, from, size, size, 1);
}

API(cudaMemcpy3DAsync)(const CopyParameters* copy, Handle stream) {
    return Enqueue(stream, [&] { return CopyNodeOf(*copy); });
}

API(cudaMemcpy3D)(const CopyParameters* copy) {
    return AtOnce([&] { return CopyNodeOf(*copy); });
}

API(cudaMemset2DAsync)(void* to, size_t pitch, int value, size_t width, size_t rows, Handle stream) {
    return Enqueue(stream, [&] { return FillNodeOf({to, pitch, value & 0xFFu, 1, width, rows}); });
}

API(cudaMemset2D)(void* to, size_t pitch, int value, size_t width, size_t rows) {
    return Call([&](Runtime&) { FillNodeOf({to, pitch, value & 0xFFu, 1, width, rows}).Run(); });
}

API(cudaMemsetAsync)(void* to, int value, size_t size, Handle stream) {
    return cudaMemset2DAsync(to, size, value, size, 1, stream);
}

API(cudaMemset)(void* to, int value, size_t size) { return cudaMemset2D(to, size, value, size, 1); }

// The driver's fills of wider elements, by which libraries clear their workspaces.
#define FILL(bits)                                                                              \
    API(cuMemsetD##bits##Async)(void* to, uint##bits##_t value, size_t count, Handle stream) {  \
        return Enqueue(stream, [&] { return FillNodeOf({to, 0, value, bits / 8, count, 1}); }); \
    }                                                                                           \
    API(cuMemsetD##bits##_v2)(void* to, uint##bits##_t value, size_t count) {                   \
        return Call([&](Runtime&) { FillNodeOf({to, 0, value, bits / 8, count, 1}).Run(); });   \
    }
FILL(8)
FILL(16)
FILL(32)
#undef FILL

inline Range SymbolAt(const void* shadow) {
    auto found = Registry::Get().symbols.find(shadow);
    Require(found != Registry::Get().symbols.end(), kInvalidSymbol);
    return found->second;
}

inline char* InSymbol(const void* shadow, size_t offset, size_t size) {
    Range range = SymbolAt(shadow);
    Require(offset <= range.size && size <= range.size - offset);
    return reinterpret_cast<char*>(range.start + offset);
}

API(cudaGetSymbolAddress)(void** address, const void* shadow) {
    return Call([&](Runtime&) { *address = InSymbol(shadow, 0, 0); });
}

API(cudaGetSymbolSize)(size_t* size, const void* shadow) {
    return Call([&](Runtime&) { *size = SymbolAt(shadow).size; });
}

API(cudaMemcpyToSymbolAsync)(const void* shadow, const void* from, size_t size, size_t offset, int,
                             Handle stream) {
    return Enqueue(stream,
                   [&] { return CopyNodeOf(InSymbol(shadow, offset, size), size, from, size, size, 1); });
}

API(cudaMemcpyToSymbol)(const void* shadow, const void* from, size_t size, size_t offset) {
    return Call([&](Runtime& runtime) { runtime.Copy(InSymbol(shadow, offset, size), from, size); });
}

API(cudaMemcpyFromSymbolAsync)(void* to, const void* shadow, size_t size, size_t offset, int, Handle stream) {
    return Enqueue(stream,
                   [&] { return CopyNodeOf(to, size, InSymbol(shadow, offset, size), size, size, 1); });
}

API(cudaMemcpyFromSymbol)(void* to, const void* shadow, size_t size, size_t offset) {
    return AtOnce([&] { return CopyNodeOf(to, size, InSymbol(shadow, offset, size), size, size, 1); });
}

}  // namespace sassperf
