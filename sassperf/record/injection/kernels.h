// Which cubin a launched function comes from, and how its parameters are laid out.
//
// CUPTI shows a cubin as it is loaded, but not the handle of its module. Where the call that caused the load
// gives the handle away, the two are bound. Otherwise the kernel's name decides among the unbound cubins.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "launches.h"

namespace sassperf {

// The driver may report a module while it holds its own locks, so it is never called under `mutex_`.
class Kernels {
public:
    Kernels(const Driver& driver, Journal& journal) : driver_(driver), journal_(journal) {}

    // Returns the cubin's number.
    int Load(Handle context, const ModuleImage& image) {
        std::lock_guard lock(mutex_);
        int number = cubin_count_++;
        journal_.WriteCode(number, ".cubin", {image.cubin, image.size});
        cubins_[number] = {context, image.id, nullptr};
        return number;
    }

    void Unload(Handle context, const ModuleImage& image) {
        Forget([&](const Cubin& cubin) { return cubin.context == context && cubin.id == image.id; });
    }

    void UnloadAll(Handle context) {
        Forget([&](const Cubin& cubin) { return cubin.context == context; });
    }

    void Bind(int number, Handle module) {
        std::lock_guard lock(mutex_);
        if (auto found = cubins_.find(number); found != cubins_.end()) found->second.module = module;
    }

    Handle ModuleOf(Handle handle) const {
        Handle module = nullptr;
        driver_.function_module(&module, FunctionOf(handle));
        return module;
    }

    std::shared_ptr<const Kernel> Find(Handle context, Handle handle) {
        {
            std::lock_guard lock(mutex_);
            if (auto found = known_.find({context, handle}); found != known_.end()) return found->second;
        }
        Handle module = ModuleOf(handle);
        const char* name = nullptr;
        bool named = driver_.function_name(&name, FunctionOf(handle)) || driver_.kernel_name(&name, handle);
        if (!named || !name) {
            throw std::runtime_error("the driver does not name a kernel that ran, so it is left out");
        }
        auto kernel = std::make_shared<Kernel>(Describe(handle));
        std::string device = CurrentDevice();
        std::lock_guard lock(mutex_);
        kernel->id = kernel_count_++;
        journal_.Tell("kernel",
                      Field("id", kernel->id) + Field("name", name) + device + Origins(context, module));
        return known_[{context, handle}] = kernel;
    }

    // With the carveout that the function prefers, where the launch names none.
    Launch LaunchOf(Handle context, Handle handle, const Shape& shape, Settings settings, void** values,
                    void** extra) {
        std::shared_ptr<const Kernel> kernel = Find(context, handle);
        if (settings.carveout < 0)
            driver_.function_attribute(&settings.carveout, kPreferredCarveout, kernel->function);
        return Launch(kernel, shape, settings, values, extra);
    }

private:
    struct Cubin {
        Handle context;
        uint32_t id;
        Handle module;
    };

    // The runtime passes a CUkernel where the driver's signatures say CUfunction. Each query refuses the
    // other.
    bool IsKernel(Handle handle) const {
        size_t offset, size;
        Handle module;
        return driver_.kernel_parameter(handle, size_t{0}, &offset, &size) ||
               !driver_.function_module(&module, handle);
    }

    Handle FunctionOf(Handle handle) const {
        Handle function = nullptr;
        return IsKernel(handle) && driver_.kernel_function(&function, handle) ? function : handle;
    }

    Kernel Describe(Handle handle) const {
        Kernel kernel;
        size_t offset, size;
        Handle function = kernel.function = FunctionOf(handle);
        const auto& parameter = IsKernel(handle) ? driver_.kernel_parameter : driver_.function_parameter;
        while (parameter(handle, kernel.parameters.size(), &offset, &size)) {
            kernel.parameters.push_back({offset, size});
        }
        for (int axis = 0; axis < 3; ++axis) {
            driver_.function_attribute(&kernel.cluster[axis], kRequiredClusterWidth + axis, function);
        }
        return kernel;
    }

    // The attributes are those that journal.py names, in its order.
    std::string CurrentDevice() const {
        int device = 0;
        char name[256] = "";
        if (!driver_.current_device(&device) || !driver_.device_name(name, 255, device)) return "";
        std::vector<int> values;
        for (int attribute : {75, 76, 16, 13, 38, 36, 37, 18}) {
            driver_.device_attribute(&values.emplace_back(), attribute, device);
        }
        return Field("gpu", name) + Field("attributes", values);
    }

    // The cubins that may hold a kernel of `module`, the newest first.
    std::string Origins(Handle context, Handle module) const {
        std::vector<int> bound, unbound, others;
        for (auto each = cubins_.rbegin(); each != cubins_.rend(); ++each) {
            const auto& [number, cubin] = *each;
            if (module && cubin.module == module) {
                bound.push_back(number);
            } else {
                (!cubin.module && cubin.context == context ? unbound : others).push_back(number);
            }
        }
        // Triton loads thousands of modules, and each is bound.
        if (!bound.empty()) others.clear();
        return Field("origins", std::array{bound, unbound, others});
    }

    template <class Gone>
    void Forget(Gone gone) {
        std::lock_guard lock(mutex_);
        for (auto each = cubins_.begin(); each != cubins_.end();) {
            each = gone(each->second) ? cubins_.erase(each) : std::next(each);
        }
        known_.clear();  // The driver may give the same handles to other functions.
    }

    const Driver& driver_;
    Journal& journal_;
    std::mutex mutex_;
    std::map<int, Cubin> cubins_;
    std::map<std::pair<Handle, Handle>, std::shared_ptr<const Kernel>> known_;
    int cubin_count_ = 0;
    int kernel_count_ = 0;
};

}  // namespace sassperf
