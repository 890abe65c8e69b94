// Instructions that move values between lanes and between register files.
#include "registers.hpp"

namespace sassperf {
namespace {

constexpr u32 kPredicates = 7;

// -1 if it is out of range.
int source_lane(const Operation& operation, int lane, u32 operand, u32 control) {
    int segment = control >> 8 & 31, distance = operand & 31;
    int first = lane & segment, limit = first | (control & 31 & ~segment);
    if (operation.has(Modifier::lane_up)) return lane - distance >= limit ? lane - distance : -1;
    int source = operation.has(Modifier::lane_down)   ? lane + distance
                 : operation.has(Modifier::butterfly) ? lane ^ distance
                                                      : first | (distance & ~segment);
    return source <= limit ? source : -1;
}

}  // namespace

bool Registers::predicate_logic(const Operation& operation) {
    if (operation.predicates.size() != 3) return false;
    Predicate a = predicate(operation.predicates[0]), b = predicate(operation.predicates[1]);
    Predicate c = predicate(operation.predicates[2]);
    Taint any = (a.taint | b.taint | c.taint).within(active);
    for (size_t n = 0; n < operation.results.size(); ++n) {
        u32 table = static_cast<u32>(operation.source(n).value);
        Mask holds = truth_table(table, a.holds, b.holds, c.holds), unsure = 0;
        // The result is unsure only where another value of an unsure input would change it.
        for (u32 flip = 1; any && flip < 8; ++flip) {
            auto flipped = [flip](const Predicate& input, u32 bit) {
                return input.holds ^ (flip & bit ? input.taint.lanes : 0);
            };
            unsure |= truth_table(table, flipped(a, 4), flipped(b, 2), flipped(c, 1)) ^ holds;
        }
        taint = any.within(unsure);
        write_predicate(operation.results[n], holds, std::max({a.margin, b.margin, c.margin}));
    }
    return true;
}

bool Registers::shuffle(const Operation& operation) {
    const Value &operands = read(operation.source(1)), &controls = read(operation.source(2));
    const Value& source = peek(operation.source(0).place);
    Vector result;
    Mask in_range = 0;
    Taint moved{0, 0, 0, source.taint.flags};
    bool broadcasts = true;
    for (int lane = 0, first = -1; lane < kWarpSize; ++lane) {
        int origin = source_lane(operation, lane, operands[lane], controls[lane]);
        in_range |= Mask{origin >= 0} << lane;
        if (origin < 0) origin = lane;
        if (lane == 0) first = origin;
        broadcasts &= origin == first;
        result[lane] = source[origin];
        moved.lanes |= (source.taint.lanes >> origin & 1) << lane;
        moved.data_lanes |= (source.taint.data_lanes >> origin & 1) << lane;
        moved.raw_lanes |= (source.taint.raw_lanes >> origin & 1) << lane;
    }
    write_predicate(operation.result(0), in_range);
    taint |= moved.within(active);
    if (broadcasts) taint = taint.made_uniform();
    write(operation.result(1), result);
    return true;
}

bool Registers::vote(const Operation& operation) {
    Predicate input = predicate(operation.predicate(0));
    Mask some = input.holds & active, others = ~input.holds & active;
    taint = input.taint.within(active).made_uniform().chosen();
    if (operation.results.size() == 2) write(operation.result(0), some);
    taint = input.taint.within(active).made_uniform();
    bool any = operation.has(Modifier::any), all = operation.has(Modifier::all);
    // One lane that is certain can settle it.
    if ((any ? some : all ? others : 0) & ~input.taint.lanes) taint = {};
    bool outcome = any ? some != 0 : all ? !others : !some || !others;
    write_predicate(operation.last_result(), outcome ? kAllLanes : 0, input.margin);
    return true;
}

bool Registers::match(const Operation& operation) {
    if (!operation.has(Modifier::any)) return false;
    const Value& values = read(operation.source(0));
    taint = taint ? Taint::everywhere(taint.chosen().flags) : taint;
    write(operation.last_result(), each([&](int lane) {
              return active & where([&](int other) { return values[other] == values[lane]; });
          }));
    return true;
}

bool Registers::reduce(const Operation& operation) {
    const Value& values = read(operation.source(0));
    u32 total = values[first_lane(active)], bias = operation.has(Modifier::is_signed) ? 1u << 31 : 0;
    for_lanes(active & (active - 1), [&](int lane) {
        u32 value = values[lane];
        bool below = (value ^ bias) < (total ^ bias);
        total = operation.has(Modifier::minimum)       ? (below ? value : total)
                : operation.has(Modifier::maximum)     ? (below ? total : value)
                : operation.has(Modifier::sum)         ? total + value
                : operation.has(Modifier::combine_or)  ? total | value
                : operation.has(Modifier::combine_xor) ? total ^ value
                                                       : total & value;
    });
    taint = taint.made_uniform();
    write(operation.result(0), total);
    return true;
}

// Between the predicates and one byte of a register.
bool Registers::move_predicates(const Operation& operation) {
    bool packs = operation.semantic == Semantic::pack_predicates;
    const Operand& word = operation.source(packs);
    u32 shift = 8 * ((word.scale - 1) & 3);
    u32 chosen = operation.sources.size() > 1 ? static_cast<u32>(operation.last_source().value) & 0xFF : 0xFF;
    Place first = operation.has(Modifier::uniform_file) ? kFirstUniformPredicate : kFirstPredicate;
    Vector vector = read(word).lanes;
    for (u32 n = 0; n < kPredicates; ++n) {
        if (!(chosen >> n & 1)) continue;
        Operand each{OperandKind::predicate, static_cast<Place>(first + n)};
        u32 bit = shift + n;
        if (packs) {
            Mask holds = test(each);
            for (int lane = 0; lane < kWarpSize; ++lane)
                vector[lane] = (vector[lane] & ~(1u << bit)) | (holds >> lane & 1) << bit;
        } else {
            write_predicate(each, where([&](int lane) { return vector[lane] >> bit & 1; }));
        }
    }
    if (packs) write(operation.result(0), vector);
    return true;
}

bool Registers::evaluate_across_lanes(const Operation& operation) {
    switch (operation.semantic) {
        case Semantic::shuffle:
            return shuffle(operation);
        case Semantic::vote:
            return vote(operation);
        case Semantic::match:
            return match(operation);
        case Semantic::reduce:
            return reduce(operation);
        case Semantic::pack_predicates:
        case Semantic::unpack_predicates:
            return move_predicates(operation);
        case Semantic::elect: {
            Mask candidates = active & test(operation.predicate(0));
            write_predicate(operation.result(0), candidates & (0 - candidates));
            write(operation.last_result(), first_lane(candidates));
            return true;
        }
        case Semantic::to_uniform: {
            const Value& values = read(operation.source(0));
            u32 value = values[first_lane(active)];
            // Its predicate marks the lanes that have another value.
            Mask others = taint ? 0 : where([&](int lane) { return values[lane] != value; });
            if (operation.has(Modifier::combine_or)) others |= predicate(operation.result(0)).holds;
            taint = taint.within(active & (0 - active)).made_uniform();
            write_predicate(operation.result(0), others);
            write(operation.last_result(), value);
            return true;
        }
        case Semantic::block_vote:
            taint = Taint::everywhere(kLoaded | kRaw);
            write(operation.result(0), kStandIn);
            write_predicate(operation.last_result(), 0);
            return true;
        default:
            return false;
    }
}

}  // namespace sassperf
