#pragma once

#include <limits>
#include <span>

#include "base/integers.h"

namespace vlm::engine {

/// The logit of a token that must not be chosen.
inline constexpr float kForbidden = -std::numeric_limits<float>::infinity();

/// Says which tokens may come next in one answer.
class Constraint {
 public:
  virtual ~Constraint() = default;

  /// Far quicker than mask().
  virtual bool allows(TokenId token) = 0;
  /// Sets the logit of every token that it does not allow to kForbidden.
  virtual void mask(std::span<float> logits) = 0;
  /// Moves past a token that it allows.
  virtual void accept(TokenId token) = 0;
};

}  // namespace vlm::engine
