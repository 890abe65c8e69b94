// Work is done at once, in the order of the calls, unless its stream is being captured into a graph.
#pragma once

#include <list>

#include "entry.h"

namespace sassperf {

enum { kHostNode = 3, kEmptyNode = 5 };

struct Node {
    int type = kEmptyNode;
    std::function<void()> work = [] {};
    const Node* origin = nullptr;  // In an executable graph: the node by which the program names it.
    bool enabled = true;
    // Of a kernel.
    const void* stub = nullptr;
    std::shared_ptr<Launch> launch = nullptr;
    std::vector<void*> values = {};

    void Run() const {
        if (enabled) launch ? Runtime::Get().Run(*launch) : work();
    }
};

// Nodes run in the order in which they were added.
using Graph = std::list<Node>;

struct Event {
    Graph* capture = nullptr;
};

inline Node KernelNodeOf(const void* stub, const Shape& shape, const Settings& settings, void** values) {
    Node node{kKernelNode};
    node.stub = stub;
    node.launch = std::make_shared<Launch>(Runtime::Get().Prepare(stub, shape, settings, values));
    for (std::string& each : node.launch->parameters) node.values.push_back(each.data());
    return node;
}

inline Node GraphNodeOf(const Graph& graph) {
    return {kChildGraphNode, [graph] {
                for (const Node& node : graph) node.Run();
            }};
}

inline Node CopyNodeOf(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t rows) {
    if (to_pitch == width && from_pitch == width) width *= std::exchange(rows, 1);
    return {kCopyNode, [=] {
                for (size_t row = 0; row < rows; ++row) {
                    Runtime::Get().Copy(static_cast<char*>(to) + row * to_pitch,
                                        static_cast<const char*>(from) + row * from_pitch, width);
                }
            }};
}

struct FillParameters {  // cudaMemsetParams
    void* to;
    size_t pitch;
    unsigned value, element;
    size_t width, rows;
};

inline Node FillNodeOf(FillParameters fill) {
    return {kFillNode, [fill] {
                HostMemory& memory = Runtime::Get().memory;
                for (size_t row = 0, size = fill.width * fill.element; size && row < fill.rows; ++row) {
                    char* start = static_cast<char*>(fill.to) + row * fill.pitch;
                    Require(memory.AllocationAt(HostMemory::Number(start)) && memory.Fits(start, size));
                    memory.Set(start, fill.value, fill.element, size);
                }
            }};
}

struct Pitched {  // cudaPitchedPtr
    char* start;
    size_t pitch, width, rows;
};

struct Extent {  // cudaExtent, cudaPos
    size_t x, y, z;
};

struct CopyParameters {  // cudaMemcpy3DParms
    struct Side {
        Handle array;
        Extent place;
        Pitched memory;

        char* Slice(size_t z) const {
            return memory.start + ((place.z + z) * memory.rows + place.y) * memory.pitch + place.x;
        }
    } from, to;
    Extent extent;
};

inline Node CopyNodeOf(const CopyParameters& copy) {
    Require(!copy.from.array && !copy.to.array, kNotSupported);
    return {kCopyNode, [copy] {
                const auto& [from, to, extent] = copy;
                for (size_t z = 0; z < extent.z; ++z) {
                    CopyNodeOf(to.Slice(z), to.memory.pitch, from.Slice(z), from.memory.pitch, extent.x,
                               extent.y)
                        .Run();
                }
            }};
}

// The graph that each stream is being captured into. The legacy stream cannot be, so 0 is the thread's own.
inline Graph*& CaptureOf(Handle stream) {
    static auto* captures = new std::map<Handle, Graph*>;
    static thread_local Graph* own = nullptr;
    return reinterpret_cast<uintptr_t>(stream) <= kPerThreadStream ? own : (*captures)[stream];
}

inline std::map<Graph*, std::vector<Handle>>& CapturingStreams() {
    static auto* streams = new std::map<Graph*, std::vector<Handle>>;
    return *streams;
}

inline void JoinCapture(Handle stream, Graph* graph) {
    CaptureOf(stream) = graph;
    CapturingStreams()[graph].push_back(stream);
}

template <class Make>
int Enqueue(Handle stream, Make make) {
    return Call([&](Runtime&) {
        Graph* graph = CaptureOf(stream);
        graph ? graph->push_back(make()) : make().Run();
    });
}

}  // namespace sassperf
