#pragma once

#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "models/layers/decoder.h"
#include "tests/kernels/support.h"

namespace vlm::test {

/// A layer's definition, on all of a sequence's rows.
using Definition = std::function<Reference(const Reference&)>;

/// Builds a decoder of the layers under test, and runs it on given embeddings. Its head is the
/// identity, so its logits are the normed residual.
class Rig {
 public:
  Rig(Index width, Index rows);

  models::LinearWeights linear(Index outputs, Index inputs, float gain = 1,
                               kernels::WeightFormat stored = kernels::WeightFormat::F32);
  std::vector<float> vector(Index size, float mean, float deviation = 0.2F);
  models::RmsNormWeights norm(Index size, float epsilon = 1e-5F) {
    return {vector(size, 1), epsilon};
  }

  /// Adds a layer whose feed-forward half adds nothing. Call these before decoder().
  models::DecoderLayer& add(std::unique_ptr<models::Mixer> mixer, Definition definition);
  models::Decoder& decoder();

  const RandomRows& embeddings() const { return embeddings_; }
  /// The logits by the definitions, with plain residuals.
  Reference expected() const;

  /// Rows of the embeddings, all with logits.
  models::Span span(models::Sequence& sequence, Index first, Index count) const;
  Reference run(std::initializer_list<models::Span> spans);
  /// Every row in one pass.
  Reference run_at_once();

  /// Checks that cuts, batches, forks, cancellations, rejected rows and taps change no bit of any
  /// row's logits.
  void check_repeatable();

  kernels::Precision precision = kernels::Precision::Exact;
  kernels::RowMode mode = kernels::RowMode::Many;
  kernels::CacheFormat format = kernels::CacheFormat::F32;
  int threads = 2;
  std::vector<models::Position> positions;

 private:
  void check_tentative_rows(const Reference& whole);
  void check_taps(const Reference& whole);

  std::mt19937_64 random_{11};
  RandomRows embeddings_;
  std::vector<const float*> embedding_rows_;
  std::vector<TokenId> ids_;
  std::vector<float> identity_;
  std::deque<RandomWeights> matrices_;
  std::vector<Definition> definitions_;
  models::DecoderWeights weights_;
  std::optional<models::Decoder> decoder_;
};

// The pieces of definitions.

Reference to_reference(const kernels::WeightMatrix& weights);
/// a times the transpose of b.
Reference times_transposed(const Reference& a, const Reference& b);
Reference project(const models::LinearWeights& weights, const Reference& x);
Reference rms_norm(const models::RmsNormWeights& weights, Reference x);
Reference sigmoid(const Reference& x);
Reference softmax(const Reference& x);
/// Turns the first values of each row of `head`. Without `positions`, rows are placed in order.
Reference turn(const models::Rope& rope, Reference head,
               const std::vector<models::Position>& positions = {});
models::Rope some_rope(Index pairs, models::Rope::Pairing pairing);

double largest_error(const Reference& got, const Reference& expected);

}  // namespace vlm::test
