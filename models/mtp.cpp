#include "models/mtp.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "kernels/formats/gather.h"
#include "models/layers/common.h"
#include "models/likeliest.h"

namespace vlm::models {
namespace {

/// A row needs the token after its own, so the newest hidden state waits for that.
struct MtpContext final : DraftContext {
  explicit MtpContext(Sequence held) : rows(std::move(held)) {}

  std::unique_ptr<DraftContext> fork(Index length) const override {
    auto copy = std::make_unique<MtpContext>(rows.fork(std::min(length, rows.length())));
    if (!looks_ahead(length)) copy->waiting = waiting;
    return copy;
  }
  void visit_blocks(BlockVisitor visit) const override {
    rows.visit_blocks(visit);
    visit(this, std::ssize(waiting) * Index{sizeof(float)});
  }
  bool looks_ahead(Index length) const override { return length <= rows.length(); }

  Sequence rows;
  std::vector<float> waiting;  ///< Empty at the start, and in a fork that looks ahead.
};

MtpContext& own(DraftContext* context) { return static_cast<MtpContext&>(*context); }

class Mtp final : public Drafter {
 public:
  Mtp(MtpWeights weights, Index target_layers)
      : embedding_norm_(std::move(weights.embedding_norm)),
        hidden_norm_(std::move(weights.hidden_norm)),
        join_(in_place(weights.join)),
        decoder_(std::move(weights.decoder)),
        width_(decoder_.width()),
        taps_{-1, target_layers} {}

  std::string_view name() const override { return "mtp"; }
  Index most_drafts() const override { return 7; }
  std::span<const Index> taps() const override { return taps_; }

  std::unique_ptr<DraftContext> new_context(kernels::CacheFormat format) const override {
    return std::make_unique<MtpContext>(decoder_.new_sequence(format));
  }

  void observe(kernels::Compute& compute, std::span<const KeptRows> batch, ConstRows taps,
               kernels::RowMode mode) override {
    const Rows pairs = pairs_.shape(taps.rows, 2 * width_);
    spans_.clear();
    Index row = 0;
    Index count = 0;
    for (const KeptRows& kept : batch) {
      MtpContext& context = own(kept.context);
      const float* hidden = context.waiting.empty() ? nullptr : context.waiting.data();
      const Index first = count;
      for (const Index end = row + std::ssize(kept.ids); row < end; ++row) {
        if (hidden != nullptr) {
          std::copy_n(taps.row(row), width_, pairs.row(count));
          std::copy_n(hidden, width_, pairs.row(count++) + width_);
        }
        hidden = taps.row(row) + width_;
      }
      context.waiting.assign(hidden, hidden + width_);
      if (count > first) spans_.push_back({&context.rows, kept.ids.last(count - first)});
    }
    decoder_.tap({});
    if (count > 0) run(compute, pairs.slice_rows(0, count), mode);
  }

  /// Each step is a tentative row after the last, and none is ever committed.
  void draft(kernels::Compute& compute, std::span<const DraftRequest> batch) override {
    const Rows pairs = pairs_.shape(std::ssize(batch), 2 * width_);
    chains_.clear();
    for (const DraftRequest& request : batch) {
      std::ranges::copy(own(request.context).waiting, pairs.row(std::ssize(chains_)) + width_);
      chains_.push_back({&request, request.ids.back()});
    }
    decoder_.tap(std::array{decoder_.layers()});
    for (Index depth = 0; depth < most_drafts() && !chains_.empty(); ++depth) {
      const Rows logits = step(compute, pairs.slice_rows(0, std::ssize(chains_)), depth);
      Index going_on = 0;
      for (Index row = 0; row < logits.rows; ++row) {
        const std::span<const float> scores(logits.row(row), logits.row(row + 1));
        const auto [token, probability] = likeliest(scores);
        DraftSink& sink = *chains_[row].request->sink;
        sink.show(scores);
        if (!sink.add(token, probability)) continue;
        std::copy_n(decoder_.taps().row(row), width_, pairs.row(going_on) + width_);
        chains_[going_on++] = {chains_[row].request, token};
      }
      chains_.resize(going_on);
    }
  }

 private:
  struct Chain {
    const DraftRequest* request = nullptr;
    TokenId last = 0;
  };

  /// The logits that follow each chain. `pairs` come with their hidden states.
  Rows step(kernels::Compute& compute, Rows pairs, Index depth) {
    kernels::gather_rows(
        compute, decoder_.embeddings(), [&](Index row) -> Index { return chains_[row].last; },
        pairs.slice_cols(0, width_));
    spans_.clear();
    for (const Chain& chain : chains_) {
      spans_.push_back({.sequence = &own(chain.request->context).rows,
                        .ids = {&chain.last, 1},
                        .logit_rows = 1,
                        .tentative = true,
                        .earlier_rows = depth});
    }
    return run(compute, pairs, kernels::RowMode::Few);
  }

  /// Runs spans_ on an embedding and a hidden state for each row, which it overwrites.
  Rows run(kernels::Compute& compute, Rows pairs, kernels::RowMode mode) {
    const Rows embeddings = pairs.slice_cols(0, width_);
    const Rows hidden = pairs.slice_cols(width_, width_);
    normalize(compute, embedding_norm_, embeddings, embeddings);
    normalize(compute, hidden_norm_, hidden, hidden);
    const Rows joined = joined_.shape(pairs.rows, width_);
    kernels::multiply(compute, pairs, {{join_, joined}}, mode);

    inputs_.clear();
    for (Index row = 0; row < joined.rows; ++row) inputs_.push_back(joined.row(row));
    std::span<const float* const> rest = inputs_;
    for (Span& span : spans_) {
      span.embeddings = rest.first(span.ids.size());
      rest = rest.subspan(span.ids.size());
    }
    return decoder_.forward(compute, spans_, mode);
  }

  RmsNormWeights embedding_norm_, hidden_norm_;
  kernels::Linear join_;
  Decoder decoder_;
  Index width_;
  std::array<Index, 2> taps_;

  // Kept between calls only for their memory.
  RowBuffer pairs_, joined_;
  std::vector<const float*> inputs_;
  std::vector<Span> spans_;
  std::vector<Chain> chains_;
};

}  // namespace

std::unique_ptr<Drafter> make_mtp(MtpWeights weights, Index target_layers) {
  return std::make_unique<Mtp>(std::move(weights), target_layers);
}

}  // namespace vlm::models
