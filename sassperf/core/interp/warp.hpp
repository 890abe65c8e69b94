// A warp that runs through a kernel.
//
// Lanes that part at a branch run one side after the other, and join where the paths do.
#pragma once

#include "state.hpp"

namespace sassperf {

class Warp {
public:
    enum class Status : u8 { running, iterated, blocked, parked, done };
    // Without a goal, every warp is free.
    enum class Course : u8 { free, approaching, in_goal };

    struct Path {
        i32 block;  // kNowhere is the function's return.
        Mask mask;
    };

    // A pass through a loop, or through a function.
    struct Frame : Pass {
        i32 loop = kNowhere;
        i32 function = kNowhere;
        i32 returns_to = kNowhere;
        std::vector<Path> pending, exits;
        Mask again = 0;
        u64 serial = 0;
        bool guessed = false;  // A branch in it was.
        bool steered = false;  // It leads to the goal.
    };

    Warp(ClusterState& cluster, Block& block, u32 number);

    void start(i32 entry);
    // Runs until it has taken a back edge, must wait, or is done.
    Status run();
    // Lets a warp that waits, or is parked at a branch, go on.
    void release();
    // The places that may still be read.
    Places live_places() const;
    u64 position() const;
    i32 current_block() const { return current_.block; }
    bool waits_at_barrier() const { return awaited_ != kNoSignal; }
    std::optional<u32> awaited_mbarrier() const { return tried_; }
    bool only_looks_ahead() const;
    i64 waiting_address() const {
        return program_.instructions[cluster_.slice.tasks[current_.block][task_].instruction].address;
    }
    // From now on it has only a little work left to reach its exit.
    void cut_short() { work_ = 0; }

    Block& block;
    const u32 number;
    Registers registers;
    std::map<u32, Value> stack;
    std::vector<Frame> frames;
    double instructions = 0;  // Skipped iterations included.
    Status status = Status::done;
    Course course = Course::free;
    bool parked_unsure = false;

private:
    struct Saved {
        std::vector<std::pair<Place, Value>> values;
        std::vector<std::pair<Place, Predicate>> predicates;
        std::map<u32, Value> stack;
    };

    // control.cpp
    bool next_block();
    bool end_frame();
    void enter_loop(i32 loop);
    void cut_if_too_long(Frame& frame);
    void route(i32 target, Mask mask);
    bool run_tasks();
    std::optional<Mask> taken();
    bool leave_block();
    void call(Mask mask);
    void jump_through_table(Mask mask);
    void record(Step step, u32 data = kNoSignal, u64 address = 0);
    void record_plain(u32 end);
    Places written_in(i32 loop) const;
    void spoil(i32 loop);
    bool is_recording() const { return cluster_.watch == Watch::everything && course != Course::approaching; }

    // steering.cpp
    bool wanted(i32 target) const;
    std::optional<Mask> steered(const Predicate& condition, bool jump);
    bool leaves_a_mark(i32 loop) const;
    bool holds_goal(i32 loop) const;
    void set_course(Course next);
    bool go_round_goal();

    // accesses.cpp
    bool observe(u32 instruction);
    Mask passing(u32 instruction, const Operand& guard, Mask mask);
    Space space_of(const Operation& operation, const Operand& address, Mask mask) const;
    Access access_of(u32 instruction, const Operand& address, Space space, Mask mask);
    Block& owner_of(const Operation& operation, u64 address);
    void observe_access(u32 instruction, Mask mask);
    void count_shared(Step& step, Access& access);
    u32 count_lines(Step& step, Access& access);
    void add_extents(const Access& access, u32 bytes);
    void add_atomic_extents(const Access& access, u32 bytes);

    // transfers.cpp
    void evaluate(const Slice::Task& task);
    std::optional<std::pair<u32, u64>> held_at(const Operation& operation, Space space, int lane,
                                               u64 address);
    bool load(u32 instruction);
    bool update(u32 instruction);
    void store(u32 instruction);
    void store_on_stack(const Access& access, u32 word, const Value& value);
    bool draw_ticket(u32 instruction);

    // barriers.cpp
    bool observe_barrier(Step& step, Mask mask);
    bool observe_mbarrier(Step& step, Mask mask);
    void observe_stored_mbarriers(u32 instruction);
    void initialise(u32 address, u32 lower, u32 upper);
    bool await_phase(Step& step, u32 address, const Value& operand, Mask mask);
    u32 own_address(u64 address) const { return block.rank << kRankShift | (address & kOffsetInBlock); }
    void learn_of(u32 signal) { aware_until_ = std::max(aware_until_, cluster_.sync.given_at(signal)); }
    void arrive(u32 address, i64 arrivals, i64 bytes);
    void note_arrival(u32 signal, bool remote);
    void record_arrivals(const Step& step, u64 address = 0);
    void steal_work(const Operation& operation, Mask mask);
    std::optional<u32> known(const Value& value, Mask mask) const;

    // bulk_copies.cpp
    void observe_copy(Step& step, Mask mask);
    void publish_map(u32 instruction);
    std::optional<u32> map_word(u64 address) const;
    void observe_box(Step& step, const Operation& operation, int lane);
    void complete_copy(Step& step, const Operation& operation, Mask mask);

    ClusterState& cluster_;
    const Program& program_;
    const Inputs& inputs_;
    Unknowns& unknowns_;
    Path current_{kNowhere, 0};
    size_t task_ = 0;
    u32 recorded_ = 0;  // The first instruction of the current block that is not in the stream yet.
    i32 previous_ = kNowhere;
    std::optional<u32> tried_;  // The mbarrier that it waits for.
    u32 awaited_ = kNoSignal, cluster_signal_ = kNoSignal;
    u32 first_arrival_ = kNoSignal;  // Of the instruction that is being observed.
    bool released_ = false, try_failed_ = false;
    u32 failed_tries_ = 0, failed_at_ = 0;  // Since the signal of that number.
    std::optional<u32> arrival_parity_;     // Of the phase of its last arrival on an mbarrier.
    u32 aware_until_ = 0;                   // It cannot know of signals that were given later.
    u64 work_ = 0, serials_ = 0;
    std::unordered_map<u32, Mask> passed_;  // By instruction, the lanes that have passed its bounds check.

    Mask arrived_ = 0;         // At the goal.
    bool goal_ended_ = false;  // Known values have asked to leave it.
    Saved at_goal_;            // What the goal writes, as it was on arrival.
};

}  // namespace sassperf
