#pragma once

#include <limits>
#include <span>

#include "base/integers.h"

namespace vlm::engine {

/// The logit of a token that must not be chosen.
inline constexpr float kForbidden = -std::numeric_limits<float>::infinity();

/// Says which tokens may come next in one text. It allows no end token or other special token.
class Constraint {
 public:
  virtual ~Constraint() = default;

  /// Far quicker than mask().
  virtual bool allows(TokenId token) = 0;
  /// Sets the logit of every token that it does not allow to kForbidden.
  virtual void mask(std::span<float> logits) = 0;
  /// Moves past a token that it allows.
  virtual void accept(TokenId token) = 0;

  /// Whether the text so far is whole.
  virtual bool may_end() const = 0;
  /// Whether it is whole, and nothing can follow.
  virtual bool is_finished() = 0;
};

/// What one token is chosen from: `tokens` and what `constraint` allows, or with neither the whole
/// vocabulary, and in any case none of `barred`.
struct Restriction {
  std::span<const TokenId> tokens;
  Constraint* constraint = nullptr;
  std::span<const TokenId> barred;

  bool is_selective() const { return !tokens.empty() || constraint != nullptr; }
};

}  // namespace vlm::engine
