#include "sides.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

namespace sassperf {
namespace {

constexpr u32 kLongestColdSide = 32;  // Enough to pass a slow path its arguments.

}  // namespace

const std::array<Side, 2>& Sides::of(i32 fork, i32 loop) {
    auto [kept, fresh] = sides_.try_emplace(fork);
    if (!fresh) return kept->second;
    // Follows both ways in order until they join. Bit 0 is the jump, and bit 1 the other way.
    constexpr int kBoth = 3;
    std::map<i32, int> ways;
    const std::vector<i32>& targets = program_.blocks[fork].targets;
    for (i32 first : program_.blocks[fork].successors) {
        if (is_forward(fork, first, loop)) ways[first] = std::ranges::count(targets, first) ? 1 : 2;
    }
    std::array<u32, 2> own{};
    while (std::ranges::any_of(ways, [](auto& way) { return way.second != kBoth; })) {
        auto [number, way] = *ways.begin();
        ways.erase(ways.begin());
        const BasicBlock& block = program_.blocks[number];
        if (way != kBoth) {
            Side& side = kept->second[way - 1];
            own[way - 1] += block.size();
            side.instructions += block.size() + called(block);
            side.cold |= block.has_trap || block.is_slow_path;
            side.tensor |= block.has_tensor_work;
            side.accesses |= block.has_global_access;
        }
        for (i32 successor : block.successors) {
            if (is_forward(number, successor, loop)) ways[successor] |= way;
        }
    }
    for (int n = 0; n < 2; ++n) kept->second[n].cold &= own[n] <= kLongestColdSide;
    return kept->second;
}

u64 Sides::length_from(i32 origin, i32 first, i32 loop, bool longest) {
    if (first == kNowhere || !is_forward(origin, first, loop)) return 0;
    auto [kept, fresh] = lengths_.try_emplace({loop, longest});
    std::unordered_map<i32, u64>& lengths = kept->second;
    if (fresh) {
        std::vector<i32> blocks(loop == kNowhere ? program_.blocks.size() : 0);
        std::iota(blocks.begin(), blocks.end(), 0);
        if (loop != kNowhere) blocks = program_.loop_blocks[loop];
        for (auto number = blocks.rbegin(); number != blocks.rend(); ++number) {
            const BasicBlock& block = program_.blocks[*number];
            std::optional<u64> rest;
            for (i32 successor : block.successors) {
                bool closes = loop != kNowhere && successor == program_.loops[loop].header;
                if (!closes && !is_forward(*number, successor, loop)) continue;
                u64 length = closes ? 0 : lengths[successor];
                rest = !rest ? length : longest ? std::max(*rest, length) : std::min(*rest, length);
            }
            lengths[*number] = block.size() + called(block) + rest.value_or(0);
        }
    }
    return lengths[first];
}

}  // namespace sassperf
