// Bulk copies (TMA). A copy completes at once here; the simulator times it.
#include "tensor_map.hpp"
#include "warp.hpp"

namespace sassperf {
namespace {

constexpr u32 kBulkUnit = 16;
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

// Of a map that is among the parameters or the contents, or that this cluster has made.
std::optional<u32> Warp::map_word(u64 address) const {
    if (address >> 32 == kParameterWindow) {
        auto [word, taint] = inputs_.constant(0, static_cast<u32>(address));
        return taint ? std::nullopt : std::optional(word);
    }
    auto found = cluster_.map_words.find(address);
    if (found != cluster_.map_words.end()) return found->second;
    return program_.makes_maps ? std::nullopt : unknowns_.contents.peek(address);
}

// Notes the bytes, rows and extents of a tensor copy, if its map is known.
void Warp::observe_box(Step& step, const Operation& operation, int lane) {
    Access place = access_of(step.instruction, operation.address(1), Space::global, 1u << lane);
    if (place.flags) return;
    TensorMap::Words words;
    for (u32 n = 0; n < words.size(); ++n) {
        std::optional<u32> word = map_word(place.first() + 4 * n);
        if (!word) return;
        words[n] = *word;
    }
    TensorMap map(words, operation.dimensions);
    // Blackwell's wide modes take an im2col map too, but are not followed.
    if (!map.is_valid() || map.is_im2col() != operation.has(Modifier::im2col)) return;
    // A gather or a scatter moves a box of one row for each of four coordinates.
    u32 boxes = operation.has(Modifier::four_rows) ? kGatheredRows : 1;
    i64 bytes = boxes * map.rows() * map.row_bytes();
    if (bytes > kOffsetInBlock) return;
    step.amount = static_cast<u32>(bytes);
    // Each row is a request of its own, however short.
    step.lines = static_cast<decltype(step.lines)>(bytes / std::min<i64>(map.row_bytes(), kLineBytes));
    if (cluster_.watch != Watch::global_memory) return;
    bool loads = operation.is(Semantic::tensor_load);
    Place coordinates = nth(operation.address().uniform, loads ? 2 : 1);
    Extent blank(0, 0, step.instruction, cluster_.instructions, block.rank);
    for (u32 row = 0; row < boxes; ++row) {
        TensorMap::Coordinates first{};
        for (u32 n = 0; n < std::min<u32>(operation.dimensions, first.size()); ++n) {
            const Value& value = registers.peek(nth(coordinates, n ? n + row : 0));
            first[n] = static_cast<i32>(value[lane]);
            u64 flags = value.taint.within(1u << lane).flags;
            if (!(flags & kAnyData)) continue;
            unknowns_.guess(Guess::data_dependent_address, program_.instructions[step.instruction].address,
                            flags);
            u32 own = static_cast<u32>(cluster_.number * cluster_.blocks.size() + block.rank) * boxes + row;
            first[n] = map.somewhere(n, value[lane] + (inputs_.ordered_indices ? own : scramble(own)));
        }
        if (!map.is_im2col()) {
            map.add_box(cluster_.extents, blank, first);
            continue;
        }
        size_t before = cluster_.extents.size();
        map.add_pixels(cluster_.extents, blank, first, loads ? registers.read(operation.source(2))[lane] : 0);
        // Iterations are skipped only if their pixels fall into as many rows.
        cluster_.log.signature = mix(cluster_.log.signature, cluster_.extents.size() - before);
    }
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
    bool multicasts = operation.has(Modifier::multicast);
    const Value& third = registers.read(operation.source(2));
    u32 targets = multicasts ? third[lane] >> 16 : 0;
    step.copies = static_cast<u8>(std::max(1, std::popcount(targets)));
    // Where a tile does not divide among a cluster's blocks, the spare ones send to nobody.
    if (!named || (multicasts && !targets && !third.taint)) return;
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
