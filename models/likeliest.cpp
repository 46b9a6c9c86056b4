#include "models/likeliest.h"

#include <algorithm>
#include <cmath>

namespace vlm::models {

Likeliest likeliest(std::span<const float> logits) {
  // Logits this far below the largest so far add too little to repay an exponential.
  constexpr float kReach = 10;
  TokenId token = 0;
  float largest = logits.front();
  float sum = 0;
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    const float logit = logits[id];
    if (logit > largest) {
      sum = sum * std::exp(largest - logit) + 1;
      largest = logit;
      token = id;
    } else if (logit > largest - kReach) {
      sum += std::exp(logit - largest);
    }
  }
  return {token, 1 / std::max(1.0F, sum)};
}

}  // namespace vlm::models
