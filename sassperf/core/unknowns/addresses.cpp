// Where an access goes when its addresses are not known.
#include "unknowns.hpp"

namespace sassperf {

// An index that is data stays within its buffer, where that has a size.
void Unknowns::keep_within_buffers(Access& access) const {
    for_lanes(inputs_.buffers.empty() ? 0 : access.mask, [&](int lane) {
        u64& address = access.addresses[lane];
        u64 buffer = buffer_of(address), start = buffer << kBufferShift;
        if (!buffer || buffer > inputs_.buffers.size()) return;
        u64 size = std::max<u64>(inputs_.buffers[buffer - 1] / kLineBytes, 1) * kLineBytes;
        address = start + (address - start) % size;
    });
}

// States the guess behind addresses, and lays them side by side where nothing is known of them. False if
// there is no guess.
bool Unknowns::place(Access& access, Step& step) {
    u64 flags = access.flags;
    bool is_global = access.space == Space::global, is_shared = access.space == Space::shared;
    std::optional<Guess> code;
    if (flags & kUnset) {
        if (access.space != Space::local) code = Guess::addresses_unknown;
    } else if (flags & kData || (flags & kLoaded && is_global && inputs_.grid)) {
        code = Guess::data_dependent_address;
    } else if (flags & kStride) {
        code = is_shared ? Guess::unknown_shared_stride : Guess::unknown_stride;
    } else if (flags & kMasked) {
        code = Guess::unknown_mask;
    } else if (flags && is_global) {
        code = Guess::aligned_base;
    }
    if (!code) return false;
    const Instruction& instruction = program_.instructions[access.instruction];
    if (!inputs_.accesses.contains(access.instruction))
        guess(*code, instruction.address, code == Guess::aligned_base ? 0 : flags);
    if (code == Guess::addresses_unknown || code == Guess::unknown_shared_stride) {
        for (u64 lane = 0; lane < kWarpSize; ++lane)
            access.addresses[lane] = is_shared || is_global ? lane * instruction.operation->bytes : 0;
    }
    if (is_global && code != Guess::aligned_base) spread_as_counted(access);
    step.known &= code == Guess::aligned_base || (code == Guess::data_dependent_address && !(flags & kData));
    return true;
}

}  // namespace sassperf
