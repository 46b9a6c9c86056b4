#include "kernels/attention/blocks.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "kernels/attention/selection.h"

namespace vlm::kernels {
namespace {

/// Scores are kept for only so many queries at a time, as each has one for every block.
constexpr Index kScoredQueries = 256;

/// Chooses for a run of a span's queries, which are numbered token by token and then by head.
class BlockChoice {
 public:
  BlockChoice(Compute& compute, const BlockRule& rule, const BlockIndexerSpan& span, Index first,
              Index count)
      : compute_(compute), rule_(rule), span_(span), first_(first), count_(count) {
    const Index heads = span.queries.cols / span.keys.layout().head_size;
    for (Index query = 0; query < count; ++query) {
      lengths_[query] = span.first_position + (first + query) / heads + 1;
    }
  }

  void run() const {
    // A piece is whole blocks and whole pages. Four pages of 128 values take 64 KB in f16.
    const Index piece_keys = round_up(4 * kPagePositions, std::lcm(rule_.size, kPagePositions));
    const Index keys = lengths_[count_ - 1];
    const Index blocks = ceil_div(keys, rule_.size);
    constexpr Index kFloat = sizeof(float);
    const Scratch scratch =
        compute_.scratch(count_ * blocks * kFloat,
                         std::max(blocks, kSlabQueries * piece_keys) * kFloat + kCacheLine);
    const Rows scores{reinterpret_cast<float*>(scratch.shared), count_, blocks};
    const PageLayout& layout = span_.keys.layout();
    compute_.tally().add(Arithmetic::F32, count_ * keys * layout.head_size,
                         keys * layout.bytes / kPagePositions);

    compute_.parallel_for("score blocks", ceil_div(keys, piece_keys), [&](Index piece, int worker) {
      score(piece * piece_keys, piece_keys, reinterpret_cast<float*>(scratch.of_worker(worker)),
            scores);
    });
    constexpr Index kCostOfAChoice = 1024;
    compute_.for_each_row(
        "choose blocks", count_, kCostOfAChoice + blocks, [&](Index query, int worker) {
          choose(std::span(scores.row(query), ceil_div(lengths_[query], rule_.size)),
                 reinterpret_cast<std::uint32_t*>(scratch.of_worker(worker)),
                 span_.chosen.row(first_ + query));
        });
  }

 private:
  void score(Index first_key, Index keys, float* scratch, Rows scores) const {
    const PageLayout& layout = span_.keys.layout();
    const Index page = first_key / kPagePositions;
    const Index block = first_key / rule_.size;
    const float* queries = span_.queries.data + first_ * layout.head_size;
    compute_.table().attention.score_runs(
        {.layout = layout,
         .pages = span_.keys.pages() + page,
         .page_count = span_.keys.page_count() - page,
         .first_key = first_key,
         .key_count = keys,
         .queries = reinterpret_cast<const std::uint32_t*>(queries),
         .visible = lengths_.data(),
         .query_count = count_,
         .scores = scratch},
        rule_.size, scores.slice_cols(block, scores.cols - block));
  }

  void choose(std::span<float> scores, std::uint32_t* scratch, std::int32_t* row) const {
    const Index count = std::min(rule_.chosen, std::ssize(scores));
    std::ranges::fill(scores.last(std::min(rule_.local, count)),
                      std::numeric_limits<float>::infinity());
    find_best(scores, count, scratch);
    row[0] = static_cast<std::int32_t>(count);
    std::copy_n(scratch, count, row + 1);
  }

  Compute& compute_;
  const BlockRule& rule_;
  const BlockIndexerSpan& span_;
  Index first_, count_;
  std::array<Index, kScoredQueries> lengths_{};  ///< The positions that each query has behind it.
};

}  // namespace

void select_blocks(Compute& compute, const BlockRule& rule, const BlockIndexerSpan& span) {
  for (Index first = 0; first < span.chosen.rows; first += kScoredQueries) {
    BlockChoice(compute, rule, span, first, std::min(kScoredQueries, span.chosen.rows - first))
        .run();
  }
}

Index PageList::room_for(const BlockSelection& blocks) {
  const Index straddled = blocks.size % kPagePositions != 0 ? 1 : 0;
  return (blocks.chosen.cols - 1) * (ceil_div(blocks.size, kPagePositions) + straddled);
}

void PageList::fill(const KeyValuePages& held, const BlockSelection& blocks, Index row,
                    Index length) {
  const std::int32_t* chosen = blocks.chosen.row(row);
  const auto bits_from = [](Index slot) {
    return slot < kPagePositions ? ~std::uint64_t{0} << slot : 0;
  };
  Index last_page = -1;
  count = keys = 0;
  for (const Index block : std::span(chosen + 1, chosen[0])) {
    const Index end = std::min((block + 1) * blocks.size, length);
    for (Index first = block * blocks.size; first < end;) {
      const Index page = first / kPagePositions;
      const Index start = page * kPagePositions;
      const Index next = std::min(end, start + kPagePositions);
      if (page != last_page) {
        pages[count] = held.pages()[page];
        hidden[count++] = bits_from(0);
        last_page = page;
      }
      hidden[count - 1] &= ~bits_from(first - start) | bits_from(next - start);
      keys = (count - 1) * kPagePositions + next - start;
      first = next;
    }
  }
  // Those past the last are left out by the count of keys, which is cheaper.
  hidden[count - 1] &= ~bits_from(keys - (count - 1) * kPagePositions);
}

}  // namespace vlm::kernels
