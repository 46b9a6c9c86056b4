#include "models/layers/experts/router.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace vlm::models {
namespace {

constexpr float kExcluded = -std::numeric_limits<float>::infinity();

void apply_softmax(std::span<float> values) {
  const float largest = std::ranges::max(values);
  float sum = 0;
  for (float& value : values) sum += value = std::exp(value - largest);
  for (float& value : values) value /= sum;
}

/// Returns the index of the largest, and excludes it. A NaN may win, but never crashes.
Index take_best(std::span<float> merits) {
  const auto best = std::ranges::max_element(merits);
  *best = kExcluded;
  return best - merits.begin();
}

float sum_of_best_two(std::span<const float> merits) {
  float best = kExcluded;
  float second = kExcluded;
  for (const float merit : merits) {
    second = std::max(second, std::min(best, merit));
    best = std::max(best, merit);
  }
  return best + second;
}

/// Sorts the choices by expert, keeping the order of the rows.
void assign_places(Routing& routing, Index experts) {
  routing.row_counts.assign(experts, 0);
  for (const Routing::Choice& choice : routing.choices) ++routing.row_counts[choice.expert];
  routing.first_place.resize(experts);
  std::inclusive_scan(routing.row_counts.begin(), routing.row_counts.end(),
                      routing.first_place.begin());
  routing.row_at.resize(routing.choices.size());
  for (Index index = std::ssize(routing.choices) - 1; index >= 0; --index) {
    Routing::Choice& choice = routing.choices[index];
    choice.place = --routing.first_place[choice.expert];
    routing.row_at[choice.place] = index / routing.experts_per_row;
  }
}

}  // namespace

Router::Router(RouterWeights weights) : weights_(std::move(weights)), linear_(weights_.matrix, {}) {
  const Index groups = weights_.groups;
  const Index chosen_groups = weights_.groups_per_row;
  if (groups < 1 || experts() % groups != 0 || chosen_groups < 1 || chosen_groups > groups ||
      (chosen_groups < groups && experts() < 2 * groups) || experts_per_row() < 1 ||
      experts_per_row() > experts() / groups * chosen_groups) {
    fail(ErrorCode::BadModel,
         "a router cannot choose {} of {} experts from {} of {} groups; use a sound copy of the "
         "model",
         experts_per_row(), experts(), chosen_groups, groups);
  }
  weights_.correction_bias.resize(experts());
}

void Router::route(kernels::Compute& compute, ConstRows input, kernels::RowMode mode,
                   RowBuffer& scratch, Routing& routing) const {
  const Index room = experts() + weights_.groups;
  const Rows rows = scratch.shape(input.rows, experts() + room);
  kernels::multiply(compute, input, {{linear_, rows.slice_cols(0, experts())}}, mode,
                    kernels::Precision::Exact);

  routing.experts_per_row = experts_per_row();
  routing.choices.resize(input.rows * experts_per_row());
  constexpr Index kCostOfAnExpert = 32;
  compute.for_each_row(
      "route", input.rows, experts() * kCostOfAnExpert, [&](Index row, int /*worker*/) {
        const std::span values(rows.row(row), rows.cols);
        choose(values.first(experts()), values.last(room), routing.choices_of(row));
      });
  assign_places(routing, experts());
}

void Router::choose(std::span<float> scores, std::span<float> scratch,
                    std::span<Routing::Choice> choices) const {
  if (weights_.scoring == RouterWeights::Scoring::Softmax) {
    apply_softmax(scores);
  } else {
    for (float& score : scores) score = sigmoid(score);
  }
  const std::span merits = scratch.first(experts());
  std::ranges::transform(scores, weights_.correction_bias, merits.begin(), std::plus());
  if (weights_.groups_per_row < weights_.groups) {
    exclude_groups(merits, scratch.last(weights_.groups));
  }

  float sum = 0;
  for (Routing::Choice& choice : choices) {
    choice.expert = take_best(merits);
    sum += scores[choice.expert];
  }
  std::ranges::sort(choices, {}, &Routing::Choice::expert);
  constexpr float kLeastSum = 1e-20F;
  const float factor = weights_.renormalize ? weights_.scale / (sum + kLeastSum) : weights_.scale;
  for (Routing::Choice& choice : choices) choice.weight = scores[choice.expert] * factor;
}

void Router::exclude_groups(std::span<float> merits, std::span<float> group_merits) const {
  const Index size = experts() / weights_.groups;
  const auto members = [&](Index group) { return merits.subspan(group * size, size); };
  for (Index group = 0; group < weights_.groups; ++group) {
    group_merits[group] = sum_of_best_two(members(group));
  }
  for (Index taken = 0; taken < weights_.groups_per_row; ++taken) take_best(group_merits);
  for (Index group = 0; group < weights_.groups; ++group) {
    if (group_merits[group] != kExcluded) std::ranges::fill(members(group), kExcluded);
  }
}

}  // namespace vlm::models
