// The GPU's allocations and what they hold, through the driver.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "launches.h"

namespace sassperf {

class GpuMemory : public DeviceMemory {
public:
    GpuMemory(const Driver& driver, Journal& journal) : driver_(driver), journal_(journal) {}

    std::optional<Range> AllocationAt(uint64_t address) override {
        Range range;
        int attributes[] = {kRangeStart, kRangeSize};
        void* results[] = {&range.start, &range.size};
        bool found = driver_.pointer_attributes(2u, attributes, results, address);
        return found && address - range.start < range.size ? std::optional(range) : std::nullopt;
    }

    std::optional<Range> Variable(const Kernel& kernel, const std::string& name) override {
        Range range;
        Handle module = nullptr;
        bool found = driver_.function_module(&module, kernel.function) &&
                     driver_.module_variable(&range.start, &range.size, module, name.c_str());
        return found ? std::optional(range) : std::nullopt;
    }

    std::string Read(Range range, Handle stream) override {
        // Otherwise a wait here would end a capture that another thread has begun.
        int mode = kRelaxedCapture;
        driver_.exchange_capture_mode(&mode);
        std::string bytes;
        if (Drains(stream)) {
            // A reservation of addresses may be mapped only in part, and a copy past that is refused whole.
            while (bytes.size() < range.size) {
                size_t done = bytes.size();
                size_t piece = std::min(kPiece - (range.start + done) % kPiece, range.size - done);
                bytes.resize(done + piece);
                if (!driver_.copy_to_host(bytes.data() + done, range.start + done, piece, stream) ||
                    !driver_.synchronise(stream)) {
                    bytes.resize(done);
                    break;
                }
            }
        }
        driver_.exchange_capture_mode(&mode);
        return bytes;
    }

private:
    static constexpr size_t kPiece = 2 << 20;
    static constexpr std::chrono::seconds kPatience{30};

    // A stream may be waiting for something that this thread has yet to do.
    bool Drains(Handle stream) {
        auto deadline = std::chrono::steady_clock::now() + (has_stalled_ ? kPatience / 30 : kPatience);
        while (driver_.query_stream.Call(stream) == kNotReady) {
            if (std::chrono::steady_clock::now() > deadline) {
                has_stalled_ = true;
                journal_.WriteProblem("a stream did not come to rest, so some launches have no contents");
                return false;
            }
            std::this_thread::sleep_for(std::chrono::microseconds(50));
        }
        return true;
    }

    const Driver& driver_;
    Journal& journal_;
    std::atomic<bool> has_stalled_ = false;
};

}  // namespace sassperf
