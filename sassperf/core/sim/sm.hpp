// Steps one SM through time, skipping the cycles in which nothing can happen.
#pragma once

#include <stdexcept>

#include "scheduler.hpp"

namespace sassperf::sim {

inline const Constants& checked(const Constants& constants) {
    bool valid = constants.schedulers >= 1 && constants.schedulers <= 64 &&
                 constants.register_read_window <= 32 && constants.register_banks >= 1 &&
                 constants.register_banks <= kMostRegisterBanks;
    if (!valid)
        throw std::invalid_argument(
            "the table's schedulers, register_banks or register_read_window is beyond what can be simulated");
    return constants;
}

class Sm {
public:
    Sm(const Constants& figures, size_t l1_lines) : constants(checked(figures)), units(constants, l1_lines) {
        schedulers.reserve(units.memory.queues.size());
        for (Queue& queue : units.memory.queues) schedulers.emplace_back(constants, units, queue);
    }
    Sm(const Sm&) = delete;

    Scheduler& scheduler_of(const Warp& warp) { return schedulers[warp.number % schedulers.size()]; }

    // `number` is the warp's among those of its block.
    void add(Warp& warp, i64 number) {
        auto [group, fresh] = warp.block->warpgroups.try_emplace(number / kWarpgroupWarps);
        if (fresh) units.tensor.warpgroups.push_back(&group->second);
        warp.warpgroup = &group->second;
        warp.warpgroup->warps.push_back(&warp);
        scheduler_of(warp).add(warp);
    }

    // Gives each of its warps a warpgroup of its own, with nothing pending.
    static void split(Warpgroup& group, Cycle now) {
        for (Warp* warp : std::exchange(group.warps, {})) {
            warp->warpgroup = &warp->block->warpgroups[-1 - warp->number];
            *warp->warpgroup = {{warp}};
            warp->async_mmas = warp->mma_groups = 0;
            warp->wake(now + 1);
        }
    }

    // Runs one cycle. `issue` is given each warp that is chosen, and has its scheduler issue it.
    template <class Issue>
    void step(Cycle now, Issue issue) {
        if (units.tensor.next_start <= now) units.tensor.start_next();
        for (Scheduler& scheduler : schedulers) {
            if (scheduler.next_event > now) continue;
            if (Warp* warp = scheduler.select(now)) {
                warp->settle(now);
                issue(scheduler, *warp);
            }
        }
        was_busy_ = units.memory.is_busy();
        if (was_busy_) units.memory.step(now);
    }

    // The next cycle in which something can happen.
    Cycle next_event(Cycle now) const {
        if (was_busy_) return now + 1;
        Cycle next = units.tensor.next_start;
        for (const Scheduler& scheduler : schedulers) next = std::min(next, scheduler.next_event);
        return std::max(now + 1, next);
    }

    const Constants constants;
    SharedUnits units;
    std::vector<Scheduler> schedulers;

private:
    bool was_busy_ = false;
};

}  // namespace sassperf::sim
