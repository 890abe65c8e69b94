// Follows a process's calls of the driver, and the modules that it loads.
#pragma once

#include <atomic>
#include <string_view>
#include <unordered_map>

#include "gpu_memory.h"
#include "graphs.h"

namespace sassperf {

class Recorder {
public:
    explicit Recorder(Journal& journal)
        : journal_(journal),
          kernels_(driver_, journal),
          memory_(driver_, journal),
          launches_(memory_, journal),
          graphs_(driver_, journal, kernels_, launches_) {}

    void OnResource(uint32_t event, const Resource& resource) {
        auto* image = static_cast<const ModuleImage*>(resource.descriptor);
        if (event == kModuleLoaded && image) just_loaded_ = kernels_.Load(resource.context, *image);
        if (event == kModuleUnloading && image) kernels_.Unload(resource.context, *image);
        if (event == kContextDestroying) kernels_.UnloadAll(resource.context);
    }

    // Calls count when they return: a lazy module is loaded by then, and a launch that failed never ran.
    // Only contents are taken before a launch.
    void OnCall(const ApiCall& call) {
        std::string_view name = call.function_name;
        name = name.substr(0, name.find('_'));  // Without _v2 and _ptsz.
        bool is_launch = name == "cuLaunchKernel" || name == "cuLaunchKernelEx" ||
                         name == "cuLaunchCooperativeKernel" || name == "cuGraphLaunch";
        if (call.site == kEnter ? is_launch && launches_.keeps_contents()
                                : !call.result || *call.result == kSuccess) {
            auto found = handlers_.find(name);
            if (found != handlers_.end()) (this->*found->second)(call);
        }
        just_loaded_ = kNone;
    }

private:
    static constexpr int kNone = -1;

    template <class Arguments>
    static const Arguments& Of(const ApiCall& call) {
        return *static_cast<const Arguments*>(call.arguments);
    }

    static Handle HandleAt(const ApiCall& call, int index) { return (&Of<Handle>(call))[index]; }

    // The handle that the call gave back through its first argument.
    static Handle Returned(const ApiCall& call) { return *Of<Handle*>(call); }

    void GotModule(const ApiCall& call) { kernels_.Bind(just_loaded_, Returned(call)); }

    void GotFunction(const ApiCall& call) { BindTo(Returned(call)); }

    // The kernel follows two integers.
    void SetKernelAttribute(const ApiCall& call) { BindTo(HandleAt(call, 1)); }

    void GotLibrary(const ApiCall& call) {
        // Asking for the module of a library that is still unloaded would load it.
        int cubin = just_loaded_;
        Handle module = nullptr;
        if (cubin != kNone && driver_.library_module(&module, Returned(call))) kernels_.Bind(cubin, module);
    }

    void BindTo(Handle function) {
        if (int cubin = just_loaded_; cubin != kNone) kernels_.Bind(cubin, kernels_.ModuleOf(function));
    }

    void Launched(const ApiCall& call) {
        const auto& given = Of<LaunchArguments>(call);
        Count(call, given.function, given.shape, {}, given.stream, given.values, given.extra);
    }

    void LaunchedCooperative(const ApiCall& call) {
        const auto& given = Of<LaunchArguments>(call);
        Settings settings;
        settings.cooperative = true;
        Count(call, given.function, given.shape, settings, given.stream, given.values, nullptr);
    }

    void LaunchedEx(const ApiCall& call) {
        const auto& given = Of<LaunchExArguments>(call);
        const LaunchConfig& config = *given.config;
        Settings settings;
        for (unsigned index = 0; index < config.attribute_count; ++index) {
            settings.Set(config.attributes[index].id, config.attributes[index].value);
        }
        Count(call, given.function, config.shape, settings, config.stream, given.values, given.extra);
    }

    void LaunchedOtherwise(const ApiCall& call) {
        journal_.WriteProblem(std::string("launches by the deprecated ") + call.function_name +
                              " are left out");
    }

    void Count(const ApiCall& call, Handle function, const Shape& shape, const Settings& settings,
               Handle stream, void** values, void** extra) {
        bool is_ahead = call.site == kEnter;
        if (is_ahead && (!function || IsCapturing(call, stream))) return;
        if (is_ahead) kernels_.ModuleOf(function);  // This loads a lazy module.
        BindTo(function);
        if (IsCapturing(call, stream)) return;
        int snapshot = std::exchange(snapshot_, 0);
        Launch launch = kernels_.LaunchOf(call.context, function, shape, settings, values, extra);
        if (is_ahead) {
            snapshot_ = launches_.Snapshot(launch, profiler_, StreamOf(call, stream));
        } else {
            launches_.CounterOf(launch, profiler_, snapshot).Add();
        }
    }

    static Handle StreamOf(const ApiCall& call, Handle stream) {
        bool is_per_thread = std::string_view(call.function_name).find("_ptsz") != std::string_view::npos;
        return !stream && is_per_thread ? reinterpret_cast<Handle>(kPerThreadStream) : stream;
    }

    // What goes into a capturing stream does not run; it becomes a node of a graph.
    bool IsCapturing(const ApiCall& call, Handle stream) const {
        stream = StreamOf(call, stream);
        int status = 0;
        return stream && driver_.is_capturing(stream, &status) && status != 0;
    }

    void Instantiated(const ApiCall& call) {
        graphs_.Instantiate(call.context, Returned(call), HandleAt(call, 1));
    }

    void Updated(const ApiCall& call) { graphs_.Update(call.context, HandleAt(call, 0), HandleAt(call, 1)); }

    void Destroyed(const ApiCall& call) { graphs_.Destroy(HandleAt(call, 0)); }

    void GraphLaunched(const ApiCall& call) {
        if (IsCapturing(call, HandleAt(call, 1))) return;
        if (call.site == kExit) return graphs_.Run(HandleAt(call, 0), profiler_);
        graphs_.Prepare(HandleAt(call, 0), profiler_, StreamOf(call, HandleAt(call, 1)));
    }

    void KernelNodeSet(const ApiCall& call) {
        const auto& given = Of<NodeArguments<const KernelNode*>>(call);
        graphs_.SetKernel(call.context, given.executable, given.node, *given.value);
    }

    void ChildNodeSet(const ApiCall& call) {
        const auto& given = Of<NodeArguments<Handle>>(call);
        graphs_.SetChild(call.context, given.executable, given.node, given.value);
    }

    void AnyNodeSet(const ApiCall& call) {
        const auto& [executable, node, value] = Of<NodeArguments<const AnyNode*>>(call);
        if (value->type == kKernelNode) graphs_.SetKernel(call.context, executable, node, value->kernel);
        if (value->type == kChildGraphNode) {
            graphs_.SetChild(call.context, executable, node, value->child_graph);
        }
    }

    void NodeEnabled(const ApiCall& call) {
        const auto& given = Of<NodeArguments<unsigned>>(call);
        graphs_.Enable(given.executable, given.node, given.value);
    }

    void ProfilerStarted(const ApiCall&) {
        profiler_ = kStarted;
        if (!ever_started_.exchange(true)) journal_.Tell("started");
    }

    void ProfilerStopped(const ApiCall&) { profiler_ = kStopped; }

    const std::unordered_map<std::string_view, void (Recorder::*)(const ApiCall&)> handlers_ = {
        {"cuModuleLoad", &Recorder::GotModule},
        {"cuModuleLoadData", &Recorder::GotModule},
        {"cuModuleLoadDataEx", &Recorder::GotModule},
        {"cuModuleLoadFatBinary", &Recorder::GotModule},
        {"cuLibraryGetModule", &Recorder::GotModule},
        {"cuModuleGetFunction", &Recorder::GotFunction},
        {"cuKernelGetFunction", &Recorder::GotFunction},
        {"cuKernelSetAttribute", &Recorder::SetKernelAttribute},
        {"cuLibraryLoadData", &Recorder::GotLibrary},
        {"cuLibraryLoadFromFile", &Recorder::GotLibrary},
        {"cuLaunchKernel", &Recorder::Launched},
        {"cuLaunchKernelEx", &Recorder::LaunchedEx},
        {"cuLaunchCooperativeKernel", &Recorder::LaunchedCooperative},
        {"cuLaunchCooperativeKernelMultiDevice", &Recorder::LaunchedOtherwise},
        {"cuLaunch", &Recorder::LaunchedOtherwise},
        {"cuLaunchGrid", &Recorder::LaunchedOtherwise},
        {"cuLaunchGridAsync", &Recorder::LaunchedOtherwise},
        {"cuGraphInstantiate", &Recorder::Instantiated},
        {"cuGraphInstantiateWithFlags", &Recorder::Instantiated},
        {"cuGraphInstantiateWithParams", &Recorder::Instantiated},
        {"cuGraphExecUpdate", &Recorder::Updated},
        {"cuGraphExecDestroy", &Recorder::Destroyed},
        {"cuGraphLaunch", &Recorder::GraphLaunched},
        {"cuGraphExecKernelNodeSetParams", &Recorder::KernelNodeSet},
        {"cuGraphExecChildGraphNodeSetParams", &Recorder::ChildNodeSet},
        {"cuGraphExecNodeSetParams", &Recorder::AnyNodeSet},
        {"cuGraphNodeSetEnabled", &Recorder::NodeEnabled},
        {"cuProfilerStart", &Recorder::ProfilerStarted},
        {"cuProfilerStop", &Recorder::ProfilerStopped},
    };

    // The last cubin that the thread's present call has loaded.
    static inline thread_local int just_loaded_ = kNone;
    // The contents that were taken for the launch that the thread is making.
    static inline thread_local int snapshot_ = 0;

    const Driver driver_;
    Journal& journal_;
    Kernels kernels_;
    GpuMemory memory_;
    Launches launches_;
    Graphs graphs_;
    std::atomic<Profiler> profiler_ = kUntouched;
    std::atomic<bool> ever_started_ = false;
};

}  // namespace sassperf
