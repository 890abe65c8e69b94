// Decodes a run's steps, with a what-if's changes.
#include "timing.hpp"

namespace sassperf {
namespace {

// By loop, from kNowhere: the code that runs between two runs of one of its instructions.
std::vector<i64> sizes_of_code(const Run& run, const std::vector<Op>& ops) {
    std::vector<std::set<i64>> addresses(run.program.loops.size() + 1);
    for (size_t n = 0; n < ops.size(); ++n) {
        if (ops[n].removed || (n && run.steps[n].instruction == run.steps[n - 1].instruction)) continue;
        for (i32 loop = run.loop_of(run.steps[n].instruction);; loop = run.parent_of(loop)) {
            addresses[loop + 1].insert(addresses[loop + 1].end(), ops[n].address);
            if (loop == kNowhere) break;
        }
    }
    std::vector<i64> sizes;
    for (const std::set<i64>& each : addresses) sizes.push_back(std::ssize(each) * kInstructionBytes);
    return sizes;
}

// Where addresses decide what a global access costs, they cannot be overruled.
void change_access(Step& step, const Step& changed, Level level) {
    if (!step.lanes ||
        (level == Level::by_address && step.space != Space::shared && changed.space != Space::shared))
        return;
    step.space = changed.space;
    step.wavefronts = changed.wavefronts;
    step.ideal_wavefronts = changed.ideal_wavefronts;
    step.sectors = changed.sectors;
    step.lines = changed.lines;
    step.hit_cycles = 0;
}

}  // namespace

std::vector<Op> ops_of(const Run& run, const Machine& machine, const LaunchSetup& setup,
                       const ProductOf& product_of, std::vector<Step>& steps) {
    std::vector<Op> ops;
    ops.reserve(steps.size());
    for (Step& step : steps) {
        auto replaced = setup.replaced.find(step.instruction);
        bool is_replaced = replaced != setup.replaced.end();
        const Instruction& instruction =
            is_replaced && replaced->second ? *replaced->second : run.program.instructions[step.instruction];
        if (auto changed = setup.accesses.find(step.instruction); changed != setup.accesses.end())
            change_access(step, changed->second, setup.level);
        bool multiplies = instruction.operation->is(Semantic::mma) && step.lanes;
        std::optional<Product> product =
            multiplies ? product_of(step.instruction, step.descriptor, step.known) : std::nullopt;
        Op& op =
            ops.emplace_back(decode(machine, instruction, step, product ? &*product : nullptr, setup.level));
        op.removed = is_replaced && !replaced->second;
        if (auto kept = setup.kept.find(step.instruction); kept != setup.kept.end()) op.kept = kept->second;
        op.cold = !setup.warm;
    }
    std::vector<i64> sizes = sizes_of_code(run, ops);
    for (size_t n = 0; n < ops.size(); ++n) {
        i32 loop = run.loop_of(steps[n].instruction);
        // Code that runs once, from warm caches, is not fetched again and again.
        if (loop != kNowhere || run.inputs.grid) add_fetch_cost(ops[n], sizes[loop + 1], machine.constants);
    }
    return ops;
}

}  // namespace sassperf
