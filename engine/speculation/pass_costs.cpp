#include "engine/speculation/pass_costs.h"

#include <algorithm>
#include <span>

namespace vlm::engine {
namespace {

constexpr float kUsualStep = 0.12F;
constexpr float kFirstDoubt = 1;

}  // namespace

PassCosts::PassCosts() {
  steps_.fill({kUsualStep, kFirstDoubt});
  age();
}

Index PassCosts::most_rows(Index least) const {
  constexpr Index kFirstRows = 4;
  return std::min(std::max({kFirstRows, 2 * least, 2 * widest_}), kMostRows);
}

float PassCosts::of_time(double seconds) const {
  return unit_seconds_ > 0 ? static_cast<float>(seconds / unit_seconds_) : 0;
}

void PassCosts::record(Index rows, double seconds) {
  if (rows > kMostRows || seconds <= 0) return interrupt();
  if (last_rows_ > 0 && rows != last_rows_) {
    const float ratio = of_time(seconds) / of(last_rows_);
    correct(std::min(rows, last_rows_), std::max(rows, last_rows_),
            rows > last_rows_ ? ratio : 1 / ratio);
  }
  last_rows_ = rows;
  age();
  unit_seconds_ = seconds / of(rows);
}

/// A Kalman step toward a pass of `more` rows taking `ratio` times as long as one of `fewer`.
void PassCosts::correct(Index fewer, Index more, float ratio) {
  // A pass may have been descheduled, so a surprise is believed only as far as there is doubt.
  const float limit = 0.2F + steps_[more - 1].doubt / 2;
  const float error = of(more) * std::clamp(ratio * of(fewer) / of(more) - 1, -limit, limit);
  const float least_doubt = 0.2F / static_cast<float>(more - fewer);
  const std::span between = std::span(steps_).subspan(fewer, more - fewer);
  float doubt = 1;
  for (const Step& step : between) doubt += step.doubt;
  for (Step& step : between) {
    const float share = step.doubt / doubt;
    step.cost = std::max(step.cost + share * error, 0.0F);
    step.doubt = std::max(step.doubt * (1 - share), least_doubt);
  }
  if (more <= widest_) return;
  widest_ = more;
  const float mean = (of(more) + error - of(fewer)) / static_cast<float>(more - fewer);
  for (Step& step : std::span(steps_).subspan(more)) step.cost = std::max(mean, 0.0F);
}

/// Rows that are not in use return to the usual, so that a cost set too high is tried again.
void PassCosts::age() {
  constexpr float kRate = 1.0F / 4096;
  totals_[0] = 1;
  for (Index row = 1; row < kMostRows; ++row) {
    Step& step = steps_[row];
    if (row >= last_rows_) step.cost += kRate * (kUsualStep - step.cost);
    step.doubt += kRate * (kFirstDoubt - step.doubt);
    totals_[row] = totals_[row - 1] + step.cost;
  }
}

}  // namespace vlm::engine
