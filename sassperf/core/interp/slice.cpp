// Picks out the instructions that decide paths, addresses and descriptors. The others are never evaluated.
#include <algorithm>
#include <set>

#include "../program.hpp"

namespace sassperf {
namespace {

constexpr Place kStackPointer = 1;
constexpr u32 kStackPlaces = Places().size() - kFirstStackPlace;

// `synchronised` is whether warps depend on each other.
bool is_observed(const Operation& operation, Watch watch, bool synchronised) {
    using enum Semantic;
    bool reports = operation.is(store, atomic) && operation.has(Modifier::completes_bytes);
    bool synchronises =
        operation.is_barrier() || operation.uses_mbarrier() || operation.is_bulk_copy() || reports;
    if (watch == Watch::everything) {
        return synchronises || operation.space != Space::none ||
               operation.is(read_special, shuffle, mma, tmem_access, tmem_copy, other_memory, fence, sleep);
    }
    return (watch == Watch::global_memory && is_global_access(operation)) || (synchronised && synchronises);
}

void add(Places& places, Place first, u32 count = 1) {
    for (u32 n = 0; first != kZero && n < count && first + n < kRegisterPlaces; ++n) places[first + n] = true;
}

void add_observed(Places& needed, const Operation& operation) {
    add(needed, operation.guard.place);
    if (operation.is_barrier() || operation.uses_mbarrier() || operation.is_bulk_copy()) {
        for (Place place : operation.reads) add(needed, place);
        return;
    }
    if (operation.semantic == Semantic::mma || operation.semantic == Semantic::sleep) {
        // Python puts a tcgen05 product's descriptor first, and drops the other sources.
        add(needed, operation.source(0).place);
        return;
    }
    for (const Operand& source : operation.sources) {
        if (source.kind != OperandKind::address && source.kind != OperandKind::constant) continue;
        bool wide = is_global_access(operation) &&
                    &source == &operation.address(operation.semantic == Semantic::async_copy);
        // A store that reports to an mbarrier has that in its address's second register.
        add(needed, source.place,
            (wide && !source.narrow) || operation.has(Modifier::completes_bytes) ? 2 : 1);
        add(needed, source.uniform, wide ? 2 : 1);
    }
    for (const Operand& predicate : operation.predicates) add(needed, predicate.place);
}

// The places in memory that an access may touch. Words of the stack are told apart by their offset.
Places memory_places(const Operation& operation) {
    Places places;
    const Operand& address = operation.address();
    if (operation.space == Space::shared || operation.semantic == Semantic::async_copy) {
        places[kSharedPlace] = true;
    } else if (operation.space == Space::local && address.place == kStackPointer) {
        for (u32 word = 0; word * 4 < operation.bytes; ++word) {
            places[kFirstStackPlace + (static_cast<u64>(address.value) / 4 + word) % kStackPlaces] = true;
        }
    } else if (operation.space == Space::local || operation.space == Space::generic) {
        places = ~places << kFirstStackPlace;
    }
    return places;
}

void add_evaluated(Places& needed, const Operation& operation) {
    Semantic semantic = operation.semantic;
    bool opaque =
        semantic == Semantic::data || semantic == Semantic::mma || semantic == Semantic::check_division;
    bool stores_data = semantic == Semantic::store && operation.has(Modifier::matrix_rows);
    if (semantic == Semantic::to_uniform && operation.has(Modifier::combine_or))
        add(needed, operation.result(0).place);
    if (stores_data) add_observed(needed, operation);
    for (Place place : operation.reads) {
        if (!(opaque || stores_data) || place >= kFirstPredicate) add(needed, place);
    }
    if ((semantic == Semantic::load && !operation.has(Modifier::matrix_rows)) ||
        (semantic == Semantic::atomic && operation.space == Space::shared))
        needed |= memory_places(operation);
}

// Calls and returns included.
std::vector<std::vector<i32>> blocks_before(const Program& program) {
    std::vector<std::vector<i32>> before;
    for (const BasicBlock& block : program.blocks) {
        before.push_back(block.predecessors);
        before.back().insert(before.back().end(), block.callers.begin(), block.callers.end());
    }
    for (i32 number = 0; number < std::ssize(program.blocks); ++number) {
        if (program.blocks[number].ending != Ending::ret) continue;
        for (i32 caller : program.blocks[program.blocks[number].function].callers) {
            i32 following = program.blocks[caller].following;
            if (following != kNowhere) before[following].push_back(number);
        }
    }
    return before;
}

// The places whose values are still to be read, going backwards through a basic block. One that only the
// lanes under some guard read is not needed before a write under that guard.
class Needs {
public:
    explicit Needs(const Places& after) : all(after) {}

    void read(const Places& places, const Operand& guard) {
        std::erase_if(guarded_,
                      [&](const Guarded& each) { return places[each.place] && !each.is_under(guard); });
        if (Places fresh = places & ~all; guard.place != kZero && fresh.any()) {
            for (Place place = 0; place < kRegisterPlaces; ++place) {
                if (fresh[place] && place != guard.place)
                    guarded_.push_back({place, guard.place, guard.inverted});
            }
        }
        all |= places;
    }

    void write(Place place, const Operation& operation) {
        auto found = std::ranges::find(guarded_, place, &Guarded::place);
        if (found == guarded_.end()) {
            if (!operation.is_guarded()) all[place] = false;
            if (all[place] && place < kFirstPredicate)
                guarded_.push_back({place, operation.guard.place, !operation.guard.inverted});
        } else if (!operation.is_guarded() || found->is_under(operation.guard)) {
            all[place] = false;
            guarded_.erase(found);
        }
    }

    // Whether all who read what it writes have its guard.
    bool serves_only_its_guard(const Operation& operation) const {
        return operation.is_guarded() && !operation.writes_memory() &&
               std::ranges::all_of(operation.writes, [&](Place place) {
                   auto found = std::ranges::find(guarded_, place, &Guarded::place);
                   return !all[place] || (found != guarded_.end() && found->is_under(operation.guard));
               });
    }

    void change_guard(Place predicate) {
        std::erase_if(guarded_, [&](const Guarded& each) { return each.guard == predicate; });
    }

    Places all;

private:
    struct Guarded {
        Place place, guard;
        bool inverted;

        bool is_under(const Operand& other) const {
            return other.place == guard && other.inverted == inverted;
        }
    };

    std::vector<Guarded> guarded_;
};

// By instruction: whether it is float arithmetic on a register that, in its loop, only loads and products
// write.
std::vector<bool> floats_on_data(const Program& program) {
    std::vector<Places> loaded(program.loops.size()), computed(program.loops.size());
    std::vector<bool> found(program.instructions.size());
    auto for_looped = [&](auto function) {
        for (const BasicBlock& block : program.blocks) {
            for (u32 n = block.first; block.loop != kNowhere && n < block.end; ++n)
                function(block.loop, n, *program.instructions[n].operation);
        }
    };
    for_looped([&](i32 loop, u32, const Operation& operation) {
        bool is_data = operation.semantic == Semantic::mma ||
                       (operation.semantic == Semantic::load && operation.space != Space::local);
        for (Place place : operation.writes) (is_data ? loaded : computed)[loop][place] = true;
    });
    for_looped([&](i32 loop, u32 n, const Operation& operation) {
        found[n] = operation.is_float_arithmetic() && std::ranges::any_of(operation.reads, [&](Place place) {
                       return loaded[loop][place] && !computed[loop][place];
                   });
    });
    return found;
}

// Marks the floats by which integers are divided, as for a block's place in its cluster. They are indices
// wherever they go.
void add_divisions(const Program& program, std::vector<bool>& floats) {
    auto passes = [](const Operation& each) {
        return each.is_float_arithmetic() || each.is(Semantic::add, Semantic::move);
    };
    std::vector<bool> from_integer;
    Places marked;
    auto is_marked = [&](Place place) { return marked[place]; };
    for (const Instruction& instruction : program.instructions) {
        const Operation& operation = *instruction.operation;
        from_integer.push_back(operation.is(Semantic::int_to_float) ||
                               (passes(operation) && std::ranges::any_of(operation.reads, is_marked)));
        for (Place place : operation.writes) marked[place] = from_integer.back();
    }
    marked.reset();
    for (size_t n = floats.size(); n-- > 0;) {
        const Operation& operation = *program.instructions[n].operation;
        bool to_integer = operation.is(Semantic::float_to_int) ||
                          (passes(operation) && std::ranges::any_of(operation.writes, is_marked));
        for (Place place : operation.writes) marked[place] = false;
        for (Place place : operation.reads) marked[place] = marked[place] || to_integer;
        floats[n] = floats[n] || (from_integer[n] && to_integer);
    }
}

struct Scope {
    Watch watch;
    Memory memory;
    // The slice that leaves out what other warps store, once that has proved too little.
    const Slice* unsynchronised = nullptr;
};

void visit(const Program& program, i32 number, Places after, const Scope& scope, Slice& slice) {
    const BasicBlock& block = program.blocks[number];
    const Slice* unsynchronised = scope.unsynchronised;
    bool retries = block.loop != kNowhere && program.loops[block.loop].retries;
    std::vector<Slice::Task>& tasks = slice.tasks[number];
    tasks.clear();
    for (const Operand& condition : block.conditions) add(after, condition.place);
    if (block.ending == Ending::indirect) add(after, program.last_of(number).operation->source(0).place);
    Needs needs(after);
    for (u32 n = block.end; n-- > block.first;) {
        const Operation& operation = *program.instructions[n].operation;
        bool evaluate = std::ranges::any_of(operation.writes, [&](Place place) { return needs.all[place]; });
        for (Place place : operation.writes) {
            if (place >= kFirstPredicate) needs.change_guard(place);
        }
        // A warp in another branch may read shared memory, so the flow of control cannot tell whether it is
        // needed.
        if (operation.space == Space::shared || operation.semantic == Semantic::async_copy) {
            evaluate |= unsynchronised && operation.writes_memory();
        } else if (operation.writes_memory()) {
            evaluate |= (memory_places(operation) & needs.all).any() || program.publishes_map(operation);
            evaluate |= unsynchronised && is_global_access(operation) && scope.memory == Memory::updated;
            evaluate |= unsynchronised && operation.space == Space::generic && operation.is(Semantic::store);
        }
        // A float that only goes to shared memory is no index, and following it would take in all of a
        // kernel's work.
        bool opaque = slice.on_data[n] ||
                      (unsynchronised && operation.is_float_arithmetic() && !unsynchronised->floats[n]);
        bool observe = is_observed(operation, scope.watch, unsynchronised) ||
                       (retries && operation.has(Modifier::swaps) && operation.space == Space::shared);
        bool sets_up =
            (scope.watch == Watch::everything || unsynchronised) && program.mbarrier_stores.contains(n);
        observe |= sets_up;
        bool serves_guard = evaluate && needs.serves_only_its_guard(operation);
        Places read;
        if (evaluate) {
            for (Place place : operation.writes) {
                slice.written[number][place] = true;
                needs.write(place, operation);
            }
            if (operation.writes_memory()) slice.written[number] |= memory_places(operation);
            opaque ? add(read, operation.guard.place) : add_evaluated(read, operation);
            read[kSharedPlace] =
                read[kSharedPlace] ||
                (program.maps_shared && operation.space == Space::generic && operation.is(Semantic::load));
            slice.floats[n] = operation.is_float_arithmetic();
            slice.draws_tickets |= operation.semantic == Semantic::atomic &&
                                   operation.space != Space::shared && !program.publishes_map(operation);
            slice.reads_global |= operation.semantic == Semantic::load && is_global_access(operation);
            slice.reads_shared |= read[kSharedPlace];
        }
        slice.has_warpgroups |= operation.semantic == Semantic::mma_fence;
        if (observe) add_observed(read, operation);
        if (sets_up) add_evaluated(read, operation);
        if (!observe && !evaluate) continue;
        // A shuffle reads the registers of lanes that its guard leaves out.
        needs.read(read, operation.semantic == Semantic::shuffle ? Operation::kNone : operation.guard);
        tasks.push_back({n, observe, evaluate, opaque, serves_guard});
    }
    std::ranges::reverse(tasks);
    slice.needed[number] = needs.all;
}

Slice solve(const Program& program, const Scope& scope) {
    size_t count = program.blocks.size();
    Slice slice{std::vector<std::vector<Slice::Task>>(count), std::vector<Places>(count),
                std::vector<Places>(count), std::vector<bool>(program.instructions.size()),
                floats_on_data(program)};
    if (scope.memory != Memory::unknown) slice.on_data.assign(slice.on_data.size(), false);
    slice.synchronised = scope.unsynchronised;
    std::vector<Places> after(count);
    std::vector<std::vector<i32>> before = blocks_before(program);
    std::set<i32> waiting;
    for (size_t number = 0; number < count; ++number) waiting.insert(waiting.end(), static_cast<i32>(number));
    while (!waiting.empty()) {
        i32 number = waiting.extract(std::prev(waiting.end())).value();
        visit(program, number, after[number], scope, slice);
        for (i32 earlier : before[number]) {
            if ((slice.needed[number] & ~after[earlier]).none()) continue;
            after[earlier] |= slice.needed[number];
            waiting.insert(earlier);
        }
    }
    return slice;
}

}  // namespace

Slice make_slice(const Program& program, Watch watch, Memory memory) {
    Slice slice = solve(program, {watch, memory});
    bool depends = slice.reads_shared || memory == Memory::updated;
    if (depends) add_divisions(program, slice.floats);
    return depends ? solve(program, {watch, memory, &slice}) : slice;
}

}  // namespace sassperf
