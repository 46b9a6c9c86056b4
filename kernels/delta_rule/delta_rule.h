#pragma once

#include <span>

#include "kernels/compute.h"
#include "kernels/delta_rule/kernels.h"

namespace vlm::kernels {

/// Writes each span's output and next state. Neither depends on how rows are cut into spans.
void advance(Compute& compute, const DeltaRule& rule, std::span<const DeltaSpan> spans);

}  // namespace vlm::kernels
