#pragma once

#include <cstddef>
#include <vector>

#include "base/memory.h"
#include "kernels/compute.h"
#include "kernels/formats/weights.h"

namespace vlm::models::dspark {

/// Keeps 4-bit copies of weights. A draft costs the bytes that it reads, and its errors cost only
/// some acceptance.
class CompactCopies {
 public:
  /// A copy in Q4_0 of weights that are stored as floats, whose pages it releases. Others, and all
  /// in exact precision, are returned as they are.
  kernels::WeightMatrix of(kernels::Compute& compute, const kernels::WeightMatrix& weights);

 private:
  std::vector<Buffer<std::byte>> copies_;
};

}  // namespace vlm::models::dspark
