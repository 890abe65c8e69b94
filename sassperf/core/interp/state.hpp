// What the warps of a launch, of a cluster and of a block have in common.
#pragma once

#include "../unknowns/unknowns.hpp"
#include "shared_memory.hpp"
#include "synchronisation.hpp"

namespace sassperf {

// A loop to which the warps are steered, whatever is unknown on the way, and in which they are then kept.
struct Goal {
    i32 loop;
    // The warps come in an unknown iteration of the loops around it, not in the first.
    bool any_iteration = false;

    std::vector<bool> leads{};        // The blocks that lead there.
    u64 iterations = 0;               // Warps stop after so many.
    std::map<i32, double> chances{};  // For the branches that data must pass on the way, how often it does.
    std::set<i32> passed{};           // The branches on the way that some lane has passed of itself.
    bool varies = false;              // Known values may make later iterations do what these have not.
};

struct SharedAccess {
    u32 instruction;
    SharedKind kind;
    u32 bytes;
    Mask mask;
    Addresses addresses;
};

// What a what-if changes of the addresses, by instruction, and of the paths.
struct Relayout {
    std::set<u32> conflict_free, coalesced, aligned, made_shared;
    bool without_retries = false;  // Every compare-and-swap succeeds.
};

// What lasts from one cluster of a launch to the next.
struct Execution {
    Execution(const Program& program, const Inputs& inputs, Memory memory)
        : program(program), inputs(inputs), memory(memory), unknowns(program, inputs), steps(program) {}
    Execution(const Program& program, const Inputs& inputs)
        : Execution(program, inputs, usual_memory(inputs)) {}

    static Memory usual_memory(const Inputs& inputs) {
        return inputs.contents.empty() ? Memory::unknown : Memory::initial;
    }

    const Program& program;
    const Inputs& inputs;
    Memory memory;
    Unknowns unknowns;
    Steps steps;
    Relayout relayout;
    std::unordered_map<u32, i64> strides;  // By instruction, between its first two lanes.
    std::optional<std::vector<SharedAccess>> shared_accesses;
    // By basic block: its recorded runs, and their lanes.
    std::vector<std::pair<u64, u64>> active = decltype(active)(program.blocks.size());
};

struct Block {
    u32 rank;
    SharedMemory shared{};
    Recording recording{};
    Swaps swaps{};
    u32 staged_bytes = 0;  // Stored to shared memory since its last tensor store.
};

struct ClusterState {
    ClusterState(Execution& execution, Watch watch)
        : execution(execution), slice(execution.program.slice(watch, execution.memory)), watch(watch) {}

    Execution& execution;
    const Slice& slice;
    Watch watch;
    std::optional<Goal> goal;
    u64 number = 0;
    bool cut = false;  // It has run too long, and every loop ends now.

    std::vector<Block> blocks;
    Synchronisation sync;
    std::map<std::pair<u64, u32>, u64> tickets;  // How many each rank has drawn from each counter.
    std::unordered_map<u64, u32> map_words;      // By address, of the tensor maps that it has made.
    Log log;
    std::vector<Extent> extents;
    std::vector<double> counts;  // As Program::counters has them, skipped iterations included.
    double instructions = 0;     // Likewise.
    u64 work = 0;                // Those really interpreted.
};

}  // namespace sassperf
