// The SM's connection to L2 and DRAM.
#pragma once

#include <cmath>
#include <deque>
#include <numbers>

#include "warp.hpp"

namespace sassperf::sim {

// The SM's share of something that all SMs use. Requests meet at random in slices and banks, so queues
// form before the bandwidth is used up.
class Share {
public:
    double respond(double now, double cycles, double latency, double crowding) {
        for (; !outstanding_.empty() && outstanding_.front().first <= now; outstanding_.pop_front()) {
            backlog_ -= outstanding_.front().second;
        }
        backlog_ = std::max(0.0, backlog_) + cycles;
        free = std::max(free, now) + cycles;
        double longer = std::max(latency, backlog_), shorter = std::min(latency, backlog_);
        double power = std::max(crowding, 1.0);
        double response =
            longer > 0 ? longer * std::pow(1 + std::pow(shorter / longer, power), 1 / power) : 0;
        double end = std::max(now + response, free);
        outstanding_.emplace_back(end, cycles);
        return end;
    }

    double free = 0;

private:
    std::deque<std::pair<double, double>> outstanding_;  // When each transfer ends, and its cycles.
    double backlog_ = 0;
};

// What one run of an op sends past L1, in a launch.
struct Requests {
    i64 sectors = 0, lines = 0;
    i64 channels = 0;  // Those of DRAM that the request before it did not ask.
    i64 flits = 0;     // Sectors' worth of the crossbar, headers and padding included.
    i64 halves = 0;    // Of lines.
};

class L2Link {
public:
    explicit L2Link(const Constants& constants) : constants_(constants) {}

    Cycle busy_until() const {
        return static_cast<Cycle>(std::max({inbound_free_, outbound_free, l2_.free, dram_.free}));
    }

    // When the data is back. Slices lie near and far, and a warp waits for its slowest line.
    Cycle load(Cycle now, const Transfer& transfer, i64 lines_in_flight) {
        double asked = std::max(outbound_free, static_cast<double>(now));
        outbound_free = asked + transfer.outbound;
        inbound_free_ = std::max(inbound_free_, asked) + transfer.inbound;
        double far = static_cast<double>(lines_in_flight - 1) / static_cast<double>(lines_in_flight + 1);
        double latency = transfer.latency + transfer.spread * far, back = inbound_free_ + latency;
        if (transfer.shared > 0) {
            back = std::max(back, l2_.respond(asked, competition * transfer.shared,
                                              latency + transfer.inbound, transfer.crowding));
        }
        if (transfer.dram > 0 || transfer.waits_for_dram) {
            double idle = transfer.waits_for_dram
                              ? constants_.dram_idle_latency + constants_.dram_latency_spread * far
                              : latency;
            double filled = dram_.respond(asked, competition * transfer.dram, idle + transfer.inbound,
                                          constants_.dram_crowding);
            back = std::max({back, filled, asked + idle + transfer.delay});
        }
        return static_cast<Cycle>(back);
    }

    // When the data has left the SM. L1 writes through.
    Cycle store(Cycle now, const Transfer& transfer) {
        double time = static_cast<double>(now),
               sent = outbound_free = std::max(outbound_free, time) + transfer.outbound;
        auto among_others = [&](Share& share, double cycles, double latency, double crowding) {
            if (cycles > 0)
                sent = std::max(sent,
                                share.respond(time, competition * cycles, latency, crowding) - 2 * latency);
        };
        among_others(l2_, transfer.shared, transfer.latency, transfer.crowding);
        among_others(dram_, transfer.dram, constants_.dram_latency, constants_.dram_crowding);
        return static_cast<Cycle>(sent);
    }

    // What L2 misses for one run of an op is paid by the next run that gets past L1.
    static void accrue(const Op& op, size_t wave) {
        if (!op.traffic) return;
        double lanes = op.traffic->hit_rate ? 1 : op.addressed;
        op.traffic->owed_cost += lanes * op.traffic->dram_cost[wave];
        op.traffic->owed_lines += lanes * op.traffic->slow_lines[wave];
    }

    // An op that always hits L1 shares its lines with another, which pays for them.
    void defer(const Op& op) {
        if (!op.traffic || op.tally.missed_sectors > 0) return;
        unpaid_cost_ += std::exchange(op.traffic->owed_cost, 0);
        unpaid_lines_ += std::exchange(op.traffic->owed_lines, 0);
    }

    // The op's tally takes note of it.
    Transfer transfer_of(Op& op, const Block& block, double weight, const Requests& requests) {
        size_t wave = block.wave;
        bool stores = op.action == Action::store;
        double sectors = static_cast<double>(requests.sectors), lines = static_cast<double>(requests.lines);
        double bytes = static_cast<double>(requests.flits * kSectorBytes);
        Transfer transfer =
            (stores ? store_transfer : load_transfer)(constants_, Level::by_address, bytes, lines);
        if (op.is_atomic)
            transfer.shared =
                std::max(transfer.shared, op.passes * sectors / constants_.atomic_sectors_per_cycle);
        double unmerged = 1;
        if (Traffic* traffic = op.traffic) {
            unmerged -= op.copies > 1 ? 0 : traffic->merged[wave] * in_step();
            if (!stores) {
                traffic->owed_cost += std::exchange(unpaid_cost_, 0);
                traffic->owed_lines += std::exchange(unpaid_lines_, 0);
            }
            transfer.dram = std::exchange(traffic->owed_cost, 0) / constants_.dram_bytes_per_cycle;
            double needed =
                std::max(static_cast<double>(requests.halves) / 2, sectors * kSectorBytes / kLineBytes);
            transfer.waits_for_dram =
                !stores && is_missing(*traffic, needed, op.kind == Kind::bulk_copy ? 1 : block_warps);
            if (transfer.waits_for_dram) {
                traffic->owed_lines = std::min(traffic->owed_lines - needed, (4 + block_warps) * needed);
                // Blocks that follow another through the same lines are behind by more than its delays.
                double own =
                    traffic->dram_cost[wave] / std::max(traffic->slow_lines[wave] * kLineBytes, 1e-9);
                transfer.delay = refresh_delay(static_cast<double>(requests.channels) * std::min(own, 1.0));
            }
        }
        double asking = lines * kLineBytes * constants_.l2_request_cost / constants_.l2_read_bytes_per_cycle;
        transfer.shared = std::max(transfer.shared * unmerged, std::min(transfer.shared, asking));
        op.tally.missed_sectors += weight * sectors;
        op.tally.l2_sectors += weight * block.relative_load * sectors * unmerged;
        op.tally.l2_cycles += weight * transfer.shared;
        op.tally.dram_cycles += weight * transfer.dram;
        op.tally.inbound +=
            weight * transfer.inbound * (op.copies > 1 ? block.recording->multicast_gain(op.copies) : 1);
        op.tally.outbound += weight * transfer.outbound;
        return transfer;
    }

    bool by_address = false;  // Otherwise each op has its transfer.
    double outbound_free = 0;
    double competition = 1;          // The SMs that are at work, as a share of all.
    double elapsed = 0, blocks = 1;  // The launch's time so far, and the blocks on this SM.

    double block_warps = 1;

private:
    // A block's tile is in L2 or it is not, so an instruction misses for all of the block's warps in a row.
    static bool is_missing(Traffic& traffic, double needed, double warps) {
        double slack = traffic.missing ? (warps - 1) * needed / 2 : 0;
        traffic.missing =
            traffic.owed_lines >= needed / 2 + (traffic.missing.value_or(false) ? -slack : slack);
        return *traffic.missing;
    }

    // Blocks start together and drift apart, the faster the more of them share an SM. Only requests that are
    // in flight at once merge. Misses hold the leaders back, which keeps some in step.
    double in_step() const {
        double lasting = constants_.l2_later_merging / std::sqrt(blocks);
        double fading = std::exp(-elapsed * blocks / std::max(constants_.l2_merge_drift, 1.0));
        return lasting + (constants_.l2_first_wave_merging - lasting) * fading;
    }

    // A request waits for the last of its channels. Those that meet a refresh are spaced evenly, and not
    // drawn at random, so that a short simulation is a fair sample.
    double refresh_delay(double channels) {
        refreshes_due_ += constants_.dram_refresh_share * channels;
        double met = std::floor(refreshes_due_);
        if (met < 1) return 0;
        refreshes_due_ -= met;
        phase_ = std::fmod(phase_ + std::numbers::phi, 1.0);
        return constants_.dram_refresh * std::pow(phase_, 1 / met);
    }

    const Constants& constants_;
    double refreshes_due_ = 0.5, phase_ = 0;
    double inbound_free_ = 0, unpaid_cost_ = 0, unpaid_lines_ = 0;
    Share l2_, dram_;
};

}  // namespace sassperf::sim
