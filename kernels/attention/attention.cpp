#include "kernels/attention/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise/kernels.h"
#include "kernels/pieces.h"

namespace vlm::kernels {
namespace {

Index length(const AttentionSpan& span) { return span.first_position + span.keys.rows; }

/// Softmax ignores a vector that is taken from every key, and without their common part keys lose
/// less to int8. Any vector near the mean will do, so a sample of the keys gives it.
const float* key_centre(Compute& compute, ConstRows keys) {
  constexpr Index kSamples = 61;
  auto* centre =
      reinterpret_cast<float*>(compute.scratch(keys.cols * Index{sizeof(float)}, 0).shared);
  std::fill_n(centre, keys.cols, 0.0F);
  for (Index sample = 0; sample < kSamples; ++sample) {
    compute.table().elementwise.add_scaled(
        centre, 1.0F / kSamples, keys.row(sample * keys.rows / kSamples), keys.cols, centre);
  }
  return centre;
}

void store(Compute& compute, std::span<const AttentionSpan> spans) {
  const PageLayout& layout = spans.front().pages->layout();
  const Index heads = spans.front().pages->heads();
  Index rows = 0;
  for (const AttentionSpan& span : spans) {
    span.pages->claim(span.first_position, length(span));
    rows += span.keys.rows;
  }
  const float* centre = layout.key_encoding == Encoding::Int8Quads
                            ? key_centre(compute, spans.front().keys)
                            : nullptr;

  const Pieces pieces(spans, [&](const AttentionSpan& span) {
    return (ceil_div(length(span), kPagePositions) - span.first_position / kPagePositions) * heads;
  });
  const Index piece_values = ceil_div(2 * rows * heads * layout.head_size, pieces.size());
  compute.for_each_row("store keys", pieces.size(), piece_values, [&](Index piece, int /*worker*/) {
    const AttentionSpan& span = pieces[piece].job;
    const Index head = pieces[piece].index % heads;
    const Index page = pieces[piece].index / heads + span.first_position / kPagePositions;
    const Index first = std::max(page * kPagePositions, span.first_position);
    const Index end = std::min((page + 1) * kPagePositions, length(span));
    const auto part = [&](ConstRows all) {
      return all.slice_rows(first - span.first_position, end - first)
          .slice_cols(head * layout.head_size, layout.head_size);
    };
    compute.table().attention.store(layout, span.pages->pages()[page] + head * layout.bytes,
                                    first % kPagePositions, part(span.keys), part(span.values),
                                    centre != nullptr ? centre + head * layout.head_size : nullptr);
  });
}

/// Cuts attention into pieces. The queries of one key-value head are numbered token by token, and
/// within a token by head. A piece takes a run of them through the keys a block at a time, and
/// merges the blocks' results in order. When that gives too few pieces, each block is a piece and
/// the merging comes after: the same sums in the same order.
class Gathering {
 public:
  Gathering(Compute& compute, std::span<const AttentionSpan> spans, Mask mask)
      : compute_(compute),
        kernels_(compute.table().attention),
        spans_(spans),
        mask_(mask),
        layout_(spans.front().pages->layout()),
        heads_(spans.front().pages->heads()),
        group_(spans.front().queries.cols / (heads_ * layout_.head_size)),
        // Short blocks let a decoder's few queries spread over threads. A whole view is one block.
        block_keys_(kPagePositions * (mask == Mask::Causal ? 4 : 21)),
        stride_(Gathered::stride(layout_.head_size)) {
    for (const AttentionSpan& span : spans) run_queries_ = std::max(run_queries_, queries(span));
    run_queries_ = std::min(run_queries_, compute.tuning().attention_piece_queries);
  }

  void run() {
    if (run_queries_ == 0) return;
    const Pieces runs(spans_,
                      [&](const AttentionSpan& span) { return heads_ * runs_per_head(span); });
    constexpr Index kPiecesPerThread = 8;
    constexpr Index kMostUnmergedBytes = 64 << 20;
    const Pieces by_blocks(spans_, BlockCounter{*this});
    if (runs.size() >= kPiecesPerThread * compute_.threads() ||
        by_blocks.size() * run_queries_ * stride_ * Index{sizeof(Gathered)} > kMostUnmergedBytes) {
      scratch_ = compute_.scratch(0, worker_bytes());
      compute_.parallel_for("attention", runs.size(), [&](Index piece, int worker) {
        gather_run(run_of(runs[piece].job, runs[piece].index), worker);
      });
    } else {
      gather_by_blocks(runs);
    }
  }

 private:
  struct Run {
    const AttentionSpan& span;
    Index head;
    Index first;
    Index count;
  };

  /// Counts a span's pieces when each takes one block.
  struct BlockCounter {
    const Gathering& self;
    Index operator()(const AttentionSpan& span) const {
      return self.heads_ * self.runs_per_head(span) * self.blocks(span);
    }
  };

  /// A worker's memory.
  struct Desk {
    Gathered* total;
    Gathered* later;
    float* scores;
    Index* visible;
    RowScale* scales;
    std::uint32_t* queries;
  };

  Index queries(const AttentionSpan& span) const { return span.queries.rows * group_; }
  Index runs_per_head(const AttentionSpan& span) const {
    return ceil_div(queries(span), run_queries_);
  }
  Index blocks(const AttentionSpan& span) const { return ceil_div(length(span), block_keys_); }
  Index column(const Run& run, Index query) const {
    return (run.head * group_ + query % group_) * layout_.head_size;
  }

  Run run_of(const AttentionSpan& span, Index index) const {
    const Index first = index % runs_per_head(span) * run_queries_;
    return {span, index / runs_per_head(span), first,
            std::min(run_queries_, queries(span) - first)};
  }

  Index worker_bytes() const {
    return kCacheLine + kSlabQueries * (block_keys_ + layout_.key_words) * Index{sizeof(float)} +
           run_queries_ *
               (2 * stride_ * Index{sizeof(Gathered)} + Index{sizeof(Index) + sizeof(RowScale)} +
                layout_.key_words * Index{sizeof(std::uint32_t)});
  }

  /// Lays out a worker's desk with the run's queries on it.
  Desk prepare(const Run& run, int worker) const {
    Desk desk{reinterpret_cast<Gathered*>(scratch_.of_worker(worker))};
    desk.later = desk.total + run_queries_ * stride_;
    desk.scores = reinterpret_cast<float*>(desk.later + run_queries_ * stride_);
    desk.visible = reinterpret_cast<Index*>(desk.scores + kSlabQueries * block_keys_);
    desk.scales = reinterpret_cast<RowScale*>(desk.visible + run_queries_);
    desk.queries = reinterpret_cast<std::uint32_t*>(desk.scales + run_queries_);

    const float scale = 1 / std::sqrt(static_cast<float>(layout_.head_size));
    // Queries are far apart, so all are asked for before the first is waited for.
    for (Index query = run.first; query < run.first + run.count; ++query) {
      const float* values = run.span.queries.row(query / group_) + column(run, query);
      for (Index i = 0; i < layout_.head_size; i += kCacheLine / 4) __builtin_prefetch(values + i);
    }
    for (Index i = 0; i < run.count; ++i) {
      const Index token = (run.first + i) / group_;
      const Index later_tokens = mask_ == Mask::Causal ? run.span.queries.rows - 1 - token : 0;
      desk.visible[i] = length(run.span) - later_tokens;
      kernels_.pack_query(layout_, run.span.queries.row(token) + column(run, run.first + i), scale,
                          desk.queries + i * layout_.key_words, desk.scales + i);
    }
    return desk;
  }

  void gather_block(const Run& run, const Desk& desk, Index block, Gathered* gathered) const {
    const Index first_page = block * block_keys_ / kPagePositions;
    kernels_.gather({.layout = layout_,
                     .pages = run.span.pages->pages() + first_page,
                     .page_count = run.span.pages->page_count() - first_page,
                     .head_offset = run.head * layout_.bytes,
                     .first_key = block * block_keys_,
                     .key_count = block_keys_,
                     .queries = desk.queries,
                     .query_scales = desk.scales,
                     .visible = desk.visible,
                     .query_count = run.count,
                     .scores = desk.scores,
                     .gathered = gathered});
  }

  void finish(const Run& run, const Gathered* total) const {
    for (Index query = run.first; query < run.first + run.count; ++query, total += stride_) {
      kernels_.finish(layout_, total, run.span.output.row(query / group_) + column(run, query));
    }
  }

  void gather_run(const Run& run, int worker) const {
    const Desk desk = prepare(run, worker);
    gather_block(run, desk, 0, desk.total);
    for (Index block = 1; block * block_keys_ < desk.visible[run.count - 1]; ++block) {
      gather_block(run, desk, block, desk.later);
      kernels_.merge(layout_, desk.total, desk.later, run.count);
    }
    finish(run, desk.total);
  }

  void gather_by_blocks(const auto& runs) {
    const Pieces pieces(spans_, BlockCounter{*this});
    const Index piece_stride = run_queries_ * stride_;
    scratch_ =
        compute_.scratch(pieces.size() * piece_stride * Index{sizeof(Gathered)}, worker_bytes());
    auto* results = reinterpret_cast<Gathered*>(scratch_.shared);

    compute_.parallel_for("attention", pieces.size(), [&](Index piece, int worker) {
      const auto [span, index] = pieces[piece];
      const Run run = run_of(span, index / blocks(span));
      gather_block(run, prepare(run, worker), index % blocks(span), results + piece * piece_stride);
    });
    const Index run_values =
        ceil_div(pieces.size() * run_queries_ * layout_.head_size, runs.size());
    compute_.for_each_row(
        "merge attention", runs.size(), run_values, [&](Index piece, int /*worker*/) {
          const auto [span, index] = runs[piece];
          const Run run = run_of(span, index);
          const Index earlier =
              Pieces(spans_.first(&span - spans_.data()), BlockCounter{*this}).size();
          Gathered* total = results + (earlier + index * blocks(span)) * piece_stride;
          for (Index block = 1; block < blocks(span); ++block) {
            kernels_.merge(layout_, total, total + block * piece_stride, run.count);
          }
          finish(run, total);
        });
  }

  Compute& compute_;
  const AttentionKernels& kernels_;
  std::span<const AttentionSpan> spans_;
  Mask mask_;
  const PageLayout& layout_;
  Index heads_;
  Index group_;
  Index block_keys_;
  Index stride_;
  Index run_queries_ = 0;
  Scratch scratch_{};
};

Arithmetic arithmetic_of(Encoding encoding) {
  if (encoding == Encoding::Int8Quads) return Arithmetic::Int8;
  return encoding == Encoding::Bf16 ? Arithmetic::Bf16 : Arithmetic::F32;
}

void count_work(Tally& tally, const AttentionSpan& span, Mask mask) {
  const PageLayout& layout = span.pages->layout();
  const Index rows = span.queries.rows;
  const Index pairs = rows * length(span) - (mask == Mask::Causal ? rows * (rows - 1) / 2 : 0);
  const Index old_bytes = span.first_position * span.pages->heads() * layout.bytes / kPagePositions;
  tally.add(arithmetic_of(layout.key_encoding), pairs * span.queries.cols, old_bytes);
  tally.add(arithmetic_of(layout.value_encoding), pairs * span.queries.cols, 0);
}

}  // namespace

void attend(Compute& compute, std::span<const AttentionSpan> spans, Mask mask) {
  for (const AttentionSpan& span : spans) count_work(compute.tally(), span, mask);
  store(compute, spans);
  Gathering(compute, spans, mask).run();
}

}  // namespace vlm::kernels
