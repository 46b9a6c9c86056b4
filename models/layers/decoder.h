#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/attention/attention.h"
#include "kernels/compute.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/rope.h"
#include "models/layers/sequence.h"
#include "models/layers/weights.h"

namespace vlm::models {

/// Memory that the layers of a decoder take turns to use.
struct Workspace {
  RowBuffer first;
  RowBuffer second;
  RopeTurns turns;
  std::vector<kernels::AttentionSpan> attention_spans;
};

/// One pass of a batch through a decoder.
struct Pass {
  kernels::Compute& compute;
  Workspace& workspace;
  std::span<const Span> spans;
  kernels::RowMode mode;
  /// Set in the last layer, where only the rows that need logits go on.
  bool logit_rows_only = false;

  Index rows_going_on(const Span& span) const {
    return logit_rows_only ? span.logit_rows : std::ssize(span.ids);
  }
  kernels::RowMode mode_going_on() const { return logit_rows_only ? kernels::RowMode::Few : mode; }
};

/// The half of a layer that looks at other positions.
class Mixer {
 public:
  virtual ~Mixer() = default;
  virtual std::unique_ptr<MixerState> new_state(kernels::CacheFormat format) const = 0;
  /// Remembers every row of `input`, and adds its result to `residual` for the rows that go on.
  virtual void forward(const Pass& pass, Index layer, ConstRows input, Rows residual) const = 0;
};

/// The half of a layer that treats each position alone.
class FeedForward {
 public:
  virtual ~FeedForward() = default;
  /// Adds its result to `residual`.
  virtual void forward(const Pass& pass, ConstRows input, Rows residual) const = 0;
};

struct DecoderLayer {
  RmsNormWeights mixer_norm;
  std::unique_ptr<Mixer> mixer;
  RmsNormWeights feed_forward_norm;
  std::unique_ptr<FeedForward> feed_forward;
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
  /// The most rows that a pass should hold. More would cost memory and gain no speed.
  static constexpr Index kMostRows = 1024;

  /// A sequence's first rows should be RowMode::Few. They carry huge activations, beside which the
  /// rest lose precision in a panel, and every later row attends to them: on SmolVLM in Q4_0 they
  /// make 40% of the decoder's error.
  static constexpr Index kSinkRows = 4;

  explicit Decoder(DecoderWeights weights);

  Index width() const { return weights_.embeddings.cols; }
  Index vocabulary() const { return weights_.head.rows; }

  Sequence new_sequence(kernels::CacheFormat format) const;

  /// Appends each span to its sequence, and returns the logit rows in order, valid until the next
  /// call. A row's result depends on its sequence's rows and their modes, and on nothing else.
  /// If this throws, the sequences are as they were.
  Rows forward(kernels::Compute& compute, std::span<const Span> spans, kernels::RowMode mode);

 private:
  void embed(kernels::Compute& compute, std::span<const Span> spans, Rows residual) const;

  DecoderWeights weights_;
  kernels::Linear head_;
  Workspace workspace_;
  RowBuffer residual_;
  RowBuffer normed_;
  RowBuffer logits_;
};

}  // namespace vlm::models
