// Named barriers, which one unit of the SM serves an arrival at a time.
#pragma once

#include "load_store.hpp"

namespace sassperf::sim {

class BarrierUnit {
public:
    BarrierUnit(const Constants& constants, LoadStoreUnit& memory) : constants_(constants), memory_(memory) {}

    void arrive(Warp& warp, Op& op, Cycle now) {
        free_ = std::max(free_, now) + constants_.barrier_interval;
        Signal& barrier = barrier_of(warp);
        if (op.kind == Kind::barrier_sync) {
            warp.barrier_until = kNever;
            barrier.waiting.push_back(&warp);
            warp.last_barrier = &op;
        }
        if (--barrier.missing > 0) return;
        open(barrier, free_ + constants_.barrier_latency);
        memory_.pass_barrier();
    }

    static Signal& barrier_of(const Warp& warp) {
        Cluster& cluster = *warp.block->cluster;
        return *cluster.signal((*cluster.arrivals)[warp.entry->data].signal);
    }

    static void open(Signal& barrier, Cycle time) {
        for (Warp* warp : barrier.waiting) {
            warp->barrier_until = time;
            warp->wake(time);
        }
        barrier.waiting.clear();
        barrier.missing = 0;
    }

private:
    const Constants& constants_;
    LoadStoreUnit& memory_;
    Cycle free_ = 0;
};

}  // namespace sassperf::sim
