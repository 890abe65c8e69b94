// The values of a warp's 32 lanes, each with a taint that says how far it is known.
//
// What is unknown is given a plausible stand-in, so that evaluation goes on.
#pragma once

#include <algorithm>
#include <utility>

#include "../isa.hpp"

namespace sassperf {

using Mask = u32;
using Vector = std::array<u32, kWarpSize>;
constexpr Mask kAllLanes = ~0u;

// Why a value is not certain.
constexpr u64 kUnsure = 1;       // Set with each of the others. Alone, a term that a whole warp shares.
constexpr u64 kStride = 1 << 1;  // A stand-in scales the distance between lanes.
constexpr u64 kBound = 1 << 2;   // A stand-in was compared for order, as in a bounds check.
constexpr u64 kLoaded = 1 << 3;  // Data that is the same in a whole warp.
constexpr u64 kData = 1 << 4;    // Data that differs from lane to lane.
constexpr u64 kUnset = 1 << 5;   // The code that sets the register is not in the listing.
constexpr u64 kRare = 1 << 6;    // A test for an infinite, huge or tiny float, answered for an ordinary one.
constexpr u64 kMasked = 1 << 7;  // A stand-in decides which of the bits that differ between lanes are kept.
// Data as it was loaded, which may have any size. What is only counted or chosen by it, such as a rank, has
// not.
constexpr u64 kRaw = 1 << 8;
constexpr int kFirstParameterFlag = 9;  // From this bit up, each stands for a kernel parameter.
// In a probe run, each from this bit up stands for a load instead.
constexpr int kFirstLoadFlag = 32;
constexpr u64 kLoads = ~u64{0} << kFirstLoadFlag;
constexpr u64 kAnyData = kLoaded | kData | kUnset;

// For parameters and uniform data: large and aligned, but no power of two, whose products wrap to zero.
constexpr u32 kStandIn = 0x3000;

// Stand-ins for the upper words of generic addresses.
constexpr u32 kSharedWindow = 0x7F010000;
constexpr u32 kLocalWindow = 0x7F020000;
constexpr u32 kParameterWindow = 0x7F030000;
// Above these bits, a shared address has its block's rank in the cluster.
constexpr int kRankShift = 24;
constexpr u32 kOffsetInBlock = (1 << kRankShift) - 1;

struct Taint {
    Mask lanes;
    Mask data_lanes;  // Those to which the flags of kAnyData apply.
    Mask raw_lanes;   // Likewise, for kRaw.
    u64 flags;

    static Taint everywhere(u64 flags) {
        return {kAllLanes, flags & kAnyData ? kAllLanes : 0, flags & kRaw ? kAllLanes : 0, flags | kUnsure};
    }
    Taint within(Mask mask) const {
        if (!(lanes & mask)) return {};
        return {lanes & mask, data_lanes & mask, raw_lanes & mask,
                flags & ~((data_lanes & mask ? 0 : kAnyData) | (raw_lanes & mask ? 0 : kRaw))};
    }
    Taint operator|(const Taint& other) const {
        return {lanes | other.lanes, data_lanes | other.data_lanes, raw_lanes | other.raw_lanes,
                flags | other.flags};
    }
    Taint& operator|=(const Taint& other) { return *this = *this | other; }
    // Of a result that a test chooses.
    Taint chosen() const { return {lanes, data_lanes, 0, raw_lanes ? flags & ~(kRaw | kLoads) : flags}; }
    // Of a result that every lane gets from some lanes' values.
    Taint made_uniform() const {
        return lanes ? everywhere(flags & kData ? (flags & ~kData) | kLoaded : flags) : Taint{};
    }
    explicit operator bool() const { return lanes != 0; }
};

struct Value {
    Vector lanes;
    Taint taint;
    bool uniform;
    // Where it is in taint, the bits that are certain all the same. Compilers pack flags into spare bytes.
    u32 sure_bits;

    u32 unsure_bits() const { return taint ? ~sure_bits : 0; }
    static Value of(u32 word, Taint taint = {}) {
        Value value;
        value.lanes.fill(word);
        value.taint = taint;
        value.uniform = true;
        value.sure_bits = 0;
        return value;
    }
    u32 operator[](int lane) const { return lanes[lane]; }
};

constexpr i64 kNoMargin = INT64_MIN;

struct Predicate {
    Mask holds;
    Taint taint;
    i64 margin;  // The difference that its comparison found, in the first lane.
};

// A lane that is known to fail one test is known to fail both.
inline Predicate conjunction(const Predicate& a, const Predicate& b) {
    Mask open = (a.holds | a.taint.lanes) & (b.holds | b.taint.lanes);
    return {a.holds & b.holds, (a.taint | b.taint).within(open), a.margin != kNoMargin ? a.margin : b.margin};
}

inline Predicate negation(const Predicate& a) { return {~a.holds, a.taint, a.margin}; }

inline bool all_equal(const Vector& vector) {
    if (vector[0] != vector[kWarpSize - 1]) return false;
    u32 differences = 0;
    for (u32 word : vector) differences |= word ^ vector[0];
    return !differences;
}

inline int first_lane(Mask mask) { return std::countr_zero(mask) % kWarpSize; }
inline int last_lane(Mask mask) { return mask ? kWarpSize - 1 - std::countl_zero(mask) : 0; }

template <class Visit>
void for_lanes(Mask mask, Visit visit) {
    for (; mask; mask &= mask - 1) visit(std::countr_zero(mask));
}

// Bits 4, 2 and 1 of a row's number stand for the three inputs.
inline u32 truth_table(u32 table, u32 a, u32 b, u32 c) {
    auto row = [table](int number) { return 0 - (table >> number & 1); };
    auto choose = [](u32 by, u32 set, u32 clear) { return clear ^ (by & (set ^ clear)); };
    u32 upper = choose(b, choose(c, row(7), row(6)), choose(c, row(5), row(4)));
    return choose(a, upper, choose(b, choose(c, row(3), row(2)), choose(c, row(1), row(0))));
}

// Each branch splits the lanes by another bit of their number, so that nested ones split too.
inline Mask half_of(Mask mask, i32 block) {
    constexpr std::array<Mask, 5> kHalves{0xAAAAAAAA, 0xCCCCCCCC, 0xF0F0F0F0, 0xFF00FF00, 0xFFFF0000};
    return mask & kHalves[block % kHalves.size()];
}

// Values that look random, and are equal where the arguments are.
inline u32 scramble(u32 word) {
    for (u32 multiplier : {0x9E3779B1u, 0x85EBCA6Bu, 0xC2B2AE35u}) {
        word = (word + 1) * multiplier;
        word ^= word >> 15;
    }
    return word;
}

inline u64 mix(u64 hash, u64 value) { return (std::rotl(hash, 23) ^ value) * 0x9E3779B97F4A7C15ull + 1; }

}  // namespace sassperf
