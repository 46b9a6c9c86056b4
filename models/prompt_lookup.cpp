#include "models/prompt_lookup.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace vlm::models {
namespace {

using Ids = std::span<const TokenId>;

/// The lengths of the runs of tokens that are indexed. The long ones tell a table's rows apart.
constexpr std::array<Index, 6> kRunLengths{1, 2, 3, 4, 6, 12};

/// A match that is any longer is no more trustworthy.
constexpr Index kLongestMatch = 32;

/// How many tokens before `end` are the same as the last ones.
Index match_length(Ids ids, Index end) {
  const Index most = std::min(end, kLongestMatch);
  Index length = 0;
  while (length < most && ids[end - 1 - length] == ids[ids.size() - 1 - length]) ++length;
  return length;
}

/// About 0.1 after one token, 0.5 after three and 0.9 after ten.
float confidence_after(Index matched) {
  const auto square = static_cast<float>(matched * matched);
  return square / (square + 10);
}

/// Where each run of tokens last ended. It is quicker to build than to copy, so a fork is empty.
class RunIndex final : public DraftContext {
 public:
  std::unique_ptr<DraftContext> fork(Index /*length*/) const override {
    return std::make_unique<RunIndex>();
  }
  void visit_blocks(BlockVisitor visit) const override {
    if (!ends_.empty()) visit(this, std::ssize(ends_) * Index{sizeof(std::int32_t)});
  }

  /// The end of the longest earlier match for the last tokens, or 0. `ids` may only grow.
  Index find_match(Ids ids) {
    const Index size = std::ssize(ids);
    if (2 * size > table_size()) {
      constexpr Index kAnswerRoom = 2048;
      ends_.assign(kRunLengths.size() * std::bit_ceil<std::size_t>(2 * (size + kAnswerRoom)), 0);
      next_end_ = 1;
    }
    for (; next_end_ < size; ++next_end_) {
      for (std::size_t table = 0; fits(table, next_end_); ++table) {
        slot(table, ids, next_end_) = next_end_;
      }
    }
    Index best = 0;
    for (std::size_t table = 0; fits(table, size); ++table) {
      const Index end = slot(table, ids, size);
      if (match_length(ids, end) > match_length(ids, best)) best = end;
    }
    return best;
  }

 private:
  static bool fits(std::size_t table, Index end) {
    return table < kRunLengths.size() && kRunLengths[table] <= end;
  }
  Index table_size() const { return std::ssize(ends_) / std::ssize(kRunLengths); }

  /// That of the run before `end`, or the empty one where it belongs.
  std::int32_t& slot(std::size_t table, Ids ids, Index end) {
    const Index length = kRunLengths[table];
    const Ids run = ids.subspan(end - length, length);
    std::uint64_t hash = 0;
    for (const TokenId id : run) {
      hash = (hash + static_cast<std::uint32_t>(id) + 1) * 0x9e3779b97f4a7c15;
    }
    const std::size_t size = table_size();
    for (std::size_t place = hash >> 32;; ++place) {
      std::int32_t& held = ends_[table * size + (place & (size - 1))];
      if (held == 0 || std::ranges::equal(run, ids.subspan(held - length, length))) return held;
    }
  }

  std::vector<std::int32_t> ends_;  ///< A hash table for each length, never more than half full.
  std::int32_t next_end_ = 1;
};

class PromptLookup final : public Drafter {
 public:
  std::string_view name() const override { return "lookup"; }
  Index most_drafts() const override { return 31; }
  std::span<const Index> taps() const override { return {}; }

  std::unique_ptr<DraftContext> new_context(kernels::CacheFormat /*format*/) const override {
    return std::make_unique<RunIndex>();
  }

  void observe(kernels::Compute& /*compute*/, std::span<const KeptRows> /*batch*/,
               ConstRows /*taps*/, kernels::RowMode /*mode*/) override {}

  void draft(kernels::Compute& /*compute*/, std::span<const DraftRequest> batch) override {
    for (const auto& [context, ids, sink] : batch) {
      const Index end = static_cast<RunIndex*>(context)->find_match(ids);
      if (end == 0) continue;
      const Index matched = match_length(ids, end);
      const Ids copied = ids.subspan(end);  // Past its end, the copy is copying itself.
      for (Index count = 0; count < most_drafts(); ++count) {
        if (!sink->add(copied[count % std::ssize(copied)], confidence_after(matched + count)))
          break;
      }
    }
  }
};

}  // namespace

std::unique_ptr<Drafter> make_prompt_lookup() { return std::make_unique<PromptLookup>(); }

}  // namespace vlm::models
