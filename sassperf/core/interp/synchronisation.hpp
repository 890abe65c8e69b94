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
        states_.clear();
        now_ = 0;
        signals.names.clear();
        signals.arrivals.clear();
    }

    bool is_given(u32 signal) const { return signal == kNoSignal || states_[signal].given_at; }
    u32 now() const { return now_; }
    u32 given_at(u32 signal) const { return signal == kNoSignal ? 0 : states_[signal].given_at; }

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

    // `arrival` is the warp's last on the cluster's barrier, which must not count it twice.
    void exit(u32 rank, u32 arrival) {
        --alive_[rank];
        if (!is_given(arrival)) --named_[0][kClusterBarrier].arrived;
        for (u32 barrier = 0; barrier < kBarriers; ++barrier)
            open_if_full(barrier == kClusterBarrier ? 0 : rank, barrier);
    }

    void give(u32 signal) { states_[signal].given_at = ++now_; }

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

    // A parity names every other phase. Copies and products end at once here, so an mbarrier can be further
    // on than a warp would find it: the warp means the last phase that it can know of, or the next.
    u32 phase_meant(const Mbarrier& barrier, u32 parity, u32 aware_until) const {
        u32 next = barrier.signal, known = barrier.completed, next_parity = barrier.parity;
        for (; given_at(known) > aware_until; next_parity ^= 1)
            next = std::exchange(known, states_[known].previous);
        return parity == next_parity ? next : known;
    }

    // Returns the signal of the phase that this belongs to.
    u32 update(Mbarrier& barrier, i64 arrivals, i64 bytes) {
        u32 signal = barrier.signal;
        barrier.pending -= arrivals;
        barrier.bytes += bytes;
        if (barrier.pending <= 0 && barrier.bytes == 0) {
            give(signal);
            SignalName next = signals.names[signal];
            ++next.phase;
            states_[signal].previous = std::exchange(barrier.completed, signal);
            barrier.signal = new_signal(next);
            barrier.pending = barrier.count;
            barrier.parity ^= 1;
            barrier.mirrored = false;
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

    struct State {
        u32 given_at = 0;          // Signals count from 1 in the order in which they are given.
        u32 previous = kNoSignal;  // An mbarrier's phase before.
    };

    u32 new_signal(const SignalName& name) {
        states_.emplace_back();
        signals.names.push_back(name);
        return static_cast<u32>(states_.size() - 1);
    }

    void open_if_full(u32 rank, u32 barrier) {
        Named& named = named_[rank][barrier];
        if (is_given(named.signal)) return;
        u32 all = barrier == kClusterBarrier ? std::reduce(alive_.begin(), alive_.end()) : alive_[rank];
        if (named.arrived >= (named.warps ? named.warps : all)) give(named.signal);
    }

    std::vector<u32> alive_;  // By block.
    std::vector<std::array<Named, kBarriers>> named_;
    std::map<u32, Mbarrier> mbarriers_;
    std::vector<State> states_;  // By signal.
    u32 now_ = 0;
};

}  // namespace sassperf
