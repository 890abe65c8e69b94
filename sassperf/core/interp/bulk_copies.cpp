// Bulk copies (TMA). A copy completes at once here; the simulator times it.
#include "warp.hpp"

namespace sassperf {
namespace {

constexpr u32 kBulkUnit = 16;

// The words of a tensor map, as found by encoding known shapes through the driver.
constexpr u32 kMapStrides = 3, kMapStrideTops = 7, kMapSizes = 8, kMapFirstBox = 13, kMapOtherBoxes = 14,
              kMapBytes = 16;
constexpr u32 kStrideUnit = 16;
constexpr u32 kMapMode = 2, kMapTypeShift = 7;
// By type. FP4 and FP6 may be padded in shared memory, but what they move and report is packed.
constexpr std::array<u32, 14> kElementBits{8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 4, 4, 6};
constexpr u32 kGatheredRows = 4;

}  // namespace

void Warp::publish_map(u32 instruction) {
    const Operation& operation = *program_.instructions[instruction].operation;
    Access access = access_of(instruction, operation.address(), Space::global, registers.active);
    Value words = registers.plain(operation.last_source());
    if (access.flags) return cluster_.map_words.clear();
    for_lanes(registers.active, [&](int lane) {
        if (words.taint.within(1u << lane) || registers.guard_taint) {
            cluster_.map_words.erase(access.addresses[lane]);
        } else {
            cluster_.map_words[access.addresses[lane]] = words[lane];
        }
    });
}

// Of a map that is among the parameters, or that this cluster has made.
std::optional<u32> Warp::map_word(u64 address) const {
    if (address >> 32 == kParameterWindow) {
        auto [word, taint] = inputs_.constant(0, static_cast<u32>(address));
        return taint ? std::nullopt : std::optional(word);
    }
    auto found = cluster_.map_words.find(address);
    return found == cluster_.map_words.end() ? std::nullopt : std::optional(found->second);
}

// Notes the bytes, rows and extents of a tensor copy, if its map is known.
void Warp::observe_box(Step& step, const Operation& operation, int lane) {
    Access map = access_of(step.instruction, operation.address(1), Space::global, 1u << lane);
    if (map.flags) return;
    std::array<u32, kMapBytes + 1> words;
    for (u32 n = 0; n < words.size(); ++n) {
        std::optional<u32> word = map_word(map.first() + 4 * n);
        if (!word && n < kMapBytes) return;
        words[n] = word.value_or(0);
    }
    u32 rank = std::min<u32>(operation.dimensions, 5), type = words[kMapMode] >> kMapTypeShift & 0xF;
    auto box = [&](u32 n) -> i64 {
        return 1 + (n ? words[kMapOtherBoxes] >> 8 * (n - 1) & 0xFF : words[kMapFirstBox] >> 24);
    };
    i64 elements = 1, bytes = words[kMapBytes];
    for (u32 n = 0; n < rank; ++n) elements *= box(n);
    // Libraries pass only a map's first 64 bytes, so the size of the box is worked out where it can be.
    if (type < kElementBits.size() && !operation.has(Modifier::unsupported) && (words[0] || words[1]))
        bytes = elements * kElementBits[type] / 8;
    // A gather or a scatter moves a box of one row for each of four coordinates.
    u32 boxes = operation.has(Modifier::four_rows) ? kGatheredRows : 1;
    if (!bytes || boxes * bytes > kOffsetInBlock) return;
    step.amount = static_cast<u32>(boxes * bytes);
    if (operation.has(Modifier::unsupported)) return;
    i64 bits = std::max<i64>(1, 8 * bytes / elements);
    // Each row is a request of its own, however short.
    step.lines =
        static_cast<decltype(step.lines)>(step.amount / std::clamp<i64>(bits * box(0) / 8, 1, kLineBytes));
    if (cluster_.watch != Watch::global_memory) return;
    Place coordinates = nth(operation.address().uniform, operation.is(Semantic::tensor_load) ? 2 : 1);
    auto add_extent = [&](u32 row) {
        Extent extent(u64{words[1]} << 32 | words[0], 0, step.instruction, cluster_.instructions, block.rank);
        for (u32 n = 0; n < rank; ++n) {
            // What lies outside the tensor is filled in, and not read.
            i64 coordinate = static_cast<i32>(registers.peek(nth(coordinates, n ? n + row : 0))[lane]);
            i64 begin = std::max<i64>(coordinate, 0),
                end = std::min<i64>(coordinate + box(n), i64{words[kMapSizes + n]} + 1);
            if (end <= begin) return;
            if (!n) {
                extent.address += static_cast<u64>(begin * bits / 8);
                extent.bytes = static_cast<u32>(((end - begin) * bits + 7) / 8);
                continue;
            }
            i64 stride =
                (i64{words[kMapStrideTops] >> 4 * (n - 1) & 0xF} << 32 | words[kMapStrides + n - 1]) *
                kStrideUnit;
            extent.address += static_cast<u64>(begin) * static_cast<u64>(stride);
            extent.repeat({stride, static_cast<u64>(end - begin), 0});
        }
        cluster_.extents.push_back(extent);
    };
    for (u32 row = 0; row < boxes; ++row) add_extent(row);
}

void Warp::observe_copy(Step& step, Mask mask) {
    const Instruction& instruction = program_.instructions[step.instruction];
    const Operation& operation = *instruction.operation;
    if (!mask) return record(step);
    int lane = first_lane(mask);
    bool stores = operation.is(Semantic::tensor_store, Semantic::bulk_store);
    if (operation.is(Semantic::tensor_load, Semantic::tensor_store)) {
        observe_box(step, operation, lane);
    } else if (const Value& size = registers.read(operation.source(2));
               !size.taint || size.taint.flags & kBound) {
        step.amount = (size[lane] & 0xFFFF) * kBulkUnit;
        if (step.amount && cluster_.watch == Watch::global_memory && !operation.is(Semantic::bulk_move)) {
            Access global = access_of(step.instruction, operation.address(!stores), Space::global, mask);
            cluster_.extents.emplace_back(global.first(), step.amount, step.instruction,
                                          cluster_.instructions, block.rank);
        }
    }
    step.known = step.amount;
    step.remote = operation.is(Semantic::bulk_move);
    step.addressed = !step.remote;
    if (cluster_.watch == Watch::global_memory && !step.remote)
        cluster_.counts[program_.counter_of[step.instruction]] += 1;
    if (!step.known && inputs_.grid) unknowns_.guess(Guess::tensor_map_unknown, instruction.address);
    if (!stores) {
        complete_copy(step, operation, mask);
    } else if (u32 staged = std::exchange(block.staged_bytes, 0); !step.known) {
        unknowns_.guess(Guess::bulk_store_size, instruction.address);
        step.amount = std::min(staged, kOffsetInBlock);
    }
    if (!step.remote) block.recording.fetched_bytes += step.amount;
    record_arrivals(step);
}

// Tells the mbarrier of each block that the copy reaches.
void Warp::complete_copy(Step& step, const Operation& operation, Mask mask) {
    using Sizes = Synchronisation::Mbarrier::Sizes;
    int lane = first_lane(mask);
    // The register after the destination's holds the mbarrier.
    Place destination = operation.address().uniform;
    std::optional<u32> named = known(registers.peek(nth(destination, 1)), mask);
    u32 third = registers.read(operation.source(2))[lane], targets = 0;
    if (operation.has(Modifier::multicast))
        targets = third >> 16 || !operation.is(Semantic::tensor_load) ? third >> 16 : third;
    step.copies = static_cast<u8>(std::max(1, std::popcount(targets)));
    if (!named) return;
    u32 blocks = static_cast<u32>(cluster_.blocks.size()), offset = *named & kOffsetInBlock;
    // With a pair of blocks, the mbarrier's address says which of each pair is told.
    u32 told = (*named >> kRankShift) % blocks, place = registers.peek(destination)[lane];
    Synchronisation::Mbarrier* barrier = cluster_.sync.mbarrier(
        (targets && !operation.has(Modifier::paired) ? block.rank : told) << kRankShift | offset);
    if (barrier && (!step.known || barrier->sizes != Sizes::known)) {
        // The first copy is taken to bring all that its mbarrier expects.
        i64 bytes = std::max<i64>(barrier->bytes, 0);
        if (barrier->sizes == Sizes::known) barrier->sizes = bytes ? Sizes::told_before : Sizes::told_after;
        step.amount = static_cast<u32>(bytes / step.copies);
        if (bytes) note_arrival(cluster_.sync.update(*barrier, 0, -bytes), false);
        return block.shared.forget(place & kOffsetInBlock, static_cast<u32>(bytes));
    }
    if (!targets) {
        cluster_.blocks[(place >> kRankShift) % blocks].shared.forget(place & kOffsetInBlock, step.amount);
        return arrive(told << kRankShift | offset, 0, -i64{step.amount});
    }
    block.recording.multicast_sent += step.amount;
    for_lanes(targets, [&](u32 rank) {
        Block& target = rank < blocks ? cluster_.blocks[rank] : block;
        target.recording.multicast_received += step.amount;
        target.shared.forget(place & kOffsetInBlock, step.amount);
        if (operation.has(Modifier::paired)) rank = (rank & ~1u) | (told & 1);
        arrive(rank << kRankShift | offset, 0, -i64{step.amount});
    });
}

}  // namespace sassperf
