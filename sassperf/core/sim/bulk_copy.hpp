// The bulk-copy engine (TMA).
#pragma once

#include "l2_link.hpp"
#include "sm_link.hpp"

namespace sassperf::sim {

class BulkCopyUnit {
public:
    BulkCopyUnit(const Constants& constants, L2Link& link, SmLink& peers)
        : constants_(constants), link_(link), peers_(peers) {}

    Cycle accepts_at() const { return link_.busy_until() - constants_.bulk_copy_backlog; }

    void copy(Warp& warp, Op& op, Cycle now) {
        if (op.is_remote) {
            Cycle sent = peers_.send(now, op);
            return give(*warp.block, warp.entry->data, &op, now, sent + constants_.bulk_copy_latency);
        }
        Transfer transfer = *op.link;
        if (link_.by_address) {
            L2Link::accrue(op, warp.block->wave);
            transfer = link_.transfer_of(
                op, *warp.block, warp.weight,
                {op.bytes / kSectorBytes, op.rows, op.bytes / kLineBytes, op.bytes / kSectorBytes});
        }
        i64 setup = link_.by_address ? constants_.bulk_copy_setup : 0;
        if (op.action == Action::store) {
            link_.bulk_stores_sent = link_.store(now, transfer);
            return void(warp.stores_sent = link_.bulk_stores_sent + setup);
        }
        // The blocks that a multicast reaches send theirs here in turn.
        if (op.copies > 1) transfer.inbound *= warp.block->recording->multicast_gain(op.copies);
        i64 lines = std::clamp<i64>(std::max<i64>(op.rows, op.bytes / kLineBytes), 1, kManyLines);
        Cycle landed = link_.load(now, transfer, lines) + constants_.bulk_copy_latency + setup;
        // A multicast reaches all of its blocks at once.
        give(*warp.block, warp.entry->data, &op, now, landed, false);
    }

private:
    static constexpr i64 kManyLines = 64;

    const Constants& constants_;
    L2Link& link_;
    SmLink& peers_;
};

}  // namespace sassperf::sim
