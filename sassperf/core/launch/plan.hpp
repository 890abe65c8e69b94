// Deals the whole grid to the SMs by arithmetic, and picks the clusters of the busiest that are simulated.
#pragma once

#include "survey.hpp"

namespace sassperf {

struct Planned {
    u64 cluster;
    u64 twin;               // One that was surveyed and is as long as this is taken to be.
    double length;          // That length.
    double weight = 1;      // How many it stands for.
    double active_sms = 1;  // Those at work while it runs, its own included.
    bool first_wave = false;
    bool outlasts = false;  // It runs on through waves that are not simulated.
};

// `budget` is in simulated instructions of one SM.
std::vector<Planned> plan(const Survey& survey, const Inputs& inputs, const LaunchSetup& setup,
                          double budget);

}  // namespace sassperf
