// A kernel's instructions and control flow, as Python found them.
#pragma once

#include <bitset>
#include <map>
#include <set>

#include "isa.hpp"

namespace sassperf {

#define SASSPERF_ENDINGS(X) X(fall) X(branch) X(indirect) X(call) X(ret) X(exit)
enum class Ending : u8 { SASSPERF_ENDINGS(SASSPERF_ENUMERATOR) };

constexpr i32 kNowhere = -1;

// Blocks are numbered in reverse postorder, so that only a back edge leads to a lower number.
struct BasicBlock {
    u32 first = 0, end = 0;  // Its instructions.
    Ending ending = Ending::fall;
    std::vector<Operand> conditions;  // All must hold for the ending to happen.
    i32 following = kNowhere;
    std::vector<i32> targets;
    i32 callee = kNowhere;
    i32 function = 0;  // Its function's entry.
    i32 loop = kNowhere;
    bool is_branch = false;  // Even one that is never taken, and so ends as `fall`.
    bool is_slow_path = false;

    std::vector<i32> successors, predecessors, callers;
    bool has_tensor_work = false, has_global_access = false, has_trap = false;
    u32 function_size = 0;  // For an entry, the instructions of its function.

    u32 size() const { return end - first; }
};

struct Loop {
    i32 header = 0;
    i32 parent = kNowhere;
    i64 start = 0;
    bool is_wait = false;  // It only retries an mbarrier or an allocation, or serves lanes in turn.
    bool polls = false;    // It only reads memory until that changes.
    bool chooses =
        false;  // It only takes the larger or the smaller of values, so a swap seldom changes its word.

    bool retries = false;       // It repeats a compare-and-swap on one address.
    bool synchronises = false;  // It holds a wait for other warps.
    bool has_mbarriers = false;
};

// Registers, then shared memory as a whole, then the words of the stack.
constexpr u32 kSharedPlace = kRegisterPlaces;
constexpr u32 kFirstStackPlace = kSharedPlace + 1;
using Places = std::bitset<1024>;

// The few instructions that decide paths and the addresses that matter.
struct Slice {
    struct Task {
        u32 instruction;
        bool observe, evaluate;
        bool opaque;        // Its results are taken as data.
        bool serves_guard;  // Its results are read only under its own guard.
    };
    std::vector<std::vector<Task>> tasks;  // By block.
    std::vector<Places> needed;            // As each block begins.
    std::vector<Places> written;           // By each block's tasks.
    std::vector<bool> floats;              // By instruction: the float arithmetic among them.
    std::vector<bool> on_data;             // And that which is known to work on data.
    bool reads_shared = false;
    bool synchronised = false;  // Warps depend on what others store.
    bool reads_global = false;
    bool has_warpgroups = false;
    bool draws_tickets = false;  // What an atomic in global memory returns decides paths or addresses.

    // The instructions whose results it needs.
    std::vector<u32> evaluated() const {
        std::vector<u32> instructions;
        for (const std::vector<Task>& block : tasks) {
            for (const Task& task : block) {
                if (task.evaluate) instructions.push_back(task.instruction);
            }
        }
        return instructions;
    }
};

enum class Watch : u8 { everything, global_memory, paths };
// What global memory holds: nothing known, what it held at the start, or also what the launch has stored.
enum class Memory : u8 { unknown, initial, updated };

class Program {
public:
    // Throws std::invalid_argument if an index is out of range.
    Program(std::vector<Instruction> instructions, std::vector<BasicBlock> blocks, std::vector<Loop> loops);

    bool holds(i32 loop, i32 block) const;
    // The loop directly inside `loop`, which may be none, that holds the block.
    i32 child_holding(i32 loop, i32 block) const;
    i32 block_at(i64 address) const;
    const Instruction& last_of(i32 block) const { return instructions[blocks[block].end - 1]; }
    const Slice& slice(Watch watch, Memory memory) const;
    // A kernel builds a tensor map in shared memory, and a warp exchanges its words into global memory.
    bool publishes_map(const Operation& operation) const;

    std::vector<Instruction> instructions;
    std::vector<BasicBlock> blocks;
    std::vector<Loop> loops;  // Each before those that it holds.
    std::vector<std::vector<i32>> loop_blocks;
    std::vector<i32> block_of;  // By instruction.
    // A run is counted in one vector: first each basic block's executions, then each global access's lanes.
    std::vector<u32> counter_of;  // By instruction, for those accesses.
    size_t counters = 0;
    bool maps_shared = false;  // It reaches shared memory by generic addresses.
    bool copies_tensors = false, makes_maps = false;
    bool steals_work = false;  // Its clusters take over those that have not started.
    bool has_barriers = false;
    std::set<u32> spins;  // The loads that a loop repeats on one address in global memory, until it changes.
    // Blackwell sets up an mbarrier at each lane's own address by a plain store, and then flushes the unit's
    // cache. These are the stores of that width before such a flush.
    std::set<u32> mbarrier_stores;

private:
    void check() const;
    void describe(Loop& loop, const std::vector<i32>& body);

    mutable std::map<std::pair<Watch, Memory>, Slice> slices_;
};

Slice make_slice(const Program& program, Watch watch, Memory memory);
bool is_global_access(const Operation& operation);

}  // namespace sassperf
