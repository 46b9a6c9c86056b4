#include "engine/speculation/draft_policy.h"

#include <algorithm>
#include <array>

namespace vlm::engine {
namespace {

/// The share of the time that a drafter gets when its guesses are not worth checking, so that it is
/// noticed when they become so.
constexpr float kAllowance = 0.01F;
constexpr float kMostCredit = 2;

/// Then comes a pass without drafts, or there would be nothing to compare their cost with.
constexpr Index kMostDraftedRounds = 24;

/// While rounds gain this many passes, one in so many checks two guesses more, in case their rows
/// are cheaper than is thought.
constexpr float kExploringGain = 0.4F;
constexpr Index kExploringPeriod = 5;

/// Below this, another guess is not worth a drafter's time, however little its row would cost.
constexpr float kLeastChance = 0.15F;

/// The draft whose next guess is likeliest to be kept, or null if all are checked.
Draft* most_promising(std::span<Draft* const> drafts) {
  Draft* best = nullptr;
  for (Draft* draft : drafts) {
    if (!draft->has_unchecked()) continue;
    if (best == nullptr || draft->next_chance() > best->next_chance()) best = draft;
  }
  return best;
}

}  // namespace

bool DraftPolicy::start_round(Index rows) {
  rows_ = rows;
  if (rows >= PassCosts::kMostRows) return false;
  if (fixed_drafts_ > 0) return true;
  if (drafted_rounds_ == kMostDraftedRounds) {
    drafted_rounds_ = 0;
    return false;
  }

  // A guess must repay its row, and rows may be cheaper by the handful.
  constexpr Index kHandful = 8;
  float cheapest = 1;
  for (Index more = 1; more <= std::min(kHandful, PassCosts::kMostRows - rows); ++more) {
    const float added = costs_.of(rows + more) / costs_.of(rows) - 1;
    cheapest = std::min(cheapest, added * static_cast<float>(rows) / static_cast<float>(more));
  }
  least_chance_ = std::max(cheapest, kLeastChance);
  credit_ = std::min(credit_ + kAllowance, kMostCredit);
  return credit_ > 0;
}

Draft::Terms DraftPolicy::terms(Index most, Index vocabulary) {
  return {.most = fixed_drafts_ > 0 ? std::min(most, fixed_drafts_) : most,
          .least_chance = least_chance_,
          .vocabulary = vocabulary,
          .shared = &calibration_};
}

void DraftPolicy::choose(std::span<Draft* const> drafts, double seconds) {
  // One slow call says nothing of the next: a drafter's first one readies its weights.
  const float measured = costs_.of_time(seconds);
  const float drafting = std::min(measured, last_drafting_cost_);
  last_drafting_cost_ = measured;

  // Costs rise unevenly, so it tries every count, and then goes back to the best.
  struct Plan {
    Index guesses;
    float tokens, cost;
  };
  const Plan plain{0, static_cast<float>(rows_), costs_.of(rows_) + drafting};
  std::array<Draft*, PassCosts::kMostRows> order{};
  Plan plan = plain;
  Plan best = plain;
  const Index most_rows = fixed_drafts_ > 0 ? PassCosts::kMostRows : costs_.most_rows(rows_);
  while (rows_ + plan.guesses < most_rows) {
    Draft* draft = most_promising(drafts);
    if (draft == nullptr) break;
    order[plan.guesses++] = draft;
    plan.tokens += draft->next_chance();
    plan.cost = costs_.of(rows_ + plan.guesses) + drafting;
    draft->check_next();
    if (fixed_drafts_ > 0 || plan.tokens * best.cost > best.tokens * plan.cost) best = plan;
  }
  const float gain = best.tokens / plain.tokens - best.cost / costs_.of(rows_);
  const bool explores =
      gain > kExploringGain && drafted_rounds_ % kExploringPeriod == kExploringPeriod - 1;
  while (plan.guesses > best.guesses + (explores ? 2 : 0)) order[--plan.guesses]->uncheck_last();
  drafted_rounds_ = best.guesses > 0 ? drafted_rounds_ + 1 : 0;
  credit_ += gain;
}

}  // namespace vlm::engine
