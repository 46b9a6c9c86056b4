#pragma once

#include <span>

#include "engine/speculation/draft.h"
#include "engine/speculation/pass_costs.h"

namespace vlm::engine {

/// Decides whether to draft and how many guesses to check, for the most tokens in a second. It
/// reads no clock: it is told what work took.
class DraftPolicy {
 public:
  /// With `fixed_drafts` above 0, it checks that many guesses whatever they cost.
  explicit DraftPolicy(Index fixed_drafts) : fixed_drafts_(fixed_drafts) {}

  /// Starts a round whose pass has `rows` rows without drafts. Returns whether to draft in it.
  bool start_round(Index rows);
  /// What a draft of this round is opened with, if its answer has room for `most` guesses.
  Draft::Terms terms(Index most, Index vocabulary);
  /// Chooses the guesses to check, which took `seconds` to make.
  void choose(std::span<Draft* const> drafts, double seconds);

  PassCosts& costs() { return costs_; }

 private:
  const Index fixed_drafts_;
  PassCosts costs_;
  Calibration calibration_;
  Index rows_ = 0;
  Index drafted_rounds_ = 0;  ///< In a row, whose passes checked some guess.
  float least_chance_ = 0;
  float credit_ = 1;  ///< The passes that the drafter may yet waste.
  float last_drafting_cost_ = 0;
};

}  // namespace vlm::engine
