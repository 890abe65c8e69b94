// The runtime's calls that register, describe and launch kernels.
#pragma once

#include "streams.h"

namespace sassperf {

struct Dim3 {
    unsigned x, y, z;
    operator Sizes() const { return {x, y, z}; }
};

struct Configuration {  // cudaLaunchConfig_t
    Dim3 grid, block;
    size_t shared;
    Handle stream;
    const Attribute* attributes = nullptr;
    unsigned attribute_count = 0;

    Shape shape() const { return {grid, block, static_cast<unsigned>(std::min<size_t>(shared, ~0u))}; }

    Settings settings() const {
        Settings found;
        for (unsigned index = 0; index < attribute_count; ++index)
            found.Set(attributes[index].id, attributes[index].value);
        return found;
    }
};

inline thread_local std::vector<Configuration> pushed;

SASSPERF_EXPORT Module* __cudaRegisterFatBinary(const void* wrapper) {
    struct Wrapper {
        int magic, version;
        const char* fatbin;
    };
    return new Module{static_cast<const Wrapper*>(wrapper)->fatbin};
}

SASSPERF_EXPORT void __cudaRegisterFatBinaryEnd(Module*) {}

SASSPERF_EXPORT char __cudaInitModule(Module*) { return 1; }

SASSPERF_EXPORT void __cudaUnregisterFatBinary(Module* module) {
    std::lock_guard lock(Registry::Get().mutex);
    auto& functions = Registry::Get().functions;
    for (auto each = functions.begin(); each != functions.end();) {
        each = each->second.module == module ? functions.erase(each) : std::next(each);
    }
}

SASSPERF_EXPORT void __cudaRegisterFunction(Module* module, const void* stub, char*, const char* name) {
    std::lock_guard lock(Registry::Get().mutex);
    Registry::Get().functions.insert({stub, {module, name}});
}

inline void* AddVariable(Module* module, const char* name, size_t size, HostMemory::Kind kind) {
    HostMemory& memory = Registry::Get().memory;
    void* start = memory.Allocate(size, kind);
    memory.variables[{module, name}] = HostMemory::Number(start);
    // Its first value is in the cubin, and so as unknown to the host as a kernel's results.
    memory.Overwrite(HostMemory::Number(start));
    return start;
}

SASSPERF_EXPORT void __cudaRegisterVar(Module* module, const void* shadow, char*, const char* name, int,
                                       size_t size, int is_constant) {
    Registry& registry = Registry::Get();
    std::lock_guard lock(registry.mutex);
    uint64_t start = HostMemory::Number(AddVariable(module, name, size, HostMemory::kDevice));
    registry.symbols[shadow] = {start, size};
    if (is_constant) registry.memory.constants.insert(start);
}

SASSPERF_EXPORT void __cudaRegisterManagedVar(Module* module, void** shadow, char*, const char* name, int,
                                              size_t size) {
    std::lock_guard lock(Registry::Get().mutex);
    *shadow = AddVariable(module, name, size, HostMemory::kManaged);
    Registry::Get().symbols[*shadow] = {HostMemory::Number(*shadow), size};
}

API(__cudaPushCallConfiguration)(Dim3 grid, Dim3 block, size_t shared, Handle stream) {
    pushed.push_back({grid, block, shared, stream});
    return kSuccess;
}

API(__cudaPopCallConfiguration)(Dim3* grid, Dim3* block, size_t* shared, Handle* stream) {
    if (pushed.empty()) return last_error = kInvalidConfiguration;
    const Configuration& last = pushed.back();
    std::tie(*grid, *block, *shared, *stream) = std::tie(last.grid, last.block, last.shared, last.stream);
    pushed.pop_back();
    return kSuccess;
}

API(cudaGetKernel)(const void** handle, const void* stub) { return Give(handle, stub); }
ALSO(__cudaGetKernel, cudaGetKernel)

API(cudaLaunchKernelExC)(const Configuration* given, const void* stub, void** values) {
    return Enqueue(given->stream,
                   [&] { return KernelNodeOf(stub, given->shape(), given->settings(), values); });
}

API(cudaLaunchKernel)(const void* stub, Dim3 grid, Dim3 block, void** values, size_t shared, Handle stream) {
    Configuration given{grid, block, shared, stream};
    return cudaLaunchKernelExC(&given, stub, values);
}
ALSO(__cudaLaunchKernel, cudaLaunchKernel)

API(cudaLaunchCooperativeKernel)(const void* stub, Dim3 grid, Dim3 block, void** values, size_t shared,
                                 Handle stream) {
    Attribute cooperative{kCooperative, {{1}}};
    Configuration given{grid, block, shared, stream, &cooperative, 1};
    return cudaLaunchKernelExC(&given, stub, values);
}

API(cudaFuncGetAttributes)(FunctionAttributes* attributes, const void* stub) {
    return Call([&](Runtime& runtime) { *attributes = runtime.Find(stub).attributes; });
}

API(cudaFuncSetAttribute)(const void* stub, int attribute, int value) {
    return Call([&](Runtime& runtime) {
        constexpr int kMostDynamicShared = 8, kLargeClusters = 14, kMostSharedOfBlock = 97;
        FunctionAttributes& own = runtime.Find(stub).attributes;
        if (attribute == kMostDynamicShared) {
            Require(value >= 0 &&
                    value + static_cast<int64_t>(own.shared) <= runtime.Attribute(kMostSharedOfBlock));
            own.most_dynamic_shared = value;
        } else if (attribute == kPreferredCarveout) {
            Require(-1 <= value && value <= 100);
            own.carveout = value;
        } else if (attribute == kLargeClusters) {
            own.large_clusters = value;
        } else if (unsigned axis = attribute - kRequiredClusterWidth; axis < 3) {
            own.cluster[axis] = value;
        }
    });
}

API(cudaFuncGetName)(const char** name, const void* stub) {
    return Call([&](Runtime& runtime) { *name = runtime.Find(stub).name.c_str(); });
}

API(cudaFuncGetParamInfo)(const void* stub, size_t index, size_t* offset, size_t* size) {
    return Call([&](Runtime& runtime) {
        const auto& parameters = runtime.Find(stub).kernel->parameters;
        Require(index < parameters.size());
        *offset = parameters[index].offset;
        if (size) *size = parameters[index].size;
    });
}

API(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(int* blocks, const void* stub, int threads,
                                                   size_t shared) {
    return Call([&](Runtime& runtime) {
        bool fits = shared <= static_cast<size_t>(runtime.Find(stub).attributes.most_dynamic_shared);
        *blocks = fits ? runtime.Occupancy(stub, threads, shared).first : 0;
    });
}
ALSO(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cudaOccupancyMaxActiveBlocksPerMultiprocessor)

API(cudaOccupancyAvailableDynamicSMemPerBlock)(size_t* shared, const void* stub, int blocks, int threads) {
    return Call([&](Runtime& runtime) {
        size_t low = 0, high = runtime.Find(stub).attributes.most_dynamic_shared;
        while (low < high) {
            size_t middle = (low + high + 1) / 2;
            runtime.Occupancy(stub, threads, middle).first >= blocks ? low = middle : high = middle - 1;
        }
        *shared = low;
    });
}

inline int ActiveClusters(const void* stub, const Configuration& given, unsigned cluster) {
    return Runtime::Get()
        .Occupancy(stub, given.block.x * given.block.y * given.block.z, given.shared, cluster)
        .second;
}

API(cudaOccupancyMaxActiveClusters)(int* clusters, const void* stub, const Configuration* given) {
    return Call([&](Runtime& runtime) {
        Sizes sizes =
            given->settings().cluster[0] ? given->settings().cluster : runtime.Find(stub).attributes.cluster;
        *clusters = ActiveClusters(stub, *given, std::max(sizes[0] * sizes[1] * sizes[2], 1u));
    });
}

API(cudaOccupancyMaxPotentialClusterSize)(int* size, const void* stub, const Configuration* given) {
    return Call([&](Runtime& runtime) {
        *size = runtime.Find(stub).attributes.large_clusters ? 16 : 8;
        while (*size && !ActiveClusters(stub, *given, *size)) --*size;
    });
}

}  // namespace sassperf
