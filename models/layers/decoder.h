#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/hyper_connection.h"
#include "models/layers/pass.h"
#include "models/layers/sequence.h"
#include "models/layers/weights.h"

namespace vlm::models {

/// The half of a layer that looks at other positions.
class Mixer {
 public:
  virtual ~Mixer() = default;
  /// Null if it keeps nothing for each position.
  virtual std::unique_ptr<MixerState> new_state(kernels::CacheFormat format) const = 0;
  /// What that state comes to.
  virtual Index state_bytes(Index positions, kernels::CacheFormat format) const = 0;
  /// The floats of its Pass::recurrent_state.
  virtual Index recurrent_size() const { return 0; }
  /// Remembers every row of `input`, and adds its result to `residual` for the rows that go on.
  virtual void forward(const Pass& pass, Index layer, ConstRows input, Rows residual) const = 0;

  /// The columns of its Pass::trace.
  virtual Index trace_size() const { return 0; }
  /// Writes the recurrent state that follows the pass's one span, from the trace that forward()
  /// left for those rows and more. What it keeps for each position is right already.
  virtual void replay(const Pass& /*pass*/) const {}
};

/// The half of a layer that treats each position alone.
class FeedForward {
 public:
  virtual ~FeedForward() = default;
  /// Adds its result to `residual`.
  virtual void forward(const Pass& pass, ConstRows input, Rows residual) const = 0;
  /// The rows of a pass up to which it gains speed, if that is more than Decoder::kMostRows.
  virtual Index wanted_rows() const { return 0; }
};

struct DecoderLayer {
  RmsNormWeights mixer_norm;
  std::unique_ptr<Mixer> mixer;
  RmsNormWeights feed_forward_norm;
  std::unique_ptr<FeedForward> feed_forward;
  /// Every layer has both, or none has either and results are simply added to the residual.
  std::optional<HyperConnectionWeights> mixer_connection, feed_forward_connection;
};

struct DecoderWeights {
  kernels::WeightMatrix embeddings;
  std::vector<DecoderLayer> layers;
  RmsNormWeights final_norm;
  kernels::WeightMatrix head;
};

/// The one decoder: prefill, decode and batches are all calls of forward().
class Decoder {
 public:
  /// The most rows that dense layers should get at once. More would cost memory and gain no speed.
  static constexpr Index kMostRows = 1024;

  /// A sequence's first rows should be RowMode::Few. They carry huge activations, beside which the
  /// rest lose precision in a panel, and every later row attends to them: on SmolVLM in Q4_0 they
  /// make 40% of the decoder's error.
  static constexpr Index kSinkRows = 4;

  explicit Decoder(DecoderWeights weights);

  Index width() const { return weights_.embeddings.cols; }
  Index vocabulary() const { return weights_.head.rows; }
  Index layers() const { return std::ssize(weights_.layers); }
  /// These two view the checkpoint, so a drafter may keep copies.
  const kernels::WeightMatrix& embeddings() const { return weights_.embeddings; }
  const kernels::WeightMatrix& head() const { return weights_.head; }
  /// The most rows that a pass should hold: kMostRows, or more where experts share them out.
  Index most_rows() const;
  /// Whether its sequences are.
  bool is_recurrent() const { return recurrent_offsets_.back() > 0; }

  Sequence new_sequence(kernels::CacheFormat format) const;
  /// The memory of a running sequence of this length.
  Index state_bytes(Index positions, kernels::CacheFormat format) const;

  /// Appends each span to its sequence, and returns the logit rows in order, valid until the next
  /// call. A row's result depends on its sequence's rows and their modes, and on nothing else.
  /// If this throws, the sequences are as they were.
  Rows forward(kernels::Compute& compute, std::span<const Span> spans, kernels::RowMode mode);
  /// The same, and calls on_layer(layers done, layers) on this thread after each.
  Rows forward(kernels::Compute& compute, std::span<const Span> spans, kernels::RowMode mode,
               FunctionRef<void(Index, Index)> on_layer);

  /// Follows a pass that held tentative spans, and appends the first `kept[i]` rows of each to its
  /// sequence, which then is as if the rest had never run. Other spans must be kept whole, and
  /// none may have earlier rows. It needs Compute::run only if the decoder is recurrent.
  void commit(kernels::Compute& compute, std::span<const Span> spans, std::span<const Index> kept);

  /// Has every pass record some hidden states. Point `i` is the residual that leaves layer `i`, as
  /// the mean of its streams if it has several. Point -1 is the embedding, and point layers() is
  /// what the final norm gives. Logits are the same with and without them.
  void tap(std::span<const Index> points) { tap_points_.assign(points.begin(), points.end()); }
  /// Those side by side, for each row of the last pass. commit() drops the rows that it does.
  ConstRows taps() const { return taps_; }

 private:
  void embed(kernels::Compute& compute, std::span<const Span> spans, Rows residual) const;
  void run_layer(Pass& pass, Index index);
  void mix(const Pass& pass, Index layer, ConstRows input, Rows results);
  void record_taps(const Pass& pass, Index point);
  void record_last_taps(const Pass& pass);
  void replay(kernels::Compute& compute, const Span& span, Index first_row);
  Rows trace_of(Index layer) const;

  DecoderWeights weights_;
  kernels::Linear head_;
  /// For each layer, and then the end.
  std::vector<Index> recurrent_offsets_{0}, trace_offsets_{0};
  std::unique_ptr<Residual> residual_;
  std::vector<Index> tap_points_;
  Workspace workspace_;
  std::vector<Span> part_spans_;
  RowBuffer normed_, logits_, saved_, tap_buffer_, trace_buffer_;
  Rows taps_, traces_;
};

}  // namespace vlm::models
