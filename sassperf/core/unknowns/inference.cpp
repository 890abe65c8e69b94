// Runs a few blocks before the survey, to learn what the code expects of its data.
#include <cmath>

#include "../interp/cluster.hpp"

namespace sassperf {
namespace {

constexpr Effort kEffort{150, 5'000, 50'000};
constexpr u32 kProbeSegment = 16, kFarOrigin = 1 << 16, kLongestSegment = 1 << 24;

constexpr u64 kFewestIndices = 1 << 20, kMostIndices = 1 << 24;

class Inference {
public:
    Inference(const Program& program, const Inputs& inputs, double effort)
        : program_(program),
          inputs_(inputs),
          effort_(effort),
          execution_(program, inputs),
          hints_(execution_.unknowns.hints),
          guesses_(execution_.unknowns.guesses),
          cluster_(execution_, Watch::global_memory) {}

    Hints find() {
        if (cluster_.slice.draws_tickets) find_counters();
        if (cluster_.slice.reads_global && inputs_.flagged.size() <= kFirstLoadFlag - kFirstParameterFlag)
            follow_loads();
        return hints_;
    }

private:
    // The next cluster along each axis shows whether it draws from the same counter as the first.
    void find_counters() {
        run(0);
        if (cluster_.tickets.empty()) return;
        auto [counter, rank] = cluster_.tickets.begin()->first;
        hints_.one_draws =
            std::ranges::all_of(cluster_.tickets, [&](auto& each) { return each.first.second == rank; });
        std::array<bool, 3> own{};
        u64 pitch = 1;
        for (int axis = 0; axis < 3; pitch *= inputs_.clusters_along(axis++)) {
            if (inputs_.clusters_along(axis) == 1) continue;
            run(pitch);
            own[axis] = !cluster_.tickets.contains({counter, rank});
        }
        hints_.own_counters = own;
    }

    void follow_loads() {
        Probe probe;
        cluster_.log.probe = &probe;
        run(0);
        cluster_.log.probe = nullptr;
        hints_.limits = probe.limits;
        assume_limits(probe);
        u32 sharers = 0;
        for (auto [guess, flags] : guesses_.found) {
            if (guess.first != Guess::iterations_assumed || !inputs_.iterations.empty()) continue;
            sharers = std::max(sharers, note_offsets(probe.loads_of(flags), guess.second));
        }
        if (!sharers || !only_difference_counts(sharers)) return hints_.offsets.clear();
        u32 usual = inputs_.default_iterations * sharers;
        auto [most, exact] = longest_segment();
        hints_.segment = exact ? most : std::min(most, usual);
    }

    // An index into a buffer of unknown size picks among about as many elements as the launch has threads.
    void assume_limits(const Probe& probe) {
        u64 threads = std::min(inputs_.blocks(), kMostIndices) * inputs_.threads();
        for (auto [guess, flags] : guesses_.found) {
            if (guess.first != Guess::data_dependent_address || !inputs_.buffers.empty()) continue;
            for (const Probe::Load& load : probe.loads_of(flags))
                hints_.limits.insert(
                    {load.instruction, {u32(std::clamp(threads, kFewestIndices, kMostIndices)), false}});
        }
    }

    // A loop whose length is the difference of two neighbouring words runs over a segment, such as a sparse
    // row. Returns the threads that share it.
    u32 note_offsets(const std::vector<Probe::Load>& loads, i64 loop_start) {
        auto loop = std::ranges::find(program_.loops, loop_start, &Loop::start);
        auto is_before = [&](const Probe::Load& load) {
            return !program_.holds(i32(loop - program_.loops.begin()), program_.block_of[load.instruction]);
        };
        for (const Probe::Load& begin : loads) {
            u32 bytes = program_.instructions[begin.instruction].operation->bytes;
            for (const Probe::Load& end : loads) {
                u64 pitch = end.address - begin.address;
                if ((pitch != 4 && pitch != 8) || bytes < 4 || bytes > pitch) continue;
                if (!is_before(begin) || !is_before(end)) continue;
                Hints::Offsets offsets{begin.address, static_cast<u32>(pitch)};
                hints_.offsets.insert({{begin.instruction, offsets}, {end.instruction, offsets}});
                return begin.sharers;
            }
        }
        return 0;
    }

    // Neighbouring words may also be two sizes, such as a matrix's.
    bool only_difference_counts(u32 segment) {
        hints_.segment = segment;
        hints_.origin = kFarOrigin;
        run(0);
        double far = cluster_.instructions;
        hints_.origin = 0;
        run(0);
        return far < 2 * cluster_.instructions;
    }

    // The last segment must end within every buffer that the offsets index. Also returns whether the tightest
    // buffer's size is known, and not only where the next one begins.
    std::pair<u32, bool> longest_segment() {
        std::map<u32, u64> before = first_addresses(kProbeSegment),
                           after = first_addresses(2 * kProbeSegment);
        double segments = 1;
        for (auto [instruction, offsets] : hints_.offsets) {
            if (before.contains(instruction) && before[instruction] >= offsets.first)
                segments = std::max(segments, double(before[instruction] - offsets.first) / offsets.pitch);
        }
        hints_.segments = static_cast<u64>(segments);
        std::pair<double, bool> most{kLongestSegment, false};
        for (auto [instruction, address] : before) {
            if (!after.contains(instruction) || after[instruction] <= address) continue;
            u64 moved = after[instruction] - address, start = address - moved;
            auto end = inputs_.ends.upper_bound(start + kLineBytes);
            if (end == inputs_.ends.end() || segments < 2) continue;
            // It has moved with the last segment's start, and the buffer holds that segment too.
            double each = double(moved) / kProbeSegment * segments / (segments - 1);
            most = std::min(most, {double(end->first - start) / each, end->second});
        }
        return {std::max<u32>(1, static_cast<u32>(std::round(most.first))), most.second};
    }

    // By instruction, for the last block's accesses that no other data decides.
    std::map<u32, u64> first_addresses(u32 segment) {
        hints_.segment = segment;
        guesses_ = {};
        run(inputs_.clusters() - 1);
        std::map<u32, u64> addresses;
        for (const Extent& extent : cluster_.extents) {
            i64 address = program_.instructions[extent.instruction].address;
            if (!guesses_.found.contains({Guess::data_dependent_address, address}))
                addresses.emplace(extent.instruction, extent.address);
        }
        return addresses;
    }

    void run(u64 number) {
        auto scaled = [&](u64 work) {
            return static_cast<u64>(effort_ * double(work * cluster_.warps.size()));
        };
        cluster_.run(number, {kEffort.window, scaled(kEffort.enough), scaled(kEffort.most)});
    }

    const Program& program_;
    const Inputs& inputs_;
    double effort_;
    Execution execution_;
    Hints& hints_;
    Guesses& guesses_;
    Cluster cluster_;
};

}  // namespace

Hints infer_hints(const Program& program, const Inputs& inputs, double effort) {
    return inputs.grid ? Inference(program, inputs, effort).find() : Hints{};
}

}  // namespace sassperf
