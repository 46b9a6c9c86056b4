#include "kernels/attention/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace vlm::kernels {
namespace {

constexpr Index kBlockKeys = 4 * kPagePositions;

/// An integer that orders as the score does. Unlike floats, these are ordered even if one is NaN.
std::uint32_t rank_of(float score) {
  const auto bits = std::bit_cast<std::int32_t>(score);
  return static_cast<std::uint32_t>(bits ^ ((bits >> 31) | INT32_MIN));
}

struct Threshold {
  std::uint32_t rank;
  Index ties;  ///< How many of those with just that rank are among the best.
};

/// Finds the worst of the `wanted` best scores a byte at a time, keeping only the candidates. It
/// takes linear time whatever they are, and has no branch that depends on them.
Threshold find_threshold(std::span<const float> scores, Index wanted, std::uint32_t* candidates) {
  std::ranges::transform(scores, candidates, rank_of);
  Index count = std::ssize(scores);
  for (int shift = 24; shift >= 0; shift -= 8) {
    std::array<std::int32_t, 256> counts{};
    for (Index i = 0; i < count; ++i) ++counts[candidates[i] >> shift & 255];
    std::uint32_t digit = 255;
    for (; counts[digit] < wanted; --digit) wanted -= counts[digit];
    Index kept = 0;
    for (Index i = 0; i < count; ++i) {
      candidates[kept] = candidates[i];
      kept += static_cast<Index>((candidates[i] >> shift & 255) == digit);
    }
    count = kept;
  }
  return {candidates[0], wanted};
}

/// Writes a row of a Selection, for a query with `length` positions behind it, its own included.
void choose(const SelectionRule& rule, std::span<const float> scores, Index length,
            std::uint32_t* scratch, std::int32_t* row) {
  find_best(scores, rule.keys, scratch);
  std::int32_t* next = row + 1;
  const auto add = [&](Index first, Index count) {
    std::iota(next, next + count, static_cast<std::int32_t>(first));
    next += count;
  };
  for (Index i = 0; i < rule.keys; ++i) add(scratch[i] * rule.pool, rule.pool);
  add(std::ssize(scores) * rule.pool, length % rule.pool);
  row[0] = static_cast<std::int32_t>(next - row - 1);
}

/// For rows that are all past the rule's limit.
void select_rows(Compute& compute, const SelectionRule& rule, const IndexerSpan& span, Index first,
                 Index rows) {
  const auto length = [&](Index row) { return span.first_position + first + row + 1; };
  const Index most_keys = length(rows - 1) / rule.pool;
  const Index blocks = ceil_div(most_keys, kBlockKeys);
  const Index stride = blocks * kBlockKeys;
  constexpr Index kFloat = sizeof(float);
  const Scratch scratch =
      compute.scratch(rows * stride * kFloat, std::max(stride, kSlabQueries * kBlockKeys) * kFloat);
  const Rows scores{reinterpret_cast<float*>(scratch.shared), rows, stride};
  const PageLayout& layout = span.keys.layout();
  compute.tally().add(Arithmetic::F32, rows * most_keys * span.queries.cols,
                      most_keys * layout.bytes / kPagePositions);

  compute.parallel_for("score keys", blocks * rows, [&](Index piece, int worker) {
    const Index row = piece % rows;
    const Index key = piece / rows * kBlockKeys;
    compute.table().attention.score_keys(
        {.layout = layout,
         .pages = span.keys.pages() + key / kPagePositions,
         .page_count = span.keys.page_count() - key / kPagePositions,
         .first_key = key,
         .key_count = kBlockKeys,
         .queries = reinterpret_cast<const std::uint32_t*>(span.queries.row(first + row)),
         .query_count = span.head_weights.cols,
         .scores = reinterpret_cast<float*>(scratch.of_worker(worker))},
        length(row) / rule.pool, span.head_weights.row(first + row), scores.row(row) + key);
  });
  compute.parallel_for("choose keys", rows, [&](Index row, int worker) {
    choose(rule, {scores.row(row), scores.row(row) + length(row) / rule.pool}, length(row),
           reinterpret_cast<std::uint32_t*>(scratch.of_worker(worker)),
           span.selection.row(first + row));
  });
}

}  // namespace

void find_best(std::span<const float> scores, Index wanted, std::uint32_t* best) {
  Threshold threshold = find_threshold(scores, wanted, best);
  Index taken = 0;
  for (Index index = 0; taken < wanted; ++index) {
    const std::uint32_t rank = rank_of(scores[index]);
    best[taken] = static_cast<std::uint32_t>(index);
    taken += static_cast<Index>(rank > threshold.rank);
    if (rank == threshold.rank && threshold.ties-- > 0) ++taken;
  }
}

void select_positions(Compute& compute, const SelectionRule& rule, const IndexerSpan& span) {
  const Index rows = span.queries.rows;
  const Index dense_rows = std::clamp<Index>(rule.most_positions() - span.first_position, 0, rows);
  for (Index row = 0; row < dense_rows; ++row) {
    std::int32_t* chosen = span.selection.row(row);
    chosen[0] = static_cast<std::int32_t>(span.first_position + row + 1);
    std::iota(chosen + 1, chosen + 1 + chosen[0], 0);
  }
  // Scores are kept for only so many rows at a time, as each has one for every key.
  constexpr Index kScoredRows = 64;
  for (Index first = dense_rows; first < rows; first += kScoredRows) {
    select_rows(compute, rule, span, first, std::min(kScoredRows, rows - first));
  }
}

}  // namespace vlm::kernels
