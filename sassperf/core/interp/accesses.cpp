// Turns the addresses of a memory instruction into its step, and into its part of the footprint.
#include "warp.hpp"

namespace sassperf {
namespace {

constexpr u32 kCarry = 1 << 8;

SharedKind shared_kind(const Operation& operation) {
    if (operation.has(Modifier::matrix_rows)) return SharedKind::matrix;
    if (operation.semantic == Semantic::atomic && !operation.has(Modifier::merges_lanes))
        return SharedKind::atomic;
    // A generic load does not serve neighbouring lanes together.
    return operation.semantic == Semantic::load && operation.space == Space::shared ? SharedKind::load
                                                                                    : SharedKind::store;
}

bool reads_thread_index(const Operation& operation) {
    auto name = static_cast<Special>(operation.source(0).value);
    return name == Special::thread_x || name == Special::thread_y || name == Special::thread_z;
}

}  // namespace

// False while the warp waits.
bool Warp::observe(u32 instruction) {
    const Operation& operation = *program_.instructions[instruction].operation;
    bool synchronises = operation.is_barrier() || operation.uses_mbarrier() || operation.is_bulk_copy();
    if (operation.is(Semantic::store) && program_.mbarrier_stores.contains(instruction)) {
        observe_stored_mbarriers(instruction);
        if (cluster_.watch != Watch::everything) return true;
    }
    if (course == Course::approaching && !synchronises && !operation.has(Modifier::completes_bytes))
        return true;
    if (operation.semantic == Semantic::read_special && !reads_thread_index(operation)) return true;
    Mask mask = operation.is_guarded() ? passing(instruction, operation.guard, current_.mask) : current_.mask;
    Step step{instruction, static_cast<u8>(std::popcount(mask))};
    registers.begin_reading(mask);
    if (operation.is_barrier()) return observe_barrier(step, mask);
    if (operation.uses_mbarrier()) return observe_mbarrier(step, mask);
    if (operation.is_bulk_copy()) {
        observe_copy(step, mask);
    } else if (operation.space != Space::none) {
        observe_access(instruction, mask);
    } else {
        if (operation.is(Semantic::shuffle, Semantic::read_special)) {
            // Reading a thread's index costs a wavefront, as a shuffle does.
            step.space = Space::shared;
            step.wavefronts = step.ideal_wavefronts = 1;
        } else if (operation.is(Semantic::mma) && mask && !operation.sources.empty()) {
            const Value& descriptor = registers.peek(operation.source(0).place);
            step.descriptor = descriptor[first_lane(mask)];
            step.known = !descriptor.taint.within(mask);
        } else if (operation.is(Semantic::sleep)) {
            step.amount = known(registers.read(operation.source(0)), mask).value_or(0);
        }
        record(step);
    }
    return true;
}

Mask Warp::passing(u32 instruction, const Operand& guard, Mask mask) {
    Predicate predicate = registers.predicate(guard);
    if (predicate.taint.lanes & mask)
        return unknowns_.passing(instruction, predicate, mask, passed_[instruction]);
    if (course == Course::in_goal) cluster_.goal->varies |= guard.place != kZero && !(predicate.holds & mask);
    return predicate.holds & mask;
}

Space Warp::space_of(const Operation& operation, const Operand& address, Mask mask) const {
    if (operation.space != Space::generic) return operation.space;
    for (Place place : {address.place, address.uniform}) {
        u32 upper = registers.peek(nth(place, 1))[first_lane(mask)];
        // A stand-in for an index may have carried into it.
        if (upper - kSharedWindow + kCarry < 2 * kCarry) return Space::shared;
        if (upper == kLocalWindow) return Space::local;
    }
    return Space::global;
}

Access Warp::access_of(u32 instruction, const Operand& address, Space space, Mask mask) {
    bool wide = space == Space::global;
    const Value &base = registers.peek(address.place), &term = registers.peek(address.uniform);
    const Value& base_upper = registers.peek(wide && !address.narrow ? nth(address.place, 1) : kZero);
    const Value& term_upper = registers.peek(wide ? nth(address.uniform, 1) : kZero);
    u64 offset = (u64{term_upper[0]} << 32 | term[0]) + static_cast<u64>(address.value);
    u64 kept = wide ? ~u64{0} : 0xFFFFFFFF;
    Access access;
    access.instruction = instruction;
    access.space = space;
    access.mask = mask;
    for (int lane = 0; lane < kWarpSize; ++lane)
        access.addresses[lane] = ((u64{base_upper[lane]} << 32 | base[lane]) * address.scale + offset) & kept;
    access.flags = (base.taint | term.taint).within(mask).flags;
    if (!wide) return access;
    access.flags |= (base_upper.taint | term_upper.taint).within(mask).flags & (kUnsure | kLoaded);
    if (access.flags & kAnyData) unknowns_.keep_within_buffers(access);
    return access;
}

// Only a generic address, or a store that reports to an mbarrier, can name another block's shared memory.
Block& Warp::owner_of(const Operation& operation, u64 address) {
    if (operation.space != Space::generic && !operation.has(Modifier::completes_bytes)) return block;
    return cluster_.blocks[(address >> kRankShift) % cluster_.blocks.size()];
}

void Warp::count_shared(Step& step, Access& access) {
    const Operation& operation = *program_.instructions[step.instruction].operation;
    Execution& execution = cluster_.execution;
    Lines remote;
    for_lanes(cluster_.blocks.size() > 1 ? access.mask : 0, [&](int lane) {
        u64 address = access.addresses[lane];
        if (&owner_of(operation, address) != &block) remote.add(address, operation.bytes);
    });
    remote.finish();
    step.remote = remote.count;
    step.lines = remote.count;
    step.sectors = remote.sectors;
    for (u64& address : access.addresses) address &= kOffsetInBlock;
    bool guessed = unknowns_.place(access, step);
    Frame& frame = frames.back();
    bool retried =
        frame.loop != kNowhere && program_.loops[frame.loop].retries && operation.has(Modifier::swaps);
    if (retried && !execution.relayout.without_retries)
        frame.swapped = unknowns_.swapping(access, program_.loops[frame.loop], block.swaps);
    if (!is_recording()) return;
    SharedKind kind = shared_kind(operation);
    if (operation.is(Semantic::load) && execution.relayout.made_shared.contains(step.instruction))
        kind = SharedKind::load;
    auto [actual, ideal] = count_wavefronts(access.addresses, access.mask, operation.bytes, kind);
    // A swap that is to be retried takes one lane of each bank, and leaves the others for the next time.
    if (frame.swapped && operation.has(Modifier::one_try)) actual = ideal;
    if (auto counted = guessed ? unknowns_.counted_wavefronts(step.instruction) : std::nullopt)
        actual = std::max(*counted, ideal);
    step.wavefronts = execution.relayout.conflict_free.contains(step.instruction) ? ideal : actual;
    step.ideal_wavefronts = ideal;
    if (operation.is(Semantic::store)) block.staged_bytes += operation.bytes * std::popcount(access.mask);
    auto& kept = execution.shared_accesses;
    if (kept && access.mask && !guessed && kept->size() < 1 << 16)
        kept->push_back({step.instruction, kind, operation.bytes, access.mask, access.addresses});
}

// Returns the step's data.
u32 Warp::count_lines(Step& step, Access& access) {
    const Operation& operation = *program_.instructions[step.instruction].operation;
    const Addresses& addresses = access.addresses;
    Execution& execution = cluster_.execution;
    u32 bytes = operation.bytes;
    Mask mask = access.mask;
    unknowns_.place(access, step);
    u64 first = access.first();
    if (step.space == Space::global) {
        step.addressed = static_cast<u8>(std::popcount(mask));
        frames.back().gathers |= access.flags & kData && inputs_.grid && !operation.is(Semantic::store);
        if (mask && !unknowns_.contents.empty() && operation.is(Semantic::store, Semantic::atomic))
            unknowns_.contents.note_store(first);
    }
    if (!is_recording()) {
        if (step.space != Space::global) return kNoSignal;
        cluster_.counts[program_.counter_of[step.instruction]] += step.addressed;
        operation.is(Semantic::atomic) ? add_atomic_extents(access, bytes) : add_extents(access, bytes);
        return kNoSignal;
    }
    if (step.space == Space::constant) {
        std::set<u64> distinct;
        for_lanes(mask, [&](int lane) { distinct.insert(addresses[lane]); });
        step.sectors = static_cast<u16>(distinct.size());
        return kNoSignal;
    }
    if (mask && execution.relayout.aligned.contains(step.instruction) &&
        addresses[std::bit_width(mask) - 1] - first < kWarpSize * bytes) {
        u64 shift = first % std::bit_floor(std::min<u64>(kLineBytes, bytes * std::popcount(mask)));
        for (u64& address : access.addresses) address -= shift;
        first -= shift;
    }
    Lines lines;
    for_lanes(mask, [&](int lane) {
        if (step.space == Space::global) return lines.add(addresses[lane], bytes);
        // In local memory, the lanes' words at one address are side by side.
        for (u32 word = 0; word < std::clamp(bytes / 4, 1u, 8u); ++word)
            lines.add(((addresses[lane] / 4 + word) * kWarpSize + lane) * 4, 4);
    });
    bool coalesced = execution.relayout.coalesced.contains(step.instruction);
    if (coalesced) {
        // Lines of its own, which no other access shares.
        u32 used = lines.used_bytes;
        lines.count = lines.used_bytes = 0;
        for (u32 byte = 0; byte < used; byte += bytes)
            lines.add((u64{scramble(static_cast<u32>(first))} << 10) + byte, bytes);
    }
    lines.finish();
    step.sectors = lines.sectors;
    step.lines = lines.count;
    step.used_bytes = lines.used_bytes;
    if (step.space == Space::local) return static_cast<u32>(first / 4);
    block.recording.fetched_bytes += step.sectors * kSectorBytes;
    // L1 looks up four lines a cycle, and has the banks of shared memory.
    u16 conflicts = lines.count > 1 ? count_wavefronts(addresses, mask, bytes, SharedKind::store).actual : 1;
    step.hit_cycles = std::max<u16>(coalesced ? lines.count : conflicts, (lines.count + 3) / 4);
    if (lines.count > 1 && mask & (mask - 1)) {
        execution.strides.try_emplace(step.instruction,
                                      static_cast<i64>(addresses[first_lane(mask & (mask - 1))] - first));
    }
    std::vector<Line>& kept = block.recording.lines;
    kept.insert(kept.end(), lines.lines.begin(), lines.lines.begin() + lines.count);
    return static_cast<u32>(kept.size() - lines.count);
}

void Warp::add_extents(const Access& access, u32 bytes) {
    std::vector<Extent>& extents = cluster_.extents;
    const Addresses& addresses = access.addresses;
    size_t begin = extents.size();
    // Equal pieces at a regular distance make one extent.
    auto add = [&](u64 address, u32 size) {
        if (extents.size() > begin && extents.back().bytes == size) {
            Extent& last = extents.back();
            Extent::Dimension& rows = last.dimensions[0];
            if (!last.rank) return void(last.repeat({static_cast<i64>(address - last.address), 2, 0}));
            if (address == last.address + static_cast<u64>(rows.stride) * rows.count)
                return void(++rows.count);
            u64 offset = address - last.address;
            if (rows.stride > 0 && offset % rows.stride == 0 && offset / rows.stride < rows.count) return;
        }
        extents.emplace_back(address, size, access.instruction, cluster_.instructions, block.rank);
    };
    u64 start = access.first(), end = start, gaps = ~access.mask;
    for (u64 lane = 0; lane < kWarpSize; ++lane) gaps |= addresses[lane] - (start + lane * bytes);
    if (!gaps) end += kWarpSize * bytes;
    for_lanes(gaps ? access.mask : 0, [&](int lane) {
        u64 address = addresses[lane];
        if (address < start || address > end) {
            add(start, static_cast<u32>(end - start));
            start = end = address;
        }
        end = std::max(end, address + bytes);
    });
    if (access.mask) add(start, static_cast<u32>(end - start));
}

// L2 does an atomic a sector at a time, and again for each further lane on one address.
void Warp::add_atomic_extents(const Access& access, u32 bytes) {
    Addresses sorted;
    auto end = sorted.begin();
    for_lanes(access.mask, [&](int lane) { *end++ = access.addresses[lane]; });
    std::sort(sorted.begin(), end);
    std::vector<Extent>& extents = cluster_.extents;
    size_t begin = extents.size();
    for (auto lane = sorted.begin(); lane != end;) {
        u64 sector = *lane / kSectorBytes * kSectorBytes;
        u8 collisions = 1, words = 0;
        while (lane != end && *lane - sector < kSectorBytes) {
            auto next = std::upper_bound(lane, end, *lane);
            collisions = std::max(collisions, static_cast<u8>(next - lane));
            words |= 1 << (*lane - sector) / 4;
            lane = next;
        }
        Extent* last = extents.size() > begin ? &extents.back() : nullptr;
        if (last && last->address + last->bytes == sector && last->collisions == collisions &&
            last->words == words) {
            last->bytes += kSectorBytes;
        } else {
            Extent& added = extents.emplace_back(sector, std::max(bytes, kSectorBytes), access.instruction,
                                                 cluster_.instructions, block.rank);
            added.collisions = collisions, added.words = words;
        }
    }
}

void Warp::observe_access(u32 instruction, Mask mask) {
    const Operation& operation = *program_.instructions[instruction].operation;
    bool copies = operation.is(Semantic::async_copy);
    const Operand& address =
        operation.space == Space::constant ? operation.last_source() : operation.address(copies);
    Step step{instruction, static_cast<u8>(std::popcount(mask))};
    if (address.kind == OperandKind::none) return record(step);
    step.space = space_of(operation, address, mask);
    Mask lanes = mask & kAllLanes >> (kWarpSize - operation.addressing_lanes);
    if (operation.space == Space::global && !operation.predicates.empty())
        lanes = passing(instruction, operation.predicates.back(), mask);
    if (copies && is_recording()) {
        Access destination = access_of(instruction, operation.address(), Space::shared, mask);
        count_shared(step, destination);
    }
    Access access = access_of(instruction, address, step.space, lanes);
    if (step.space != Space::shared) {
        u32 data = count_lines(step, access);
        return record(step, data, access.first());
    }
    count_shared(step, access);
    // An access that no lane takes part in still goes down the pipeline once.
    if (!step.wavefronts) step.wavefronts = step.ideal_wavefronts = 1;
    const Value& mbarriers = registers.peek(nth(address.place, 1));
    for_lanes(operation.has(Modifier::completes_bytes) ? mask : 0,
              [&](int lane) { arrive(mbarriers[lane], 0, -i64{operation.bytes}); });
    record_arrivals(step, access.first());
}

}  // namespace sassperf
