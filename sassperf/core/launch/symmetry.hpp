// Blocks of a cluster that do alike are simulated once. What the simulated one does for the others, they do
// for it, so a signal of theirs is replaced by its own.
#pragma once

#include "run.hpp"

namespace sassperf {

// For each rank, the first that issues the same instructions as often in every cluster.
inline std::vector<u32> first_alike(const Run& run) {
    std::vector<u64> hashes(run.inputs.cluster_blocks());
    for (size_t rank = 0; hashes.size() > 1 && rank < hashes.size(); ++rank) {
        for (const auto& recording : run.recordings) {
            u64 sum = 0;
            for (const std::vector<Entry>& stream : recording->blocks[rank].streams) {
                for (const Entry& entry : stream) {
                    const Step& step = run.steps[entry.step];
                    sum += mix(mix(step.instruction, step.lanes > 0), step.instruction) >> 8;
                }
            }
            hashes[rank] = mix(hashes[rank], sum);
        }
    }
    std::vector<u32> firsts;
    for (u64 hash : hashes)
        firsts.push_back(static_cast<u32>(std::ranges::find(hashes, hash) - hashes.begin()));
    return firsts;
}

struct FoldedSignals {
    std::vector<u32> stand_ins;  // For each signal, the one that is simulated in its place.
    std::vector<i64> arrivals;   // For each of those, how many the simulated blocks make.
    bool whole = true;           // False if a signal has lost all of its arrivals.
};

inline FoldedSignals fold(const Signals& signals, const std::vector<u32>& firsts) {
    FoldedSignals folded{std::vector<u32>(signals.names.size()), std::vector<i64>(signals.names.size())};
    std::iota(folded.stand_ins.begin(), folded.stand_ins.end(), 0);
    std::map<SignalName, u32> numbers;
    for (u32 number = 0; firsts.size() > 1 && number < signals.names.size(); ++number) {
        SignalName name = signals.names[number];
        name.rank = firsts[name.rank];
        folded.stand_ins[number] = numbers.try_emplace(name, number).first->second;
    }
    for (const Arrival& arrival : signals.arrivals)
        folded.arrivals[folded.stand_ins[arrival.signal]] += firsts[arrival.sender] == arrival.sender;
    for (const Arrival& arrival : signals.arrivals)
        folded.whole &= folded.arrivals[folded.stand_ins[arrival.signal]] > 0;
    return folded;
}

}  // namespace sassperf
