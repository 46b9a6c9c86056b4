#pragma once

#include <vector>

#include "bench/workload.h"

namespace vlm::bench {

/// The delta rule, attention over latents, the choice of keys and hyper-connections, each for one
/// row and for many, at the widths of MiniCPM-V 4.6 and GLM-5.3-Flash.
std::vector<Workload> mixer_kernels();

}  // namespace vlm::bench
