// Host memory that stands in for the GPU's, with what is known of each byte.
#pragma once

#include <map>
#include <utility>

#include "../injection/launches.h"

namespace sassperf {

// What a read-back gives in place of a kernel's results. read_backs.py runs the program with each.
enum Filling { kUnchanged, kSmallIntegers, kFloats };

class HostMemory : public DeviceMemory {
public:
    enum Kind { kHost = 1, kDevice = 2, kManaged = 3 };  // As in cudaMemoryType.
    enum State { kUnset, kUploaded, kComputed };

    struct Allocation {
        size_t size;
        Kind kind;
        bool is_own;
        std::map<size_t, State> states;  // Each holds up to the next.
        bool is_fresh = false;           // A kernel has written it since the host last waited.
    };

    // Pages cost nothing until they are touched. They are shared, so that no limit on data counts them.
    void* Allocate(size_t size, Kind kind) {
        void* start = mmap(nullptr, size + kGap, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) return nullptr;
        Adopt(start, size, kind).is_own = true;
        return start;
    }

    // The host writes all but device memory unseen.
    Allocation& Adopt(const void* start, size_t size, Kind kind) {
        return allocations_[Number(start)] = {size, kind, false, {{0, kind == kDevice ? kUnset : kUploaded}}};
    }

    bool Free(void* start) {
        auto found = allocations_.find(Number(start));
        if (found == allocations_.end()) return false;
        if (found->second.is_own) munmap(start, found->second.size + kGap);
        allocations_.erase(found);
        return true;
    }

    // With the offset in it.
    std::pair<Allocation*, size_t> Find(uint64_t address) {
        auto after = allocations_.upper_bound(address);
        if (after == allocations_.begin()) return {};
        auto& [start, allocation] = *std::prev(after);
        if (address - start >= allocation.size) return {};
        return {&allocation, address - start};
    }

    bool Fits(const void* start, size_t size) {
        auto [allocation, offset] = Find(Number(start));
        return !allocation || size <= allocation->size - offset;
    }

    // Returns whether the host gets what a kernel may have written.
    bool Copy(void* to, const void* from, size_t size, Filling filling) {
        auto parts = Parts(Number(from), size);
        memmove(to, from, size);
        auto [target, offset] = Find(Number(to));
        bool reads_back = false;
        for (auto [part, state] : parts) {
            if (target) Mark(*target, offset + part.start, part.size, state);
            if (state == kComputed && (!target || target->kind != kDevice)) {
                Fill(static_cast<char*>(to) + part.start, part.size, filling);
                reads_back = true;
                // What the host then puts there is its own.
                if (target) Mark(*target, offset + part.start, part.size, kUploaded);
            }
        }
        return reads_back;
    }

    // A pattern of 1, 2 or 4 bytes.
    void Set(void* to, unsigned pattern, size_t width, size_t size) {
        auto [target, offset] = Find(Number(to));
        if (target) Mark(*target, offset, size, kUploaded);
        bool is_whole = target && target->is_own && size == target->size;
        if (!pattern && is_whole && madvise(to, size, MADV_REMOVE) == 0) return;
        if (width == 1) return void(memset(to, pattern, size));
        for (size_t at = 0; at < size; at += width) memcpy(static_cast<char*>(to) + at, &pattern, width);
    }

    // A kernel may have written any byte of the allocation at this address.
    void Overwrite(uint64_t address) {
        if (Allocation* allocation = Find(address).first) Overwrite(*allocation);
    }

    void OverwriteAll() {
        for (auto& [start, allocation] : allocations_) {
            if (allocation.kind != kHost && !constants.count(start)) Overwrite(allocation);
        }
    }

    // Once it has waited, the host may read managed and mapped memory. Returns whether there is any.
    bool ShowToHost(Filling filling) {
        bool reads_back = false;
        for (auto& [start, allocation] : allocations_) {
            if (allocation.kind == kDevice || !std::exchange(allocation.is_fresh, false)) continue;
            Fill(reinterpret_cast<char*>(start), allocation.size, filling);
            reads_back = true;
        }
        return reads_back;
    }

    std::optional<Range> AllocationAt(uint64_t address) override {
        auto [allocation, offset] = Find(address);
        return allocation ? std::optional(Range{address - offset, allocation->size}) : std::nullopt;
    }

    std::optional<Range> Variable(const Kernel& kernel, const std::string& name) override {
        auto found = variables.find({kernel.function, name});
        return found == variables.end() ? std::nullopt : AllocationAt(found->second);
    }

    std::string Read(Range range, Handle) override {
        size_t known = 0;
        for (auto [part, state] : Parts(range.start, range.size)) {
            if (state != kUploaded) break;
            known += part.size;
        }
        return std::string(reinterpret_cast<const char*>(range.start), known);
    }

    static uint64_t Number(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

    std::map<std::pair<Handle, std::string>, uint64_t>
        variables;  // By module, which a kernel's `function` is.
    std::set<uint64_t> constants;

private:
    // Keeps a pointer past one allocation's end from being the next one's start.
    static constexpr size_t kGap = 256;
    static constexpr uint32_t kSmallInteger = 1031;
    static constexpr uint32_t kAboutOne = 0x3ff00000;  // As a float, and as half of a double.

    static void Overwrite(Allocation& allocation) {
        allocation.states = {{0, kComputed}};
        allocation.is_fresh = true;
    }

    static void Mark(Allocation& allocation, size_t offset, size_t size, State state) {
        auto& states = allocation.states;
        State after = std::prev(states.upper_bound(offset + size))->second;
        states.erase(states.lower_bound(offset), states.upper_bound(offset + size));
        if (!offset || std::prev(states.upper_bound(offset))->second != state) states[offset] = state;
        if (after != state) states[offset + size] = after;
    }

    // By their offsets from `address`.
    std::vector<std::pair<Range, State>> Parts(uint64_t address, size_t size) {
        auto [allocation, offset] = Find(address);
        if (!allocation) return {{{0, size}, kUploaded}};
        std::vector<std::pair<Range, State>> parts;
        auto& states = allocation->states;
        for (auto each = std::prev(states.upper_bound(offset));
             each != states.end() && each->first < offset + size; ++each) {
            size_t begin = std::max(each->first, offset) - offset;
            size_t end =
                std::next(each) == states.end() ? size : std::min(std::next(each)->first - offset, size);
            parts.push_back({{begin, end - begin}, each->second});
        }
        return parts;
    }

    // The integers turn true into false and back. Eight bytes alone are taken to be one count.
    static void Fill(char* bytes, size_t size, Filling filling) {
        for (size_t at = 0; filling != kUnchanged && at < size; at += sizeof(uint32_t)) {
            uint32_t word = 0;
            size_t width = std::min(sizeof word, size - at);
            memcpy(&word, bytes + at, width);
            word = filling == kFloats ? kAboutOne : word || (size == 8 && at) ? 0 : kSmallInteger;
            memcpy(bytes + at, &word, width);
        }
    }

    std::map<uint64_t, Allocation> allocations_;
};

}  // namespace sassperf
