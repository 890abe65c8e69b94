// The SM's connection to the others of its cluster, for distributed shared memory.
#pragma once

#include "op.hpp"

namespace sassperf::sim {

class SmLink {
public:
    explicit SmLink(const Constants& constants) : constants_(constants) {}

    // A load or an atomic also sends a request for each line.
    static double cycles_of(const Op& op, const Constants& constants) {
        i64 bytes = op.bytes + (op.asks_peer ? op.lines * constants.remote_request_bytes : 0);
        return static_cast<double>(bytes) / constants.remote_bytes_per_cycle;
    }

    // When its bytes have left.
    Cycle send(Cycle now, const Op& op) {
        free_ = std::max(free_, static_cast<double>(now)) + cycles_of(op, constants_);
        return static_cast<Cycle>(free_);
    }

private:
    const Constants& constants_;
    double free_ = 0;
};

}  // namespace sassperf::sim
