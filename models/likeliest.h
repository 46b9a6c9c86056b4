#pragma once

#include <span>

#include "base/integers.h"

namespace vlm::models {

struct Likeliest {
  TokenId token = 0;
  float probability = 0;
};

/// The top of a row of logits, for a drafter. Of equal logits the first wins.
Likeliest likeliest(std::span<const float> logits);

}  // namespace vlm::models
