#include "program.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>

namespace sassperf {

bool Program::publishes_map(const Operation& operation) const {
    return copies_tensors && operation.is(Semantic::atomic) && operation.has(Modifier::exchanges) &&
           is_global_access(operation) && operation.bytes == 4 && operation.last_result().place == kZero;
}

bool is_global_access(const Operation& operation) {
    switch (operation.semantic) {
        case Semantic::tensor_load:
        case Semantic::tensor_store:
        case Semantic::bulk_load:
        case Semantic::bulk_store:
            return true;
        default:
            return operation.space == Space::global || operation.space == Space::generic;
    }
}

Program::Program(std::vector<Instruction> code, std::vector<BasicBlock> graph, std::vector<Loop> nest)
    : instructions(std::move(code)),
      blocks(std::move(graph)),
      loops(std::move(nest)),
      loop_blocks(loops.size()),
      block_of(instructions.size(), kNowhere),
      counter_of(instructions.size()),
      counters(blocks.size()) {
    check();
    for (i32 number = 0; number < std::ssize(blocks); ++number) {
        BasicBlock& block = blocks[number];
        if (block.following != kNowhere) block.successors.push_back(block.following);
        for (i32 target : block.targets) {
            if (target != block.following) block.successors.push_back(target);
        }
        for (i32 successor : block.successors) blocks[successor].predecessors.push_back(number);
        if (block.callee != kNowhere) blocks[block.callee].callers.push_back(number);
        blocks[block.function].function_size += block.size();
        for (u32 n = block.first; n < block.end; ++n) {
            const Operation& operation = *instructions[n].operation;
            block_of[n] = number;
            if (is_global_access(operation)) counter_of[n] = static_cast<u32>(counters++);
            for (const Operand& source : operation.sources)
                maps_shared |=
                    source.kind == OperandKind::special && source.value == i64(Special::shared_window);
            copies_tensors |= operation.is(Semantic::tensor_load, Semantic::tensor_store);
            for (u32 earlier = block.first; operation.is(Semantic::mbarrier_other) && earlier < n;
                 ++earlier) {
                const Operation& store = *instructions[earlier].operation;
                if (store.is(Semantic::store) && store.space == Space::shared && store.bytes == 8)
                    mbarrier_stores.insert(earlier);
            }
            has_barriers |= operation.is(Semantic::barrier);
            steals_work |= operation.is(Semantic::steal_work);
            block.has_tensor_work |= operation.semantic == Semantic::mma;
            block.has_trap |= operation.semantic == Semantic::trap;
            block.has_global_access |= is_global_access(operation) && operation.semantic != Semantic::atomic;
        }
        for (i32 loop = block.loop; loop != kNowhere; loop = loops[loop].parent)
            loop_blocks[loop].push_back(number);
    }
    makes_maps =
        std::ranges::any_of(instructions, [&](auto& each) { return publishes_map(*each.operation); });
    // The compiler's checks of tensor memory share a trap, to which each of them jumps.
    for (BasicBlock& block : blocks)
        block.has_trap |= block.successors.size() == 1 && blocks[block.successors[0]].has_trap;
    for (size_t loop = 0; loop < loops.size(); ++loop) describe(loops[loop], loop_blocks[loop]);
}

void Program::describe(Loop& loop, const std::vector<i32>& body) {
    Places written;
    const Operation* swap = nullptr;
    std::vector<u32> reads;
    for (i32 number : body) {
        for (u32 n = blocks[number].first; n < blocks[number].end; ++n) {
            const Operation& operation = *instructions[n].operation;
            loop.synchronises |= !loop.is_wait && operation.is(Semantic::barrier, Semantic::mbarrier_try);
            loop.has_mbarriers |= operation.uses_mbarrier();
            if (!loop.polls) continue;
            if (operation.has(Modifier::swaps)) swap = &operation;
            if (operation.is(Semantic::load) && is_global_access(operation) &&
                operation.has(Modifier::past_l1))
                reads.push_back(n);
            for (Place place : operation.writes) written[place] = true;
        }
    }
    auto stays = [&](const Operation& each) {
        return each.address().place == kZero || !written[each.address().place];
    };
    loop.retries = swap && stays(*swap);
    for (u32 n : reads) {
        if (!swap && stays(*instructions[n].operation)) spins.insert(n);
    }
}

void Program::check() const {
    auto within = [](i32 index, i32 least, size_t size) {
        return index >= least && index < static_cast<i64>(size);
    };
    bool valid =
        std::ranges::all_of(instructions, [](const Instruction& each) { return each.operation != nullptr; });
    for (const BasicBlock& block : blocks) {
        valid &= block.first < block.end && block.end <= instructions.size();
        valid &=
            within(block.following, kNowhere, blocks.size()) && within(block.callee, kNowhere, blocks.size());
        valid &= within(block.function, 0, blocks.size()) && within(block.loop, kNowhere, loops.size());
        for (i32 target : block.targets) valid &= within(target, 0, blocks.size());
    }
    for (size_t n = 0; n < loops.size(); ++n) {
        valid &= within(loops[n].header, 0, blocks.size()) && within(loops[n].parent, kNowhere, n);
    }
    if (!valid) throw std::invalid_argument("the control-flow graph names something that does not exist");
}

bool Program::holds(i32 loop, i32 block) const {
    if (block == kNowhere) return false;
    i32 inner = blocks[block].loop;
    while (inner > loop) inner = loops[inner].parent;
    return inner == loop;
}

i32 Program::child_holding(i32 loop, i32 block) const {
    i32 child = kNowhere;
    for (i32 inner = blocks[block].loop; inner != kNowhere && inner != loop; inner = loops[inner].parent)
        child = inner;
    return child;
}

i32 Program::block_at(i64 address) const {
    auto found = std::ranges::find_if(
        blocks, [&](auto& block) { return instructions[block.first].address == address; });
    return found == blocks.end() ? kNowhere : static_cast<i32>(found - blocks.begin());
}

const Slice& Program::slice(Watch watch, Memory memory) const {
    // Threads may run launches of one program.
    static std::mutex mutex;
    std::scoped_lock lock(mutex);
    auto kept = slices_.find({watch, memory});
    if (kept != slices_.end()) return kept->second;
    return slices_[{watch, memory}] = make_slice(*this, watch, memory);
}

}  // namespace sassperf
