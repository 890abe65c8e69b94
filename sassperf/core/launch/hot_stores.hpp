// Finds the slice of L2 that is kept busiest by plain stores of many blocks to the same lines.
#pragma once

#include "footprint.hpp"

namespace sassperf {

struct Crowding {
    double cycles = 0;
    double unmerged = 0;  // The same if L1 merged none of the stores.
    u32 instruction = 0;
};

// Each place of a small table is held by the piece of memory that has the majority of its stores.
class HotStores {
public:
    HotStores(const Program& program, const L2Figures& figures) : program_(program), figures_(figures) {}

    // Clusters come in their order.
    void add(const std::vector<Extent>& extents, u64 cluster) {
        last_cluster_ = cluster;
        for (size_t n = 0; n < extents.size(); ++n) {
            const Extent& extent = extents[n];
            // One access never has the same extent twice in a row, but the warps of a forecast do.
            const Extent& before = extents[n - (n > 0)];
            requests_ += extent.time != before.time || extent.instruction != before.instruction ||
                         extent.address == before.address;
            if (extent.bytes <= kSliceBytes &&
                program_.instructions[extent.instruction].operation->is(Semantic::store))
                add(extent);
        }
    }

    // The clusters that were added are `covered` of the grid.
    Crowding busiest(double covered) const {
        std::vector<Crowding> slices(figures_.store_slices);
        int lines = 0;
        for (const Piece& each : pieces_) {
            lines += std::popcount(each.lines);
            // Only what early and late blocks both write is written by the rest of the grid too.
            if (2 * (each.last - each.first) <= last_cluster_) continue;
            Crowding& slice = slices[slice_of(each.number * kSliceBytes, slices.size())];
            if (each.cycles / covered > slice.unmerged) slice.instruction = each.instruction;
            slice.unmerged += each.cycles / covered;
        }
        Crowding found = std::ranges::max(slices, {}, &Crowding::unmerged);
        found.cycles = found.unmerged * (lines > kMergedLines ? 1 : figures_.unmerged_store_share);
        return found;
    }

private:
    // Stores to so few lines wait for each other in L1, and merge there.
    static constexpr int kMergedLines = 24;

    struct Piece {
        u64 number = 0, first = 0, last = 0;  // Of the clusters that write it.
        u64 request = 0;
        double cycles = 0;
        u32 instruction = 0;
        u8 lines = 0, in_request = 0;  // One bit for each.
    };

    // Repetitions that move on are spread over the slices.
    void add(const Extent& extent) {
        Extent::Dimension lanes{0, 1, 0};
        double times = 1;
        for (const Extent::Dimension& each : extent.shape()) {
            if (each.stride && (lanes.stride || each.interval != 0 || each.count > kWarpSize)) return;
            each.stride ? void(lanes = each) : void(times *= double(each.count));
        }
        double cycles =
            times * std::max(figures_.store_interval,
                             std::min(extent.bytes, kLineBytes) / kSectorBytes * figures_.atomic_interval);
        for (u64 n = 0; n < lanes.count; ++n) {
            u64 address = extent.address + n * static_cast<u64>(lanes.stride);
            for (u64 line = address / kLineBytes; line <= (address + extent.bytes - 1) / kLineBytes; ++line)
                add(line, cycles, extent.instruction);
        }
    }

    void add(u64 line, double cycles, u32 instruction) {
        constexpr u64 kLines = kSliceBytes / kLineBytes;
        u64 number = line / kLines;
        Piece& piece = pieces_[scramble(static_cast<u32>(number)) % pieces_.size()];
        if (piece.number != number) {
            if ((piece.cycles -= cycles) > 0) return;
            piece = {number, last_cluster_, last_cluster_, 0, 0, instruction};
        }
        u8 bit = static_cast<u8>(1 << line % kLines);
        if (std::exchange(piece.request, requests_) != requests_) piece.in_request = 0;
        if (!(piece.in_request & bit)) piece.cycles += cycles;
        piece.in_request |= bit, piece.lines |= bit;
        piece.last = last_cluster_;
    }

    const Program& program_;
    const L2Figures& figures_;
    std::vector<Piece> pieces_ = std::vector<Piece>(1024);
    u64 last_cluster_ = 0, requests_ = 0;
};

}  // namespace sassperf
