#include "run.hpp"

#include <cmath>

#include "../interp/cluster.hpp"

namespace sassperf {
namespace {

constexpr double kBudget = 3e5;        // In simulated instructions.
constexpr double kReserve = 8e6;       // For loops that never repeat themselves.
constexpr u64 kLeastAllowance = 1600;  // Of those, for each warp.
constexpr double kOtherKind = 0.1;     // By which a cluster's length may differ from its twin's.
constexpr u64 kFewBlocks = 3, kSettling = 4;

// Short loops get more iterations, since their warps take longer to find a phase and cost little to run.
constexpr double kGoalBudget = 2e4;
constexpr u64 kFewestIterations = 6, kMostIterations = 72;
// Where known values decide branches, so many iterations are looked at for work that is seldom done.
constexpr u64 kVaryingIterations = 18, kLongestVarying = 1024;

constexpr size_t kMostListed = 8, kLongestListed = 4096;

using Course = Warp::Course;

Arrivals arrivals_of(const Cluster& cluster) {
    Arrivals found;
    for (const Warp& warp : cluster.warps) {
        if (warp.block.rank) break;
        if (warp.course == Course::in_goal) found.warps.push_back(warp.number);
        found.waiting += warp.course == Course::approaching && warp.status == Warp::Status::blocked;
    }
    if (cluster.execution.unknowns.guesses.has(Guess::loop_not_reached)) found.warps.clear();
    for (auto [block, chance] : cluster.goal->chances) found.chance *= chance;
    return found;
}

std::shared_ptr<ClusterRecording> recording_of(Cluster& cluster) {
    auto recording = std::make_shared<ClusterRecording>();
    for (Block& block : cluster.blocks) recording->blocks.push_back(std::move(block.recording));
    recording->signals = std::move(cluster.sync.signals);
    recording->instructions = cluster.instructions;
    return recording;
}

// The fewest iterations after which all but the first repeat, if as many again bear that out.
u64 period_of(const std::vector<u64>& hashes) {
    for (size_t length = 1; 2 * length < hashes.size(); ++length) {
        if (std::equal(hashes.begin() + 1 + length, hashes.end(), hashes.begin() + 1)) return length;
    }
    return 0;
}

}  // namespace

Arrivals arrivals_at(const Program& program, const Inputs& inputs, i32 loop, bool any_iteration) {
    Execution execution(program, inputs);
    Cluster cluster(execution, Watch::everything);
    cluster.run_to({loop, any_iteration}, 0);
    Arrivals found = arrivals_of(cluster);
    // Those that wait their turn will come too.
    for (const Warp& warp : cluster.warps) {
        bool waits = warp.course == Course::approaching && warp.status == Warp::Status::blocked;
        if (waits && !warp.block.rank && !found.warps.empty()) found.warps.push_back(warp.number);
    }
    return found;
}

Run::Run(const Program& code, const Inputs& given, const LaunchSetup& setup, const Survey& surveyed)
    : program(code),
      inputs(given),
      survey(&surveyed),
      planned(plan(surveyed, given, setup, setup.effort * kBudget)) {
    Execution execution(program, inputs, surveyed.memory);
    execution.relayout = setup.relayout;
    execution.unknowns.hints = surveyed.hints;
    execution.unknowns.contents.history = surveyed.history;
    if (setup.keeps_shared_accesses) execution.shared_accesses.emplace();
    u64 size = inputs.cluster_blocks(), count = planned.size();
    u64 allowance =
        size * std::max(static_cast<u64>(setup.effort * kBudget) / count, kLeastAllowance * inputs.warps());
    // Two or three blocks start in step on an SM, and take many iterations to find the phases that they keep.
    bool settles = setup.blocks_per_sm > 1 && setup.blocks_per_sm <= kFewBlocks;
    if (settles && setup.effort >= 1) allowance *= kSettling;
    u64 reserve = static_cast<u64>(setup.effort * (setup.level == Level::by_address ? kReserve : kBudget));
    Effort effort{allowance / 4, 2 * allowance, 8 * allowance + size * reserve / count};
    Cluster cluster(execution, Watch::everything);
    std::map<u64, std::shared_ptr<ClusterRecording>> made;
    auto interpreted = [&](u64 number) {
        auto& recording = made[number];
        if (recording) return recording;
        // A cluster that is far longer than the others may need all of the reserve.
        Effort own = effort;
        if (auto known = surveyed.lengths.find(number);
            known != surveyed.lengths.end() && known->second.work > 2 * surveyed.mean_length)
            own.most += size * reserve / 2;
        cluster.run(number, own);
        return recording = recording_of(cluster);
    };
    for (const Planned& each : planned) {
        auto recording = interpreted(each.cluster);
        bool stands_for_others = each.twin != each.cluster;
        if (stands_for_others && std::abs(recording->instructions - each.length) > kOtherKind * each.length)
            recording = interpreted(each.twin);
        recordings.push_back(recording);
    }
    finish(execution);
}

Run::Run(const Program& code, const Inputs& given, const LaunchSetup& setup, i32 loop)
    : program(code), inputs(given), goal(loop), planned(setup.blocks_per_sm, {0, 0, 0}) {
    Execution execution(program, inputs);
    execution.relayout = setup.relayout;
    if (setup.keeps_shared_accesses) execution.shared_accesses.emplace();
    Cluster cluster(execution, Watch::everything);
    cluster.run_to({loop}, 1);
    double issued = 0, longest = 0;
    for (const Warp& warp : cluster.warps) {
        double own =
            warp.course == Course::in_goal ? double(warp.block.recording.streams[warp.number].size()) : 0;
        issued += own * setup.blocks_per_sm / inputs.cluster_blocks();
        longest = std::max(longest, own);
    }
    u64 affordable = static_cast<u64>(kGoalBudget / std::max(issued, 1.0));
    wanted_iterations =
        static_cast<u64>(setup.effort * double(std::clamp(affordable, kFewestIterations, kMostIterations)));
    wanted_iterations = std::max<u64>(wanted_iterations, 3);
    // Warps do not keep in step, so the first must have some to spare.
    u64 interpreted = wanted_iterations + 2;
    cluster.go_on_to(interpreted);
    if (cluster.goal->varies && interpreted < kVaryingIterations && longest <= kLongestVarying)
        cluster.go_on_to(kVaryingIterations);
    arrivals = arrivals_of(cluster);
    recordings.assign(planned.size(), recording_of(cluster));
    finish(execution);

    std::vector<u64> hashes(cluster.goal->iterations);
    for (const Recording& block : recordings[0]->blocks) {
        for (const std::vector<Entry>& stream : block.streams) {
            std::vector<size_t> own = starts(stream, goal);
            if (own.empty() || own[0]) continue;
            while (hashes.size() > own.size()) hashes.pop_back();
            own.push_back(stream.size());
            for (size_t n = 0; n < hashes.size(); ++n) {
                for (size_t entry = own[n]; entry < own[n + 1]; ++entry)
                    hashes[n] = mix(hashes[n], stream[entry].step);
            }
        }
    }
    period = period_of(hashes);
    wanted_iterations = std::max(wanted_iterations, period ? 2 * period : cluster.goal->iterations - 2);
}

// Keeps the steps that were used, in the order of their instructions.
void Run::finish(Execution& execution) {
    const Steps& all = execution.steps;
    std::set<ClusterRecording*> distinct;
    for (const auto& recording : recordings) distinct.insert(recording.get());
    auto for_entries = [&](auto visit) {
        for (ClusterRecording* recording : distinct) {
            for (Recording& block : recording->blocks) {
                for (std::vector<Entry>& stream : block.streams) std::ranges::for_each(stream, visit);
            }
        }
    };
    std::vector<u32> numbers(all.all.size(), kNoSignal), used;
    for_entries([&](const Entry& entry) {
        if (std::exchange(numbers[entry.step], 0) == kNoSignal) used.push_back(entry.step);
    });
    std::ranges::sort(used, {}, [&](u32 number) { return std::pair{all.all[number].instruction, number}; });
    for (u32 number : used) {
        numbers[number] = static_cast<u32>(steps.size());
        steps.push_back(all.all[number]);
        addresses.push_back(all.addresses[number]);
    }
    for_entries([&](Entry& entry) { entry.step = numbers[entry.step]; });
    strides = std::move(execution.strides);
    for (auto [runs, lanes] : execution.active)
        active_lanes.push_back(runs ? double(lanes) / double(runs) : kWarpSize);
    shared_accesses = std::move(execution.shared_accesses).value_or(std::vector<SharedAccess>{});
    guesses = execution.unknowns.guesses;
    nest_functions();
}

// A function belongs to the loop around the call that runs most often, and a wait to the loop around it.
void Run::nest_functions() {
    std::vector<bool> runs(program.blocks.size());
    for (const Step& step : steps) runs[program.block_of[step.instruction]] = true;
    auto own_loop = [&](i32 loop) {
        while (loop != kNowhere && program.loops[loop].is_wait) loop = program.loops[loop].parent;
        return loop;
    };
    std::map<i32, i32> called_in;  // By function.
    auto outside = [&](auto& self, i32 function) -> i32 {
        auto [kept, fresh] = called_in.try_emplace(function, kNowhere);
        const std::vector<i32>& callers = program.blocks[function].callers;
        if (!fresh || callers.empty()) return kept->second;
        i32 site = std::ranges::max(callers, {}, [&](i32 caller) {
            bool recurses = program.blocks[caller].function == function;
            return std::tuple{!recurses, bool(runs[caller]),
                              survey ? survey->counts[caller] : program.holds(goal, caller)};
        });
        i32 loop = own_loop(program.blocks[site].loop), around = self(self, program.blocks[site].function);
        return called_in[function] = loop != kNowhere ? loop : around;
    };
    for (const BasicBlock& block : program.blocks) {
        i32 loop = own_loop(block.loop);
        loop_of_block_.push_back(
            loop != kNowhere || !runs[loop_of_block_.size()] ? loop : outside(outside, block.function));
    }
    for (const Loop& loop : program.loops) {
        i32 parent = own_loop(loop.parent), number = static_cast<i32>(parents_.size());
        if (parent == kNowhere && runs[loop.header])
            parent = outside(outside, program.blocks[loop.header].function);
        // Functions that call each other would otherwise hold each other.
        for (i32 around = parent; around != kNowhere && around <= number; around = parents_[around]) {
            if (around != number) continue;
            parent = kNowhere;
            break;
        }
        parents_.push_back(parent);
    }
}

bool Run::is_inside(u32 instruction, i32 loop) const {
    i32 around = loop_of(instruction);
    while (around != loop && around != kNowhere) around = parents_[around];
    return around == loop;
}

std::vector<size_t> Run::starts(const std::vector<Entry>& stream, i32 loop) const {
    u32 header = program.blocks[program.loops[loop].header].first;
    std::vector<size_t> found;
    for (size_t n = 0; n < stream.size(); ++n) {
        if (steps[stream[n].step].instruction == header) found.push_back(n);
    }
    return found;
}

std::vector<std::vector<u32>> Run::iterations(i32 loop) const {
    std::vector<bool> inside(steps.size());
    for (size_t n = 0; n < steps.size(); ++n) inside[n] = is_inside(steps[n].instruction, loop);
    std::map<std::vector<u32>, std::pair<i64, size_t>> seen;  // How often, negated, and when first.
    auto note = [&](const std::vector<Entry>& stream, size_t begin, size_t end) {
        std::vector<u32> own;
        std::set<u32> listed;
        for (size_t n = begin; n < end && inside[stream[n].step]; ++n) {
            // Further iterations of inner loops add nothing to a long list.
            if (own.size() >= kLongestListed && listed.empty()) {
                for (u32 step : own) listed.insert(steps[step].instruction);
            }
            if (own.size() < kLongestListed || listed.insert(steps[stream[n].step].instruction).second)
                own.push_back(stream[n].step);
        }
        if (!own.empty()) --seen.try_emplace(std::move(own), 0, seen.size()).first->second.first;
    };
    for (const auto& recording : recordings) {
        for (const Recording& block : recording->blocks) {
            for (const std::vector<Entry>& stream : block.streams) {
                std::vector<size_t> own = starts(stream, loop);
                own.push_back(stream.size());
                for (size_t n = 0; n + 1 < own.size(); ++n) note(stream, own[n], own[n + 1]);
            }
        }
        if (!seen.empty()) break;
    }
    std::vector<std::vector<u32>> found;
    for (auto& [own, count] : seen) found.push_back(own);
    std::ranges::sort(found, {}, [&](const std::vector<u32>& own) { return seen[own]; });
    // A rare one is kept if it has an instruction that the common ones lack.
    std::set<u32> shown;
    size_t kept = 0;
    std::erase_if(found, [&](const std::vector<u32>& own) {
        size_t before = shown.size();
        for (u32 step : own) shown.insert(steps[step].instruction);
        return ++kept > kMostListed && shown.size() == before;
    });
    return found;
}

}  // namespace sassperf
