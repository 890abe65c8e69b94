// The clusters that are to be simulated, interpreted in full.
#pragma once

#include "plan.hpp"

namespace sassperf {

struct ClusterRecording {
    std::vector<Recording> blocks;
    Signals signals;
    double instructions = 0;
};

// What a run shows of the way to its goal.
struct Arrivals {
    std::vector<u32> warps;  // Those of a block that reach the goal; none if they had to be sent there.
    double chance = 1;       // How often they do, where data decides.
    u32 waiting = 0;         // Further ones that wait on the way for those to leave it.
};

class Run {
public:
    // The busiest SM's clusters, from entry to exit.
    Run(const Program& program, const Inputs& inputs, const LaunchSetup& setup, const Survey& survey);
    // One wave on one SM, whose warps are steered to a loop and stay there until it is steady.
    Run(const Program& program, const Inputs& inputs, const LaunchSetup& setup, i32 goal);

    // Where each iteration of a loop begins in a warp's stream.
    std::vector<size_t> starts(const std::vector<Entry>& stream, i32 loop) const;
    // Distinct iterations of a loop, as step numbers, the commonest first.
    std::vector<std::vector<u32>> iterations(i32 loop) const;
    // The loop that an instruction runs in, through its function's caller; and the one around a loop.
    i32 loop_of(u32 instruction) const { return loop_of_block_[program.block_of[instruction]]; }
    i32 parent_of(i32 loop) const { return parents_[loop]; }
    bool is_inside(u32 instruction, i32 loop) const;

    const Program& program;
    const Inputs& inputs;
    const Survey* survey = nullptr;
    i32 goal = kNowhere;
    std::vector<Planned> planned;
    std::vector<std::shared_ptr<ClusterRecording>> recordings;  // One for each of those.
    std::vector<Step> steps;                                    // Those that the streams name.
    std::vector<u64> addresses;  // By step: that of the first active lane, when it was first seen.
    std::unordered_map<u32, i64> strides;
    std::vector<double> active_lanes;  // By basic block, in a mean run.
    std::vector<SharedAccess> shared_accesses;
    Guesses guesses;

    Arrivals arrivals;
    u64 wanted_iterations = 0;  // Of the goal, for its rate to settle.
    u64 period = 0;             // After which its iterations repeat; 0 if they do not.

private:
    void finish(Execution& execution);
    void nest_functions();

    std::vector<i32> loop_of_block_, parents_;
};

// Without going round the loop. `any_iteration` is as in a Goal.
Arrivals arrivals_at(const Program& program, const Inputs& inputs, i32 loop, bool any_iteration);

}  // namespace sassperf
