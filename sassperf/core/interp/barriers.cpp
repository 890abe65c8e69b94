// Barriers and mbarriers. What they wait for is done at once here; the simulator times it.
#include "warp.hpp"

namespace sassperf {
namespace {

constexpr u32 kWarpgroupWarps = 4;
// An mbarrier holds its count negated, in twenty bits above the lowest.
constexpr u32 kCountRange = 1 << 20;
constexpr u32 kPendingShift = 10;     // From there to the same count in its upper word.
constexpr u32 kResponseBytes = 16;    // Of a request for another cluster's work.
constexpr u32 kReservedBytes = 1024;  // Of shared memory, before the kernel's own.
// A warp that fails so often while no signal is given is waiting, whatever its loop looks like.
constexpr u32 kMostFailedTries = 16;

using Mbarrier = Synchronisation::Mbarrier;

bool allocates_in_pairs(const Program& program) {
    return std::ranges::any_of(program.instructions, [](const Instruction& each) {
        return each.operation->is(Semantic::succeed) && each.operation->has(Modifier::paired);
    });
}

}  // namespace

std::optional<u32> Warp::known(const Value& value, Mask mask) const {
    if (!mask || value.taint.within(mask).flags & (kData | kUnset)) return {};
    return value[first_lane(mask)];
}

void Warp::note_arrival(u32 signal, bool remote) {
    if (!is_recording()) return;
    std::vector<Arrival>& arrivals = cluster_.sync.signals.arrivals;
    if (first_arrival_ == kNoSignal) first_arrival_ = static_cast<u32>(arrivals.size());
    if (arrivals.size() > first_arrival_ && arrivals.back().signal == signal) return;
    arrivals.push_back({signal, static_cast<u16>(block.rank), remote, false});
}

void Warp::record_arrivals(const Step& step, u64 address) {
    if (first_arrival_ != kNoSignal) cluster_.sync.signals.arrivals.back().last = true;
    record(step, std::exchange(first_arrival_, kNoSignal), address);
}

// Where the cluster's size is unknown, what this block does for another, that one is taken to do for it.
void Warp::arrive(u32 address, i64 arrivals, i64 bytes) {
    u32 rank = address >> kRankShift;
    if (rank >= cluster_.blocks.size()) address = own_address(address);
    Mbarrier* barrier = cluster_.sync.mbarrier(address);
    if (!barrier) return;
    arrival_parity_ = barrier->parity;
    learn_of(barrier->completed);
    note_arrival(cluster_.sync.update(*barrier, arrivals, bytes), rank != block.rank);
}

bool Warp::observe_barrier(Step& step, Mask mask) {
    const Operation& operation = *program_.instructions[step.instruction].operation;
    Synchronisation& sync = cluster_.sync;
    if (awaited_ == kNoSignal && mask && operation.is(Semantic::cluster_wait)) {
        record(step, awaited_ = cluster_signal_);
    } else if (awaited_ == kNoSignal && mask) {
        u32 barrier = Synchronisation::kClusterBarrier, threads = 0;
        if (operation.is(Semantic::barrier)) {
            barrier = known(registers.read(operation.source(0)), mask).value_or(0) & 0xF;
            // Where both are in registers, one register holds them: the count is above the number.
            const Operand& count = operation.source(1);
            bool packed = count.kind == OperandKind::reg && count.place == operation.source(0).place;
            threads = known(registers.read(count), mask).value_or(0) >> 4 * packed & 0xFFF;
        }
        // Warpgroups may share a barrier for one group. Their products keep them from mixing at it.
        if (cluster_.slice.has_warpgroups && threads == kWarpgroupWarps * kWarpSize)
            barrier = Synchronisation::kWarpgroupBarriers + number / kWarpgroupWarps;
        u32 signal = sync.arrive(block.rank, barrier, threads / kWarpSize);
        note_arrival(signal, false);
        record_arrivals(step);
        if (operation.is(Semantic::cluster_arrive)) {
            cluster_signal_ = signal;
        } else if (!operation.has(Modifier::arrive_only)) {
            awaited_ = signal;
        }
    } else if (!mask) {
        record(step);
    }
    if (sync.is_given(awaited_)) learn_of(std::exchange(awaited_, kNoSignal));
    return awaited_ == kNoSignal;
}

// A try whose failure does not lead straight to another.
bool Warp::only_looks_ahead() const {
    if (!tried_ || (failed_tries_ >= kMostFailedTries && failed_at_ == cluster_.sync.now())) return false;
    const BasicBlock& code = program_.blocks[current_.block];
    const Operation& operation =
        *program_.instructions[cluster_.slice.tasks[current_.block][task_].instruction].operation;
    bool decides = code.conditions.empty() &&
                   program_.last_of(current_.block).operation->guard.place == operation.result(0).place;
    return !decides && (code.loop == kNowhere || !program_.loops[code.loop].is_wait);
}

bool Warp::await_phase(Step& step, u32 address, const Value& operand, Mask mask) {
    Mbarrier* barrier = cluster_.sync.mbarrier(address);
    u32 signal = kNoSignal;
    try_failed_ = false;
    if (!barrier || operand.taint.within(mask).flags & kAnyData) {
        // The driver sets up those by which a pair of blocks agrees on its tensor memory.
        if (barrier || (address & kOffsetInBlock) >= kReservedBytes || !allocates_in_pairs(program_))
            unknowns_.guess(Guess::stages_assumed, program_.instructions[step.instruction].address);
    } else if (u32 meant = cluster_.sync.phase_meant(*barrier, operand[first_lane(mask)] >> 31, aware_until_);
               cluster_.sync.is_given(meant)) {
        learn_of(signal = meant);
    } else if (std::exchange(released_, false)) {
        try_failed_ = only_looks_ahead();
        bool again = std::exchange(failed_at_, cluster_.sync.now()) == cluster_.sync.now();
        failed_tries_ = again ? failed_tries_ + 1 : 1;
    } else {
        tried_ = address;
        return false;
    }
    tried_.reset();
    record(step, signal);
    return true;
}

void Warp::initialise(u32 address, u32 lower, u32 upper) {
    // The top bit is the phase, which code may set so that its first wait passes.
    cluster_.sync.initialise(address, kCountRange - (lower >> 1 & (kCountRange - 1))).parity = upper >> 31;
}

void Warp::observe_stored_mbarriers(u32 instruction) {
    const Operation& operation = *program_.instructions[instruction].operation;
    Mask mask = operation.is_guarded() ? passing(instruction, operation.guard, current_.mask) : current_.mask;
    Access access = access_of(instruction, operation.address(), Space::shared, mask);
    Place words = operation.last_source().place;
    const Value &lower = registers.peek(words), &upper = registers.peek(nth(words, 1));
    if (access.flags & (kData | kUnset) || !known(lower, mask) || !known(upper, mask)) return;
    for_lanes(mask, [&](int lane) {
        // A new one has its count in both words, which tells it from other data.
        if (lower[lane] && lower[lane] << kPendingShift << 1 == upper[lane] << 1)
            initialise(own_address(access.addresses[lane]), lower[lane], upper[lane]);
    });
}

bool Warp::observe_mbarrier(Step& step, Mask mask) {
    const Operation& operation = *program_.instructions[step.instruction].operation;
    bool steals = operation.is(Semantic::steal_work);
    Access access = access_of(step.instruction, operation.address(steals), Space::shared, mask);
    const Value& operand = registers.read(operation.last_source());
    int lane = first_lane(mask);
    bool placed = mask && operation.address().kind != OperandKind::none && !(access.flags & (kData | kUnset));
    u32 own = placed ? own_address(access.first()) : kNoSignal;
    arrival_parity_.reset();
    if (mask && operation.is(Semantic::mbarrier_try)) return await_phase(step, own, operand, mask);
    if (!placed || operation.is(Semantic::mbarrier_other)) {
        try_failed_ = false;
    } else if (steals) {
        steal_work(operation, mask);
    } else if (operation.is(Semantic::mbarrier_init)) {
        initialise(own, operand[lane],
                   known(registers.peek(nth(operation.last_source().place, 1)), mask).value_or(0));
    } else if (operation.is(Semantic::mma_commit)) {
        bool to_several = operation.has(Modifier::multicast) && cluster_.blocks.size() > 1;
        for_lanes(to_several ? operand[lane] & 0xFFFF : 1u << block.rank,
                  [&](u32 rank) { arrive(rank << kRankShift | (own & kOffsetInBlock), 1, 0); });
    } else {
        // A constant may be moved under the same bounds check as its use.
        u64 taint = operand.taint.within(mask).flags;
        bool counts_bytes = operation.is(Semantic::mbarrier_arrive) && !operation.has(Modifier::no_bytes) &&
                            (!taint || (taint & kBound && !(taint & kAnyData)));
        for_lanes(mask, [&](int each) {
            u32 address = static_cast<u32>(access.addresses[each]);
            if (!operation.has(Modifier::remote)) address = own_address(address);
            i64 arrivals = operation.has(Modifier::no_arrival)        ? 0
                           : operation.has(Modifier::counted_arrival) ? operand[each]
                                                                      : 1;
            i64 bytes = operation.has(Modifier::one_byte) ? 1 : counts_bytes ? operand[each] : 0;
            if (Mbarrier* here = cluster_.sync.mbarrier(own_address(address))) {
                here->mirrored |= operation.has(Modifier::remote) && !bytes;
                // This instruction then stands for the copies.
                if (here->sizes == Mbarrier::Sizes::told_after && counts_bytes && bytes > 1)
                    step.amount += static_cast<u32>(std::exchange(bytes, 0));
            }
            arrive(address, arrivals, operation.has(Modifier::completes_bytes) ? -bytes : bytes);
        });
    }
    record_arrivals(step);
    return true;
}

// Cluster launch control. The clusters that run are taken to get those that have not started in turn.
void Warp::steal_work(const Operation& operation, Mask mask) {
    u64 taken = ++cluster_.tickets[{0, 0}], stolen = cluster_.number + taken * inputs_.resident_clusters;
    Sizes first = inputs_.block_index(stolen, 0);
    bool found = stolen < inputs_.clusters();
    std::array<u32, kResponseBytes / 4> response{first[0], first[1] | first[2] << 16, found, 0};
    // No comparison shows how many are left.
    i64 left = static_cast<i64>(inputs_.clusters() - stolen);
    if (frames.back().loop != kNowhere) frames.back().margins[kNowhere] = left;
    if (cluster_.log.on) cluster_.log.margins.push_back(left);
    u32 place = registers.peek(operation.address().uniform)[first_lane(mask)] & kOffsetInBlock;
    u32 barrier = registers.peek(operation.address(1).uniform)[first_lane(mask)] & kOffsetInBlock;
    for (Block& each : cluster_.blocks) {
        if (&each != &block && !operation.has(Modifier::multicast)) continue;
        for (u32 word = 0; word < response.size(); ++word)
            each.shared.store(place + 4 * word, 4, response[word], inputs_.grid ? 0 : kUnsure);
        arrive(each.rank << kRankShift | barrier, 0, -i64{kResponseBytes});
    }
}

}  // namespace sassperf
