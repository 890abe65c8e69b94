// Takes a warp's lanes through basic blocks, loops and calls.
#include "warp.hpp"

namespace sassperf {
namespace {

// Loops before and inside a goal are cut short.
constexpr u64 kMostInnerIterations = 64;
constexpr u64 kMostSteps = 4096;
constexpr u64 kMostEarlierTasks = 2000;
constexpr size_t kDeepestCall = 32;

void join(std::vector<Warp::Path>& paths, i32 block, Mask mask) {
    auto found = std::ranges::find(paths, block, &Warp::Path::block);
    if (found == paths.end()) return paths.push_back({block, mask});
    found->mask |= mask;
}

}  // namespace

Warp::Warp(ClusterState& cluster, Block& own_block, u32 own_number)
    : block(own_block),
      number(own_number),
      registers(cluster.execution.inputs, cluster.log),
      cluster_(cluster),
      program_(cluster.execution.program),
      inputs_(cluster.execution.inputs),
      unknowns_(cluster.execution.unknowns) {}

void Warp::start(i32 entry) {
    u32 lanes = std::min<u32>(kWarpSize, inputs_.threads() - number * kWarpSize);
    registers.reset(inputs_.block_index(cluster_.number, block.rank), number,
                    kAllLanes >> (kWarpSize - lanes));
    stack.clear();
    passed_.clear();
    course = cluster_.goal ? Course::approaching : Course::free;
    frames.assign(1, {});
    frames[0].function = entry;
    frames[0].steered = cluster_.goal.has_value();
    frames[0].pending.push_back({entry, registers.live});
    current_.block = previous_ = kNowhere;
    awaited_ = cluster_signal_ = kNoSignal;
    released_ = try_failed_ = goal_ended_ = false;
    tried_.reset();
    aware_until_ = failed_tries_ = 0;
    instructions = 0;
    work_ = arrived_ = 0;
    status = Status::running;
}

Warp::Status Warp::run() {
    set_course(course);
    while (true) {
        if (current_.block == kNowhere) {
            if (frames.back().pending.empty() && frames.size() == 1) {
                if (!arrived_) break;
                bool first = course == Course::approaching, goes_round = go_round_goal();
                if (!first || !goes_round) return status = goes_round ? Status::iterated : Status::parked;
            }
            if (frames.back().pending.empty()) {
                if (end_frame()) return status = Status::iterated;
                continue;
            }
            if (!next_block()) continue;
        }
        if (!run_tasks()) return status = Status::blocked;
        if (!leave_block()) return status = Status::parked;
        // An irreducible flow can go round without a loop's back edge.
        if (cluster_.cut && ++work_ > kMostSteps) break;
        if (++serials_ % kMostSteps == 0) return status = Status::running;
    }
    cluster_.sync.exit(block.rank, cluster_signal_);
    return status = Status::done;
}

void Warp::release() {
    if (awaited_ != kNoSignal) return cluster_.sync.give(awaited_);
    released_ = true;
}

// False if the frames have changed instead.
bool Warp::next_block() {
    Frame& frame = frames.back();
    auto first = std::ranges::min_element(frame.pending, {}, &Path::block);
    if (frame.steered && first->block == program_.loops[cluster_.goal->loop].header) {
        arrived_ |= first->mask;
        frame.pending.erase(first);
        return false;
    }
    if (i32 loop = program_.child_holding(frame.loop, first->block); loop != kNowhere) {
        enter_loop(loop);
        return false;
    }
    current_ = *first;
    frame.pending.erase(first);
    const BasicBlock& code = program_.blocks[current_.block];
    task_ = 0;
    recorded_ = code.first;
    cluster_.counts[current_.block] += 1;
    cluster_.instructions += code.size();
    instructions += code.size();
    cluster_.log.signature = mix(cluster_.log.signature, u64{current_.mask} << 32 | current_.block);
    u64 work = is_recording() ? code.size()
                              : cluster_.slice.tasks[current_.block].size() + (course != Course::approaching);
    work_ += cluster_.cut ? 0 : work;
    cluster_.work += std::max<u64>(work, 1);
    if (is_recording()) {
        auto& [runs, lanes] = cluster_.execution.active[current_.block];
        ++runs, lanes += std::popcount(current_.mask);
    }
    if (is_recording() && previous_ != kNowhere && !block.recording.streams[number].empty()) {
        // In a divergent warp, what decides whether control jumps is which side runs next.
        Steps& steps = cluster_.execution.steps;
        u32& last = block.recording.streams[number].back().step;
        bool jumps = program_.blocks[previous_].end != code.first;
        if (steps.all[last].taken != jumps) {
            Step step = steps.all[last];
            step.taken = jumps;
            last = steps.number_of(step, steps.addresses[last]);
        }
    }
    return true;
}

void Warp::enter_loop(i32 loop) {
    Frame inner;
    inner.loop = loop;
    inner.serial = ++serials_;
    inner.steered = frames.back().steered;
    std::erase_if(frames.back().pending, [&](const Path& path) {
        bool inside = program_.holds(loop, path.block);
        if (inside) inner.pending.push_back(path);
        return inside;
    });
    if (course == Course::approaching) {
        inner.leave = !program_.loops[loop].is_wait && !leaves_a_mark(loop);
        if (cluster_.goal->any_iteration && holds_goal(loop)) spoil(loop);
    }
    // Otherwise each level of a deep nest would double what is left to do.
    cut_if_too_long(inner);
    frames.push_back(std::move(inner));
}

void Warp::cut_if_too_long(Frame& frame) {
    u64 most = course == Course::approaching ? kMostEarlierTasks : kMostSteps;
    bool too_long = course != Course::free && (frame.iteration >= kMostInnerIterations - 1 || work_ > most);
    const Loop& loop = program_.loops[frame.loop];
    if (frame.leave || !(cluster_.cut || (too_long && !loop.is_wait))) return;
    frame.leave = true;
    unknowns_.guess(cluster_.goal ? Guess::inner_loop_cut : Guess::launch_cut, loop.start);
}

// True if lanes go round the loop again.
bool Warp::end_frame() {
    Frame& frame = frames.back();
    if (frame.again && frame.leave && frame.iteration) {
        // There is no way out, or none from where these lanes are.
        i32 exit = kNowhere;
        for (i32 inside : program_.loop_blocks[frame.loop]) {
            current_.block = inside;
            for (i32 target : program_.blocks[inside].successors) {
                if (!program_.holds(frame.loop, target) && wanted(target) &&
                    (exit == kNowhere || target < exit))
                    exit = target;
            }
        }
        current_.block = kNowhere;
        if (frame.exits.empty() && exit != kNowhere) frame.exits.push_back({exit, frame.again});
    } else if (frame.again) {
        frame.pending.push_back({program_.loops[frame.loop].header, std::exchange(frame.again, 0)});
        ++frame.iteration;
        cut_if_too_long(frame);
        return true;
    }
    Frame ended = std::move(frame);
    frames.pop_back();
    if (ended.cut && !program_.loops[ended.loop].is_wait) spoil(ended.loop);
    for (const Path& path : ended.exits) {
        if (ended.loop != kNowhere) {
            route(path.block, path.mask);
        } else if (ended.returns_to != kNowhere &&
                   (!frames.back().steered || cluster_.goal->leads[ended.returns_to])) {
            route(ended.returns_to, path.mask);
        }
    }
    return false;
}

void Warp::route(i32 target, Mask mask) {
    Frame& frame = frames.back();
    if (frame.loop != kNowhere && target == program_.loops[frame.loop].header) {
        frame.again |= mask;
    } else {
        bool inside = frame.loop == kNowhere ? target != kNowhere : program_.holds(frame.loop, target);
        join(inside ? frame.pending : frame.exits, target, mask);
    }
}

void Warp::record(Step step, u32 data, u64 address) {
    if (!is_recording()) return;
    record_plain(step.instruction);
    block.recording.streams[number].push_back({cluster_.execution.steps.number_of(step, address), data});
    recorded_ = step.instruction + 1;
}

void Warp::record_plain(u32 end) {
    Steps& steps = cluster_.execution.steps;
    std::vector<Entry>& stream = block.recording.streams[number];
    for (; recorded_ < end; ++recorded_) {
        u32 plain = recorded_;
        if (current_.mask != kAllLanes && steps.all[plain].lanes) {
            Step step = steps.all[plain];
            step.lanes = static_cast<u8>(std::popcount(current_.mask));
            plain = steps.number_of(step);
        }
        stream.push_back({plain, kNoSignal});
    }
}

// False while the warp waits.
bool Warp::run_tasks() {
    const std::vector<Slice::Task>& tasks = cluster_.slice.tasks[current_.block];
    for (; task_ < tasks.size(); ++task_) {
        const Slice::Task& task = tasks[task_];
        if (task.observe && !observe(task.instruction)) return false;
        if (task.evaluate) evaluate(task);
    }
    return true;
}

// The lanes that jump at the end of the block. None if the warp is parked.
std::optional<Mask> Warp::taken() {
    const BasicBlock& code = program_.blocks[current_.block];
    Frame& frame = frames.back();
    if (code.conditions.empty()) return code.ending == Ending::fall ? 0 : current_.mask;
    Branch branch{current_.block, frame.loop, current_.mask, registers.predicate(code.conditions[0])};
    for (size_t n = 1; n < code.conditions.size(); ++n)
        branch.condition = conjunction(branch.condition, registers.predicate(code.conditions[n]));
    branch.condition.taint = branch.condition.taint.within(branch.mask);
    if (program_.last_of(current_.block).operation->has(Modifier::any)) {
        // The whole warp goes round if one lane is known to need it.
        Mask needy = branch.condition.holds & branch.mask & ~branch.condition.taint.lanes;
        branch.condition = {needy ? branch.mask : 0, {}, kNoMargin};
    }
    unknowns_.apply_flags(branch);
    frame.guessed |= bool(branch.condition.taint);
    bool jump_stays =
        frame.loop != kNowhere && !code.targets.empty() && program_.holds(frame.loop, code.targets[0]);
    bool is_exit = frame.loop != kNowhere && code.ending != Ending::call &&
                   jump_stays != program_.holds(frame.loop, code.following);
    if (course != Course::free) {
        auto is_wanted = [&](i32 target) { return wanted(target); };
        bool jump_wanted =
            code.ending == Ending::call ||
            (code.targets.empty() ? wanted(kNowhere) : std::ranges::any_of(code.targets, is_wanted));
        if (jump_wanted != (code.following != kNowhere && wanted(code.following)))
            return steered(branch.condition, jump_wanted);
        cluster_.goal->varies |= course == Course::in_goal && !is_exit && !branch.condition.taint;
    }
    if (!is_exit || (course == Course::in_goal && frames.size() == 1))
        return unknowns_.jumping(branch, cluster_.log.probe);
    frame.kept = cluster_.goal && course == Course::free && program_.loops[frame.loop].synchronises;
    Mask staying = unknowns_.staying(branch, jump_stays, frame, cluster_.log);
    return jump_stays ? staying : branch.mask ^ staying;
}

// False if the warp is parked until it is known whether another gets past this branch.
bool Warp::leave_block() {
    const BasicBlock& code = program_.blocks[current_.block];
    std::optional<Mask> jumping = taken();
    if (!jumping) return false;
    Mask mask = current_.mask, jumps = *jumping;
    if (is_recording()) {
        if ((code.ending != Ending::fall || code.is_branch) && recorded_ < code.end)
            record(
                {code.end - 1, static_cast<u8>(std::popcount(jumps)), jumps && code.ending != Ending::exit});
        record_plain(code.end);
        previous_ = current_.block;
    }
    auto go = [&](i32 target, Mask lanes, bool possible) {
        if (lanes && possible && wanted(target)) return route(target, lanes);
        if (course != Course::in_goal) registers.live &= ~lanes;
    };
    go(code.following, mask ^ jumps, code.following != kNowhere);
    if (code.ending == Ending::call && jumps) {
        call(jumps);
    } else if (code.ending == Ending::indirect && jumps) {
        jump_through_table(jumps);
    } else {
        go(code.targets.empty() ? kNowhere : code.targets[0], jumps,
           !code.targets.empty() || code.ending == Ending::ret);
    }
    current_.block = kNowhere;
    return true;
}

// A recursion is followed only as far as known values lead it.
void Warp::call(Mask mask) {
    const BasicBlock& code = program_.blocks[current_.block];
    bool recurses = false, guessed = false;
    size_t depth = 0;
    for (const Frame& frame : frames) {
        recurses |= frame.function == code.callee;
        guessed |= recurses && frame.guessed;
        depth += frame.loop == kNowhere;
    }
    bool too_long = cluster_.cut || (course != Course::free && recurses && work_ > kMostSteps);
    if (code.callee == kNowhere || guessed || depth > kDeepestCall || too_long) {
        // An assertion that fails after a guess only shows that the guess was wrong.
        bool is_cold =
            code.callee == kNowhere && code.is_slow_path && std::ranges::any_of(frames, &Frame::guessed);
        unknowns_.guess(is_cold ? Guess::slow_path_cold : Guess::call_not_followed,
                        program_.last_of(current_.block).address);
        if (code.following != kNowhere && wanted(code.following)) route(code.following, mask);
        return;
    }
    Frame callee;
    callee.function = code.callee;
    callee.steered = frames.back().steered && cluster_.goal->leads[code.callee];
    callee.returns_to = code.following != kNowhere && wanted(code.following) ? code.following : kNowhere;
    callee.pending.push_back({code.callee, mask});
    frames.push_back(std::move(callee));
}

void Warp::jump_through_table(Mask mask) {
    const BasicBlock& code = program_.blocks[current_.block];
    const Instruction& jump = program_.last_of(current_.block);
    const Value& offsets = registers.peek(jump.operation->source(0).place);
    i64 origin = jump.address + kInstructionBytes + jump.operation->source(1).value;
    // With a goal, only the cases that stay in it or lead to it will do.
    for (Mask known = mask & ~offsets.taint.lanes; known;) {
        u32 offset = offsets[first_lane(known)];
        Mask alike = 0;
        for_lanes(known, [&](int lane) { alike |= Mask{offsets[lane] == offset} << lane; });
        known &= ~alike;
        i32 target = program_.block_at(origin + static_cast<i32>(offset));
        if (target == kNowhere || program_.blocks[target].function != code.function || !wanted(target))
            continue;
        route(target, alike);
        mask &= ~alike;
    }
    std::vector<i32> cases;
    std::ranges::copy_if(code.targets, std::back_inserter(cases), [&](i32 target) { return wanted(target); });
    if (mask && !cases.empty()) route(unknowns_.switch_case(current_.block, frames.back().loop, cases), mask);
}

Places Warp::written_in(i32 loop) const {
    Places written;
    for (i32 inside : program_.loop_blocks[loop]) written |= cluster_.slice.written[inside];
    return written;
}

// What a loop writes is uncertain if its length is.
void Warp::spoil(i32 loop) {
    Places written = written_in(loop);
    for (Place place = 0; place < kRegisterPlaces; ++place) {
        if (written[place]) registers.spoil(place);
    }
    if (written[kSharedPlace]) block.shared.clear();
}

Places Warp::live_places() const {
    Places places;
    auto add = [&](i32 next) {
        if (next != kNowhere) places |= cluster_.slice.needed[next];
    };
    add(current_.block);
    if (current_.block != kNowhere) places |= cluster_.slice.written[current_.block];
    for (const Frame& frame : frames) {
        for (const Path& path : frame.pending) add(path.block);
        for (const Path& path : frame.exits) add(path.block);
        if (frame.again) add(program_.loops[frame.loop].header);
    }
    return places;
}

// Equal where the warp is at the same place in its code.
u64 Warp::position() const {
    u64 hash = mix(mix(static_cast<u64>(status), current_.block), current_.block == kNowhere ? 0 : task_);
    for (const Frame& frame : frames) {
        for (const Path& path : frame.pending) hash = mix(mix(hash, path.block), path.mask);
        hash = mix(hash, frame.loop);
    }
    return hash;
}

}  // namespace sassperf
