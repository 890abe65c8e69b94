// The library's entry. The driver loads what CUDA_INJECTION64_PATH names into every process that initialises
// CUDA, and calls its InitializeInjection.
#include <link.h>

#include <cstdlib>
#include <sstream>

#include "recorder.h"

namespace sassperf {
namespace {

// Never destroyed, since the program's own destructors still call the driver.
Journal* journal;
Recorder* recorder;

void OnEvent(void*, int domain, uint32_t event, const void* data) {
    static thread_local bool in_own_call = false;
    // Some events, such as the end of the driver's initialisation, come without data.
    if (!data || (domain == kDriverDomain && in_own_call)) return;
    int program_errno = errno;
    bool was_in_own_call = std::exchange(in_own_call, true);
    try {
        if (domain == kDriverDomain) recorder->OnCall(*static_cast<const ApiCall*>(data));
        if (domain == kResourceDomain) recorder->OnResource(event, *static_cast<const Resource*>(data));
    } catch (const std::exception& error) {
        journal->WriteProblem(error.what());
    }
    in_own_call = was_in_own_call;
    errno = program_errno;
}

// The program's own copy comes first: PyTorch brings one, and two copies would compete for the driver.
std::vector<std::string> CuptiPaths() {
    std::vector<std::string> paths;
    auto note = [](dl_phdr_info* library, size_t, void* found) {
        if (library->dlpi_name && strstr(library->dlpi_name, "/libcupti")) {
            static_cast<std::vector<std::string>*>(found)->push_back(library->dlpi_name);
        }
        return 0;
    };
    dl_iterate_phdr(note, &paths);
    const char* listed = getenv("SASSPERF_RECORD_CUPTI");
    std::istringstream lines(listed ? listed : "");
    for (std::string path; std::getline(lines, path);) paths.push_back(path);
    return paths;
}

// Returns why it failed, or nothing.
std::string Subscribe(const std::string& path) {
    void* cupti = dlopen(path.c_str(), RTLD_LAZY);
    if (!cupti) return dlerror();
    auto subscribe =
        reinterpret_cast<int (*)(Handle*, decltype(&OnEvent), void*)>(dlsym(cupti, "cuptiSubscribe"));
    auto enable = reinterpret_cast<int (*)(uint32_t, Handle, int)>(dlsym(cupti, "cuptiEnableDomain"));
    auto describe = reinterpret_cast<int (*)(int, const char**)>(dlsym(cupti, "cuptiGetResultString"));
    if (!subscribe || !enable || !describe) return path + " is not CUPTI";
    Handle subscriber;
    int result = subscribe(&subscriber, OnEvent, nullptr);
    if (result == kSuccess) result = enable(1, subscriber, kResourceDomain);
    if (result == kSuccess) result = enable(1, subscriber, kDriverDomain);
    if (result == kSuccess) return "";
    const char* cause = "an unknown error";
    describe(result, &cause);
    return path + " gives " + cause;
}

void Start(const char* folder, const char* socket) {
    journal = new Journal(folder, socket);
    recorder = new Recorder(*journal);
    std::string failures;
    for (const std::string& path : CuptiPaths()) {
        std::string failure = Subscribe(path);
        if (failure.empty()) return;
        failures += "; " + failure;
    }
    throw std::runtime_error("CUPTI did not start" + failures);
}

}  // namespace
}  // namespace sassperf

// Always reports success: the program runs, whether or not it can be recorded.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
    using sassperf::journal;
    const char* folder = getenv("SASSPERF_RECORD_FOLDER");
    const char* socket = getenv("SASSPERF_RECORD_SOCKET");
    try {
        if (folder && socket && !journal) sassperf::Start(folder, socket);
    } catch (const std::exception& error) {
        std::string message = std::string("a process was not recorded: ") + error.what();
        if (journal) {
            journal->WriteProblem(message);
        } else {
            fprintf(stderr, "sassperf: warning: %s\n", message.c_str());
        }
    }
    return 1;
}
