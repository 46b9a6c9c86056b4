#pragma once

#include <span>
#include <vector>

#include "base/integers.h"
#include "vlm/vlm.h"

namespace vlm::engine {

/// The defaults are plain greedy.
struct SamplingOptions {
  float temperature = 0;
  Index top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repeat_penalty = 1;
  float presence_penalty = 0;   ///< Taken from the logit of each token that the answer has.
  float frequency_penalty = 0;  ///< The same, for each time that it has it.

  /// Dividing by a smaller temperature would leave one token, or overflow.
  bool greedy() const { return temperature < 1e-6F; }
  bool truncates() const { return top_k > 0 || top_p < 1 || min_p > 0; }
  bool penalizes() const {
    return repeat_penalty != 1 || presence_penalty != 0 || frequency_penalty != 0;
  }
};

/// Answers questions about one row of logits at a time, without allocating and without sorting the
/// vocabulary. Of two equal logits, the lower id counts as the likelier.
class Distribution {
 public:
  /// Turns a logit of one row into a log-probability.
  struct Normalizer {
    float largest = 0;
    float log_mass = 0;

    float logprob(float logit) const { return (logit - largest) - log_mass; }
  };

  explicit Distribution(Index vocabulary);

  /// Borrows a row. Throws a Numerical error if any of it is not finite.
  void load(std::span<const float> logits);
  /// Reads the row again after a mask. Returns false if that left no token.
  bool reload_masked();

  TokenId likeliest() const;
  Normalizer normalizer();

  /// The `count` likeliest tokens in order, valid until the next call.
  std::span<const vlm_logprob> top_logprobs(Index count);

  /// Applies temperature, top-k, top-p and min-p in that order, as transformers does, and picks
  /// from what is left by `uniform`, which is in [0, 1).
  TokenId draw(const SamplingOptions& options, double uniform);

 private:
  struct Candidate {
    TokenId id;
    float score;  ///< A logit, until weigh() makes it a probability relative to the likeliest.
  };
  static double mass(std::span<const Candidate> candidates);

  void gather_block(Index block, float least_logit);
  void gather(float least_logit);
  void gather_top(Index count);
  void weigh(float temperature);
  void keep_nucleus(double wanted_mass);
  TokenId pick(double point) const;
  TokenId draw_from_all(float temperature, double uniform);

  std::span<const float> logits_;
  float largest_ = 0;
  std::vector<float> maxima_;
  std::vector<float> block_scratch_;
  std::vector<Candidate> candidates_;
  std::vector<vlm_logprob> logprobs_;
};

}  // namespace vlm::engine
