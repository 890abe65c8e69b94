// A cluster's named barriers, its mbarriers, and its own barrier.
#pragma once

#include <map>
#include <numeric>

#include "recording.hpp"

namespace sassperf {

class Synchronisation {
public:
    static constexpr u32 kClusterBarrier = 16, kWarpgroupBarriers = 17, kBarriers = 25;

    struct Mbarrier {
        i64 count = 0, pending = 0, bytes = 0;
        u32 parity = 0;
        u32 signal = kNoSignal, completed = kNoSignal;
        bool mirrored = false;  // This phase has had an arrival of the kind that crosses blocks.
        // Where a tensor map hides a copy's size, the mbarrier is told how many bytes to expect, be that
        // before the copy or after it.
        enum class Sizes : u8 { known, told_before, told_after } sizes = Sizes::known;
    };

    void reset(u32 blocks, u32 warps) {
        alive_.assign(blocks, warps);
        named_.assign(blocks, {});
        mbarriers_.clear();
        given_.clear();
        signals.names.clear();
        signals.arrivals.clear();
    }

    bool is_given(u32 signal) const { return signal == kNoSignal || given_[signal]; }

    // `warps` is 0 for all that have not exited.
    u32 arrive(u32 rank, u32 barrier, u32 warps) {
        if (barrier == kClusterBarrier) rank = 0;
        Named& named = named_[rank][barrier %= kBarriers];
        if (is_given(named.signal))
            named = {new_signal({rank, barrier, named.openings}), 0, 0, named.openings + 1};
        named.warps = warps;
        ++named.arrived;
        open_if_full(rank, barrier);
        return named.signal;
    }

    void exit(u32 rank) {
        --alive_[rank];
        for (u32 barrier = 0; barrier < kBarriers; ++barrier)
            open_if_full(barrier == kClusterBarrier ? 0 : rank, barrier);
    }

    void force(u32 signal) { given_[signal] = true; }

    // An mbarrier's address has its block's rank above its offset.
    Mbarrier& initialise(u32 address, i64 count) {
        Mbarrier& barrier = mbarriers_[address];
        u32 phase = barrier.signal == kNoSignal ? 0 : signals.names[barrier.signal].phase + 1;
        u32 signal = new_signal({address >> kRankShift, kBarriers + (address & kOffsetInBlock), phase});
        return barrier = {count, count, 0, 0, signal};
    }

    Mbarrier* mbarrier(u32 address) {
        auto found = mbarriers_.find(address);
        return found == mbarriers_.end() ? nullptr : &found->second;
    }

    // Returns the signal of the phase that this belongs to.
    u32 update(Mbarrier& barrier, i64 arrivals, i64 bytes) {
        u32 signal = barrier.signal;
        barrier.pending -= arrivals;
        barrier.bytes += bytes;
        if (barrier.pending <= 0 && barrier.bytes == 0) {
            given_[signal] = true;
            SignalName next = signals.names[signal];
            ++next.phase;
            barrier = {barrier.count,    barrier.count, 0,     barrier.parity ^ 1,
                       new_signal(next), signal,        false, barrier.sizes};
        }
        return signal;
    }

    // Where the cluster's size is unknown, an mbarrier that counts all of its blocks is left to count this
    // one.
    bool excuse_peers(u32 address) {
        Mbarrier* barrier = mbarrier(address);
        if (!barrier || !barrier->mirrored || barrier->bytes || barrier->pending >= barrier->count)
            return false;
        barrier->count -= barrier->pending;
        update(*barrier, barrier->pending, 0);
        return true;
    }

    // Equal where the barriers are in the same state.
    u64 signature() const {
        u64 hash = 0;
        for (const auto& block : named_) {
            for (const Named& named : block) hash = mix(hash, is_given(named.signal) ? 0 : named.arrived);
        }
        for (auto& [address, each] : mbarriers_)
            hash = mix(mix(mix(hash, each.pending), each.bytes), each.parity);
        return hash;
    }

    Signals signals;

private:
    struct Named {
        u32 signal = kNoSignal;
        u32 warps = 0, arrived = 0, openings = 0;
    };

    u32 new_signal(const SignalName& name) {
        given_.push_back(false);
        signals.names.push_back(name);
        return static_cast<u32>(given_.size() - 1);
    }

    void open_if_full(u32 rank, u32 barrier) {
        Named& named = named_[rank][barrier];
        if (is_given(named.signal)) return;
        u32 all = barrier == kClusterBarrier ? std::reduce(alive_.begin(), alive_.end()) : alive_[rank];
        if (named.arrived >= (named.warps ? named.warps : all)) given_[named.signal] = true;
    }

    std::vector<u32> alive_;  // By block.
    std::vector<std::array<Named, kBarriers>> named_;
    std::map<u32, Mbarrier> mbarriers_;
    std::vector<bool> given_;
};

}  // namespace sassperf
