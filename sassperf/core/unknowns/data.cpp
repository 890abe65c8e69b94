// Stand-ins for loaded data, and when they are believed.
#include "unknowns.hpp"

namespace sassperf {
namespace {

constexpr u32 kOrderedBytes = (1 << 26) - 1;  // After these, ordered indices start again.

}  // namespace

// A launch runs on random stand-ins. They are believed where they part the lanes, and for what the code
// itself has counted, but a test that all loaded values fail only shows that real data is not random.
bool Unknowns::trusts_stand_ins(const Predicate& condition, Mask mask) const {
    Taint taint = condition.taint.within(mask);
    if (!inputs_.grid || !(taint.flags & (kData | kLoaded)) || taint.flags & (kRare | kStride | kUnset))
        return false;
    return !(taint.flags & kRaw) || (condition.holds & taint.lanes && ~condition.holds & taint.lanes);
}

// Lanes that read one address get one stand-in.
Value Unknowns::stand_in(const Access& load, u32 word, u32 warp, Probe* probe) {
    if (load.space == Space::local && load.flags & kUnset) return Value::of(0, Taint::everywhere(kUnset));
    u32 bytes = program_.instructions[load.instruction].operation->bytes, sharers = 0;
    u64 first = load.first();
    for_lanes(load.mask, [&](int lane) { sharers += load.addresses[lane] == first; });
    bool varies = load.flags & (kData | kUnset) || load.space == Space::local ||
                  sharers < static_cast<u32>(std::popcount(load.mask));
    Value value = Value::of(kStandIn, Taint::everywhere(kRaw | (varies ? kData : kLoaded)));
    bool is_index = load.space == Space::global && (inputs_.grid || inputs_.ordered_indices);
    if (!varies && !is_index) return value;
    u32 kept = bytes < 4 ? (1u << 8 * bytes) - 1 : ~0u >> is_index;
    // The upper half of a 64-bit index is zero.
    if (is_index && bytes == 8 && word) kept = 0;
    bool ordered = is_index && inputs_.ordered_indices;
    u32 hot = is_index ? static_cast<u32>(inputs_.hot_share * 0xFFFF) : 0;
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
        u32 address = static_cast<u32>(load.addresses[lane]) + (load.space == Space::local ? lane << 24 : 0);
        u32 element = (address & kOrderedBytes) / (bytes == 8 ? 8 : std::min(bytes, 4u));
        value.lanes[lane] = (ordered ? element + word : scramble(address + word)) & kept;
        if (hot && (scramble(~address) & 0xFFFF) < hot) value.lanes[lane] = 0;
    }
    if (is_index && probe) value.taint.flags |= probe->flag_of({load.instruction, first, sharers}, warp);
    if (is_index) apply_hints(load, word, value);
    value.uniform = all_equal(value.lanes);
    return value;
}

void Unknowns::apply_hints(const Access& load, u32 word, Value& value) {
    const Instruction& instruction = program_.instructions[load.instruction];
    if (auto limit = hints.limits.find(load.instruction); limit != hints.limits.end()) {
        // Libraries that assert have 64-bit indices.
        bool is_upper = instruction.operation->bytes == 16 && word % 2 && limit->second.asserted;
        for (u32& index : value.lanes) index = is_upper ? 0 : index % limit->second.elements;
    }
    if (auto found = hints.offsets.find(load.instruction); found != hints.offsets.end()) {
        auto [first, pitch] = found->second;
        guess(Guess::even_segments, instruction.address);
        u64 surplus = static_cast<u64>(inputs_.long_segment_share * double(hints.segments) * hints.segment);
        for (int lane = 0; lane < kWarpSize; ++lane) {
            u64 segment = (load.addresses[lane] - first) / pitch;
            value.lanes[lane] =
                word ? 0 : static_cast<u32>(segment * hints.segment + hints.origin + (segment ? surplus : 0));
        }
        value.taint = {};
    }
}

}  // namespace sassperf
