#include "cluster.hpp"

namespace sassperf {
namespace {

constexpr u64 kMostExtents = 2'000'000;
constexpr u64 kMostGoalWork = 1 << 23;
// Free warps that go on for so long while the steered ones wait are not working for them.
constexpr u64 kMostIdleRounds = 1024;
// Walking past every earlier loop, for each of very many, would take quadratic time.
constexpr i64 kMostEarlierLoops = 128;

using Status = Warp::Status;
using Course = Warp::Course;

// The blocks from which control can reach a loop without going round one that holds it.
std::vector<bool> leading_to(const Program& program, i32 goal) {
    std::vector<bool> leads(program.blocks.size());
    i32 header = program.loops[goal].header;
    std::vector<i32> waiting{header};
    leads[header] = true;
    while (!waiting.empty()) {
        i32 number = waiting.back();
        waiting.pop_back();
        const BasicBlock& block = program.blocks[number];
        bool heads_outer = block.loop != kNowhere && program.loops[block.loop].header == number &&
                           program.holds(block.loop, header);
        auto reach = [&](i32 earlier) {
            if (!leads[earlier]) waiting.push_back(earlier);
            leads[earlier] = true;
        };
        for (i32 earlier : block.predecessors) {
            if (!heads_outer || !program.holds(block.loop, earlier)) reach(earlier);
        }
        std::ranges::for_each(block.callers, reach);
    }
    return leads;
}

}  // namespace

Cluster::Cluster(Execution& launch, Watch watched) : ClusterState(launch, watched) {
    for (u32 rank = 0; rank < execution.inputs.cluster_blocks(); ++rank) blocks.push_back({rank});
    for (Block& block : blocks) {
        for (u32 n = 0; n < execution.inputs.warps(); ++n) warps.emplace_back(*this, block, n);
    }
}

void Cluster::reset(u64 own_number, i32 entry, std::optional<u32> alone) {
    number = own_number;
    running_.clear();
    for (u32 n = alone.value_or(0); n < (alone ? *alone + 1 : warps.size()); ++n) {
        warps[n].start(entry);
        running_.push_back(n);
    }
    for (Block& block : blocks) {
        block.recording = {};
        block.recording.streams.resize(watch == Watch::everything ? execution.inputs.warps() : 0);
        block.shared.clear();
        block.swaps = {};
        block.staged_bytes = 0;
    }
    sync.reset(static_cast<u32>(blocks.size()), execution.inputs.warps());
    execution.unknowns.contents.begin_cluster(number);
    extents.clear();
    tickets.clear();
    map_words.clear();
    watchers_.clear();
    counts.assign(execution.program.counters, 0);
    log.on = cut = deadlocked = false;
    log.margins.clear();
    log.divisions.clear();
    instructions = 0;
    work = log.signature = total_signature_ = idle_rounds_ = 0;
}

double Cluster::span() const {
    double longest = 0;
    for (u32 n : running_) longest = std::max(longest, warps[n].instructions);
    return longest;
}

// Gives each warp a turn. False if none could do anything.
bool Cluster::round() {
    if (++rounds_ % 256 == 0) check_for_interrupt();
    bool moved = false;
    iterated_.reset();
    ++idle_rounds_;
    for (u32 n : running_) {
        Warp& warp = warps[n];
        if (warp.status == Status::done) continue;
        u64 before = warp.position() + work;
        Status status = warp.run();
        if (status != Status::iterated && status != Status::done && warp.position() + work == before)
            continue;
        moved = true;
        if (warp.course != Course::free) idle_rounds_ = 0;
        if (status == Status::iterated && !iterated_ && warp.frames.back().loop != kNowhere) iterated_ = n;
    }
    return moved;
}

void Cluster::run(u64 own_number, const Effort& effort, std::optional<u32> alone) {
    effort_ = effort;
    reset(own_number, 0, alone);
    auto is_done = [&](u32 n) { return warps[n].status == Status::done; };
    while (!std::ranges::all_of(running_, is_done)) {
        if (!round() && !end_a_wait()) return void(deadlocked = true);
        // Scattered lanes leave up to 32 extents for one instruction.
        if (work > effort.most || extents.size() > std::min(effort.most, kMostExtents)) cut_short();
        if (iterated_ && !cut) watch_iteration(*iterated_);
    }
}

void Cluster::cut_short() {
    if (std::exchange(cut, true)) return;
    for (u32 n : running_) {
        if (warps[n].status == Status::done) continue;
        i32 loop = warps[n].frames.back().loop;
        execution.unknowns.guesses.add(Guess::launch_cut,
                                       loop == kNowhere ? 0 : execution.program.loops[loop].start);
        warps[n].cut_short();
    }
}

// All warps wait. False if that is a deadlock of the launch, and not the work of a guess.
bool Cluster::end_a_wait() {
    ++work;
    Guesses& guesses = execution.unknowns.guesses;
    std::vector<Warp*> waiting;
    for (u32 n : running_) {
        if (warps[n].status == Status::blocked) waiting.push_back(&warps[n]);
    }
    if (waiting.empty()) return false;
    // A barrier may open once those that wait for an mbarrier have come.
    std::ranges::stable_partition(waiting, [](Warp* warp) { return !warp->waits_at_barrier(); });
    if (auto found = std::ranges::find_if(waiting, &Warp::only_looks_ahead); found != waiting.end()) {
        (*found)->release();
        return true;
    }
    bool has_launch = execution.inputs.grid && !goal;
    for (Warp* warp : waiting) {
        std::optional<u32> address = warp->awaited_mbarrier();
        if (has_launch || !address || !sync.excuse_peers(*address)) continue;
        guesses.add(Guess::peers_arrive, warp->waiting_address());
        return true;
    }
    for (Warp* warp : goal ? std::vector<Warp*>{} : waiting) {
        // A loop of unknown length ends when the warps that it waits for have ended theirs.
        auto unknown =
            std::ranges::find_if(warp->frames, [](auto& frame) { return frame.assumed_iterations > 0; });
        if (unknown == warp->frames.end() && !cut) continue;
        for (; unknown != warp->frames.end(); ++unknown) unknown->leave = unknown->loop != kNowhere;
        guesses.add(Guess::paced_by_partner, warp->waiting_address());
        warp->release();
        return true;
    }
    auto steered = std::ranges::find_if(waiting, [](Warp* warp) { return warp->course != Course::free; });
    Warp& chosen = steered == waiting.end() ? *waiting[0] : **steered;
    for (Warp* warp : has_launch ? waiting : std::vector{&chosen}) {
        if (warp->course != Course::approaching) guesses.add(Guess::deadlock_broken, warp->waiting_address());
    }
    chosen.release();
    return !has_launch;
}

void Cluster::run_to(const Goal& loop, u64 iterations) {
    const Program& program = execution.program;
    Guesses& guesses = execution.unknowns.guesses;
    execution.unknowns.one_loop = true;
    goal = loop;
    goal->leads = leading_to(program, loop.loop);
    const Loop& own = program.loops[loop.loop];
    auto is_earlier = [&](const Loop& each) { return bool(goal->leads[each.header]); };
    bool distant = std::ranges::count_if(program.loops, is_earlier) > kMostEarlierLoops;
    if (distant) guesses.add(Guess::threads_assumed, own.start);
    reset(0, distant ? own.header : goal->leads[0] ? 0 : program.blocks[own.header].function);
    go_on_to(iterations);
    if (std::ranges::count(warps, Course::in_goal, &Warp::course)) return;
    guesses.add(Guess::loop_not_reached, own.start);
    reset(0, own.header);
    go_on_to(iterations);
}

// Ends when a warp has made its iterations and no steered warp can go on.
void Cluster::go_on_to(u64 iterations) {
    goal->iterations = iterations;
    auto any = [&](auto holds) { return std::ranges::any_of(warps, holds); };
    auto is_resting = [](Warp& warp) {
        return warp.course == Course::in_goal && warp.status == Status::parked;
    };
    auto is_busy = [&](Warp& warp) {
        return warp.course != Course::free && warp.status != Status::done && !is_resting(warp);
    };
    for (u64 start = work;;) {
        if (work - start > kMostGoalWork) cut_short();
        bool moved = round();
        if (!any(is_busy)) return;
        if ((moved && idle_rounds_ < kMostIdleRounds) || unpark()) continue;
        if (any(is_resting) || !end_a_wait()) return;
    }
}

// Of the warps that stand at a branch which none has passed, a guess lets the first go on. Failing that, and
// if no warp has arrived, those that came furthest are sent on all the same.
bool Cluster::unpark() {
    auto is_parked = [](const Warp& warp) {
        return warp.status == Status::parked && warp.course == Course::approaching;
    };
    std::optional<i32> unsure, furthest;
    for (const Warp& warp : warps) {
        if (!is_parked(warp)) continue;
        if (warp.parked_unsure) unsure = std::min(unsure.value_or(INT32_MAX), warp.current_block());
        furthest = std::max(furthest.value_or(0), warp.current_block());
    }
    if (!furthest) return false;
    bool arrived = std::ranges::count(warps, Course::in_goal, &Warp::course);
    for (Warp& warp : warps) {
        if (!is_parked(warp)) continue;
        if (!unsure && arrived) {
            goal->passed.insert(warp.current_block());
        } else if (warp.current_block() == unsure.value_or(*furthest) &&
                   warp.parked_unsure == unsure.has_value()) {
            warp.release();
        }
    }
    idle_rounds_ = 0;
    return true;
}

}  // namespace sassperf
