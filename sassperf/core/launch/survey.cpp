// Follows the lines of a grid's first waves, and finds the lengths of the other clusters: of all where
// contents decide them, and else of a sample that grows until its mean has settled.
#include <cmath>

#include "forecast.hpp"

namespace sassperf {
namespace {

// In interpreted instructions.
constexpr double kWavesBudget = 3e5, kMostBudget = 2e6, kSharingBudget = 1.2e7, kSampleBudget = 6e4;
constexpr double kUnevenBudget = 3e6, kContentsBudget = 3e7;
constexpr double kLeastSharing = 0.1;
constexpr double kCoarser = 100;  // How many times fewer lines will do to see that.
constexpr u64 kFewestSamples = 8, kMostFirstSamples = 512, kMostSamples = 1 << 15, kWidestRow = 512;
constexpr double kSettled = 0.01;  // The standard error of the grid's work, as a share of it.
constexpr double kGoldenRatio = 0.6180339887498949;
constexpr u64 kSlackBytes = 1 << 12;  // By which code may overrun a buffer, as with a last whole tile.

// The first wave fills one group of SMs after another, and clusters go to the groups in turn. Later ones go
// wherever one has ended, which is often beside the one before.
class Placement {
public:
    Placement(const Inputs& inputs, const LaunchSetup& setup) : inputs_(inputs), setup_(setup) {
        u32 size = inputs.cluster_blocks();
        for (u32 round = 0, found = size > 1; found; ++round) {
            found = 0;
            for (u32 first = 0; u32 sms : setup.groups) {
                if ((round + 1) * size <= sms) in_turn_.push_back(first + round * size);
                found += (round + 1) * size <= sms;
                first += sms;
            }
        }
    }

    // The group, and the SM of the cluster's first block.
    std::pair<u32, u32> operator()(u64 number) const {
        u64 places = setup_.places(inputs_), clusters = inputs_.clusters(), sm = number % places;
        if (clusters < places && in_turn_.empty()) sm = number * places / clusters;
        if (number >= setup_.wave(inputs_)) {
            u64 first = number;
            while (first && scramble(static_cast<u32>(first) ^ 0x5555) % 1000 < 1000 * setup_.l2.adjacency)
                --first;
            sm = (scramble(static_cast<u32>(first)) + number - first) % places;
        }
        if (!in_turn_.empty()) sm = in_turn_[sm % in_turn_.size()];
        u32 group = 0;
        for (u64 end = 0; group + 1 < setup_.groups.size() && (end += setup_.groups[group]) <= sm;) ++group;
        return {group, static_cast<u32>(sm)};
    }

private:
    const Inputs& inputs_;
    const LaunchSetup& setup_;
    std::vector<u32> in_turn_;
};

class Surveying {
public:
    Surveying(const Program& program, const Inputs& inputs, const LaunchSetup& setup, Memory memory)
        : program_(program),
          inputs_(inputs),
          setup_(setup),
          execution_(program, inputs, memory),
          contents_(execution_.unknowns.contents),
          surveyor_(execution_, Watch::global_memory),
          placement_(inputs, setup),
          none_(program.counters),
          followed_{Footprint(program, setup.l2), {none_, none_}},
          wave_(setup.wave(inputs)) {
        result_.clusters = program.steals_work ? std::min(inputs.clusters(), wave_) : inputs.clusters();
        result_.memory = memory;
        result_.history = contents_.history;
    }

    // None if the launch reads what it has stored, and that is not followed.
    std::optional<Survey> run(const Hints& hints) {
        execution_.unknowns.hints = result_.hints = hints;
        follow_first_waves();
        result_.counts = none_;
        for (const std::vector<double>& counts : followed_.counts) add(result_.counts, counts, 1);
        if (!must_start_again() && !learn_every_length()) sample_the_rest();
        if (must_start_again()) return {};
        result_.chain = chains_.chain(result_.clusters);
        follow_what_is_new();
        for (size_t n = 0; n < program_.blocks.size(); ++n)
            result_.instructions += result_.counts[n] * program_.blocks[n].size();
        result_.mean_length = result_.instructions / static_cast<double>(result_.clusters);
        if (setup_.instructions > 0 && result_.instructions > 0) {
            result_.stretch = setup_.instructions / std::exchange(result_.instructions, setup_.instructions);
            for (double& count : result_.counts) count *= result_.stretch;
        }
        result_.guesses = execution_.unknowns.guesses;
        check_buffers();
        count_jobs();
        result_.stores = stores_.busiest(
            std::clamp(followed_.work / result_.mean_length / double(result_.clusters), 1e-9, 1.0));
        add_traffic(program_, inputs_, setup_, followed_, result_);
        return std::move(result_);
    }

private:
    static void add(std::vector<double>& totals, const std::vector<double>& counts, double times) {
        for (size_t n = 0; n < totals.size(); ++n) totals[n] += times * counts[n];
    }

    bool must_start_again() const { return contents_.reads_own_stores && result_.memory != Memory::updated; }

    Length visit(u64 number, std::vector<double>& counts) {
        auto widen = [&](const Walk& walk) { followed_.footprint.widen_spans(walk.extents); };
        return result_.lengths[number] = surveyor_.walk(number, counts, widen);
    }

    // Returns the lines of the first cluster, the work of surveying one, and whether neighbours have much of
    // their data in common.
    std::tuple<double, double, bool> try_neighbours() {
        std::vector<double> uncounted = none_;
        double lines = 0, apart = 0;
        surveyor_.walk(0, uncounted, [&](const Walk& walk) { lines += Footprint::lines_of(walk.extents); });
        if (result_.clusters < 8 || surveyor_.work > setup_.effort * kMostBudget)
            return {lines, surveyor_.work, false};
        std::set<u64> numbers{0, 1, 2, 4, inputs_.clusters_along(0) % result_.clusters};
        auto distinct = [](Footprint& footprint) {
            footprint.run(false, 1);
            return footprint.distinct_bytes;
        };
        Footprint together(program_, setup_.l2);
        together.choose_sampling(lines * kCoarser);
        surveyor_.work = 0;
        for (u64 number : numbers) {
            Footprint alone(program_, setup_.l2);
            alone.choose_sampling(lines * kCoarser);
            surveyor_.walk(number, uncounted, [&](const Walk& walk) {
                for (Footprint* each : {&together, &alone})
                    each->add(walk.extents, walk.length.work, 0, 0, 0, 0);
            });
            apart += distinct(alone);
        }
        double each = std::exchange(surveyor_.work, 0) / static_cast<double>(numbers.size());
        return {lines, each, distinct(together) < (1 - kLeastSharing) * apart};
    }

    // `turn` is its place among those that are followed.
    void follow(auto& walker, u64 number, u64 turn) {
        auto [group, sm] = placement_(number);
        auto add_lines = [&, group = group, sm = sm](const Walk& walk) {
            followed_.footprint.add(walk.extents, walk.length.work, static_cast<u32>(turn / wave_), group, sm,
                                    static_cast<u32>(turn));
            chains_.add(walk.extents, turn);
            stores_.add(walk.extents, turn);
        };
        u64 width = inputs_.clusters_along(0);
        bool in_first_row = number == first_row_.size() && number < width && width <= kWidestRow;
        std::vector<double>& all = followed_.counts[turn >= wave_];
        Length length = result_.lengths[number] =
            walker.walk(number, in_first_row ? first_row_.emplace_back(none_) : all, add_lines);
        if (in_first_row) add(all, first_row_.back(), 1);
        followed_.work += length.work;
        ++followed_.clusters;
    }

    void follow_first_waves() {
        // Only later clusters show what each further one costs.
        auto [lines, each, sharing] = try_neighbours();
        each_ = each;
        most_ = setup_.effort * (sharing ? kSharingBudget : kMostBudget);
        // Reuse between waves takes two of them to see, and a part of a wave shows too little.
        u64 wanted = std::max<u64>(2, static_cast<u64>(setup_.effort * kWavesBudget / each) / wave_) * wave_;
        bool has_contents = contents_.loads;
        if (has_contents) most_ = setup_.effort * kContentsBudget / 4;
        u64 affordable = std::max<u64>(2, static_cast<u64>(most_ / each));
        wanted = std::min({result_.clusters, has_contents ? affordable : wanted, affordable});
        if (wave_ < wanted && wanted < result_.clusters) wanted -= wanted % wave_;
        followed_.footprint.choose_sampling(lines * static_cast<double>(wanted));
        // With contents, the first clusters say little of what the others cost.
        auto goes_on = [&](u64 done) {
            bool has_time = surveyor_.work < 2 * most_ ||
                            (has_contents && done > wave_ && done % wave_ && surveyor_.work < 3 * most_);
            return done < (has_contents || chains_.found() ? result_.clusters : wanted) &&
                   (!done || has_time) && !must_start_again();
        };
        Forecast forecast(execution_, surveyor_, has_contents ? result_.clusters : wanted);
        for (u64& done = result_.in_order; goes_on(done); ++done) {
            // A forecast does not keep the order of a block's accesses.
            program_.spins.empty() ? follow(forecast, done, done) : follow(surveyor_, done, done);
            contents_.commit();
        }
        paths_vary_ = forecast.paths_vary();
    }

    // One long row among a million sets a launch's time, and no sample finds it.
    bool learn_every_length() {
        u64& done = result_.in_order;
        if (done == result_.clusters) return true;
        Surveyor paths(execution_, Watch::paths);
        if (!contents_.loads || !paths.slice().reads_global) return false;
        // The accesses of these clusters are not seen, and are taken to go with their basic blocks.
        std::vector<double> counts = none_;
        u64 first = done, rest = result_.clusters - first;
        for (double most = setup_.effort * kContentsBudget; done < result_.clusters; ++done) {
            if (must_start_again()) return true;
            if (paths.work > most ||
                (done == first + wave_ && paths.work / double(wave_) * double(rest) > 2 * most))
                break;
            result_.lengths[done] = paths.walk(done, counts, [](const Walk&) {});
            contents_.commit();
        }
        for (auto [instruction, span] : followed_.footprint.spans) {
            size_t counter = program_.counter_of[instruction], block = program_.block_of[instruction];
            counts[counter] = counts[block] * result_.counts[counter] / std::max(result_.counts[block], 1.0);
        }
        add(result_.counts, counts, 1);
        // A few of them show how far the accesses reach.
        double work = 0, passed = 0;
        for (u64 n = first; n < done; ++n) work += result_.lengths[n].work;
        for (u64 n = done; n-- > first;) {
            if ((passed -= result_.lengths[n].work) >= 0) continue;
            passed += work / kFewestSamples / 4;
            visit(n, counts);
        }
        if (done < result_.clusters) execution_.unknowns.guesses.add(Guess::blocks_sampled, 0);
        return done == result_.clusters;
    }

    // One from each of equal parts, at a place that favours no row or column. Returns the standard error of
    // the parts' work, as the differences between neighbours show it, or those from the first row.
    double take_samples(u64 samples, std::vector<double>& counts) {
        u64 first = result_.in_order, rest = result_.clusters - first, width = inputs_.clusters_along(0);
        double part = static_cast<double>(rest) / static_cast<double>(samples), squares = 0;
        double before = result_.lengths[first - 1].work, from_row = 0;
        std::vector<u64> columns;
        counts = none_;
        for (u64 n = 0; n < samples; ++n) {
            double within = samples == rest ? 0 : std::fmod(static_cast<double>(n + 1) * kGoldenRatio, 1.0);
            u64 offset = static_cast<u64>((static_cast<double>(n) + within) * part + 1e-6);
            u64 number = first + std::min(rest - 1, offset);
            double work = visit(number, counts).work;
            squares += std::pow(work - std::exchange(before, work), 2) / 2;
            if (first_row_.size() < width) continue;
            from_row += std::pow(work - result_.lengths[columns.emplace_back(number % width)].work, 2);
        }
        for (double& count : counts) count *= part;
        // Rows are often alike, as in causal attention. The samples then only correct the first.
        if (!columns.empty() && from_row < squares) {
            for (u64 x : columns) add(counts, first_row_[x], -part);
            for (u64 x = 0; x < width; ++x) {
                auto rows_before = [&](u64 end) { return double((end + width - 1 - x) / width); };
                add(counts, first_row_[x], rows_before(result_.clusters) - rows_before(first));
            }
            for (double& count : counts) count = std::max(count, 0.0);
            squares = from_row;
        }
        return std::sqrt(squares * part * (part - 1));
    }

    void sample_the_rest() {
        u64 rest = result_.clusters - result_.in_order;
        u64 samples = std::clamp(static_cast<u64>(setup_.effort * kSampleBudget * paths_vary_ / each_),
                                 each_ > most_ ? 1 : kFewestSamples, kMostFirstSamples);
        std::vector<double> counts;
        for (double start = surveyor_.work;; samples *= 4) {
            double before = surveyor_.work, error = take_samples(samples = std::min(samples, rest), counts),
                   work = 0;
            for (size_t n = 0; n < program_.blocks.size(); ++n)
                work += (result_.counts[n] + counts[n]) * program_.blocks[n].size();
            double next = surveyor_.work - start + 4 * (surveyor_.work - before);
            if (error <= kSettled * work || samples >= kMostSamples || next > setup_.effort * kUnevenBudget)
                break;
        }
        add(result_.counts, counts, 1);
        // The last may do what no other does, such as add up their results.
        visit(result_.clusters - 1, counts);
    }

    // Later clusters may make accesses that the first waves do not. A run of them then stands for those.
    void follow_what_is_new() {
        std::vector<double> counts;
        auto is_new = [&](const std::vector<double>& own) {
            for (u32 counter = static_cast<u32>(program_.blocks.size()); counter < own.size(); ++counter) {
                if (own[counter] > 0 && followed_.counts[0][counter] + followed_.counts[1][counter] <= 0)
                    return true;
            }
            return false;
        };
        std::vector<u64> sampled;
        for (auto each = result_.lengths.lower_bound(followed_.clusters); each != result_.lengths.end();
             ++each)
            sampled.push_back(each->first);
        double end = surveyor_.work + setup_.effort * kUnevenBudget;
        for (auto number = sampled.begin(); number != sampled.end() && is_new(result_.counts); ++number) {
            visit(*number, counts = none_);
            if (!is_new(counts)) continue;
            u64 turn = (followed_.clusters / wave_ + 1) * wave_,
                last = std::min(result_.clusters, *number + wave_);
            for (u64 n = *number; n < last && (n == *number || surveyor_.work < end); ++n)
                follow(surveyor_, n, turn++);
        }
    }

    // A counter that only decides addresses is a cursor, and deals no work.
    void count_jobs() {
        const auto& drawn = execution_.unknowns.most_drawn;
        if (drawn.empty()) return;
        for (u32 instruction : program_.slice(Watch::paths, Memory::unknown).evaluated()) {
            auto found = drawn.find(program_.instructions[instruction].address);
            if (found != drawn.end()) result_.jobs = std::max(result_.jobs, found->second);
        }
    }

    // Python sets aside those to which a guessed branch has led.
    void check_buffers() {
        using enum Guess;
        Guesses& guesses = result_.guesses;
        // The values that these give pass for known ones.
        if (guesses.has(counter_in_order, even_segments) || !inputs_.iterations.empty()) return;
        for (auto [instruction, span] : followed_.footprint.spans) {
            i64 address = program_.instructions[instruction].address;
            u64 buffer = buffer_of(span.first), start = buffer << kBufferShift;
            bool guessed =
                std::ranges::any_of(std::array{data_dependent_address, aligned_base, unknown_mask,
                                               unknown_stride, random_data, guard_assumed},
                                    [&](Guess guess) { return guesses.found.contains({guess, address}); });
            if (guessed || !buffer || buffer > inputs_.buffers.size() || buffer_of(span.second) != buffer)
                continue;
            u64 size = inputs_.buffers[buffer - 1], slack = kSlackBytes + size / 8;
            if (span.first + slack < start || span.second > start + size + slack)
                guesses.add(outside_buffer, address);
        }
    }

    const Program& program_;
    const Inputs& inputs_;
    const LaunchSetup& setup_;
    Execution execution_;
    Contents& contents_;
    Surveyor surveyor_;
    Placement placement_;
    const std::vector<double> none_;
    Followed followed_;
    std::vector<std::vector<double>> first_row_;  // Its clusters' counts.
    HotStores stores_{program_, setup_.l2};
    Chains chains_{program_, execution_.memory};
    Survey result_;
    u64 wave_;
    bool paths_vary_ = true;
    double each_ = 0,
           most_ = 0;  // The work of surveying a cluster, and the most for those that are followed.
};

}  // namespace

Survey survey(const Program& program, const Inputs& inputs, const LaunchSetup& setup) {
    Hints hints = infer_hints(program, inputs, setup.effort);
    std::optional<Survey> found =
        Surveying(program, inputs, setup, Execution::usual_memory(inputs)).run(hints);
    return found ? std::move(*found) : *Surveying(program, inputs, setup, Memory::updated).run(hints);
}

}  // namespace sassperf
