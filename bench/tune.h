#pragma once

#include <span>

#include "bench/workload.h"

namespace vlm::bench {

/// Sweeps each knob over the workloads, and saves the winners as this CPU's profile.
void tune(std::span<const Workload> workloads, int threads);

}  // namespace vlm::bench
