#pragma once

#include <array>

#include "kernels/bandwidth.h"
#include "kernels/compute.h"

namespace vlm::bench {

/// The most arithmetic that a team of threads can do on this machine, with one ISA.
struct Limits {
  std::array<double, 3> operations_per_second;  ///< By Arithmetic.

  double of(kernels::Arithmetic arithmetic) const {
    return operations_per_second.at(static_cast<int>(arithmetic));
  }
};

/// Measured on first use for each ISA and team size, as the best of several short runs.
const Limits& limits_of(kernels::Compute& compute);

/// A probe of more memory than any cache holds, for this ISA and team size. It lasts until one is
/// asked for another. Call it inside Compute::run().
const kernels::BandwidthProbe& bandwidth_probe(kernels::Compute& compute);

void print_limits(int threads);

}  // namespace vlm::bench
