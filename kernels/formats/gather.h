#pragma once

#include "base/matrix.h"
#include "kernels/compute.h"
#include "kernels/formats/weights.h"

namespace vlm::kernels {

/// Row i of `output` becomes row choose(i) of `weights`, or stays if that is negative.
void gather_rows(Compute& compute, const WeightMatrix& weights, FunctionRef<Index(Index)> choose,
                 Rows output);

/// `output` becomes the transpose of `weights`.
void transpose(Compute& compute, const WeightMatrix& weights, Rows output);

}  // namespace vlm::kernels
