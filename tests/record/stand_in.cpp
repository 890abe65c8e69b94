// Stands in for the CUDA driver and for CUPTI, as NVIDIA's documentation describes them. It runs no kernel.
// It shares no declaration with the recorder, so a wrong layout there shows.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <string>
#include <vector>

enum { SUCCESS = 0, INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_HANDLE = 400 };

struct Module {
    std::string image;
    uint32_t id = 0;  // Until it is loaded.
};
struct Function {
    bool is_kernel;  // A CUkernel, rather than a CUfunction.
    Module* module;
    std::string name;
    std::vector<size_t> sizes;
    int cluster;
};
struct NodeParams {
    Function* func;
    unsigned grid[3], block[3], shared;
    void **params, **extra;
    Function* kern;
    void* ctx;
};
struct Node;
using Graph = std::vector<Node*>;
struct Node {
    int type;
    NodeParams params;
    unsigned cluster;
    Graph* child;
    std::vector<std::string> values;
    std::vector<void*> pointers;
};
struct Stream {
    Graph* capture = nullptr;
};
struct LaunchAttribute {
    int id;
    char pad[4];
    union {
        char bytes[64];
        unsigned cluster[3];
    };
};
struct LaunchConfig {
    unsigned grid[3], block[3], shared;
    Stream* stream;
    LaunchAttribute* attrs;
    unsigned count;
};

static void (*subscriber)(void*, int, uint32_t, const void*);
static bool domains[8];
static int context, device;
static std::recursive_mutex driver_lock;
static std::map<uint64_t, size_t> allocations;
static thread_local Stream per_thread;

static void resource_event(uint32_t id, Module* module) {
    struct {
        uint32_t id;
        size_t size;
        const char* cubin;
    } data{module->id, module->image.size(), module->image.data()};
    void* resource[] = {&context, nullptr, &data};
    if (subscriber && domains[3]) subscriber(nullptr, 3, id, resource);
}

static void load(Module* module) {
    static uint32_t ids;
    std::lock_guard lock(driver_lock);
    if (!module->id) module->id = ++ids, resource_event(6, module);
}

// Calls the subscriber before and after `work`, with the call's arguments in a struct.
template <class Params, class Work>
static int traced(const char* name, Params params, Work work) {
    int result = -1;
    struct {
        int site;
        const char* name;
        const void* params;
        void* result;
        const char* symbol;
        void* context;
    } data{0, name, &params, &result, nullptr, &context};
    if (subscriber && domains[1]) subscriber(nullptr, 1, 1, &data);
    result = work();
    data.site = 1;
    if (subscriber && domains[1]) subscriber(nullptr, 1, 1, &data);
    return result;
}

struct Words {
    const void* words[3];
};
#define TRACED(body, ...) traced(__func__, Words{{__VA_ARGS__}}, [&] { return body, 0; })

static Stream* stream_of(Stream* stream) { return stream == (Stream*)2 ? &per_thread : stream; }

static void add_kernel(Graph* graph, NodeParams params, unsigned cluster) {
    Node* node = graph->emplace_back(new Node{0, params, cluster, nullptr, {}, {}});
    for (size_t size : params.func->sizes) {
        node->values.emplace_back((char*)params.params[node->values.size()], size);
    }
    for (auto& value : node->values) node->pointers.push_back(value.data());
    node->params.params = node->pointers.data();
}

static int launch(NodeParams params, Stream* stream, unsigned cluster = 0) {
    if (params.block[0] > 1024) return INVALID_VALUE;
    load(params.func->module);
    if (stream && stream_of(stream)->capture) add_kernel(stream_of(stream)->capture, params, cluster);
    return SUCCESS;
}

static int parameter(Function* function, bool is_kernel, size_t index, size_t* offset, size_t* size) {
    if (function->is_kernel != is_kernel) return INVALID_HANDLE;
    if (index >= function->sizes.size()) return INVALID_VALUE;
    *offset = *size = 0;
    for (size_t each = 0; each <= index; ++each) {
        size_t alignment = std::min<size_t>(function->sizes[each], 8);
        *offset = (*offset + *size + alignment - 1) / alignment * alignment;
        *size = function->sizes[each];
    }
    return SUCCESS;
}

static int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

extern "C" {
int cuptiSubscribe(void**, decltype(subscriber) callback, void*) {
    if (subscriber || setting("STAND_IN_SUBSCRIBED", 0)) return 39;
    return subscriber = callback, SUCCESS;
}
int cuptiEnableDomain(uint32_t enable, void*, int domain) { return domains[domain] = enable, SUCCESS; }
int cuptiGetResultString(int, const char** text) {
    return *text = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", SUCCESS;
}

int cuInit(unsigned) {
    if (!setting("STAND_IN_DEVICES", 1)) return NO_DEVICE;
    if (const char* tool = getenv("CUDA_INJECTION64_PATH")) {
        ((int (*)())dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
    }
    if (subscriber && domains[3]) subscriber(nullptr, 3, 5, nullptr);  // CU_INIT_FINISHED comes without data.
    return SUCCESS;
}
int cuDeviceGetCount(int* count) { return *count = 1, SUCCESS; }
int cuDriverGetVersion(int* version) { return *version = setting("STAND_IN_VERSION", 13000), SUCCESS; }
void standInUseDevice(int number) { device = number; }  // Not the driver's.
int cuCtxGetDevice(int* number) { return *number = device, SUCCESS; }
int cuDeviceGetName(char* name, int, int number) {
    return strcpy(name, number ? "NVIDIA H100 PCIe MIG 1g.10gb" : "NVIDIA H100 PCIe"), SUCCESS;
}
int cuDeviceGetAttribute(int* value, int attribute, int number) {
    std::map<int, int> values{{75, 9},       {16, number ? 16 : 114}, {13, 1755000},
                              {38, 1 << 20}, {36, 1593000},           {37, 5120}};
    return *value = values[attribute], SUCCESS;
}
int cuProfilerStart() { return TRACED(0); }
int cuProfilerStop() { return TRACED(0); }

// The memory is the host's, so a program fills it as it likes.
int cuMemAlloc_v2(uint64_t* address, size_t size) {
    static uint64_t next = (uint64_t)aligned_alloc(1 << 21, 64 << 20);
    std::lock_guard lock(driver_lock);
    allocations[*address = next] = size;
    return next += (size + 511) / 512 * 512, SUCCESS;
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, Stream* stream) {
    if (stream && stream_of(stream)->capture) abort();
    return memcpy(to, from, size), SUCCESS;
}
int cuStreamQuery(Stream*) { return SUCCESS; }
int cuStreamSynchronize(Stream*) { return SUCCESS; }
// It succeeds for an unknown pointer too, and gives zeros.
int cuPointerGetAttributes(unsigned count, int* attributes, uint64_t** results, uint64_t address) {
    std::lock_guard lock(driver_lock);
    for (unsigned index = 0; index < count; ++index) {
        *results[index] = 0;
        for (auto [start, size] : allocations) {
            if (address - start < size) *results[index] = attributes[index] == 11 ? start : size;
        }
    }
    return SUCCESS;
}

// A library is loaded lazily: when one of its kernels is first needed.
int cuLibraryLoadFromFile(Module** library, const char* path) {
    std::ifstream file(path, std::ios::binary);
    return TRACED((*library = new Module{{std::istreambuf_iterator<char>(file), {}}}), library);
}
int cuModuleLoad(Module** module, const char* path) {
    std::ifstream file(path, std::ios::binary);
    return TRACED(load(*module = new Module{{std::istreambuf_iterator<char>(file), {}}}), module);
}
int cuModuleUnload(Module* module) { return TRACED(resource_event(7, module), module); }
int cuLibraryGetModule(Module** module, Module* library) { return TRACED(load(*module = library), module); }
int cuKernelSetAttribute(int, int, Function* kernel, int) { return TRACED(load(kernel->module), 0, kernel); }
int cuOccupancyMaxActiveClusters(int*, Function* kernel, void*) { return TRACED(load(kernel->module)); }
// Not the driver's: that reads a kernel's parameters from its cubin. `reused` is a handle to give out again.
Function* standInFunction(Module* module, const char* name, int is_kernel, size_t* sizes, int count,
                          int cluster, Function* reused) {
    Function function{bool(is_kernel), module, name, {sizes, sizes + count}, cluster};
    return reused ? &(*reused = function) : new Function(function);
}
int cuKernelGetFunction(Function** function, Function* kernel) {
    if (!kernel->is_kernel) return INVALID_HANDLE;
    return TRACED((load(kernel->module), (*function = new Function(*kernel))->is_kernel = false), function);
}
int cuFuncGetModule(Module** module, Function* function) {
    return function->is_kernel ? INVALID_HANDLE : TRACED(*module = function->module, module);
}
int cuFuncGetName(const char** name, Function* function) {
    return function->is_kernel ? INVALID_HANDLE : (*name = function->name.c_str(), SUCCESS);
}
int cuKernelGetName(const char** name, Function* kernel) {
    return kernel->is_kernel ? (*name = kernel->name.c_str(), SUCCESS) : INVALID_HANDLE;
}
int cuFuncGetAttribute(int* value, int attribute, Function* function) {
    return *value = attribute == 9    ? -1
                    : attribute == 11 ? function->cluster
                                      : function->cluster > 0,
           SUCCESS;
}
int cuFuncGetParamInfo(Function* function, size_t index, size_t* offset, size_t* size) {
    return parameter(function, false, index, offset, size);
}
int cuKernelGetParamInfo(Function* kernel, size_t index, size_t* offset, size_t* size) {
    return parameter(kernel, true, index, offset, size);
}

#define LAUNCH(name, no_stream, with_extra)                                                             \
    int name(Function* f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, \
             unsigned shared, Stream* stream, void** params, void** extra) {                            \
        struct {                                                                                        \
            Function* f;                                                                                \
            unsigned sizes[7];                                                                          \
            void *stream, *params, *extra;                                                              \
        } all{f, {gx, gy, gz, bx, by, bz, shared}, stream, params, with_extra ? extra : (void**)1};     \
        NodeParams node{f, {gx, gy, gz}, {bx, by, bz}, shared, params, nullptr, nullptr, nullptr};      \
        return traced(#name, all, [&] { return launch(node, stream ? stream : (Stream*)no_stream); });  \
    }
LAUNCH(cuLaunchKernel, 0, true)
LAUNCH(cuLaunchKernel_ptsz, 2, true)
LAUNCH(cuLaunchCooperativeKernel, 0, false)

int cuLaunchKernelEx(LaunchConfig* config, Function* f, void** params, void** extra) {
    struct {
        void *config, *f, *params, *extra;
    } all{config, f, params, extra};
    NodeParams node{f, {}, {}, 0, params, nullptr, nullptr, nullptr};
    memcpy(&node.grid, config, 7 * sizeof(unsigned));
    unsigned cluster = config->attrs[config->count - 1].cluster[0];
    return traced(__func__, all, [&] { return launch(node, config->stream, cluster); });
}

int cuStreamCreate(Stream** stream, unsigned) { return *stream = new Stream, SUCCESS; }
int cuStreamBeginCapture_v2(Stream* stream, int) { return stream_of(stream)->capture = new Graph, SUCCESS; }
int cuStreamEndCapture(Stream* stream, Graph** graph) {
    return *graph = stream_of(stream)->capture, stream_of(stream)->capture = nullptr, SUCCESS;
}
int cuStreamIsCapturing(Stream* stream, int* status) {
    return *status = !!stream_of(stream)->capture, SUCCESS;
}

// Not the driver's: adds a child graph's node, or a node of another type.
void standInAddNode(Graph* graph, int type, Graph* child) {
    graph->push_back(new Node{type, {}, 0, child, {}, {}});
}
int cuGraphDestroy(Graph* graph) {
    for (Node* node : *graph) *node = {};
    return graph->clear(), SUCCESS;
}
int cuGraphGetNodes(Graph* graph, Node** nodes, size_t* count) {
    for (size_t index = 0; nodes && index < *count; ++index) nodes[index] = graph->at(index);
    return *count = graph->size(), SUCCESS;
}
int cuGraphNodeGetType(Node* node, int* type) { return *type = node->type, SUCCESS; }
int cuGraphChildGraphNodeGetGraph(Node* node, Graph** graph) { return *graph = node->child, SUCCESS; }
int cuGraphKernelNodeGetParams_v2(Node* node, NodeParams* params) {
    *params = node->params;
    if (params->func->is_kernel) std::swap(params->func, params->kern);
    return SUCCESS;
}
int cuGraphKernelNodeGetAttribute(Node* node, int attribute, unsigned* value) {
    if (attribute != 4) return INVALID_VALUE;
    memset(value, 0, 64);
    return value[0] = node->cluster, value[1] = value[2] = node->cluster > 0, SUCCESS;
}
int cuGraphInstantiateWithFlags(void** exec, Graph* graph, uint64_t) {
    return TRACED(*exec = new int, exec, graph);
}
int cuGraphLaunch(void* exec, Stream* stream) { return TRACED(0, exec, stream); }
int cuGraphExecUpdate_v2(void* exec, Graph* graph, void*) { return TRACED(0, exec, graph); }
int cuGraphExecKernelNodeSetParams_v2(void* exec, Node* node, void* to) { return TRACED(0, exec, node, to); }
int cuGraphExecNodeSetParams(void* exec, Node* node, void* to) { return TRACED(0, exec, node, to); }
int cuGraphExecChildGraphNodeSetParams(void* exec, Node* node, Graph* to) {
    return TRACED(0, exec, node, to);
}
int cuGraphNodeSetEnabled(void* exec, Node* node, unsigned on) {
    return TRACED(0, exec, node, (void*)uintptr_t(on));
}
}
