#include "models/dspark/chain.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/elementwise/kernels.h"
#include "kernels/formats/gather.h"
#include "models/layers/common.h"

namespace vlm::models::dspark {
namespace {

using Candidate = Chain::Candidate;

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// Fills `best` as a heap with the worst on top, which nearly every logit fails to beat.
void keep_best(std::span<const float> logits, std::span<Candidate> best) {
  const auto better = [](const Candidate& a, const Candidate& b) { return a.logit > b.logit; };
  Index row = 0;
  for (; row < std::ssize(best); ++row) best[row] = {row, logits[row]};
  std::ranges::make_heap(best, better);
  for (float worst = best.front().logit; row < std::ssize(logits); ++row) {
    if (logits[row] > worst) [[unlikely]] {
      std::ranges::pop_heap(best, better);
      best.back() = {row, logits[row]};
      std::ranges::push_heap(best, better);
      worst = best.front().logit;
    }
  }
}

}  // namespace

Chain::Chain(ChainWeights weights)
    : weights_(std::move(weights)),
      head_(weights_.head, {}),
      mixer_(in_place(weights_.markov ? weights_.markov->mixer : LinearWeights())),
      kept_(std::min(kCandidates, weights_.head.rows)),
      code_(weights_.markov ? weights_.markov->codes.cols : 0),
      memory_(code_.size()) {}

void Chain::compact(kernels::Compute& compute, CompactCopies& copies) {
  weights_.head = copies.of(compute, weights_.head);
  head_ = {weights_.head, {}};
}

std::span<const Candidate> Chain::candidates(Index row) const {
  return std::span(candidates_).subspan(row * kept_, kept_);
}

void Chain::draft(kernels::Compute& compute, ConstRows states,
                  std::span<const DraftRequest> batch) {
  // All rows at once, even if few are wanted: the head's cost is in reading it.
  const Rows logits = logits_.shape(states.rows, head_.outputs());
  kernels::multiply(compute, states, {{head_, logits}}, kernels::RowMode::Few);
  candidates_.resize(states.rows * kept_);
  compute.for_each_row("best drafts", logits.rows, logits.cols, [&](Index row, int /*worker*/) {
    keep_best({logits.row(row), logits.row(row + 1)},
              std::span(candidates_).subspan(row * kept_, kept_));
  });
  const Index drafts = states.rows / std::ssize(batch);
  for (Index row = 0; const DraftRequest& request : batch) {
    follow(compute, states.slice_rows(row, drafts), row, request);
    row += drafts;
  }
}

void Chain::follow(kernels::Compute& compute, ConstRows states, Index first_row,
                   const DraftRequest& request) {
  std::ranges::fill(memory_, 0.0F);
  TokenId token = request.ids.back();
  for (Index row = 0; row < states.rows; ++row) {
    const std::span kept = std::span(candidates_).subspan((first_row + row) * kept_, kept_);
    if (weights_.markov) add_bias(compute, *weights_.markov, states.row(row), token, kept);
    const Candidate best = std::ranges::max(kept, {}, &Candidate::logit);
    token = weights_.tokens.empty() ? static_cast<TokenId>(best.row) : weights_.tokens[best.row];
    const float chance = confidence(compute, states.row(row), kept, best.logit);
    if (std::isnan(chance) || !request.sink->add(token, chance)) return;
  }
}

void Chain::add_bias(kernels::Compute& compute, const MarkovWeights& markov, const float* state,
                     TokenId previous, std::span<Candidate> candidates) {
  const Index rank = std::ssize(code_);
  kernels::gather_rows(compute, markov.codes, [&](Index /*row*/) -> Index { return previous; },
                       {code_.data(), 1, rank});
  const float* mixed = mix(compute, markov.kind, state);
  const Rows biases = biases_.shape(std::ssize(candidates), rank);
  kernels::gather_rows(
      compute, markov.biases, [&](Index row) { return candidates[row].row; }, biases);
  for (Index row = 0; row < biases.rows; ++row) {
    candidates[row].logit += compute.table().elementwise.dot(biases.row(row), mixed, rank);
  }
}

/// See MarkovKind.
const float* Chain::mix(kernels::Compute& compute, MarkovKind kind, const float* state) {
  if (kind == MarkovKind::Vanilla) return code_.data();
  const Index width = weights_.head.cols;
  const Rows input = mixer_input_.shape(1, mixer_.weights().cols);
  const Rows output = mixer_output_.shape(1, mixer_.outputs());
  if (kind == MarkovKind::Gated) {
    std::ranges::copy(code_, std::copy_n(state, width, input.data));
  } else {
    float* after_memory = std::ranges::copy(memory_, input.data).out;
    std::copy_n(state, width, std::ranges::copy(code_, after_memory).out);
  }
  kernels::multiply(compute, input, {{mixer_, output}}, kernels::RowMode::Few);

  const Index rank = std::ssize(code_);
  float* sums = output.data;
  for (Index i = 0; i < rank; ++i) {
    const float gate = sigmoid(sums[i]);
    if (kind == MarkovKind::Gated) {
      sums[i] = gate * code_[i];
    } else {
      memory_[i] = std::lerp(std::tanh(sums[rank + i]), memory_[i], gate);
      sums[i] = std::tanh(sums[2 * rank + i]);
    }
  }
  return sums;
}

/// Without a head for it, the draft's probability among the candidates.
float Chain::confidence(const kernels::Compute& compute, const float* state,
                        std::span<const Candidate> candidates, float best) const {
  if (!weights_.confidence) {
    float total = 0;
    for (const Candidate& candidate : candidates) total += std::exp(candidate.logit - best);
    return 1 / total;
  }
  const auto& [weights, bias] = *weights_.confidence;
  const auto dot = compute.table().elementwise.dot;
  const Index width = weights_.head.cols;
  return sigmoid(bias + dot(weights.data(), state, width) +
                 dot(weights.data() + width, code_.data(), std::ssize(weights) - width));
}

}  // namespace vlm::models::dspark
