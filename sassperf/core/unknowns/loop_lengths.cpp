// How long a loop runs when its exit is not known.
#include <cmath>

#include "unknowns.hpp"

namespace sassperf {
namespace {

constexpr u64 kMostToCloseAnIteration = 3;
constexpr u64 kMostCountedIterations = 64;  // Beyond this, a count that stand-ins gave is not believed.

}  // namespace

// An unknown exit is not taken where another is known. Otherwise the loop runs for an assumed length.
Mask Unknowns::staying(const Branch& branch, bool jump_stays, Pass& pass, Log& log) {
    const BasicBlock& block = program_.blocks[branch.block];
    const Loop& loop = program_.loops[branch.loop];
    const Predicate& condition = branch.condition;
    Mask unsure = condition.taint.lanes;
    Mask staying = (jump_stays ? condition.holds : ~condition.holds) & branch.mask, sure = staying & ~unsure;
    u64 flags = condition.taint.flags;
    if (pass.leave) {
        pass.cut |= (staying | unsure) != 0;
        return 0;
    }
    if (!unsure) {
        pass.bounded |= !loop.polls;
        if (condition.margin != kNoMargin) pass.margins[branch.block] = condition.margin;
        return staying;
    }
    if (pass.kept) return sure | unsure;
    i32 outside = jump_stays ? block.following : block.targets.empty() ? kNowhere : block.targets[0];
    if (outside != kNowhere && program_.blocks[outside].has_trap) {
        guess(Guess::slow_path_cold, address_of(branch.block));
        return sure | unsure;
    }
    bool is_counted = inputs_.iterations.contains(branch.loop);
    if (!is_counted && pass.swapped) return sure | (unsure & ~*pass.swapped);
    if (!is_counted && ends_by_stand_ins(branch, pass)) {
        guess(Guess::random_data, loop.start);
        return staying;
    }
    // A search, as of a hash table, seldom comes near its bound.
    bool searches = (pass.bounded || condition.margin != kNoMargin) && pass.gathers && flags & kData;
    if (flags & kRare || (pass.bounded && !pass.endless && !is_counted && !searches)) {
        if (!(flags & kRare)) staying |= unsure;
        guess(jump_stays == (staying != 0) ? Guess::branch_taken : Guess::branch_not_taken,
              address_of(branch.block), flags);
        return staying;
    }
    return sure | staying_for_a_length(branch, jump_stays, searches, pass, log);
}

// Once stand-ins have parted a loop's lanes, as in a search, they also decide for the few that are left.
bool Unknowns::ends_by_stand_ins(const Branch& branch, Pass& pass) {
    const Loop& loop = program_.loops[branch.loop];
    u64 flags = branch.condition.taint.flags;
    bool counts = (flags & (kBound | kRaw)) == kBound;
    if (loop.polls || loop.is_wait ||
        pass.iteration >= (counts ? kMostCountedIterations : inputs_.default_iterations - 1))
        return false;
    bool trusted = trusts_stand_ins(branch.condition, branch.mask);
    pass.parted |= trusted && pass.gathers;
    return (trusted && !(flags & kRaw)) || (pass.parted && flags & kAnyData);
}

Mask Unknowns::staying_for_a_length(const Branch& branch, bool jump_stays, bool searches, Pass& pass,
                                    Log& log) {
    const BasicBlock& block = program_.blocks[branch.block];
    const Loop& loop = program_.loops[branch.loop];
    auto counted = inputs_.iterations.find(branch.loop);
    bool is_counted = counted != inputs_.iterations.end(), once = one_loop && !inputs_.grid;
    bool waits = loop.is_wait || loop.polls || (searches && !is_counted);
    if (!pass.assumed_iterations) {
        // A mean that is not whole is met over several entries.
        double& credit = iteration_credits_[branch.loop];
        credit += is_counted ? counted->second : waits || once ? 1 : inputs_.default_iterations;
        pass.assumed_iterations = std::max<i64>(1, std::llround(credit));
        credit = std::max(credit - static_cast<double>(pass.assumed_iterations), -0.5);
    }
    i32 inside = jump_stays ? block.targets[0] : block.following;
    bool closes = sides_.length_from(branch.block, inside, branch.loop, true) <= kMostToCloseAnIteration;
    i64 left = static_cast<i64>(pass.assumed_iterations - pass.iteration) - (waits || closes);
    pass.margins[branch.block] = left;
    if (log.on) log.margins.push_back(left);
    if (!is_counted && !loop.is_wait) {
        Guess code = waits ? Guess::polling_succeeds : Guess::iterations_assumed;
        guess(once ? Guess::inner_loop_trips : code, loop.start, branch.condition.taint.flags);
    }
    // A profile also tells which of several exits is the one.
    auto odds = inputs_.odds.find(branch.block);
    bool unused = odds != inputs_.odds.end() && (jump_stays ? odds->second.fall : odds->second.jump) == 0;
    if (left > 0 || (unused && left > -2)) return branch.condition.taint.lanes;
    pass.cut = true;
    return 0;
}

}  // namespace sassperf
