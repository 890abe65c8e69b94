// Which lanes pass a guard that is not known.
#include "unknowns.hpp"

namespace sassperf {

Mask Unknowns::passing(u32 instruction, const Predicate& guard, Mask mask, Mask& passed) {
    const Operation& operation = *program_.instructions[instruction].operation;
    i64 address = program_.instructions[instruction].address;
    Taint taint = guard.taint.within(mask);
    Mask lanes = guard.holds & mask;
    bool is_try = operation.is(Semantic::mbarrier_try);
    if (!is_try && trusts_stand_ins(guard, mask)) {
        guess(Guess::random_data, address);
        return lanes;
    }
    guess(Guess::guard_assumed, address, taint.flags);
    // A bounds check passes in a long loop's steady state.
    bool checks_bounds = (is_global_access(operation) || operation.uses_mbarrier()) && taint.flags & kBound;
    bool stand_ins_fail = !one_loop || taint.flags & kStride || !lanes;
    bool is_data = taint.flags & kAnyData && !(taint.flags & kRare);
    if ((checks_bounds && stand_ins_fail) || is_data || is_try) return lanes | taint.lanes;
    // One that has passed goes on passing, though the stand-ins for sizes run out.
    return checks_bounds ? passed = lanes | (passed & taint.lanes) : lanes;
}

}  // namespace sassperf
