#include "kernels/attention/gathering.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/pieces.h"

namespace vlm::kernels {
namespace {

/// Cuts attention into pieces. The queries of one key-value head are numbered token by token, and
/// within a token by head. A piece takes a run of them through the keys a block at a time, and
/// merges the blocks' results in order. When that gives too few pieces, each block is a piece and
/// the merging comes after: the same sums in the same order.
class Gathering {
 public:
  Gathering(Compute& compute, std::span<const AttentionSpan> spans, const Method& method)
      : compute_(compute),
        kernels_(compute.table().attention),
        spans_(spans),
        mask_(method.mask),
        scale_(method.scale),
        layout_(method.layout),
        stages_(spans.front().pages->layout().holds_latents()),
        heads_(spans.front().pages->heads()),
        group_(spans.front().queries.cols / (heads_ * layout_.head_size)),
        block_keys_(method.block_keys),
        stride_(Gathered::stride(layout_.value_size)) {
    bool chooses = false;
    for (const AttentionSpan& span : spans) {
      run_queries_ = std::max(run_queries_, queries(span));
      const bool in_blocks = span.blocks.chosen.rows > 0;
      if (in_blocks) listed_pages_ = std::max(listed_pages_, PageList::room_for(span.blocks));
      chooses = chooses || in_blocks || span.selection.rows > 0;
    }
    run_queries_ = std::min(run_queries_, compute.tuning().attention_piece_queries);
    // A run's queries have one choice of keys, so they must be of one token.
    while (chooses && run_queries_ > 0 && group_ % run_queries_ != 0) --run_queries_;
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
      // A latent's one head can leave fewer runs than threads.
      while (runs.size() < compute_.threads() && run_queries_ % 2 == 0) run_queries_ /= 2;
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
    std::array<std::byte*, kStagedKeys / kPagePositions> staged;
    Gathered* total;
    Gathered* later;
    float* scores;
    Index* visible;
    Index* passed;
    PageList listed;
    RowScale* scales;
    std::uint32_t* queries;
  };

  Index queries(const AttentionSpan& span) const { return span.queries.rows * group_; }
  Index runs_per_head(const AttentionSpan& span) const {
    return ceil_div(queries(span), run_queries_);
  }
  Index first_block(const AttentionSpan& span, Index token) const {
    return passed_keys(span, token) / block_keys_;
  }
  Index blocks(const AttentionSpan& span) const {
    return ceil_div(most_keys(span), block_keys_) - first_block(span, 0);
  }
  Index column(const Run& run, Index query) const {
    return (run.head * group_ + query % group_) * layout_.head_size;
  }

  Run run_of(const AttentionSpan& span, Index index) const {
    const Index first = index % runs_per_head(span) * run_queries_;
    return {span, index / runs_per_head(span), first,
            std::min(run_queries_, queries(span) - first)};
  }

  Index staged_bytes() const { return stages_ ? layout_.bytes : 0; }

  Index worker_bytes() const {
    return kStagedKeys / kPagePositions * staged_bytes() + kCacheLine +
           kSlabQueries * (block_keys_ + layout_.key_words) * Index{sizeof(float)} +
           listed_pages_ * Index{sizeof(std::byte*) + sizeof(std::uint64_t)} +
           run_queries_ * (2 * stride_ * Index{sizeof(Gathered)} +
                           Index{2 * sizeof(Index) + sizeof(RowScale)} +
                           layout_.key_words * Index{sizeof(std::uint32_t)});
  }

  /// Lays out a worker's desk with the run's queries on it.
  Desk prepare(const Run& run, int worker) const {
    Desk desk{};
    std::byte* memory = scratch_.of_worker(worker);
    for (std::byte*& page : desk.staged) page = std::exchange(memory, memory + staged_bytes());
    desk.total = reinterpret_cast<Gathered*>(memory);
    desk.later = desk.total + run_queries_ * stride_;
    desk.scores = reinterpret_cast<float*>(desk.later + run_queries_ * stride_);
    desk.visible = reinterpret_cast<Index*>(desk.scores + kSlabQueries * block_keys_);
    desk.passed = desk.visible + run_queries_;
    desk.listed.pages = reinterpret_cast<std::byte**>(desk.passed + run_queries_);
    desk.listed.hidden = reinterpret_cast<std::uint64_t*>(desk.listed.pages + listed_pages_);
    desk.scales = reinterpret_cast<RowScale*>(desk.listed.hidden + listed_pages_);
    desk.queries = reinterpret_cast<std::uint32_t*>(desk.scales + run_queries_);

    // Queries are far apart, so all are asked for before the first is waited for.
    for (Index query = run.first; query < run.first + run.count; ++query) {
      const float* values = run.span.queries.row(query / group_) + column(run, query);
      for (Index i = 0; i < layout_.head_size; i += kCacheLine / 4) __builtin_prefetch(values + i);
    }
    if (const AttentionSpan& span = run.span; span.blocks.chosen.rows > 0) {
      const Index token = run.first / group_;
      desk.listed.fill(*span.pages, span.blocks, token * heads_ + run.head, length_at(span, token));
    }
    for (Index i = 0; i < run.count; ++i) {
      const Index token = (run.first + i) / group_;
      desk.visible[i] =
          desk.listed.count > 0 ? desk.listed.keys : visible_keys(run.span, mask_, token);
      desk.passed[i] = passed_keys(run.span, token);
      kernels_.pack_query(layout_, run.span.queries.row(token) + column(run, run.first + i), scale_,
                          desk.queries + i * layout_.key_words, desk.scales + i);
    }
    return desk;
  }

  /// The pages from a block's first on. Latents are laid out on the desk first.
  std::span<std::byte* const> pages_of(const Run& run, const Desk& desk, Index block) const {
    const KeyValuePages& held = *run.span.pages;
    const Index first = block * block_keys_;
    if (const PageList& listed = desk.listed; listed.count > 0) {
      return std::span(listed.pages, listed.count)
          .subspan(std::min(first / kPagePositions, listed.count));
    }
    if (!stages_) return {held.pages() + first / kPagePositions, held.pages() + held.page_count()};
    const Selection& selection = run.span.selection;
    const Index count = std::min(block_keys_, desk.visible[run.count - 1] - first);
    if (count > 0) {
      kernels_.stage(
          {.stored = held.layout(),
           .pages = held.pages(),
           .chosen = selection.rows > 0 ? selection.row(run.first / group_) + 1 : nullptr,
           .first = first,
           .count = count,
           .staged = layout_,
           .staged_pages = desk.staged.data()});
    }
    return desk.staged;
  }

  void gather_block(const Run& run, const Desk& desk, Index block, Gathered* gathered) const {
    const std::span<std::byte* const> pages = pages_of(run, desk, block);
    kernels_.gather({.layout = layout_,
                     .pages = pages.data(),
                     .page_count = std::ssize(pages),
                     .head_offset = run.head * layout_.bytes,
                     .first_key = block * block_keys_,
                     .key_count = block_keys_,
                     .queries = desk.queries,
                     .query_scales = desk.scales,
                     .visible = desk.visible,
                     .passed = run.span.window > 0 ? desk.passed : nullptr,
                     .hidden = desk.listed.count > 0
                                   ? desk.listed.hidden + (pages.data() - desk.listed.pages)
                                   : nullptr,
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
    const Index first = first_block(run.span, run.first / group_);
    gather_block(run, desk, first, desk.total);
    for (Index block = first + 1; block * block_keys_ < desk.visible[run.count - 1]; ++block) {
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
      gather_block(run, prepare(run, worker), first_block(span, 0) + index % blocks(span),
                   results + piece * piece_stride);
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
  float scale_;
  const PageLayout& layout_;
  bool stages_;
  Index heads_;
  Index group_;
  Index block_keys_;
  Index stride_;
  Index run_queries_ = 0;
  Index listed_pages_ = 0;
  Scratch scratch_{};
};

}  // namespace

void gather(Compute& compute, std::span<const AttentionSpan> spans, const Method& method) {
  Gathering(compute, spans, method).run();
}

}  // namespace vlm::kernels
