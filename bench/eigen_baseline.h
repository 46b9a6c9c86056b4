#pragma once

#include "base/matrix.h"

namespace vlm::bench {

/// output = input * transpose(weights), on the calling thread.
[[gnu::visibility("default")]] void eigen_multiply(ConstRows input, ConstRows weights, Rows output);

}  // namespace vlm::bench
