#pragma once

#include "base/integers.h"
#include "kernels/compute.h"

namespace vlm::kernels {

/// The bytes a second that the team reads from `bytes` of new memory, at the best of `rounds`
/// rounds. Call it inside Compute::run().
double measure_bandwidth(Compute& compute, Index bytes, int rounds);

}  // namespace vlm::kernels
