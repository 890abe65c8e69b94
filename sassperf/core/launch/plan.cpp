#include "plan.hpp"

#include <cmath>
#include <queue>

namespace sassperf {
namespace {

constexpr u64 kLastWaves = 32, kMostSimulatedWaves = 12;
constexpr double kMeanSpan = 1024;   // Dealt spans are whole numbers, so that equal sums are equal.
constexpr double kOutlasting = 4;    // Times the mean span.
constexpr double kUnevenEffort = 4;  // Where lengths differ, a few waves stand less well for the others.

// A cluster that was not interpreted is taken to be like the nearest that was: in the order of the grid, or
// in its column if the samples show that to be the better guide.
class Twins {
public:
    Twins(const Survey& survey, const Inputs& inputs) : survey_(survey), width_(inputs.clusters_along(0)) {
        if (survey.in_order == survey.clusters) return;
        for (auto [number, length] : survey.lengths) {
            // The last is like no other.
            if (number + 1 == survey.clusters && number) continue;
            all_.push_back(number);
            columns_[number % width_].push_back(number);
        }
        double gain = 0;
        for (u64 number : all_) {
            auto error = [&](u64 twin) { return std::abs(length_of(twin).work - length_of(number).work); };
            if (number >= survey.in_order) gain += error(nearest(all_, number)) - error(in_column(number));
        }
        by_column_ = gain > 0;
    }

    u64 operator()(u64 number) const {
        number %= survey_.clusters;
        if (survey_.lengths.contains(number)) return number;
        return by_column_ ? in_column(number) : nearest(all_, number);
    }

    const Length& length_of(u64 twin) const { return survey_.lengths.at(twin); }

private:
    // Other than itself, if there is one.
    static u64 nearest(const std::vector<u64>& numbers, u64 number) {
        auto before = std::ranges::lower_bound(numbers, number),
             after = std::ranges::upper_bound(numbers, number);
        if (before == numbers.begin()) return after == numbers.end() ? numbers[0] : *after;
        return after == numbers.end() || number - before[-1] <= *after - number ? before[-1] : *after;
    }

    u64 in_column(u64 number) const {
        auto column = columns_.find(number % width_);
        u64 twin = column == columns_.end() ? number : nearest(column->second, number);
        return twin == number ? nearest(all_, number) : twin;
    }

    const Survey& survey_;
    u64 width_;
    std::vector<u64> all_;
    std::unordered_map<u64, std::vector<u64>> columns_;
    bool by_column_ = false;
};

struct Dealt : Planned {
    double start, end;
};

// The time that these run while that one does.
double overlap(const std::vector<Dealt>& others, const Dealt& one) {
    double total = 0;
    for (const Dealt& each : others)
        total += std::max(0.0, std::min(each.end, one.end) - std::max(each.start, one.start));
    return total;
}

// Each cluster goes to the place that is free first.
class Dealer {
public:
    Dealer(const Survey& survey, const Inputs& inputs, const LaunchSetup& setup)
        : dealt(setup.places(inputs)),
          survey_(survey),
          twins_(survey, inputs),
          resident_(setup.blocks_per_sm) {
        for (u32 slot = 0; slot < dealt.size() * resident_; ++slot) slots_.emplace(0, slot);
        for (auto [number, length] : survey.lengths)
            mean_span_ += length.span / double(survey.lengths.size());
    }

    void deal(u64 first, u64 end) {
        for (u64 number = first; number < end; ++number) {
            auto [free, slot] = slots_.top();
            slots_.pop();
            Dealt& cluster = dealt[slot % dealt.size()].emplace_back(starting(number, free));
            slots_.emplace(cluster.end, slot);
            work += cluster.length;
        }
    }

    double work_with(u64 first, u64 end) const {
        double total = work;
        for (u64 number = first; number < end; ++number) total += twins_.length_of(twins_(number)).work;
        return total;
    }

    // Very many clusters fill the slots up like a liquid. Returns waves of one place that stand for its share
    // of them, one for each of equal parts.
    std::vector<Dealt> pour(u64 first, u64 end, double their_work) {
        constexpr u64 kParts = 256;
        u64 parts = std::min(kParts, (end - first) / slots_.size());
        std::vector<Dealt> waves;
        double weight = double(end - first) / double(parts * slots_.size()), time = 0, sampled_work = 0;
        for (u64 part = 0; part < parts; ++part) {
            u64 number = first + (end - first) / parts * part;
            for (u64 n = 0; n < resident_; ++n) {
                Dealt& cluster =
                    waves.emplace_back(starting(number + (n * dealt.size() + part) % slots_.size(), 0));
                time += cluster.end * weight * double(dealt.size());
                sampled_work += cluster.length * weight * double(dealt.size());
            }
        }
        double level = fill(time);
        for (Dealt& cluster : waves) {
            cluster.weight = weight * their_work / std::max(sampled_work, 1.0);
            cluster.start = cluster.end = level;
        }
        return waves;
    }

    // Work decides which place ends last if its clusters share it, and their order does if they only wait.
    size_t busiest() const {
        std::vector<double> ends, works, loads;
        for (const std::vector<Dealt>& own : dealt) {
            ends.push_back(own.empty() ? 0 : std::ranges::max(own, {}, &Dealt::end).end);
            works.push_back(0);
            for (const Dealt& each : own) works.back() += each.length;
            loads.push_back(resident_ * ends.back() +
                            kMeanSpan * works.back() / std::max(survey_.mean_length, 1.0));
        }
        size_t chosen = std::ranges::max_element(loads) - loads.begin();
        if (survey_.jobs == 1 || survey_.clusters > slots_.size()) return chosen;
        // Jobs were dealt in turn, but a queue gives each to the block that is free. Then blocks end within
        // about one job of each other, whose lengths spread less than their sums by the root of their number.
        double end = kMeanSpan + (ends[chosen] - kMeanSpan) / std::sqrt(survey_.jobs);
        for (size_t n = 0; n < dealt.size(); ++n) {
            if (ends[n] >= end && works[n] * double(dealt.size()) >= work && loads[n] < loads[chosen])
                chosen = n;
        }
        return chosen;
    }

    std::vector<std::vector<Dealt>> dealt;  // By place.
    double work = 0;

private:
    using Slot = std::pair<double, u32>;

    Dealt starting(u64 number, double time) {
        u64 twin = twins_(number);
        const Length& length = twins_.length_of(twin);
        // Lengths that differ by little leave the order as it is.
        double ratio = std::max(length.span, 1.0) / std::max(mean_span_, 1.0);
        if (ratio != rounded_.first)
            rounded_ = {ratio, std::ceil(kMeanSpan * std::exp2(std::round(4 * std::log2(ratio)) / 4))};
        return {{number % survey_.clusters, twin, length.work}, time, time + rounded_.second};
    }

    // Raises the slots that are free first to one level, by this time between them.
    double fill(double time) {
        std::vector<u32> raised;
        do {
            time += slots_.top().first;
            raised.push_back(slots_.top().second);
            slots_.pop();
        } while (!slots_.empty() && slots_.top().first * double(raised.size()) < time);
        double level = std::round(time / double(raised.size()));
        for (u32 slot : raised) slots_.emplace(level, slot);
        return level;
    }

    const Survey& survey_;
    Twins twins_;
    u32 resident_;
    double mean_span_ = 0;
    std::pair<double, double> rounded_;  // The last ratio to it, and its span.
    std::priority_queue<Slot, std::vector<Slot>, std::greater<>> slots_;
};

// The first wave and the last are simulated as they are. Those between them are sorted into kinds by their
// length, and at least the `fewest` first of each kind stand for it. Those left out get no weight.
void choose_waves(std::vector<Dealt>& own, size_t resident, double budget, double fewest) {
    struct Kind {
        std::vector<size_t> waves;
        double work = 0;
    };
    std::map<long, Kind> kinds;
    size_t last = (own.size() - 1) / resident;
    auto wave = [&](size_t n) {
        return std::span(own).subspan(n * resident, std::min(resident, own.size() - n * resident));
    };
    auto work_of = [&](size_t n, bool weighted) {
        double work = 0;
        for (const Dealt& each : wave(n)) work += each.length * (weighted ? each.weight : 1);
        return std::max(work, 1.0);
    };
    double between = 0;
    for (size_t n = 1; n < last; ++n) {
        Kind& kind = kinds[std::lround(std::log2(work_of(n, false) / work_of(1, false)))];
        kind.waves.push_back(n);
        kind.work += work_of(n, true);
        between += work_of(n, true);
    }
    budget = budget * (kinds.size() > 1 ? kUnevenEffort : 1) - work_of(0, false) -
             work_of(std::max<size_t>(last, 1) - 1, false);
    for (auto& [size, kind] : kinds) {
        double affordable = budget * kind.work / between / work_of(kind.waves[0], false);
        double most = kMostSimulatedWaves * (kinds.size() > 1 ? kUnevenEffort : 1);
        size_t kept = std::min(kind.waves.size(), static_cast<size_t>(std::clamp(affordable, fewest, most)));
        double kept_work = 0;
        for (size_t n = 0; n < kept; ++n) kept_work += work_of(kind.waves[n], false);
        for (size_t n = 0; n < kind.waves.size(); ++n) {
            for (Dealt& each : wave(kind.waves[n])) each.weight = n < kept ? kind.work / kept_work : 0;
        }
    }
}

}  // namespace

std::vector<Planned> plan(const Survey& survey, const Inputs& inputs, const LaunchSetup& setup,
                          double budget) {
    u32 size = inputs.cluster_blocks();
    u64 clusters = setup.blocks ? std::max<u64>(1, setup.blocks / size) : survey.clusters;
    u64 wave = setup.wave(inputs), waves = clusters / wave, resident = setup.blocks_per_sm;
    u64 head = std::min(clusters, (survey.in_order + wave - 1) / wave * wave);
    u64 tail = std::max(head, (waves - std::min(waves, kLastWaves)) * wave);
    Dealer dealer(survey, inputs, setup);
    dealer.deal(0, head);
    std::vector<Dealt> poured;
    if (head < tail) {
        // What the others leave of the grid's work is theirs.
        double rest = survey.mean_length * double(clusters) - dealer.work_with(tail, clusters);
        poured = dealer.pour(head, tail, std::max(0.0, rest));
    }
    dealer.deal(tail, clusters);
    const std::vector<Dealt>& dealt = dealer.dealt[dealer.busiest()];
    std::vector<Dealt> own = dealt;
    auto later = std::ranges::find_if(own, [&](const Dealt& each) { return each.cluster >= head; });
    if (own.size() > resident) later = std::clamp(later, own.begin() + resident, own.end() - 1);
    own.insert(later, poured.begin(), poured.end());
    choose_waves(own, resident, budget * size, std::clamp(setup.effort, 1.0, double(kMostSimulatedWaves)));

    bool skips = std::ranges::any_of(own, [](const Dealt& each) { return each.weight > 1; });
    std::vector<Planned> planned;
    std::map<std::pair<double, double>, double> overlaps;  // By start and end.
    for (size_t n = 0; n < own.size(); ++n) {
        Dealt& each = own[n];
        if (each.weight <= 0) continue;
        double places = double(dealer.dealt.size());
        auto [known, fresh] = overlaps.try_emplace({each.start, each.end}, 0);
        double& all = known->second;
        for (size_t place = 0; fresh && place < dealer.dealt.size(); ++place)
            all += overlap(dealer.dealt[place], each);
        each.active_sms = size * (all > 0 ? std::clamp(all / overlap(dealt, each), 1.0, places) : places);
        // Until the last wave, faster SMs make up for slower ones by taking more blocks.
        if (n + resident >= own.size()) each.active_sms /= std::clamp(setup.slowest_share, 0.1, 1.0);
        each.first_wave = n < resident;
        each.outlasts = skips && each.weight == 1 && each.end - each.start > kOutlasting * kMeanSpan;
        planned.push_back(each);
    }
    return planned;
}

}  // namespace sassperf
