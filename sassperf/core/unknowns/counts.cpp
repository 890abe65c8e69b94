// Answers from a profile's counts.
#include "unknowns.hpp"

namespace sassperf {

// Each way is gone as often as a profile counted. Where they add up to more than one, warps diverge.
std::optional<Mask> Unknowns::counted_way(i32 block, Mask unsure) {
    auto odds = inputs_.odds.find(block);
    if (odds == inputs_.odds.end()) return {};
    auto& [jump, fall] = way_credits_[block];
    jump += odds->second.jump;
    fall += odds->second.fall;
    bool jumps = jump >= 0.5 || jump > fall, falls = fall >= 0.5 || !jumps;
    if (jumps && falls && !(unsure & (unsure - 1))) (jump > fall ? falls : jumps) = false;
    jump = std::clamp(jump - jumps, -1.0, 1.0);
    fall = std::clamp(fall - falls, -1.0, 1.0);
    if (!jumps || !falls) return jumps ? unsure : 0;
    Mask half = half_of(unsure, block);
    return half && half != unsure ? half : unsure & (unsure - 1);
}

std::optional<u16> Unknowns::counted_wavefronts(u32 instruction) const {
    auto counted = inputs_.accesses.find(instruction);
    return counted == inputs_.accesses.end() ? std::nullopt : std::optional(counted->second.wavefronts);
}

// Lays the lanes out over as many sectors and lines as were counted.
void Unknowns::spread_as_counted(Access& access) const {
    auto counted = inputs_.accesses.find(access.instruction);
    if (counted == inputs_.accesses.end()) return;
    u32 lines = std::max<u32>(1, counted->second.lines);
    u32 sectors = std::max<u32>(lines, counted->second.sectors), n = 0;
    u64 origin = access.first() / kLineBytes * kLineBytes;
    for_lanes(access.mask, [&](int lane) {
        u32 sector = n++ % sectors;
        access.addresses[lane] = origin + u64{sector % lines} * kStandIn + sector / lines % 4 * kSectorBytes;
    });
}

}  // namespace sassperf
