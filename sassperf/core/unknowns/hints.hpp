// What a launch's code expects of its data, as a few blocks show that are run to probe it.
#pragma once

#include <map>
#include <set>

#include "../interp/values.hpp"

namespace sassperf {

struct Hints {
    struct Offsets {
        u64 first;  // The address of the first segment's.
        u32 pitch;
    };

    struct Limit {
        u32 elements;
        bool asserted;
    };

    bool one_draws = false;  // One block of each cluster draws tickets for all of them.
    // By axis of the grid: whether blocks that differ along it draw tickets from different counters.
    std::array<bool, 3> own_counters{};
    // By load: the limit below which its indices lie.
    std::map<u32, Limit> limits;
    // The loads that read where segments begin and end.
    std::map<u32, Offsets> offsets;
    u32 segment = 0;  // The elements in each.
    u64 segments = 1;
    u32 origin = 0;  // Where the first begins.
};

// In the probe run, each load's data carries a flag of its own, as unknown parameters do.
class Probe {
public:
    struct Load {
        u32 instruction;
        u64 address;  // Of its first lane, the first time.
        u32 sharers;  // The threads that read one address.
    };

    u64 flag_of(const Load& load, u32 warp) {
        size_t number = std::ranges::find(loads, load.instruction, &Load::instruction) - loads.begin();
        if (number == loads.size()) loads.push_back(load);
        if (Load& own = loads[number]; own.address == load.address)
            own.sharers = std::max(own.sharers, (warp + 1) * load.sharers);
        return u64{1} << (kFirstLoadFlag + number % kFlags);
    }

    std::vector<Load> loads_of(u64 flags) const {
        std::vector<Load> found;
        for (size_t number = 0; number < loads.size(); ++number) {
            if (flags >> (kFirstLoadFlag + number % kFlags) & 1) found.push_back(loads[number]);
        }
        return found;
    }

    void note_comparison(u64 flags, u32 limit) {
        for (const Load& load : loads_of(flags)) compared_[load.instruction] = limit;
    }

    void note_assertion(u64 flags) {
        for (const Load& load : loads_of(flags)) {
            if (auto limit = compared_.find(load.instruction); limit != compared_.end())
                limits.insert({load.instruction, {limit->second, true}});
        }
    }

    std::vector<Load> loads;
    std::map<u32, Hints::Limit> limits;

private:
    static constexpr int kFlags = 64 - kFirstLoadFlag;

    std::map<u32, u32> compared_;
};

}  // namespace sassperf
