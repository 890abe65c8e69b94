// The SM's connection to L2 and DRAM.
#pragma once

#include <cmath>
#include <deque>
#include <numbers>

#include "warp.hpp"

namespace sassperf::sim {

// The SM's share of something that all SMs use. Requests meet at random in slices and banks, so queues
// form before the bandwidth is used up. Writes to DRAM overlap with nothing, since a channel stops reading
// for them.
class Share {
public:
    enum class Use : u8 { read, write, exclusive_write };

    double respond(double now, double cycles, double latency, double crowding, Use use = Use::read) {
        for (; !outstanding_.empty() && outstanding_.front().end <= now; outstanding_.pop_front())
            backlog_[outstanding_.front().exclusive] -= outstanding_.front().cycles;
        cycles -= made_up(now, cycles, use);
        // The start of a long copy has landed well before its end.
        int pieces =
            static_cast<int>(std::clamp(std::ceil(2 * cycles / std::max(latency, 1.0)), 1.0, kMostPieces));
        for (int n = 0; n < pieces; ++n)
            enqueue(now, cycles / pieces, latency, std::max(crowding, 1.0), use == Use::exclusive_write);
        return outstanding_.back().end;
    }

    double free = 0;
    double burst = 0;     // The most cycles that it can make up for after any gap.
    bool drifts = false;  // Or its reads can make up for whole pauses.

private:
    static constexpr double kMostPieces = 16;

    struct Outstanding {
        double end, cycles;
        bool exclusive;
    };

    // SMs are out of step, so one that has left its share unused may go on at twice that rate. They start in
    // step, and can drift apart by as much as they have queued.
    double made_up(double now, double cycles, Use use) {
        double gap = std::max(0.0, now - free);
        if (drifts) {
            unused_ = use == Use::read ? std::min(served_, unused_ + gap * outstanding_.empty()) : 0;
            served_ += cycles;
        } else {
            unused_ = std::min(burst, unused_ + gap);
        }
        double spent = std::min(unused_, cycles / 2);
        unused_ -= spent;
        return spent;
    }

    void enqueue(double now, double cycles, double latency, double power, bool exclusive) {
        backlog_[exclusive] += cycles;
        free = std::max(free, now) + cycles;
        double longer = std::max(latency, backlog_[0]), shorter = std::clamp(backlog_[0], 0.0, latency);
        double response =
            longer > 0 ? longer * std::pow(1 + std::pow(shorter / longer, power), 1 / power) : 0;
        outstanding_.push_back({std::max(now + response + backlog_[1], free), cycles, exclusive});
    }

    double unused_ = 0, served_ = 0;
    std::deque<Outstanding> outstanding_;
    std::array<double, 2> backlog_{};  // By whether it is exclusive.
};

// What one run of an op sends past L1, in a launch.
struct Requests {
    i64 sectors = 0, lines = 0;
    i64 channels = 0;  // Those of DRAM that the request before it did not ask.
    i64 flits = 0;     // Sectors' worth of the crossbar, headers and padding included.
    i64 halves = 0;    // Of lines.
};

// What DRAM sees of the bytes of local memory that pass L1.
struct Spills {
    double written = 0, missed = 0;  // As shares of those that are stored, and loaded.
    double write_cost = 1;
};

class L2Link {
public:
    explicit L2Link(const Constants& constants) : constants_(constants) {}

    Cycle busy_until() const {
        return static_cast<Cycle>(
            std::max({inbound_free_, outbound_free, from_l2_.free, to_l2_.free, fabric_.free, dram_.free}));
    }

    void follow_addresses() {
        by_address = true;
        from_l2_.burst = constants_.l2_burst;
        dram_.drifts = fabric_.drifts = true;
    }

    // When the data is back. Slices lie near and far, and a warp waits for its slowest line.
    Cycle load(Cycle now, const Transfer& transfer, i64 lines_in_flight) {
        double asked = std::max(outbound_free, static_cast<double>(now));
        outbound_free = asked + transfer.outbound;
        inbound_free_ = std::max(inbound_free_, asked) + transfer.inbound;
        double far = static_cast<double>(lines_in_flight - 1) / static_cast<double>(lines_in_flight + 1);
        double latency = transfer.latency + transfer.spread * far, back = inbound_free_ + latency;
        back = std::max(back, through_l2(asked, transfer, latency + transfer.inbound));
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
        double time = static_cast<double>(now);
        outbound_free = std::max(outbound_free, time) + transfer.outbound;
        double sent = std::max(outbound_free,
                               through_l2(time, transfer, transfer.latency, true) - 2 * transfer.latency);
        if (transfer.dram > 0) {
            double latency = constants_.dram_latency;
            dram_.respond(time, competition * transfer.dram, latency, constants_.dram_crowding,
                          Share::Use::exclusive_write);
            sent = std::max(sent, dram_.free - 2 * latency);
            writes_to_dram = true;
        }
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
        double unmerged = 1, crossing = stores;
        if (op.is_local) {
            double share = stores ? spills.written * spills.write_cost : spills.missed;
            transfer.dram = share * sectors * kSectorBytes / constants_.dram_bytes_per_cycle;
            if (!stores) {
                crossing = share;
                transfer.waits_for_dram = (reloads_due_ += share) >= 1;
                reloads_due_ -= transfer.waits_for_dram;
            }
        }
        if (Traffic* traffic = op.traffic) {
            if (op.copies <= 1) unmerged -= merged(*traffic, block);
            if (!stores) {
                transfer.latency += traffic->far_share * constants_.l2_far_latency;
                // Such a line is only in its own half of L2, and the warp waits for its slowest.
                if (traffic->handed_over > 0)
                    transfer.latency +=
                        traffic->handed_over * (1 - std::exp2(-lines)) * constants_.l2_handover_latency;
                traffic->owed_cost += std::exchange(unpaid_cost_, 0);
                traffic->owed_lines += std::exchange(unpaid_lines_, 0);
            }
            double cost = std::exchange(traffic->owed_cost, 0);
            transfer.dram = cost / constants_.dram_bytes_per_cycle;
            if (!stores)
                crossing = traffic->updated ? constants_.fabric_write_cost
                                            : std::min(1.0, cost / std::max(sectors * kSectorBytes, 1.0));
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
        transfer.fabric =
            op.is_atomic
                ? std::lerp(lines, op.passes * sectors, constants_.atomic_further_cost) /
                      constants_.atomic_sectors_per_cycle
                : crossing * fabric_cycles(stores ? constants_.fabric_write_cost : 1, sectors, lines);
        if (op.is_atomic) transfer.sent = std::min(transfer.sent, transfer.fabric);
        op.tally.missed_sectors += weight * sectors;
        op.tally.l2_sectors += weight * block.relative_load * sectors * unmerged;
        op.tally.l2_cycles += weight * transfer.shared;
        op.tally.sent_cycles += weight * transfer.sent;
        op.tally.fabric_cycles += weight * transfer.fabric;
        op.tally.dram_cycles += weight * transfer.dram;
        op.tally.inbound +=
            weight * transfer.inbound * (op.copies > 1 ? block.recording->multicast_gain(op.copies) : 1);
        op.tally.outbound += weight * transfer.outbound;
        return transfer;
    }

    bool by_address = false;  // Otherwise each op has its transfer.
    bool writes_to_dram = false;
    double outbound_free = 0;
    Cycle bulk_stores_sent = 0;
    double competition = 1;  // The SMs that are at work, as a share of all.
    double blocks = 1;       // On this SM.

    double block_warps = 1;
    Spills spills;

private:
    static constexpr double kMergingAge = 10'000;  // For which the table gives the shares that merge.

    // Reads and writes go in opposite directions, so neither takes the other's share.
    double through_l2(double now, const Transfer& transfer, double latency, bool stores = false) {
        double end = 0;
        for (auto [share, cycles] :
             {std::pair{&from_l2_, transfer.shared}, {&to_l2_, transfer.sent}, {&fabric_, transfer.fabric}}) {
            if (cycles <= 0) continue;
            // Without a launch, this share may stand for DRAM's. Only then does a store take any of it.
            bool exclusive = stores && share == &from_l2_;
            using enum Share::Use;
            double response = share->respond(now, competition * cycles, latency, transfer.crowding,
                                             exclusive ? exclusive_write
                                             : stores  ? write
                                                       : read);
            end = std::max(end, exclusive ? share->free : response);
        }
        return end;
    }

    // What comes from DRAM or is written has its place in one half of L2, and half of it has to cross over.
    double fabric_cycles(double whole_line, double sectors, double lines) const {
        double header = std::min(whole_line, constants_.fabric_header_cost);
        return (lines * kLineBytes * header + sectors * kSectorBytes * (whole_line - header)) /
               constants_.fabric_bytes_per_cycle;
    }

    // A block's tile is in L2 or it is not, so an instruction misses for all of the block's warps in a row.
    static bool is_missing(Traffic& traffic, double needed, double warps) {
        double slack = traffic.missing ? (warps - 1) * needed / 2 : 0;
        traffic.missing =
            traffic.owed_lines >= needed / 2 + (traffic.missing.value_or(false) ? -slack : slack);
        return *traffic.missing;
    }

    // Only requests that are in flight at once merge. Blocks drift apart as they age, the faster the more of
    // them share an SM, but a miss holds the leader back until the others have caught up.
    double merged(const Traffic& traffic, const Block& block) const {
        double drift = std::max(block.age, 1.0) * blocks * blocks / kMergingAge, share = 0;
        double in_step = std::pow(drift, -constants_.l2_merge_fade);
        for (bool misses : {false, true}) {
            const Merging& own = traffic.merging[block.wave][misses];
            // Blocks that start together and have their SMs to themselves stay in step as well.
            bool held = misses || (!block.wave && blocks == 1);
            double usual = held ? constants_.l2_miss_merging : constants_.l2_hit_merging;
            share += std::min(own.possible, own.likely * usual * in_step);
        }
        return share;
    }

    // A request waits for the last of its channels. Those that meet a refresh are spaced evenly, and not
    // drawn at random, so that a short simulation is a fair sample.
    double refresh_delay(double channels) {
        refreshes_due_ += constants_.dram_refresh_share * std::min(channels, std::sqrt(channels));
        double met = std::floor(refreshes_due_);
        if (met < 1) return 0;
        refreshes_due_ -= met;
        phase_ = std::fmod(phase_ + std::numbers::phi, 1.0);
        return constants_.dram_refresh * std::pow(phase_, 1 / met);
    }

    const Constants& constants_;
    double reloads_due_ = 0, refreshes_due_ = 0.5, phase_ = 0;
    double inbound_free_ = 0, unpaid_cost_ = 0, unpaid_lines_ = 0;
    Share from_l2_, to_l2_, fabric_, dram_;
};

}  // namespace sassperf::sim
