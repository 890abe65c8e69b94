// Skips a loop's steady iterations.
//
// The cluster is recorded before, between and after two equal windows of iterations. If they took the same
// paths and every live value moved by the same amount in both, the cluster can jump as many windows ahead as
// no comparison changes its outcome.
#include "cluster.hpp"

namespace sassperf {
namespace {

constexpr size_t kLongestPeriod = 512;
// A ring's index or an mbarrier's phase may repeat more slowly than the paths do.
constexpr std::array<size_t, 6> kMultiples{1, 2, 4, 6, 20, 42};
constexpr u64 kUnlimited = u64{1} << 62;
constexpr size_t kMostMargins = 1 << 23;

size_t period_of(const std::vector<u64>& history) {
    size_t span = std::min(history.size(), 2 * kLongestPeriod);
    auto end = history.end(), begin = end - static_cast<i64>(span);
    for (size_t period = 1; 2 * period <= span; ++period) {
        // The first iterations may differ, as while a pipeline fills.
        auto from = begin + static_cast<i64>(std::min(span / 4, span - 2 * period));
        if (std::equal(from + static_cast<i64>(period), end, from)) return period;
    }
    return 0;
}

// How many further windows leave a difference on its side of zero.
u64 windows_left(i64 earlier, i64 margin) {
    if (earlier == kNoMargin || margin == kNoMargin || earlier == margin) return kUnlimited;
    i64 slope = margin - earlier;
    if (margin == 0) return 0;
    return (slope < 0) == (margin < 0) ? kUnlimited
                                       : static_cast<u64>((std::abs(margin) - 1) / std::abs(slope));
}

// A quotient that has not moved yet will, once its remainder has run out. Windows that have only just met
// that are no guide to the next, and those in which it moves all the time are taken for a fair sample.
u64 windows_left(const Division& earlier, const Division& later) {
    i64 step = (i64{later.quotient} - earlier.quotient) * later.divisor + later.remainder - earlier.remainder;
    if (!step || 2 * std::abs(step) >= later.divisor) return kUnlimited;
    if (earlier.quotient != later.quotient) return 0;
    return (step > 0 ? later.divisor - 1 - later.remainder : later.remainder) / std::abs(step);
}

// An index that wraps stays in its buffer. If this one does not wrap, the loop's last iterations show it.
bool leaves_buffer(const Inputs& inputs, u64 address, i64 distance) {
    u64 buffer = buffer_of(address), offset = address - (buffer << kBufferShift);
    if (!buffer || buffer > inputs.buffers.size()) return false;
    return offset < inputs.buffers[buffer - 1] &&
           offset + distance >= inputs.buffers[buffer - 1] * 9 / 8 + kLineBytes;
}

bool is_data(const Value& value) { return value.taint.flags & kAnyData; }

bool moves_evenly(const Value& a, const Value& b, const Value& c) {
    u32 differences = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) differences |= (b[lane] - a[lane]) ^ (c[lane] - b[lane]);
    return !differences;
}

// A word that wraps would have carried into another.
u64 windows_before_wrap(const Value& b, const Value& c) {
    u64 windows = kUnlimited;
    for (int lane : {0, kWarpSize - 1}) {
        i64 step = static_cast<i32>(c[lane] - b[lane]);
        if (step) windows = std::min<u64>(windows, (step > 0 ? ~c[lane] : c[lane]) / std::abs(step));
    }
    return windows;
}

}  // namespace

std::vector<Value*> Cluster::live_values(Warp& warp) {
    std::vector<Value*> values;
    if (warp.status == Warp::Status::done) return values;
    Places live = warp.live_places();
    for (Place place = 0; place < kFirstPredicate; ++place) {
        if (live[place] && warp.registers.is_set(place)) values.push_back(&warp.registers.at(place));
    }
    for (auto& [word, value] : warp.stack) values.push_back(&value);
    return values;
}

Cluster::Snapshot Cluster::snapshot() {
    // The next iterations may load other contents, whatever these have.
    u64 changes = execution.unknowns.contents.loads;
    for (const Block& block : blocks) changes += block.shared.changes;
    Snapshot now{sync.signature(),     total_signature_, changes,      work,   log.margins.size(),
                 log.divisions.size(), extents.size(),   instructions, counts, tickets};
    for (u32 n : running_) {
        Warp& warp = warps[n];
        const auto& streams = warp.block.recording.streams;
        now.position = mix(now.position, warp.position());
        now.entries.push_back(streams.empty() ? 0 : streams[warp.number].size());
        now.lengths.push_back(warp.instructions);
        now.frames.push_back(warp.frames);
        now.values.emplace_back();
        for (const Value* value : live_values(warp)) now.values.back().push_back(*value);
        now.position = mix(now.position, now.values.back().size());
    }
    return now;
}

void Cluster::watch_iteration(u32 warp) {
    const Warp::Frame& frame = warps[warp].frames.back();
    // A sum, so that each watcher can tell what has happened since it last looked.
    total_signature_ += std::exchange(log.signature, 0);
    Watcher& watcher = watchers_[{warp, frame.loop}];
    if (watcher.serial != frame.serial) {
        watcher = {};
        watcher.serial = frame.serial;
        watcher.first_work = work;
    } else {
        watcher.history.push_back(total_signature_ - watcher.signature);
        if (watcher.history.size() > 4 * kLongestPeriod)
            watcher.history.erase(watcher.history.begin(), watcher.history.end() - 2 * kLongestPeriod);
    }
    watcher.signature = total_signature_;
    ++watcher.iterations;
    if (watcher.due > 1) return void(--watcher.due);
    if (watcher.snapshots.empty()) return begin_attempt(watcher);
    watcher.snapshots.push_back(snapshot());
    watcher.due = watcher.length;
    if (watcher.snapshots.size() < 3) return;
    std::vector<Snapshot> snapshots = std::exchange(watcher.snapshots, {});
    watcher.due = 0;
    if (skip(snapshots, warp)) {
        watcher.serial = 0;
        // An attempt that began inside these windows has lost its footing.
        for (auto& [key, other] : watchers_) {
            if (!other.snapshots.empty() && other.snapshots.back().work > snapshots[0].work) other = {};
        }
    } else {
        ++watcher.failures;
    }
    bool attempting = std::ranges::any_of(watchers_, [&](auto& each) {
        const std::vector<Warp::Frame>& frames = warps[each.first.first].frames;
        return !each.second.snapshots.empty() &&
               std::ranges::count(frames, each.second.serial, &Warp::Frame::serial);
    });
    if (attempting && log.margins.size() + log.divisions.size() < kMostMargins) return;
    for (auto& [key, other] : watchers_) other.snapshots.clear();
    log.margins.clear();
    log.divisions.clear();
    log.on = false;
}

void Cluster::begin_attempt(Watcher& watcher) {
    u64 done = work - watcher.first_work;
    if (done < effort_.window) return;
    size_t period = watcher.history.size() < 2 ? 1 : period_of(watcher.history);
    bool forced = work > effort_.enough;
    if (!period && !forced) return void(watcher.due = watcher.history.size() / 4);
    if (period > watcher.period) watcher.period = period, watcher.failures = 0;
    watcher.length = std::max<size_t>(period, 1) * kMultiples[watcher.failures % kMultiples.size()];
    // Addresses fall alike on lines and sectors after a power of two.
    // A window that is to stand for irregular iterations must be long enough to average them.
    u64 window = forced && watcher.failures ? std::max(effort_.window, effort_.enough / 4) : effort_.window;
    while (watcher.length * done < window * (watcher.iterations - 1)) watcher.length *= 2;
    watcher.due = watcher.length;
    log.on = true;
    watcher.snapshots.push_back(snapshot());
}

bool Cluster::skip(const std::vector<Snapshot>& snapshots, u32 watched) {
    const Snapshot &a = snapshots[0], &b = snapshots[1], &c = snapshots[2];
    if (a.position != b.position || b.position != c.position) return false;
    size_t margins = b.margins - a.margins;
    bool regular = b.signature - a.signature == c.signature - b.signature &&
                   c.margins - b.margins == margins && c.memory_changes == a.memory_changes;
    u64 times = kUnlimited, before_wrap = kUnlimited;
    for (size_t warp = 0; warp < c.values.size(); ++warp) {
        for (size_t n = 0; n < c.values[warp].size(); ++n) {
            const Value& last = c.values[warp][n];
            bool even = moves_evenly(a.values[warp][n], b.values[warp][n], last);
            regular &= even || is_data(last);
            if (even && !is_data(last))
                before_wrap = std::min(before_wrap, windows_before_wrap(b.values[warp][n], last));
        }
    }
    for (size_t n = 0; regular && n < margins; ++n)
        times = std::min(times, windows_left(log.margins[a.margins + n], log.margins[b.margins + n]));
    Warp::Frame& frame = warps[watched].frames.back();
    if (regular && times == kUnlimited) {
        // No known value will end it, so its unknown exit must.
        frame.endless = true;
        return false;
    }
    times = std::min(times, before_wrap);
    size_t divisions = std::min(b.divisions - a.divisions, c.divisions - b.divisions);
    for (size_t n = 0; regular && n < divisions; ++n)
        times = std::min(times, windows_left(log.divisions[a.divisions + n], log.divisions[b.divisions + n]));
    if (!regular || times < 2) {
        if (a.work <= effort_.enough || c.work - b.work < effort_.enough / 8) return false;
        times = kUnlimited;
        for (size_t warp = 0; warp < c.frames.size(); ++warp) {
            for (size_t depth = 0; depth < c.frames[warp].size(); ++depth) {
                const Warp::Frame &earlier = b.frames[warp][depth], &later = c.frames[warp][depth];
                // A counter that moved unevenly would stay behind, and its iterations would run twice.
                if (const Warp::Frame& first = a.frames[warp][depth];
                    first.serial == later.serial &&
                    later.iteration - earlier.iteration != earlier.iteration - first.iteration)
                    return false;
                for (auto [block, margin] : later.margins) {
                    auto found = earlier.margins.find(block);
                    if (found != earlier.margins.end() && earlier.serial == later.serial)
                        times = std::min(times, windows_left(found->second, margin));
                }
            }
        }
        if (times < 2 || times == kUnlimited) return false;
        execution.unknowns.guesses.add(Guess::iterations_extrapolated,
                                       execution.program.loops[frame.loop].start);
    }
    jump(b, c, a, times);
    return true;
}

void Cluster::jump(const Snapshot& before, const Snapshot& after, const Snapshot& first, u64 times) {
    double factor = static_cast<double>(times), interval = after.instructions - before.instructions;
    for (size_t n = 0; n < running_.size(); ++n) {
        Warp& warp = warps[running_[n]];
        std::vector<Value*> values = live_values(warp);
        for (size_t place = 0; place < values.size(); ++place) {
            Value& value = *values[place];
            const Value& earlier = before.values[n][place];
            if (!moves_evenly(first.values[n][place], earlier, value)) continue;
            for (int lane = 0; lane < kWarpSize; ++lane)
                value.lanes[lane] += (value[lane] - earlier[lane]) * static_cast<u32>(times);
            value.uniform = all_equal(value.lanes);
        }
        for (size_t depth = 0; depth < warp.frames.size(); ++depth) {
            const Warp::Frame& earlier = before.frames[n][depth];
            Warp::Frame& frame = warp.frames[depth];
            if (earlier.serial == frame.serial)
                frame.iteration += (frame.iteration - earlier.iteration) * times;
        }
        warp.instructions += factor * (after.lengths[n] - before.lengths[n]);
        if (after.entries[n] > before.entries[n])
            warp.block.recording.repeats.push_back(
                {warp.number, before.entries[n], after.entries[n], factor + 1});
    }
    for (size_t n = 0; n < counts.size(); ++n) counts[n] += factor * (counts[n] - before.counts[n]);
    for (auto [counter, drawn] : before.tickets) tickets[counter] += (tickets[counter] - drawn) * times;
    instructions += factor * interval;
    size_t count = after.extents - before.extents;
    bool paired = count == before.extents - first.extents;
    for (size_t n = 0; n < count; ++n) {
        Extent& extent = extents[before.extents + n];
        const Extent& earlier = extents[first.extents + (paired ? n : 0)];
        // Without a twin in the window before, it is taken to go on to new bytes.
        bool twins = paired && earlier.instruction == extent.instruction;
        i64 stride = twins ? static_cast<i64>(extent.address - earlier.address) : i64{kStandIn} * kLineBytes;
        if (leaves_buffer(execution.inputs, extent.address, stride * static_cast<i64>(times))) stride = 0;
        if (!extent.repeat({stride, times + 1, interval}))
            execution.unknowns.guesses.add(Guess::traffic_cut,
                                           execution.program.instructions[extent.instruction].address);
    }
}

}  // namespace sassperf
