#pragma once

#include "base/integers.h"
#include "kernels/compute.h"

namespace vlm::kernels {

/// Measures how fast a team reads memory. Use it inside Compute::run().
class BandwidthProbe {
 public:
  /// Takes `bytes` of memory, and tries `rounds` ways of reading it.
  BandwidthProbe(Compute& compute, Index bytes, int rounds);

  /// The bytes a second in the best of those rounds.
  double best() const { return best_; }
  /// The bytes a second now, read in the same way.
  double measure(Compute& compute) const { return measure(compute, best_streams_); }

 private:
  double measure(Compute& compute, Index streams) const;

  Index pieces_;
  Index piece_bytes_;
  Buffer<std::byte> memory_;
  double best_ = 0;
  Index best_streams_ = 1;
};

}  // namespace vlm::kernels
