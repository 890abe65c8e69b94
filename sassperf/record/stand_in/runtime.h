// The stand-in's state: modules, memory and launches. What needs sassperf's tables is asked of stand_in.py.
#pragma once

#include <cstdio>

#include "memory.h"

namespace sassperf {

enum Error {  // cudaError_t
    kInvalidValue = 1,
    kOutOfMemory = 2,
    kInvalidConfiguration = 9,
    kInvalidSymbol = 13,
    kInvalidFunction = 98,
    kNoDevice = 100,
    kInvalidDevice = 101,
    kNoCode = 209,
    kNotSupported = 801,
    kGraphUpdateFailed = 910,
};

inline void Require(bool condition, Error error = kInvalidValue) {
    if (!condition) throw error;
}

struct FunctionAttributes {  // What cudaFuncAttributes starts with in every version.
    size_t shared, constant, local;
    int most_threads, registers, ptx_version, binary_version, cache_mode, most_dynamic_shared, carveout;
    int needs_cluster;
    Sizes cluster;
    int cluster_policy, large_clusters;
};

struct Module {
    const char* fatbin;
    int number = -1;  // Once it is in the journal.
};

struct Function {
    Module* module;
    std::string name;
    std::shared_ptr<Kernel> kernel = nullptr;  // Once it has been looked up.
    FunctionAttributes attributes{};
};

// What the program's start-up code registers. It needs no connection, which a program may never want.
struct Registry {
    std::recursive_mutex mutex;
    std::map<const void*, Function> functions;  // By the host's stub, which also serves as a kernel's handle.
    std::map<const void*, Range> symbols;       // By the host's shadow of a variable.
    HostMemory memory;

    static Registry& Get() {
        static auto* registry = new Registry;  // The program's destructors still call us.
        return *registry;
    }
};

class Runtime {
public:
    static Runtime& Get() {
        static Runtime* runtime = nullptr;
        const char *folder = getenv("SASSPERF_RECORD_FOLDER"), *socket = getenv("SASSPERF_RECORD_SOCKET");
        Require(runtime || (folder && socket), kNoDevice);
        return *(runtime ? runtime : runtime = new Runtime(folder, socket));
    }

    // For a question whose answer never changes.
    std::istringstream Recall(const std::string& type, const std::string& fields = "") {
        auto found = answers_.find(type + fields);
        if (found == answers_.end())
            found = answers_.emplace(type + fields, journal.Ask(type, fields).str()).first;
        return std::istringstream(found->second);
    }

    int Attribute(int number) {
        int value = 0;
        Require(static_cast<bool>(Recall("attribute", Field("number", number)) >> value));
        return value;
    }

    Function& Find(const void* stub) {
        auto found = Registry::Get().functions.find(stub);
        Require(found != Registry::Get().functions.end(), kInvalidFunction);
        if (!found->second.kernel) Load(found->second);
        return found->second;
    }

    // Blocks on an SM, and clusters on the GPU.
    std::pair<int, int> Occupancy(const void* stub, unsigned threads, size_t shared, unsigned cluster = 1) {
        std::string fields = Field("kernel", Find(stub).kernel->id) + Field("threads", threads);
        std::pair<int, int> room;
        Recall("occupancy", fields + Field("shared", shared) + Field("cluster", cluster)) >> room.first >>
            room.second;
        return room;
    }

    // Refuses what a GPU would.
    Launch Prepare(const void* stub, const Shape& shape, Settings settings, void** values) {
        const Function& function = Find(stub);
        if (settings.carveout < 0) settings.carveout = function.attributes.carveout;
        if (!settings.cluster[0]) settings.cluster = function.attributes.cluster;
        Launch launch(function.kernel, shape, settings, values, nullptr);
        const auto& [grid, block, shared] = shape;
        uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
        bool is_empty = !grid[0] || !grid[1] || !grid[2] || !threads;
        Require(!is_empty && !(grid[0] >> 31) && grid[1] <= 65535 && grid[2] <= 65535, kInvalidConfiguration);
        Require(threads <= static_cast<uint64_t>(function.attributes.most_threads), kInvalidConfiguration);
        Require(shared <= static_cast<unsigned>(function.attributes.most_dynamic_shared));
        return launch;
    }

    void Run(const Launch& launch) {
        Counter counter = launches_.CounterOf(launch, profiler, launches_.Snapshot(launch, profiler, nullptr),
                                              has_read_back_);
        counter.Add();
        // Each word is an address, the name of a variable, or `*` for anywhere.
        std::istringstream written = Recall("stores", Field("counter", counter.index()));
        for (std::string word; written >> word;) {
            if (word == "*") {
                memory.OverwriteAll();
            } else if (isdigit(word[0])) {
                memory.Overwrite(std::stoull(word));
            } else if (auto variable = memory.Variable(*launch.kernel, word)) {
                memory.Overwrite(variable->start);
            }
        }
        last_kernel_ = launch.kernel->id;
        has_launched_ = true;
    }

    void Copy(void* to, const void* from, size_t size) {
        Require(!size || (to && from && memory.Fits(to, size) && memory.Fits(from, size)));
        if (size && memory.Copy(to, from, size, NextFilling())) NoteReadBack();
    }

    void Wait() {
        if (memory.ShowToHost(NextFilling())) NoteReadBack();
    }

    // Each time is made up, so a program that chooses the fastest of several kernels depends on it.
    float Milliseconds() {
        NoteReadBack();
        ++timings_;
        return filling_ == kUnchanged ? 1
               : filling_ == kFloats  ? 1.0f + timings_ % 7
                                      : 1000.0f / (timings_ + 1);
    }

    void NoteMissing(const char* call, const void* caller) {
        Dl_info library{};
        dladdr(caller, &library);
        Recall("missing", Field("call", call) + Field("caller", library.dli_fname ? library.dli_fname : ""));
    }

    Journal journal;
    HostMemory& memory = Registry::Get().memory;
    Profiler profiler = kUntouched;

private:
    // Rounds of a launch and a read-back: until other values are tried, and until the program is ended.
    static constexpr int kPatientRounds = 256, kMostRounds = 4096;

    Runtime(const char* folder, const char* socket) : journal(folder, socket), launches_(memory, journal) {
        if (const char* number = getenv("SASSPERF_RECORD_FILLING"))
            filling_ = static_cast<Filling>(atoi(number));
    }

    void Load(Function& function) {
        Module& module = *function.module;
        if (module.number < 0) {
            struct Header {
                uint32_t magic;
                uint16_t version, size;
                uint64_t rest;
            } header;
            memcpy(&header, module.fatbin, sizeof header);
            journal.WriteCode(module.number = modules_++, ".fatbin",
                              {module.fatbin, header.size + header.rest});
        }
        std::istringstream answer =
            Recall("function", Field("module", module.number) + Field("name", function.name));
        auto kernel = std::make_shared<Kernel>();
        FunctionAttributes& own = function.attributes;
        Require(static_cast<bool>(answer >> kernel->id), kNoCode);
        answer >> own.shared >> own.local >> own.most_threads >> own.registers >> own.ptx_version >>
            own.binary_version;
        answer >> own.most_dynamic_shared >> own.cluster[0] >> own.cluster[1] >> own.cluster[2];
        own.carveout = -1;
        for (Kernel::Parameter each; answer >> each.offset >> each.size;) kernel->parameters.push_back(each);
        kernel->function = &module;
        function.kernel = kernel;
    }

    Filling NextFilling() {
        int rounds = rounds_[last_kernel_];
        return rounds < kPatientRounds ? filling_ : rounds % 2 ? kSmallIntegers : kUnchanged;
    }

    void NoteReadBack() {
        if (!std::exchange(has_read_back_, true)) journal.Tell("read_back");
        if (!std::exchange(has_launched_, false) || ++rounds_[last_kernel_] < kMostRounds) return;
        journal.Tell("endless", Field("kernel", last_kernel_) + Field("rounds", kMostRounds));
        fflush(nullptr);
        _exit(0);
    }

    Launches launches_;
    std::map<std::string, std::string> answers_;
    std::map<int, int> rounds_;  // By the kernel that came last before the read-back.
    Filling filling_ = kUnchanged;
    int modules_ = 0, last_kernel_ = -1, timings_ = 0;
    bool has_launched_ = false, has_read_back_ = false;
};

}  // namespace sassperf
