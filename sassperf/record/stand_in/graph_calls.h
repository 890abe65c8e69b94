// The runtime's calls that capture, build, update and launch graphs. An executable graph is a copy.
#pragma once

#include "streams.h"

namespace sassperf {

API(cudaStreamBeginCaptureToGraph)(Handle stream, Graph* graph) {
    return Call([&](Runtime&) { JoinCapture(stream, graph); });
}

API(cudaStreamBeginCapture)(Handle stream) { return cudaStreamBeginCaptureToGraph(stream, new Graph); }

API(cudaStreamEndCapture)(Handle stream, Graph** graph) {
    return Call([&](Runtime&) {
        Graph* captured = CaptureOf(stream);
        Require(captured);
        for (Handle each : CapturingStreams()[captured]) CaptureOf(each) = nullptr;
        CapturingStreams().erase(captured);
        if (graph) *graph = captured;
    });
}

API(cudaStreamGetCaptureInfo_v2)(Handle stream, int* status, uint64_t* id, Graph** graph, void** dependencies,
                                 size_t* count) {
    return Call([&](Runtime&) {
        *status = CaptureOf(stream) != nullptr;
        if (id) *id = HostMemory::Number(CaptureOf(stream));
        if (graph) *graph = CaptureOf(stream);
        if (dependencies) *dependencies = nullptr;
        if (count) *count = 0;
    });
}

API(cudaStreamGetCaptureInfo)(Handle stream, int* status, uint64_t* id, Graph** graph, void** dependencies,
                              void** edges, size_t* count) {
    if (edges) *edges = nullptr;
    return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count);
}
ALSO(cudaStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo)

API(cudaStreamIsCapturing)(Handle stream, int* status) {
    return cudaStreamGetCaptureInfo_v2(stream, status, nullptr, nullptr, nullptr, nullptr);
}

API(cudaGraphCreate)(Graph** graph) { return Give(graph, new Graph); }

API(cudaGraphDestroy)(Graph* graph) {
    delete graph;
    return kSuccess;
}
ALSO(cudaGraphExecDestroy, cudaGraphDestroy)

API(cudaGraphInstantiate)(Graph** copy, const Graph* graph) {
    return Call([&](Runtime&) {
        Require(copy && graph);
        *copy = new Graph;
        for (const Node& node : *graph) (*copy)->emplace_back(node).origin = &node;
    });
}
ALSO(cudaGraphInstantiateWithFlags, cudaGraphInstantiate)
ALSO(cudaGraphInstantiateWithParams, cudaGraphInstantiate)
ALSO(cudaGraphClone, cudaGraphInstantiate)

API(cudaGraphLaunch)(const Graph* graph, Handle stream) {
    return graph ? Enqueue(stream, [&] { return GraphNodeOf(*graph); }) : last_error = kInvalidValue;
}

template <class Make>
int Add(Node** handle, Graph* graph, Make make) {
    return Call([&](Runtime&) {
        Require(handle && graph);
        *handle = &graph->emplace_back(make());
    });
}

// A node's attributes outlast a change of its parameters.
inline Node KernelNodeOf(const KernelNode& given, const Node* old = nullptr) {
    return KernelNodeOf(given.function, given.shape, old && old->launch ? old->launch->settings : Settings{},
                        given.values);
}

API(cudaGraphAddKernelNode)(Node** node, Graph* graph, void*, size_t, const KernelNode* given) {
    return Add(node, graph, [&] { return KernelNodeOf(*given); });
}

API(cudaGraphAddMemcpyNode)(Node** node, Graph* graph, void*, size_t, const CopyParameters* copy) {
    return Add(node, graph, [&] { return CopyNodeOf(*copy); });
}

API(cudaGraphAddMemcpyNode1D)(Node** node, Graph* graph, void*, size_t, void* to, const void* from,
                              size_t size) {
    return Add(node, graph, [&] { return CopyNodeOf(to, size, from, size, size, 1); });
}

API(cudaGraphAddMemsetNode)(Node** node, Graph* graph, void*, size_t, const FillParameters* fill) {
    return Add(node, graph, [&] { return FillNodeOf(*fill); });
}

API(cudaGraphAddChildGraphNode)(Node** node, Graph* graph, void*, size_t, const Graph* child) {
    return Add(node, graph, [&] { return GraphNodeOf(*child); });
}

struct HostParameters {  // cudaHostNodeParams
    void (*function)(void*);
    void* data;
};

API(cudaGraphAddHostNode)(Node** node, Graph* graph, void*, size_t, const HostParameters* given) {
    return Add(node, graph, [&] { return Node{kHostNode, [call = *given] { call.function(call.data); }}; });
}

API(cudaGraphAddEmptyNode)(Node** node, Graph* graph) {
    return Add(node, graph, [] { return Node{}; });
}
ALSO(cudaGraphAddEventRecordNode, cudaGraphAddEmptyNode)
ALSO(cudaGraphAddEventWaitNode, cudaGraphAddEmptyNode)

API(cudaGraphGetNodes)(Graph* graph, Node** nodes, size_t* count) {
    size_t listed = 0;
    for (Node& node : *graph) {
        if (nodes && listed < *count) nodes[listed++] = &node;
    }
    return Give(count, nodes ? listed : graph->size());
}

API(cudaGraphNodeGetType)(const Node* node, int* type) { return Give(type, node->type); }

API(cudaGraphKernelNodeGetParams)(Node* node, KernelNode* given) {
    return Call([&](Runtime&) {
        Require(node && node->launch);
        given->function = const_cast<void*>(node->stub);
        given->shape = node->launch->shape;
        given->values = node->values.data();
        given->extra = nullptr;
    });
}

API(cudaGraphKernelNodeSetAttribute)(Node* node, int id, const AttributeValue* value) {
    return Call([&](Runtime&) {
        Require(node && node->launch);
        Settings settings = node->launch->settings;
        settings.Set(id, *value);
        *node = KernelNodeOf(node->stub, node->launch->shape, settings, node->values.data());
    });
}

inline void Replace(Node& node, Node fresh) {
    fresh.origin = node.origin;
    fresh.enabled = node.enabled;
    node = std::move(fresh);
}

inline Node& CopyIn(Graph* executable, const Node* origin) {
    auto found = std::find_if(executable->begin(), executable->end(),
                              [&](const Node& each) { return each.origin == origin; });
    Require(found != executable->end());
    return *found;
}

API(cudaGraphKernelNodeSetParams)(Node* node, const KernelNode* given) {
    return Call([&](Runtime&) { Replace(*node, KernelNodeOf(*given, node)); });
}

API(cudaGraphExecKernelNodeSetParams)(Graph* executable, const Node* origin, const KernelNode* given) {
    return Call([&](Runtime&) {
        Node& node = CopyIn(executable, origin);
        Replace(node, KernelNodeOf(*given, &node));
    });
}

API(cudaGraphExecChildGraphNodeSetParams)(Graph* executable, const Node* origin, const Graph* child) {
    return Call([&](Runtime&) { Replace(CopyIn(executable, origin), GraphNodeOf(*child)); });
}

API(cudaGraphNodeSetEnabled)(Graph* executable, const Node* origin, unsigned enabled) {
    return Call([&](Runtime&) { CopyIn(executable, origin).enabled = enabled; });
}

API(cudaGraphExecUpdate)(Graph* executable, const Graph* graph, int* result) {
    return Call([&](Runtime&) {
        constexpr int kTopologyChanged = 2;
        auto same = [](const Node& first, const Node& second) { return first.type == second.type; };
        bool suits = std::equal(executable->begin(), executable->end(), graph->begin(), graph->end(), same);
        if (result) *result = suits ? kSuccess : kTopologyChanged;
        Require(suits, kGraphUpdateFailed);
        auto fresh = graph->begin();
        for (Node& node : *executable) Replace(node, *fresh++);
    });
}

}  // namespace sassperf
