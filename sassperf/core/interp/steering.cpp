// Steers warps to a goal, and keeps them in it. Those that have another job go their own way.
#include "warp.hpp"

namespace sassperf {
namespace {

constexpr double kSeldom = 1e-6;  // How often code off the usual path runs.

double chance_of_passing(u64 flags, bool passes) {
    if (flags == (kUnsure | kRare) && !passes) return kSeldom;
    return flags & kData ? 0.5 : 1.0;
}

bool is_in_callee(const std::vector<Warp::Frame>& frames) {
    return std::any_of(frames.begin() + 1, frames.end(), [](auto& frame) { return frame.loop == kNowhere; });
}

}  // namespace

// Of a goal, only what happens inside it is stated.
void Warp::set_course(Course next) {
    course = next;
    unknowns_.muted = cluster_.goal && course != Course::in_goal;
}

// Whether an edge leads to the goal, or stays in it.
bool Warp::wanted(i32 target) const {
    bool on_the_way = frames.back().steered;
    if (target == kNowhere) return program_.blocks[current_.block].ending == Ending::ret && !on_the_way;
    if (course == Course::free) return true;
    if (on_the_way) {
        i32 loop = program_.blocks[target].loop;
        bool goes_round = loop != kNowhere && program_.loops[loop].header == target && holds_goal(loop) &&
                          program_.holds(loop, current_.block);
        return cluster_.goal->leads[target] && !goes_round;
    }
    return is_in_callee(frames) || program_.holds(cluster_.goal->loop, target);
}

// Only one way is of use. In the goal all lanes take it; before it, those that can.
std::optional<Mask> Warp::steered(const Predicate& condition, bool jump) {
    Goal& goal = *cluster_.goal;
    Mask mask = current_.mask, unsure = condition.taint.lanes;
    Mask willing = (jump ? condition.holds : ~condition.holds) & mask;
    if (!frames.back().steered) {
        goal_ended_ |= (mask & ~willing & ~unsure) && course == Course::in_goal && !is_in_callee(frames);
        return jump ? mask : 0;
    }
    Guesses& guesses = unknowns_.guesses;
    i64 address = program_.last_of(current_.block).address;
    u64 flags = condition.taint.flags;
    if (flags && mask == registers.live) {
        double& chance = goal.chances[current_.block];
        chance = std::max(chance, chance_of_passing(flags, willing != 0));
    }
    if (flags & (kAnyData | kStride)) willing |= unsure;
    if (willing) {
        goal.passed.insert(current_.block);
    } else if (!goal.passed.contains(current_.block) && (unsure || mask == registers.live)) {
        parked_unsure = unsure != 0;
        if (!std::exchange(released_, false)) return {};
        if (!unsure) guesses.add(Guess::loop_not_reached, address);
        willing = unsure ? unsure : mask;
    }
    if (unsure & ~willing) guesses.add(Guess::threads_assumed, address, flags);
    if (!willing && mask == registers.live) {
        set_course(Course::free);
        for (Frame& frame : frames) frame.steered = frame.leave = false;
        recorded_ = program_.blocks[current_.block].end;
    }
    return jump ? willing : mask ^ willing;
}

// Starts the goal's next iteration, unless the warp has made enough. A goal that is known to have ended
// starts again, unless that would put it out of step with its mbarriers.
bool Warp::go_round_goal() {
    const Goal& goal = *cluster_.goal;
    if (course == Course::approaching) {
        set_course(Course::in_goal);
        frames.assign(1, {});
        frames[0].loop = goal.loop;
        registers.live = arrived_;
        at_goal_ = {{}, {}, stack};
        Places written = written_in(goal.loop);
        for (Place place = 0; goal.iterations && place < kRegisterPlaces; ++place) {
            if (!written[place] || !registers.is_set(place)) continue;
            if (place < kFirstPredicate) at_goal_.values.emplace_back(place, registers.at(place));
            if (place >= kFirstPredicate)
                at_goal_.predicates.emplace_back(place, registers.predicate_at(place));
        }
    }
    Frame& frame = frames[0];
    if (frame.iteration >= goal.iterations || (goal_ended_ && program_.loops[goal.loop].has_mbarriers))
        return false;
    if (std::exchange(goal_ended_, false)) {
        for (auto& [place, value] : at_goal_.values) registers.at(place) = value;
        for (auto& [place, predicate] : at_goal_.predicates) registers.predicate_at(place) = predicate;
        stack = at_goal_.stack;
    }
    ++frame.iteration;
    frame.again = 0;
    frame.exits.clear();
    frame.pending.push_back({program_.loops[goal.loop].header, arrived_});
    previous_ = kNowhere;
    work_ = 0;
    return true;
}

bool Warp::holds_goal(i32 loop) const {
    i32 goal = cluster_.goal->loop;
    return loop != goal && program_.holds(loop, program_.loops[goal].header);
}

// Whether anything after an earlier loop needs what it computes.
bool Warp::leaves_a_mark(i32 loop) const {
    if (loop == cluster_.goal->loop || holds_goal(loop) || program_.loops[loop].has_mbarriers) return true;
    Places written = written_in(loop), needed;
    for (i32 inside : program_.loop_blocks[loop]) {
        for (i32 target : program_.blocks[inside].successors) {
            if (!program_.holds(loop, target)) needed |= cluster_.slice.needed[target];
        }
    }
    written[kSharedPlace] = false;
    return (written & needed).any();
}

}  // namespace sassperf
