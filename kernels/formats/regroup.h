#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/memory.h"
#include "kernels/compute.h"
#include "kernels/formats/weights.h"

namespace vlm::kernels {

/// A copy of a `desc_act` matrix with the columns of each group together, as fast kernels need.
struct Regrouped {
  WeightMatrix matrix;
  std::vector<std::int32_t> order;  ///< The original of each column.
  Buffer<std::byte> codes;
};

/// Null if the matrix's columns are in order already, or if no order would help.
std::unique_ptr<Regrouped> regroup(Compute& compute, const WeightMatrix& weights);

}  // namespace vlm::kernels
