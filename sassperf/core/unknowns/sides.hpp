// What lies on either side of a branch.
#pragma once

#include <map>
#include <unordered_map>

#include "../program.hpp"

namespace sassperf {

// What runs on one side of a branch only.
struct Side {
    u32 instructions = 0;
    bool cold = false, tensor = false, accesses = false;
};

class Sides {
public:
    explicit Sides(const Program& program) : program_(program) {}

    // The side of the target, and that of the following block.
    const std::array<Side, 2>& of(i32 block, i32 loop);
    // The instructions from an edge to the end of the loop's iteration, or of the function.
    u64 length_from(i32 origin, i32 first, i32 loop, bool longest);

private:
    bool is_forward(i32 block, i32 successor, i32 loop) const {
        return successor > block && (loop == kNowhere || program_.holds(loop, successor));
    }
    u32 called(const BasicBlock& block) const {
        return block.callee == kNowhere ? 0 : program_.blocks[block.callee].function_size;
    }

    const Program& program_;
    std::unordered_map<i32, std::array<Side, 2>> sides_;
    std::map<std::pair<i32, bool>, std::unordered_map<i32, u64>> lengths_;
};

}  // namespace sassperf
